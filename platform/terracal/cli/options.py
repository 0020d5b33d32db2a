"""Options and parameter types that several commands take."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

independent_option = click.option(
    "--independent",
    is_flag=True,
    help="Rows are separate samples unless they share an id or group: look for no repeats.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
trust_option = click.option(
    "--trust", multiple=True, metavar="TYPE", help="A plug-in's class that may be loaded."
)
campaign_argument = click.argument(
    "campaign",
    metavar="CAMPAIGN.yaml",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
)


def names(
    _context: click.Context, _option: click.Parameter, typed: str | tuple[str, ...] | None
) -> list[str] | None:
    """The callback for names between commas, from each use of an option. Quotes keep a comma."""
    uses = [typed] if isinstance(typed, str) and typed else typed or ()
    found = [name.strip() for row in csv.reader(uses, skipinitialspace=True) for name in row]
    return list(filter(None, found)) if typed else None


def _columns_option(name: str, text: str, metavar: str = "COLUMNS") -> Callable:
    return click.option(name, metavar=metavar, multiple=True, callback=names, help=text)


_PREDICTOR_OPTIONS = (
    _columns_option("--features", "The predictors, between commas, in place of the default ones."),
    _columns_option("--covariates", "Further predictors: numbers, text or dates."),
    _columns_option("--categories", "Further predictors whose numbers are codes."),
    click.option("--time", metavar="COLUMN", help="The dates, to assess forward in time."),
    _columns_option("--coordinates", "The two columns of the place, east first.", "X,Y"),
    click.option("--crs", help="The coordinates' reference system, such as EPSG:32650."),
    click.option(
        "--rasters",
        type=PATH,
        multiple=True,
        help="Covariate rasters, or a folder of them, to read at the coordinates.",
    ),
    click.option(
        "--interpolate", is_flag=True, help="New places lie among these: make place a predictor."
    ),
)
PREDICTOR_KEYS = (
    "features",
    "covariates",
    "categories",
    "time",
    "coordinates",
    "crs",
    "rasters",
    "interpolate",
)


def predictor_options(command: Callable) -> Callable:
    """The flags for `PREDICTOR_KEYS`, which are settings under a campaign's `data`."""
    for add in reversed(_PREDICTOR_OPTIONS):
        command = add(command)
    return command


def given_only(values: dict[str, Any]) -> dict[str, Any]:
    """Without the options that were not typed."""
    absent = (None, (), "")
    return {name: each for name, each in values.items() if each not in absent and each is not False}
