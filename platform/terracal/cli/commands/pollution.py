"""`terracal pollution`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from terracal.cli.commands.grade import (
    FILE,
    counts_by_column,
    pairs,
    rating_options,
    read_input,
    report,
)
from terracal.cli.reading import input_options
from terracal.errors import InputError

if TYPE_CHECKING:
    from terracal.data import Table
    from terracal.soil.locations import Locations

_MOST_ROWS_MAPPED_UNASKED = 100_000


def _backgrounds(
    _context: click.Context, option: click.Option, typed: list[str]
) -> dict[str, float]:
    items = [item for group in typed for item in group.split(",")]
    return {
        name: click.FLOAT(value, option) for name, value in pairs(items, "--background").items()
    }


@click.command()
@rating_options
@click.option("--ph", metavar="NUMBER|COLUMN", help="The soil's pH. [default: the pH column]")
@click.option(
    "--land-use",
    metavar="KIND|COLUMN",
    help="paddy, orchard, rotation or other, or a column of those. [default: other]",
)
@click.option("--metals", metavar="A,B", help="Assess these. [default: all in the table]")
@click.option(
    "--background",
    "backgrounds",
    multiple=True,
    metavar="METAL=MG/KG,...",
    callback=_backgrounds,
    help="Backgrounds, for the geo-accumulation, enrichment and Hakanson indices.",
)
@click.option("--reference", metavar="ELEMENT", help="The enrichment factor's reference, as Fe.")
@click.option("--coordinates", metavar="X,Y", help="Their columns. [default: lon,lat or x,y]")
@click.option("--crs", help="The coordinates' system, as EPSG:32650. [default for lon,lat: WGS84]")
@click.option("--map", "picture", type=FILE, help="A .png, .svg or .pdf. [default: OUT.map.png]")
@click.option("--geojson", type=FILE, help="The results as points. [default: OUT.geojson]")
@click.option("--no-map", is_flag=True, help="Write the table alone.")
@input_options
def command(
    out: Path,
    as_json: bool,
    coordinates: str | None,
    crs: str | None,
    picture: Path | None,
    geojson: Path | None,
    no_map: bool,
    **settings: Any,
) -> None:
    """Class soil under GB 15618-2018, with pollution indices and a map.

    INPUT holds Cd, Hg, As, Pb, Cr, Cu, Ni or Zn, under symbols or English or Chinese names, in
    mg/kg unless stated. It may be the output of `terracal predict`.
    """
    from terracal.data import write_table
    from terracal.soil import draw_map, pollution, write_geojson
    from terracal.soil.maps import check_map

    asked = bool(coordinates or crs or picture or geojson)
    if no_map and asked:
        raise click.UsageError("--no-map excludes --coordinates, --crs, --map and --geojson.")
    stem = Path(out.name.removesuffix(".gz")).stem
    picture = picture or out.with_name(f"{stem}.map.png")
    points = geojson or out.with_name(f"{stem}.geojson")
    check_map(picture)
    if points.suffix.lower() not in (".geojson", ".json"):
        raise InputError(f"Cannot write {points}: end the name in .geojson or .json.")

    samples = read_input(settings, out)
    rating = pollution(samples, **settings)
    notes, files = rating.notes, {"table": str(out)}
    locations = None if no_map else _locations(samples, coordinates, crs, asked, notes)
    if locations is not None:
        if geojson or locations.degrees is not None:
            write_geojson(rating.table, locations, points)
            files["geojson"] = str(points)
        else:
            notes.append("No GeoJSON was written: state the coordinates' system with --crs.")
        draw_map(rating, locations, picture)
        files["map"] = str(picture)
    write_table(rating.table, out)

    summary: dict[str, Any] = rating.summary | {"notes": notes, "files": files}
    counts = counts_by_column(summary["metals"], "risk_classes")
    title = f"pH: {summary['ph']}; land use: {summary['land_use']}"
    report(summary, title, counts | {"overall": summary["risk_classes"]}, as_json)


def _locations(
    samples: "Table", coordinates: str | None, crs: str | None, asked: bool, notes: list[str]
) -> "Locations | None":
    from terracal.soil import locate

    names = [name.strip() for name in coordinates.split(",")] if coordinates else None
    try:
        locations = locate(samples, coordinates=names, crs=crs)
    except InputError as error:
        if asked:
            raise
        # The classes do not depend on a map that nobody asked for.
        notes.append(f"No map was drawn. {error}")
        return None
    if locations is None:
        if asked:
            raise InputError(
                f"{samples.source} has no columns lon and lat, or x and y. "
                "Name them with --coordinates X,Y."
            )
        return None
    if not asked and len(samples) > _MOST_ROWS_MAPPED_UNASKED:
        notes.append(f"Over {_MOST_ROWS_MAPPED_UNASKED:,} rows are mapped only with --map.")
        return None
    if unplaced := int((~locations.placed).sum()):
        notes.append(f"Rows without coordinates, and so not on the map: {unplaced:,}.")
    return locations
