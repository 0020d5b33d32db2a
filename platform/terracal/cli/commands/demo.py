from typing import Any

import click

from terracal.cli.campaigns import campaign_options, execute


@click.command()
@campaign_options
def command(**given: Any) -> None:
    """Run the default campaign on bundled real soil spectra.

    It predicts clay in LimeSoDa's set SSP.460 (Schmidinger et al. 2025, CC BY-SA 4.0).
    """
    from terracal.data.examples import SOIL_SPECTRA

    data = {"path": SOIL_SPECTRA, "targets": ["Clay"], "signal": "reflectance"}
    execute({"name": "demo", "data": data}, {}, **given)
