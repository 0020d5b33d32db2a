"""Surface-water grades under GB 3838-2002, and laboratory formulas."""

from terracal.water.grading import grade
from terracal.water.laboratory import cdom_absorption, chlorophyll_a

__all__ = ["cdom_absorption", "chlorophyll_a", "grade"]
