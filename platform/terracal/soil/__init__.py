"""Pollution classes and indices of soil under GB 15618-2018."""

from terracal.soil.contamination import pollution
from terracal.soil.locations import locate, write_geojson
from terracal.soil.maps import draw_map

__all__ = ["draw_map", "locate", "pollution", "write_geojson"]
