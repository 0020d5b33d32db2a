"""What the shortcuts on large data cost in accuracy, on real spectra with lowered thresholds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from terracal.campaign.plan import make_plan
from terracal.data import read_table
from terracal.engine.tasks import Workload
from terracal.models.solvers import experts

from ..bench import Bench
from ..rows import Row

_WITH_CLAY = ("limesoda_ssp460", "limesoda_sc93", "limesoda_sl125", "sao_paulo")
_COMMON_BANDS = np.arange(504, 2336, 3)
_OFF = 5000  # more than any of these sets has
_SVR = {"whiten": 0.5, "trials": 12, "search_rows": _OFF, "rows": _OFF}
_KERNEL = {"search_rows": _OFF, "landmarks": _OFF}
# Each model's chain, its options without any shortcut, and those of its shortcuts by default.
_MODELS: dict[str, tuple[str, dict[str, Any], dict[str, int]]] = {
    "relevance": ("raw", {"landmarks": _OFF}, {"landmarks": 1000, "weight_rows": 300}),
    "gp": ("sg+snv", _KERNEL, {"landmarks": 1000, "search_rows": 1000, "bin": 300}),
    "krr": ("sg+fd+snv", _KERNEL, {"landmarks": 1000, "search_rows": 1000, "bin": 300}),
    "svr": ("sg+snv", _SVR, {"rows": 1000, "search_rows": 1500}),
    "rf": ("sg+fd+snv", {"search_rows": _OFF}, {"search_rows": 2000}),
    "ann": ("sg+fd+snv", {"search_rows": _OFF}, {"search_rows": 8000}),
    "pls": ("sg+snv", {}, {"bin": 300}),
}


def _frame(folder: Path, column: str, bands: np.ndarray | None = None) -> pd.DataFrame:
    table = read_table(min(folder.glob("*.csv*")))
    axis = table.wavelengths if bands is None else bands
    X = np.array([np.interp(axis, table.wavelengths, row) for row in table.spectra])
    X = np.exp(-X) if folder.name == "sao_paulo" else X  # it alone is not reflectance
    X = X if bands is None else X / X.mean()  # some are in percent
    return pd.DataFrame(X, columns=axis).assign(y=table.numbers(column)).dropna()


def _sets(folder: Path) -> list[pd.DataFrame]:
    """Five soil sets pooled for their clay, and the two largest sets alone."""
    parts = [_frame(folder / name, "Clay", _COMMON_BANDS) for name in _WITH_CLAY]
    parts.append(_frame(folder / "soilspec_australia", "clay", _COMMON_BANDS))
    pooled = pd.concat(parts, ignore_index=True)
    return [pooled, _frame(folder / "nirsoil", "Ciso"), _frame(folder / "sao_paulo", "Ca")]


def _rmse(frame: pd.DataFrame, model: str, chain: str, options: dict[str, Any]) -> float:
    campaign = {"data": {"targets": ["y"]}, "models": {model: options}, "transforms": chain}
    campaign |= {"resampling": "none", "target_transforms": ["none"], "inner": {"folds": 5}}
    plan, errors = make_plan(campaign, data=frame.reset_index(drop=True)), []
    (cohort,), tuner = plan.cohorts, Workload.of(plan).tuner(0, plan.candidates["y"][0])[1]
    y = cohort.targets[0].y
    for split in (cohort.split("assessment", at) for at in range(5)):
        if model == "relevance":  # it has nothing to search, and its inner folds take long
            fitted = tuner.fit(y, split, tuner.space | {"target_transform": "none"})
            errors += list(fitted.predict(tuner.X[split.test]) - y[split.test])
        else:
            errors += list(tuner.tune([y], [split])[0][0].test - y[split.test])
    return float(np.sqrt(np.mean(np.square(errors))))


def _cost(frame: pd.DataFrame, model: str, shortcut: str, rows: int) -> float:
    """The RMSE with the shortcut, as if the `frame` had so many training `rows`."""
    chain, options, thresholds = _MODELS[model]
    threshold, scale = thresholds[shortcut], 0.8 * len(frame) / rows
    if shortcut == "bin":
        return _rmse(frame, model, f"{chain}+bin(bands={threshold})", options)
    with patch.object(experts, "EXACT_ROWS", experts.EXACT_ROWS * scale):
        return _rmse(frame, model, chain, options | {shortcut: round(threshold * scale)})


def shortcuts(bench: Bench) -> Iterator[Row]:
    """The data is the folder of the public spectra. A cost is the geometric mean over three sets.

    `weight_rows` is not lowered, since the weights need a number of rows and not a share of them.
    """
    sets = _sets(bench.data)
    for model, (chain, options, thresholds) in _MODELS.items():
        exact = np.array([_rmse(frame, model, chain, options) for frame in sets])
        for shortcut in thresholds:
            if shortcut == "weight_rows":
                more = [_rmse(frame, model, chain, options | {shortcut: 1500}) for frame in sets]
                ratios = {"As they are": exact / more}
            else:
                sizes = {"As they are": 1} if shortcut == "bin" else None
                sizes = sizes or {f"As {rows:,} rows": rows for rows in (5000, 20_000)}
                ratios = {
                    name: [_cost(frame, model, shortcut, rows) for frame in sets] / exact
                    for name, rows in sizes.items()
                }
            for name, own in ratios.items():
                row = {"Model": model, "Shortcut": shortcut, "Sets": name}
                row["RMSE"] = f"{np.exp(np.log(own).mean()) - 1:+.1%}"
                yield row | {"Pooled clay, NIRsoil's C, São Paulo's Ca": str(np.round(own, 3))}
