"""Where the samples lie, and their results as GeoJSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from terracal.arrays import Floats, Mask
from terracal.data import Table, cells
from terracal.errors import InputError
from terracal.files import replacing
from terracal.soil.rating.measured import Source, as_table

_LONGITUDES = ("longitude", "lon", "long", "lng", "经度", "东经")
_LATITUDES = ("latitude", "lat", "纬度", "北纬")
_EASTINGS, _NORTHINGS = ("easting", "x"), ("northing", "y")
_ROWS_PER_BLOCK = 20_000


@dataclass(frozen=True)
class Locations:
    """Coordinates as given, NaN where absent, and as WGS84 degrees if their system is known."""

    names: tuple[str, str]
    x: Floats
    y: Floats
    geographic: bool
    degrees: tuple[Floats, Floats] | None

    @property
    def placed(self) -> Mask:
        return ~np.isnan(self.x + self.y)


def locate(
    samples: Source, *, coordinates: Sequence[str] | None = None, crs: str | None = None
) -> Locations | None:
    """The samples' coordinates, or None if no columns hold any.

    `coordinates` names two columns, east first. Without a `crs`, such as "EPSG:28992", columns
    named as longitude and latitude are taken to be WGS84, and the system of others is unknown.
    """
    table = as_table(samples)
    if coordinates is not None and len(coordinates) != 2:
        raise InputError("Name two columns of coordinates, east first: --coordinates x,y.")
    pairs = [_pair(table, _LONGITUDES, _LATITUDES), _pair(table, _EASTINGS, _NORTHINGS)]
    usual = pairs[0] or pairs[1]
    # A system is stated for the projected pair, where a table has both.
    typed = coordinates or (pairs[1] or usual if crs else usual)
    if typed is None:
        return None
    names = (table.name(typed[0]), table.name(typed[1]))
    x, y = map(table.numbers, names)
    placed = ~np.isnan(x + y)
    if not placed.any():
        raise InputError(f"{table.source}: no row has both {names[0]} and {names[1]}.")
    if names[::-1] in pairs:
        raise InputError(
            f"Name the eastward coordinate first: --coordinates {names[1]},{names[0]}."
        )
    geographic = _is_geographic(crs) if crs else names == pairs[0]
    if geographic:
        for name, values, bound in zip(names, (x, y), (360, 90), strict=True):
            if (beyond := np.abs(values) > bound).any():
                row = int(np.argmax(beyond))
                raise InputError(
                    f"{table.place(row, name)}: {values[row]:g} is not in degrees. "
                    "Are the columns swapped? If they are projected, state their --crs."
                )
    if crs:
        return Locations(names, x, y, geographic, _reprojected(x, y, crs, table.source))
    longitudes = np.where(np.abs(x) > 180, x - 360 * np.sign(x), x)
    return Locations(names, x, y, geographic, (longitudes, y) if geographic else None)


def _pair(table: Table, east: Sequence[str], north: Sequence[str]) -> tuple[str, str] | None:
    x, y = (next(filter(table.has, names), None) for names in (east, north))
    return (table.name(x), table.name(y)) if x and y else None


def _is_geographic(crs: str) -> bool:
    try:
        import rasterio
    except ImportError:
        raise InputError("--crs needs rasterio. Install it: pip install 'terracal[maps]'") from None
    try:
        with rasterio.Env():
            return bool(rasterio.CRS.from_user_input(crs).is_geographic)
    except ValueError:
        raise InputError(
            f"'{crs}' is not a known coordinate system. Give an EPSG code, such as EPSG:32650."
        ) from None


def _reprojected(x: Floats, y: Floats, crs: str, source: str) -> tuple[Floats, Floats]:
    # rasterio raises GDAL's errors under this name only.
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    placed = ~np.isnan(x + y)
    degrees = np.full((2, len(x)), np.nan)
    try:
        degrees[:, placed] = transform(crs, "EPSG:4326", x[placed], y[placed])
    except CPLE_BaseError:
        degrees[:] = np.nan
    if not np.isfinite(degrees[:, placed]).all():
        raise InputError(
            f"{source}: some coordinates lie outside {crs}. Check it, and the order of the columns."
        )
    return degrees[0], degrees[1]


def write_geojson(frame: pd.DataFrame, locations: Locations, path: str | Path) -> None:
    """A point for each row in WGS84 longitude and latitude, as RFC 7946 requires.

    The row's cells are its properties. A row without coordinates has no geometry.
    """
    if locations.degrees is None:
        raise InputError(
            f"The system of {' and '.join(locations.names)} is not known, and GeoJSON holds "
            "longitude and latitude. State it, such as --crs EPSG:32650."
        )
    points = np.round(locations.degrees, 7).T
    typed = frame.apply(_typed)
    with replacing(Path(path)) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[')
        for start in range(0, len(frame), _ROWS_PER_BLOCK):
            block = slice(start, start + _ROWS_PER_BLOCK)
            records = typed.iloc[block].to_json(
                orient="records", lines=True, force_ascii=False, date_format="iso"
            )
            rows = zip(points[block].tolist(), records.split("\n")[:-1], strict=True)
            for row, (point, record) in enumerate(rows, start):
                geometry = f'{{"type":"Point","coordinates":{point}}}'
                file.write(
                    f'{"," if row else ""}\n{{"type":"Feature","properties":{record},'
                    f'"geometry":{"null" if np.isnan(sum(point)) else geometry}}}'
                )
        file.write("\n]}\n")


def _typed(column: pd.Series) -> pd.Series:
    """A column of text as numbers if all are, so that a GIS can colour by it. Codes stay text."""
    if not isinstance(column.dtype, pd.StringDtype):
        return column
    filled = column.mask(column.str.strip().str.lower().isin(cells.MISSING))
    numeric = filled.dropna().str.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][+-]?[0-9]+)?")
    return pd.to_numeric(filled) if numeric.all() else column.mask(column == "")
