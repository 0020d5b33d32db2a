"""terracal convert"""

from pathlib import Path
from typing import Any

import click

from terracal.cli.reading import input_options


@click.command()
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="A .csv, .xlsx or .parquet file."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@input_options
def command(path: Path, out: Path, as_json: bool, **reading: Any) -> None:
    """Write any supported input as one row a sample: id, other columns, wavelengths."""
    import json

    from terracal.data import check_output, read_table, tidy_frame, write_table
    from terracal.data.assembly import listing

    check_output(out, inputs=[path, reading["labels"], reading["options"].sensor])
    table = read_table(path, **reading)
    below = {
        name: count
        for name in table.columns
        if name != table.id_column
        and table.is_numeric(name)
        and (count := int(table.below_detection(name).sum()))
    }
    write_table(tidy_frame(table), out)
    unusable = [f"{table.place(row)}: {why}" for row, why in table.unusable_spectra().items()]
    notes = list(table.notes)
    if below:
        counts = listing([f"{count} in {name}" for name, count in below.items()])
        notes.append(f"Values below detection, kept as marked: {counts}.")
    if unusable:
        notes.append(f"Spectra written with empty cells ({len(unusable)}): {listing(unusable, 3)}.")
    for note in notes:
        click.echo(note, err=True)
    if as_json:
        summary = {
            "out": str(out),
            "rows": len(table),
            "bands": len(table.wavelengths),
            "axis": table.axis,
            "signal": table.signal,
            "below_detection": below,
            "unusable": unusable,
            "unmatched": table.unmatched,
            "notes": table.notes,
        }
        click.echo(json.dumps(summary, ensure_ascii=False))
    else:
        click.echo(f"Wrote {out}: {len(table)} rows, {len(table.wavelengths)} bands.")
