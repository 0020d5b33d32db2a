"""`terracal grade`, and the options that it shares with `terracal pollution`."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from terracal.cli.reading import input_options

if TYPE_CHECKING:
    from terracal.data import Table

FILE = click.Path(dir_okay=False, path_type=Path)


def pairs(typed: Sequence[str], option: str, bare: str | None = None) -> dict[str, str]:
    """NAME=VALUE arguments as a mapping. A value without a name goes under `bare`, if allowed."""
    found = {}
    for item in typed:
        name, equals, value = (part.strip() for part in item.partition("="))
        if not equals and bare:
            name, value = bare, name
        if not (name and value):
            raise click.BadParameter(f"write NAME=VALUE, not '{item}'", param_hint=option)
        if name in found:
            raise click.BadParameter(f"'{item}' repeats an earlier one", param_hint=option)
        found[name] = value
    return found


def rating_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options = [
        click.option("--out", type=FILE, required=True, help="The table with its results."),
        click.option("--limits", type=FILE, help="A table of your own limits."),
        click.option(
            "--column",
            "columns",
            multiple=True,
            metavar="NAME=COLUMN",
            callback=lambda _context, _option, typed: pairs(typed, "--column"),
            help="The column that holds NAME. Repeatable.",
        ),
        click.option(
            "--unit",
            "units",
            multiple=True,
            metavar="[NAME=]UNIT",
            callback=lambda _context, _option, typed: pairs(typed, "--unit", bare="*"),
            help="The unit of NAME, or of all columns whose header states none. Repeatable.",
        ),
        click.option(
            "--skip-invalid", is_flag=True, help="Treat text and impossible values as missing."
        ),
        click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def read_input(settings: dict[str, Any], out: Path) -> "Table":
    """Take the arguments of `input_options` out of `settings`, and read what they name."""
    from terracal.data import check_output, read_table

    reading = {name: settings.pop(name) for name in ("path", "id_column", "labels", "options")}
    check_output(out, inputs=[reading["path"], reading["labels"], settings["limits"]])
    return read_table(**reading)


def report(
    summary: Mapping[str, Any], title: str, counts: Mapping[str, Mapping[str, int]], as_json: bool
) -> None:
    for note in summary["notes"]:
        click.echo(f"Note: {note}", err=True)
    if as_json:
        click.echo(json.dumps(summary))
        return
    import pandas as pd

    click.echo(f"{summary['standard']}; {summary['rows']:,} rows; {title}\n")
    with pd.option_context("display.unicode.east_asian_width", True):
        click.echo(pd.DataFrame(counts).T.to_string() + "\n")
    if summary["straddling"]:
        click.echo(f"Rows with an interval that straddles a limit: {summary['straddling']:,}")
    click.echo(f"Wrote {', '.join(summary['files'].values())}")


def counts_by_column(
    entries: Mapping[str, Mapping[str, Any]], field: str
) -> dict[str, Mapping[str, int]]:
    """Each quantity's counts, under a label that says how its column was read."""
    return {
        f"{name} (column {entry['column']}, in {entry['unit']})": entry[field]
        for name, entry in entries.items()
    }


@click.command()
@rating_options
@click.option("--parameters", metavar="A,B", help="Grade on these. [default: all in the table]")
@click.option(
    "--water-body", metavar="river|lake|COLUMN", help="Which limits apply. [default: river]"
)
@input_options
def command(out: Path, as_json: bool, **settings: Any) -> None:
    """Grade surface water under GB 3838-2002.

    Parameters: ph, do, cod_mn (permanganate index), cod, bod5, nh3_n, tp and, in lakes, tn,
    under English or Chinese names, in mg/L unless stated. The worst one decides the grade.
    """
    from terracal.data import write_table
    from terracal.water import grade

    samples = read_input(settings, out)
    rating = grade(samples, **settings)
    write_table(rating.table, out)
    summary: dict[str, Any] = rating.summary | {"files": {"table": str(out)}}
    counts = counts_by_column(summary["parameters"], "grades") | {"overall": summary["grades"]}
    report(summary, f"water body: {summary['water_body']}", counts, as_json)
