"""The command line: each module of `commands` is one command, and imports its work lazily."""

import atexit
import gc
import os
import pkgutil
from importlib import import_module
from typing import Any

import click

from terracal import __version__
from terracal.cli import commands
from terracal.credentials import redact
from terracal.errors import CampaignError, InputError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # A command makes a million lasting objects as it imports. Scanning them again and again,
        # and once more at exit, costs about a second.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, CampaignError, OSError) as error:
            if os.environ.get("TERRACAL_TRACEBACK"):
                raise
            click.echo(f"Error: {redact(str(error))}", err=True)
            ctx.exit(1 if isinstance(error, CampaignError) else 2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="terracal")
def main() -> None:
    """Predict laboratory values from spectra and tables, with an error you can believe."""


for module in pkgutil.iter_modules(commands.__path__):
    main.add_command(import_module(f"{commands.__name__}.{module.name}").command, module.name)
