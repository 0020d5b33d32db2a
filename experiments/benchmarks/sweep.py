"""RM-KS with PLS, beside ikpls and GridSearchCV doing the same splits and inner folds.

    python experiments/benchmarks/sweep.py [--rows 426] [--bands 924]

First one thread against one thread, with the answers compared. Then the whole command on all cores,
from a new home, against the ikpls loop's best case: its time a split, divided among the cores.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from ikpls.numpy import PLS as IKPLS
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from threadpoolctl import threadpool_limits

from terracal.campaign.plan import make_plan
from terracal.campaign.work import Workload
from terracal.data import read_table, resample
from terracal.data.examples import SOIL_SPECTRA
from terracal.models import Split

CAMPAIGN = Path(__file__).parents[1] / "cadmium.yaml"
COMPONENTS = 20


def soil_spectra(rows: int, bands: int) -> pd.DataFrame:
    """The bundled spectra on an even grid; past their number, mixtures of two, with noise."""
    table, random = read_table(SOIL_SPECTRA), np.random.default_rng(0)
    grid = np.linspace(400, 2498, bands).round(2)
    values = np.c_[table.numbers("Clay"), resample(table.spectra, table.wavelengths, grid)]
    pairs = random.integers(len(values), size=(2, max(0, rows - len(values))))
    mixtures = values[pairs].mean(axis=0) + random.normal(0, 0.01, (pairs.shape[1], bands + 1))
    return pd.DataFrame(np.vstack([values, mixtures])[:rows], columns=["Clay", *map(str, grid)])


def with_ikpls(X: np.ndarray, y: np.ndarray, split: Split) -> np.ndarray:
    def fit(rows: np.ndarray, components: int) -> IKPLS:
        model = IKPLS(algorithm=1, scale_X=False, scale_Y=False)
        model.fit(X[rows], y[rows], components)
        return model

    errors = np.zeros(COMPONENTS)
    for fold in np.unique(split.folds):
        held = split.train[split.folds == fold]
        predicted = fit(split.train[split.folds != fold], COMPONENTS).predict(X[held])
        errors += np.square(predicted[..., 0] - y[held]).sum(axis=1)
    best = int(errors.argmin()) + 1
    return fit(split.train, best).predict(X[split.test], n_components=best).ravel()


def with_grid_search(X: np.ndarray, y: np.ndarray, split: Split) -> np.ndarray:
    search = GridSearchCV(
        PLSRegression(scale=False),
        {"n_components": range(1, COMPONENTS + 1)},
        cv=PredefinedSplit(split.folds),
        scoring=lambda model, X, y: -np.square(model.predict(X) - y).sum(),
    )
    return search.fit(X[split.train], y[split.train]).predict(X[split.test])


def per_split(run: Callable[[], list[np.ndarray]]) -> tuple[float, list[np.ndarray]]:
    """The best of three runs."""
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        predictions = run()
        seconds.append((time.perf_counter() - start) / len(predictions))
    return min(seconds), predictions


def thread_for_thread(frame: pd.DataFrame) -> float:
    """Prints the ratios, and returns ikpls's seconds a split."""
    plan = make_plan(CAMPAIGN, data=frame)
    cohort, y = plan.cohorts[0], plan.dataset.targets[0].y
    workload = Workload(plan.dataset.X, plan.dataset.wavelengths, plan.cohorts)
    candidate = plan.candidates["Clay"][0]
    X = workload.tuner(0, candidate)[1].X
    iterations = max(10, 200 * 426 // len(X))

    def ours() -> list[np.ndarray]:  # the splits and the Gram matrix are part of the work
        splits = [cohort.split("resampling", index) for index in range(iterations)]
        return [outcome.test for outcome in workload.tuner(0, candidate)[1].tune([y], splits)[0]]

    seconds, expected = per_split(ours)
    print(f"{len(X)} × {X.shape[1]}, one thread\n  terracal      {1000 * seconds:9.2f} ms a split")
    times = {}
    for name, peer, count in (
        ("ikpls", with_ikpls, iterations // 10),
        ("GridSearchCV", with_grid_search, 1),
    ):
        splits = [cohort.split("resampling", index) for index in range(count)]
        times[name], found = per_split(
            lambda peer=peer, splits=splits: [peer(X, y, s) for s in splits]
        )
        gap = max(np.abs(a - b).max() for a, b in zip(found, expected, strict=False))
        if gap > 1e-6:
            sys.exit(f"{name} predicts differently, by up to {gap}")
        ratio = times[name] / seconds
        print(f"  {name:13} {1000 * times[name]:9.2f} ms: {ratio:.1f}× ours; agrees to {gap:.0e}")
    return times["ikpls"]


def whole_command(frame: pd.DataFrame, ikpls_seconds: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(data := Path(folder, "spectra.csv"), index=False)
        command = [sys.executable, "-m", "terracal", "run", str(CAMPAIGN), "--data", str(data)]
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            command,
            env=os.environ | {"TERRACAL_HOME": folder},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess, subprocess.TimeoutExpired, psutil.TimeoutExpired):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.1)
        seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit("the command failed")
    cores = psutil.cpu_count() or 1
    peer = ikpls_seconds * 5000 / cores
    print(f"5 transforms × 1,000 iterations, {cores} cores")
    print(
        f"  terracal run  {seconds:6.1f} s, {peak / 1e9:.2f} GB resident, summed over its processes"
    )
    print(f"  ikpls loop    {peer:6.1f} s at best: {peer / seconds:.1f}× ours")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=426)
    parser.add_argument("--bands", type=int, default=924)
    parser.add_argument("--sweep-only", action="store_true")
    arguments = parser.parse_args()
    spectra = soil_spectra(arguments.rows, arguments.bands)
    with threadpool_limits(1):
        peer_seconds = thread_for_thread(spectra)
    if not arguments.sweep_only:
        whole_command(spectra, peer_seconds)
