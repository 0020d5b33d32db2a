"""terracal select"""

from pathlib import Path
from typing import Any

import click

from terracal.cli.reading import input_options


@click.command()
@click.option("--count", "-n", required=True, type=click.IntRange(1), help="How many to choose.")
@click.option("--target", "targets", multiple=True, help="Rows with this value are measured.")
@click.option(
    "--measured",
    type=click.Path(path_type=Path),
    help="The samples already measured: a table of their ids, or their spectra.",
)
@click.option("--feature", "features", multiple=True, help="A column to use in place of spectra.")
@click.option("--out", type=click.Path(path_type=Path), help="Also write the choice as a table.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@input_options
def command(
    path: Path, count: int, measured: Path | None, out: Path | None, as_json: bool, **rest: Any
) -> None:
    """Choose the samples to send to the laboratory next, by Kennard-Stone."""
    import json

    import numpy as np

    from terracal.data import check_output, read_table, tidy_frame, write_table
    from terracal.data.selection import select_samples

    targets, features = rest.pop("targets"), rest.pop("features")
    if out:
        check_output(out, inputs=[path, measured, rest["labels"]])
    table = read_table(path, **rest)
    known = read_table(measured) if measured else None
    selection = select_samples(table, count, targets=targets, measured=known, features=features)
    chosen = table.take(np.array(selection.rows))
    if out:
        frame = tidy_frame(chosen)
        frame = frame.iloc[:, : frame.shape[1] - len(table.wavelengths)]
        frame.insert(1, "selection_order", range(1, count + 1), allow_duplicates=True)
        write_table(frame, out)
    tally = f"Chose {count} of {selection.candidates} samples, given {selection.measured} measured."
    for note in [*table.notes, *selection.notes, tally]:
        click.echo(note, err=True)
    if as_json:
        summary = {
            "selected": chosen.ids.tolist(),
            "candidates": selection.candidates,
            "measured": selection.measured,
            "notes": table.notes + selection.notes,
        }
        click.echo(json.dumps(summary, ensure_ascii=False))
    else:
        click.echo("\n".join(chosen.ids))
