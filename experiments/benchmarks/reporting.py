"""The report's size and time, and what tracking adds to the default campaign.

    python experiments/benchmarks/reporting.py report [--iterations 1000] [--rows 65]
    python experiments/benchmarks/reporting.py tracking [--repeats 2]

`report` runs 30 PLS candidates on the bundled spectra, and then times the report alone.
`tracking` runs the demo from a new home each time, in turn with MLflow and without it, so the
difference includes the creation of MLflow's database and the logging of every model.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

import terracal
from terracal.data import read_table
from terracal.data.examples import SOIL_SPECTRA
from terracal.report import write_report

# The demo with a mirror that does nothing. The record, the report and the champion are still made.
UNTRACKED = """
from terracal.cli import main
from terracal.tracking.follower import Follower

Follower._try = lambda self, step: None
main(["demo", "--json"])
"""


def report(iterations: int, rows: int) -> None:
    endings = ("", "+fd", "+sd", "+snv", "+fd+snv")
    campaign = {
        "data": {"targets": ["Clay"]},
        "transforms": [f"sg(window={size}){end}" for size in range(5, 17, 2) for end in endings],
        "models": ["pls"],
        "ensembles": ["equal"],
        "resampling": {"iterations": iterations},
    }
    table = read_table(SOIL_SPECTRA)
    with tempfile.TemporaryDirectory() as home:
        os.environ["TERRACAL_HOME"] = home
        result = terracal.run(
            campaign, data=table.take(np.arange(len(table))[:rows]), progress=False
        )
        wall, cpu = time.perf_counter(), time.process_time()
        write_report(result.plan, result.targets, result.summary, Path(home, "again"))
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        size = Path(home, "again/report.html").stat().st_size
    shape = " × ".join(map(str, result.plan.dataset.X.shape))
    print(f"{len(result.targets[0].candidates)} candidates × {iterations:,} iterations on {shape}")
    print(f"  report.html: {size / 1e6:.2f} MB in {wall:.2f} s ({cpu:.2f} s of CPU)")


def demo_seconds(tracked: bool) -> float:
    arguments = ["-m", "terracal", "demo", "--json"] if tracked else ["-c", UNTRACKED]
    with tempfile.TemporaryDirectory() as home:
        settings = os.environ | {"TERRACAL_HOME": home, "MLFLOW_TRACKING_URI": ""}
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], env=settings, check=True, capture_output=True)
        seconds = time.perf_counter() - start
        if Path(home, "mlflow.db").exists() != tracked:
            sys.exit("tracking was not switched as intended")
    return seconds


def tracking(repeats: int) -> None:
    pairs = [(demo_seconds(True), demo_seconds(False)) for _ in range(repeats)]
    for tracked, untracked in pairs:
        print(f"  with MLflow {tracked:6.1f} s, without {untracked:6.1f} s")
    print(f"tracking adds {median(a / b - 1 for a, b in pairs):.1%} on {os.cpu_count()} cores")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["report", "tracking"])
    parser.add_argument("--iterations", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=65)
    parser.add_argument("--repeats", type=int, default=2)
    given = parser.parse_args()
    report(given.iterations, given.rows) if given.what == "report" else tracking(given.repeats)
