"""Liang-Kleeman information flow between the columns of an ordered table."""

from terracal.riparian.flow.analysis import Analysis, analyse
from terracal.riparian.flow.estimator import Flows, information_flow

__all__ = ["Analysis", "Flows", "analyse", "information_flow"]
