import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import rasterio
from click.testing import CliRunner
from rasterio.transform import from_origin

from terracal.cli import main

EXPERIMENTS = Path(__file__).resolve().parents[2] / "experiments"


class Terracal:
    def __call__(self, *arguments):
        """The JSON of a command that must succeed."""
        result = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def refusal(self, *arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 2, result.output
        return result.stderr


@pytest.fixture(scope="session")
def terracal():
    return Terracal()


@pytest.fixture(scope="session")
def experiments():
    return EXPERIMENTS


@pytest.fixture(scope="session")
def simulate():
    return runpy.run_path(EXPERIMENTS / "river" / "simulate.py")["simulate"]


@pytest.fixture(scope="session")
def write_raster():
    """By default in UTM, with the top left corner at (500,000, 4,000,000)."""

    def write(path, layers, pixel=1, **profile):
        layers = np.array(layers, ndmin=3)
        grid = {"crs": "EPSG:32633", "transform": from_origin(500_000, 4_000_000, pixel, pixel)}
        count, height, width = layers.shape
        path.parent.mkdir(parents=True, exist_ok=True)
        with rasterio.open(
            path, "w", "GTiff", width, height, count, dtype=layers.dtype, **grid | profile
        ) as raster:
            raster.write(layers)
        return path

    return write
