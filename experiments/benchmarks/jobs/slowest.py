"""Every family and transform on every kind of data, to find the slowest."""

import time
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import terracal
from terracal.models import FAMILIES
from terracal.transforms.chains.kinds import KINDS

from ..bench import Bench
from ..measure import BenchmarkError
from ..rows import Row, seconds
from ..spectra import TARGET, Size, frame

_LISTED, _COLUMNS = 15, 16
_TARGETS: dict[str, dict[str, Any]] = {
    "numbers": {"targets": [TARGET]},
    "skewed": {"targets": ["skewed"]},
    "classes": {"targets": ["texture"]},
    "weights": {"targets": [TARGET], "weights": "weight"},
    "groups": {"targets": [TARGET], "group": "site"},
    "three targets": {"targets": [TARGET, "second", "third"]},
}


def _samples(size: Size) -> pd.DataFrame:
    """Spectra with each kind of target, places, and some bands again as a table's columns."""
    spectra, random = frame(size), np.random.default_rng(0)
    y, rows = spectra[TARGET], np.arange(size.rows)
    bands = spectra.iloc[:, 2 :: size.bands // _COLUMNS].iloc[:, :_COLUMNS]
    others = {
        "skewed": np.exp((y - y.mean()) / y.std()),
        "texture": pd.qcut(y, 3, ["sand", "loam", "clay"]),
        "second": y + random.normal(0, 3, size.rows),
        "third": np.sqrt(y),
        "weight": 1 + rows % 3,
        "site": rows // 3,
        "train": (rows // 3 % 5 > 0).astype(int),
        "x": random.uniform(0, 1000, size.rows),
        "y": random.uniform(0, 1000, size.rows),
    }
    columns = bands.set_axis([f"sensor {chr(97 + at)}" for at in range(_COLUMNS)], axis=1)
    return pd.concat([pd.DataFrame(others), columns, spectra], axis=1)


def _settings(shape: str, kind: str, samples: pd.DataFrame) -> dict[str, Any]:
    """Every family on one chain and, for numbers, every transform before PLS."""
    spectral, data = shape == "spectra", _TARGETS[kind] | {"independent": True}
    models = {name: {} for name, each in FAMILIES.items() if not (spectral and each.needs_place)}
    steps = [name for name, each in KINDS.items() if spectral or not each.needs_spectra]
    models["pls"] = {"transforms": [name for name in steps if name != "epo" or kind == "groups"]}
    if not spectral:
        data |= {"features": list(samples.filter(like="sensor"))}
        data |= {"coordinates": ["x", "y"], "interpolate": True}
    return {
        "data": data,
        "models": models,
        "transforms": "sg+snv" if spectral else "standard",
        "assessment": {"column": "train", "test": 0},
        "resampling": "none",
    }


def slowest(bench: Bench, size: Size) -> Iterator[Row]:
    """A candidate's time is that of its two searches: on the training rows, and on all.

    Each is listed once, with the kind of target on which it is slowest.
    """
    samples, path, found = _samples(size), bench.folder / "samples.parquet", []
    samples.to_parquet(path)
    for shape, kind in product(("spectra", "table"), _TARGETS):
        settings = _settings(shape, kind, samples)
        settings["data"]["path"] = str(path)
        row, campaign = (
            {"Data": shape, "Target": kind, "Size": str(size)},
            bench.campaign(path, **settings),
        )
        if "cli" in bench.through:
            bench.new_home()
            row["Command line"] = seconds(bench.run(campaign).wall)
        if "api" in bench.through:
            bench.new_home()
        start = time.perf_counter()
        results = terracal.run(campaign, workers=bench.cores, progress=False).targets
        if "api" in bench.through:
            row["Python"] = seconds(time.perf_counter() - start)
        if failures := [each for result in results for each in result.failures]:
            raise BenchmarkError(f"{failures[0].candidate.name} failed: {failures[0].reason}")
        found += [(each.seconds, each.name, shape, kind) for each in results[0].candidates]
        yield row
    worst = {name: (spent, name, shape, kind) for spent, name, shape, kind in sorted(found)}
    for spent, name, shape, kind in sorted(worst.values(), reverse=True)[:_LISTED]:
        yield {"Slowest": name, "Data": shape, "Target": kind, "A target's time": seconds(spent)}
