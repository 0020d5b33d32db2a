"""`terracal flow`"""

from pathlib import Path
from typing import Any

import click

from terracal.cli.reading import input_options

_SHOWN = 30


def _names(_context: click.Context, _option: click.Parameter, typed: str | None) -> list[str]:
    return [name.strip() for name in (typed or "").split(",") if name.strip()]


@click.command()
@click.option("--order", required=True, help="The column of time, or of distance downstream.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The table of flows.",
)
@click.option(
    "--sources",
    default="*",
    callback=_names,
    metavar="A,B",
    help="Columns; * matches anything. [default: all]",
)
@click.option("--targets", default="*", callback=_names, metavar="A,B", help="Likewise.")
@click.option(
    "--method",
    type=click.Choice(["multivariate", "by-width", "bivariate"]),
    default="multivariate",
    show_default=True,
    help="Condition on all the columns, on those of the same buffer width, or on none.",
)
@click.option(
    "--uneven",
    type=click.Choice(["refuse", "gaps", "rank"]),
    default="refuse",
    show_default=True,
    help="Uneven steps: pass over missing ones, or count every step as one.",
)
@click.option(
    "--difference",
    type=click.IntRange(1, 1000),
    default=1,
    help="Steps in a difference. [default: 1]",
)
@click.option("--log", callback=_names, metavar="A,B", help="Take these columns' logarithms.")
@click.option(
    "--alpha",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.05,
    show_default=True,
    help="The chance of any false flow.",
)
@click.option(
    "--figures", type=click.Path(file_okay=False, path_type=Path), help="A folder for the figures."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@input_options
def command(out: Path, figures: Path | None, as_json: bool, **settings: Any) -> None:
    """Estimate the Liang-Kleeman information flow between a table's columns.

    Writes source, target, flow, std_error, normalized and p, then p_adjusted and significant,
    which allow for the number of pairs.
    """
    from terracal.data import check_output, read_table, write_table
    from terracal.files import to_json
    from terracal.riparian.flow import analyse

    reading = {name: settings.pop(name) for name in ("path", "id_column", "labels", "options")}
    check_output(out, inputs=[reading["path"], reading["labels"]])
    analysis = analyse(read_table(**reading), **settings)
    files = [out]
    if figures:
        from terracal.riparian.flow.figures import draw_figures

        files += draw_figures(analysis, figures)
    write_table(analysis.flows, out)
    summary = analysis.summary | {"files": list(map(str, files))}
    for note in summary["notes"]:
        click.echo(f"Note: {note}", err=True)
    if as_json:
        click.echo(to_json(summary))
        return
    sure = analysis.flows[analysis.flows["significant"]].drop(columns="significant")
    click.echo(
        f"{len(sure)} of {summary['pairs']} flows are significant at {summary['alpha']:g} after "
        f"Holm's correction; {summary['method']}, in {summary['unit']}"
    )
    if len(sure):
        click.echo(sure.nsmallest(_SHOWN, "p").to_string(index=False, float_format="%.3g"))
    if not summary["enough_rows"]:
        click.echo("There are too few rows to conclude anything.")
    click.echo(f"Wrote {', '.join(summary['files'])}")
