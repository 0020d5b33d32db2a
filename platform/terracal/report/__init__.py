"""The campaign's report: `page` lays out the figures and tables that the other modules make."""

from terracal.report.page import write_report

__all__ = ["write_report"]
