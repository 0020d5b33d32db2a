"""The campaign's report."""

from pathlib import Path
from typing import Any

from terracal.campaign.plan import Plan
from terracal.campaign.study import TargetResult


def write_report(
    plan: Plan, results: list[TargetResult], summary: dict[str, Any], folder: Path
) -> None:
    """Write the report and its figures into `folder`."""
