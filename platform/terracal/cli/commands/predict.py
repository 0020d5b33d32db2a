"""terracal predict"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from terracal.cli.reading import input_options
from terracal.errors import InputError

if TYPE_CHECKING:
    from terracal.serving.model import Model

_FILE = click.Path(path_type=Path)


def _models(uri: str, trust: tuple[str, ...]) -> tuple[list["Model"], bool]:
    """The models, and whether their columns are named by target."""
    from terracal.serving.locating import models_within
    from terracal.serving.model import load_models

    return load_models(uri, trust), bool(models_within(uri))


def _table(
    uri: str, trust: tuple[str, ...], path: Path, out: Path, reading: dict[str, Any]
) -> dict[str, Any]:
    from terracal.data import check_output, read_table, write_table
    from terracal.data.assembly import listing
    from terracal.serving.tables import prediction_table

    check_output(out, inputs=[path, reading["labels"], reading["options"].sensor])
    models, by_target = _models(uri, trust)
    table = read_table(path, **reading)
    frames = [model.predict(table) for model in models]
    written = prediction_table(models, frames, table, by_target=by_target)
    reasons = written["reason"][written["reason"] != ""]
    unusable = [f"{table.place(row)}: {why}" for row, why in reasons.items()]
    targets = {}
    for model, frame in zip(models, frames, strict=True):
        predicted = frame["reason"] == ""
        targets[model.target] = {
            "predicted": int(predicted.sum()),
            "out_of_domain": int((frame["out_of_domain"] & predicted).sum()),
            "unusable": int((~predicted).sum()),
        }
    if not any(counts["predicted"] for counts in targets.values()):
        raise InputError(f"No row can be predicted. {unusable[0]}.")
    write_table(written, out)
    notes = [*table.notes, *(note for frame in frames for note in frame.attrs["notes"])]
    if unusable:
        notes.append(f"Not predicted ({len(unusable)}): {listing(unusable, 3)}.")
    return {"rows": len(table), "targets": targets, "notes": notes}


def _centres(typed: str) -> Any:
    import numpy as np

    from terracal.data.sensors import read_centres

    try:
        centres = np.array(typed.split(","), float)
    except ValueError:
        return read_centres(Path(typed))
    if not (np.isfinite(centres) & (centres > 0)).all():
        raise InputError("--wavelengths must be numbers above 0.")
    return centres


def _map(
    uri: str,
    trust: tuple[str, ...],
    path: Path,
    out: Path,
    wavelengths: str | None,
    **masking: Any,
) -> dict[str, Any]:
    from terracal.data.cubes import data_file, open_cube
    from terracal.data.writing import check_destination
    from terracal.serving.maps import write_map

    check_destination(out, [data_file(path), masking["mask"]])
    if out.suffix.lower() not in (".tif", ".tiff"):
        raise InputError(f"Cannot write {out}: a map is a GeoTIFF, so end its name in .tif.")
    models, by_target = _models(uri, trust)
    with open_cube(path, _centres(wavelengths) if wavelengths else None) as cube:
        pixels = cube.raster.width * cube.raster.height
        bar: Any
        with click.progressbar(
            length=pixels, file=sys.stderr, hidden=not sys.stderr.isatty()
        ) as bar:
            tallies = write_map(
                models, cube, out, by_target=by_target, advance=bar.update, **masking
            )
    targets = {}
    for name, tally in tallies.items():
        targets[name] = vars(tally) | {"unusable": tally.unusable.total()}
        cube.notes += [
            f"{name}: {n} pixels left empty: {why}." for why, n in tally.unusable.items()
        ]
    return {"pixels": pixels, "targets": targets, "notes": cube.notes}


@click.command()
@click.argument("model")
@click.option("--out", required=True, type=_FILE, help="A table or, for a cube, a .tif file.")
@click.option(
    "--trust", multiple=True, metavar="TYPE", help="A plug-in's class that may be loaded."
)
@click.option("--mask", type=_FILE, help="For a cube: a raster that is not 0 where to predict.")
@click.option(
    "--mask-value",
    "mask_values",
    type=float,
    multiple=True,
    help="Predict where the mask has this.",
)
@click.option(
    "--wavelengths",
    metavar="FILE|NM,NM",
    help="For a cube: its bands' wavelengths, where the file lacks them.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@input_options
def command(
    model: str,
    path: Path,
    out: Path,
    trust: tuple[str, ...],
    mask: Path | None,
    mask_values: tuple[float, ...],
    wavelengths: str | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Predict new samples or a cube, with 90% intervals and an out-of-domain flag.

    MODEL is a model's folder, a campaign's models/ folder, or an MLflow URI.
    """
    from terracal.data.cubes import is_cube
    from terracal.files import to_json

    if mask_values and not mask:
        raise InputError("--mask-value needs --mask.")
    if is_cube(path):
        options = reading.pop("options")
        if any(reading.values()) or options.model_fields_set - {"signal"}:
            raise InputError(
                f"{path.name} is a cube. Of the reading options it takes --signal only."
            )
        masking = {"mask": mask, "mask_values": mask_values, "signal": options.signal}
        summary = _map(model, trust, path, out, wavelengths, **masking)
    elif mask or wavelengths:
        raise InputError(f"--mask and --wavelengths are for cubes, and {path.name} is none.")
    else:
        summary = _table(model, trust, path, out, reading)
    summary["notes"] = list(dict.fromkeys(summary["notes"]))
    for note in summary["notes"]:
        click.echo(note, err=True)
    if as_json:
        click.echo(to_json({"out": out} | summary, indent=None))
        return
    for name, counts in summary["targets"].items():
        click.echo(
            f"{name}: {counts['predicted']:,} predicted, of which {counts['out_of_domain']:,} "
            f"out of domain; {counts['unusable']:,} unusable."
        )
    click.echo(f"Wrote {out}.")
