"""A campaign's candidates: which they are, and whether they suit its data."""

from terracal.campaign.candidates._candidate import Candidate, plugins

__all__ = ["Candidate", "plugins"]
