from pathlib import Path
from typing import Any

import click

from terracal.cli.campaigns import campaign_options, execute
from terracal.cli.reading import reading_options
from terracal.errors import InputError

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("source", metavar="CAMPAIGN.yaml|DATA", type=_PATH)
@click.option("--target", "targets", multiple=True, help="A column to predict; may be repeated.")
@click.option("--data", "path", type=_PATH, help="Data in place of the campaign file's.")
@click.option("--labels", type=_PATH, help="A laboratory sheet to join on id.")
@click.option("--id", help="The id column.")
@click.option("--group", help="A column whose rows stay on one side of every split.")
@campaign_options
@reading_options
def command(source: Path, options: Any, **given: Any) -> None:
    """Compare transforms and models on your data, and save the best."""
    stated = {name: given.pop(name) for name in ("targets", "path", "labels", "id", "group")}
    overrides = {name: value for name, value in stated.items() if value}
    overrides |= options.model_dump(exclude_unset=True)
    if source.suffix.lower() in (".yaml", ".yml"):
        return execute(source, {"data": overrides}, **given)
    if "path" in overrides:
        raise InputError(f"--data goes with a campaign file, and {source} does not end in .yaml.")
    if "targets" not in overrides:
        raise InputError(f"Say which column of {source} to predict, with --target.")
    return execute({"data": overrides | {"path": source}}, {}, **given)
