"""Where the samples lie."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from terracal.arrays import Floats, Mask
from terracal.data import Samples, Table, as_table
from terracal.data.geo.rasters import import_extra
from terracal.data.geo.vectors import WGS84
from terracal.data.headers import without_unit
from terracal.data.predictors import Kind
from terracal.errors import InputError, option

_LONGITUDES = ("longitude", "lon", "long", "lng", "经度", "东经")
_LATITUDES = ("latitude", "lat", "纬度", "北纬")
_EASTINGS, _NORTHINGS = ("easting", "x"), ("northing", "y")
_AREA_MARGIN = 0.5  # degrees beyond the area that a system is meant for


@dataclass(frozen=True)
class Locations:
    """Coordinates as given, NaN where absent, and as WGS84 degrees if their system is known."""

    names: tuple[str, str]
    x: Floats
    y: Floats
    geographic: bool
    degrees: tuple[Floats, Floats] | None
    crs: str | None = None

    @property
    def placed(self) -> Mask:
        return ~np.isnan(self.x + self.y)

    @property
    def kind(self) -> Kind:
        """Of `x` and `y` as predictors."""
        return "degrees" if self.geographic else "place"


def locate(
    samples: Samples, *, coordinates: Sequence[str] | None = None, crs: str | None = None
) -> Locations | None:
    """The samples' coordinates, or None if no columns hold any.

    `coordinates` names two columns, east first. Without a `crs`, such as "EPSG:28992", columns
    named as longitude and latitude are taken to be WGS84, and the system of others is unknown.
    The points of a GIS file come first, in the system that it states.
    """
    table = as_table(samples)
    if coordinates is not None and len(coordinates) != 2:
        raise InputError("Name two columns of coordinates, east first: --coordinates x,y.")
    pairs = [_pair(table, _LONGITUDES, _LATITUDES), _pair(table, _EASTINGS, _NORTHINGS)]
    usual = pairs[0] or pairs[1]
    # A system is stated for the projected pair, where a table has both.
    own = table.geometry
    typed = coordinates or (own and own.names) or (pairs[1] or usual if crs else usual)
    if typed is None:
        return None
    names = (table.name(typed[0]), table.name(typed[1]))
    x, y = map(table.numbers, names)
    placed = ~np.isnan(x + y)
    if not placed.any():
        raise InputError(f"{table.source}: no row has both {names[0]} and {names[1]}.")
    if own and names == own.names:
        crs = crs or own.crs
    geographic = _is_geographic(crs) if crs else names == pairs[0]
    # Surveyors call the northing X, so the area of a known system counts for more than the names.
    swapped = _are_swapped(np.array([x, y]), crs) if crs and not geographic else None
    if swapped or (swapped is None and names[::-1] in pairs):
        why = f" As given, the samples lie far outside the area of {crs}." * bool(swapped)
        raise InputError(
            f"The axes are swapped.{why} Name the eastward coordinate first: "
            f"{option('coordinates')} {names[1]},{names[0]}."
        )
    if geographic:
        for name, values, bound in zip(names, (x, y), (360, 90), strict=True):
            if (beyond := np.abs(values) > bound).any():
                row = int(np.argmax(beyond))
                raise InputError(
                    f"{table.place(row, name)}: {values[row]:g} is not in degrees. "
                    f"Are the columns swapped? If they are projected, state their {option('crs')}."
                )
    if crs and crs != WGS84:
        east, north = reprojected(np.array([x, y]), crs, WGS84)
        if (outside := placed & np.isnan(east + north)).any():
            raise InputError(
                f"{table.place(outside.argmax())} lies outside {crs}. Check that system, and the "
                "order of the columns."
            )
        return Locations(names, x, y, geographic, (east, north), crs)
    longitudes = np.where(np.abs(x) > 180, x - 360 * np.sign(x), x)
    if geographic:
        return Locations(names, x, y, True, (longitudes, y), WGS84)
    return Locations(names, x, y, False, None)


def _is_geographic(crs: str) -> bool:
    return crs == WGS84 or coordinate_system(crs).is_geographic


def _are_swapped(points: Floats, crs: str) -> bool | None:
    """Whether only the other order puts the points where the system applies; None if unclear."""
    area = re.search(r"BBOX\[([^\]]+)\]", coordinate_system(crs).to_wkt(version="WKT2_2019"))
    if not area:
        return None
    south, west, north, east = np.array(area[1].split(","), float)
    middle = np.nanmedian(points, axis=1)
    longitude, latitude = reprojected(np.column_stack([middle, middle[::-1]]), crs, WGS84)
    width = (east - west) % 360 or 360
    within = (longitude - west + _AREA_MARGIN) % 360 <= width + 2 * _AREA_MARGIN
    within &= (latitude >= south - _AREA_MARGIN) & (latitude <= north + _AREA_MARGIN)
    return None if within[0] == within[1] else bool(within[1])


def coordinate_columns(names: Iterable[str]) -> set[str]:
    """The names that end as a pair of coordinates' do, such as POINT_X and POINT_Y."""
    ends = {name: re.split(r"[\s_.]+", without_unit(name).casefold())[-1] for name in names}
    east = {name for name, end in ends.items() if end in (*_LONGITUDES, *_EASTINGS)}
    north = {name for name, end in ends.items() if end in (*_LATITUDES, *_NORTHINGS)}
    return east | north if east and north else set()


def named_system(names: Sequence[str]) -> str | None:
    """WGS84 for two columns that are named as longitude and latitude, in that order."""
    east, north = (without_unit(name).strip().casefold() for name in names)
    return WGS84 if east in _LONGITUDES and north in _LATITUDES else None


def _pair(table: Table, east: Sequence[str], north: Sequence[str]) -> tuple[str, str] | None:
    x, y = (next(filter(table.has, names), None) for names in (east, north))
    return (table.name(x), table.name(y)) if x and y else None


def coordinate_system(typed: str) -> Any:
    rasterio = import_extra("rasterio", option("crs"))
    try:
        with rasterio.Env():
            return rasterio.CRS.from_user_input(typed)
    except ValueError:
        raise InputError(
            f"'{typed}' is not a known coordinate system. Give {option('crs')} a code, such as "
            "EPSG:32650."
        ) from None


def reprojected(points: Floats, source: Any, destination: Any) -> Floats:
    """Points as 2 × n, east first. Those that the destination cannot hold become NaN."""
    from rasterio import CRS
    from rasterio._err import CPLE_BaseError  # GDAL's errors have no public name
    from rasterio.warp import transform

    if CRS.from_user_input(source) == CRS.from_user_input(destination):
        return points
    moved, known = np.full(points.shape, np.nan), np.isfinite(points).all(axis=0)
    try:
        moved[:, known] = transform(source, destination, *points[:, known])
    except CPLE_BaseError:
        if points.shape[1] > 1:
            halves = np.array_split(points, 2, axis=1)
            return np.hstack([reprojected(half, source, destination) for half in halves])
    return np.where(np.isfinite(moved), moved, np.nan)
