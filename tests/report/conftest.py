import os
import shutil

import numpy as np
import pandas as pd
import pytest
from samples import simulated_spectra

import terracal


@pytest.fixture(scope="session")
def run(scheduler, tmp_path_factory):
    """Runs a small campaign: one PLS on the column y, unless told otherwise."""

    def run(frame, data=None, **settings):
        campaign = {
            "name": "report",
            "data": {"targets": ["y"]} | (data or {}),
            "transforms": ["raw"],
            "models": ["pls"],
            "ensembles": [],
            "inner": {"folds": 3},
            "resampling": "none",
            "importance": False,
        } | settings
        out = tmp_path_factory.mktemp("out")
        return terracal.run(campaign, data=frame, out=out, scheduler=scheduler, progress=False)

    return run


@pytest.fixture(scope="session")
def spectral(run):
    """Two targets with awkward names, and an id that is one too, far off the line."""
    frame = simulated_spectra().rename(columns={"y": "Cd (µg/g)"})
    frame.insert(2, "=1+1", frame["Cd (µg/g)"] ** 0.5)
    frame.loc[7, ["id", "Cd (µg/g)"]] = ["</title><b>x</b>", frame.loc[7, "Cd (µg/g)"] + 6]
    return run(
        frame,
        {"targets": ["Cd (µg/g)", "=1+1"]},
        name="<b>x</b> 土壤",
        transforms=["raw", "snv"],
        ensembles=["entropy"],
        resampling={"iterations": 12},
        importance=True,
    )


@pytest.fixture(scope="session")
def classified(run):
    """In Chinese: a table with gaps, a constant column and a class of one sample."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(60, 3)), columns=["温度", "<b>x</b>", "=1+1"])
    frame["水质"] = np.where(frame["温度"] + random.normal(0, 0.4, 60) > 0, "良好", "较差")
    frame.loc[3, "水质"], frame.loc[5:9, "=1+1"], frame["constant"] = "劣", np.nan, 1.0
    frame.insert(0, "id", [f"W{row}" for row in range(60)])
    return run(
        frame,
        {"targets": ["水质"]},
        name="湖泊",
        transforms=["standard"],
        models={"svm": {"trials": 4}},
        assessment={"folds": 3},
        resampling={"method": "random", "iterations": 2},
        importance=True,
        log_trials=True,
        lang="zh",
    )


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if (chromium := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
