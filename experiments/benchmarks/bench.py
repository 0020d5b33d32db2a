"""What a job is given: the settings, a scratch folder, data, and ways to run commands."""

import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from terracal.data import read_table

from . import measure, spectra
from .measure import Usage
from .spectra import TARGET, Size

EXPERIMENTS = Path(__file__).parents[1]
PEERS = Path(__file__).parent / "peers"
TERRACAL = Path(sys.executable).with_name("terracal")


@dataclass(frozen=True)
class Bench:
    folder: Path
    cache: Path
    cores: int
    limit: float  # seconds, for a peer's command
    through: tuple[str, ...]
    count: int | None  # in place of the job's own number of iterations, trials, rows or sites
    data: Path | None

    def csv(self, size: Size, seed: int = 0) -> Path:
        return spectra.cached_csv(size, self.cache, seed)

    def arrays(self, size: Size) -> tuple[np.ndarray, np.ndarray]:
        table = read_table(self.csv(size))
        return np.ascontiguousarray(table.spectra), table.numbers(TARGET)

    def new_home(self) -> Path:
        """Forget every stored result, and MLflow's database."""
        home = self.folder / "home"
        for folder in (home, self.folder / "out"):
            shutil.rmtree(folder, ignore_errors=True)
        os.environ["TERRACAL_HOME"] = str(home)
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        return home

    def campaign(self, data: Path, /, **settings: Any) -> Path:
        """A campaign file. JSON is YAML too."""
        path = self.folder / "campaign.yaml"
        stated = {"name": "bench", "data": {"path": str(data), "targets": [TARGET]}}
        path.write_text(json.dumps(stated | settings))
        return path

    def terracal(self, *arguments: object, **stopping: Any) -> tuple[Usage, str]:
        return measure.command([TERRACAL, *arguments], self.folder, **stopping)

    def python(self, *arguments: object, **stopping: Any) -> tuple[Usage, str]:
        return measure.command([sys.executable, *arguments], self.folder, **stopping)

    def run(self, campaign: Path, *options: object) -> Usage:
        """`terracal run` on every core, with its results in the folder `out`."""
        return self.terracal("run", campaign, "--workers", self.cores, "--out", "out", *options)[0]

    def assessed_rmse(self) -> float:
        """Of the latest campaign, in which no candidate may have failed."""
        summary = json.loads((self.folder / "out/summary.json").read_text())["targets"][TARGET]
        if summary["failed"]:
            raise measure.BenchmarkError(f"candidates failed: {summary['failed']}")
        return summary["assessment"]["rmse"]
