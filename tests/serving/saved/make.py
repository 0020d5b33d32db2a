"""Makes an archive of small models, trained on simulated data, with their predictions.

Released models must keep opening, so an archive is never remade. When the format or a saved
class changes, add one: `PYTHONPATH=tests python tests/serving/saved/make.py NAME.tar.xz MODEL...`.
Without names it holds every model. Each later archive has those that the earlier ones lack.
"""

import os
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from distributed import LocalCluster
from samples import simulated_spectra

import terracal
from terracal.cli import main
from terracal.engine import saving
from terracal.engine.manifests import manifest
from terracal.files import home, write_json
from terracal.models.solvers import experts
from terracal.store.results import Store
from terracal.tracking.packaging import package

ROWS = 60
STEPS = ["sg+fd", "sd", "snv", "ds", "cr", "abs", "log", "msc", "minmax", "standard"]
STEPS += ["power", "whiten", "bin(bands=10)+screen(top=5)"]
SMALL = {"rf": {"trees": 5}, "ann": {"trials": 1}, "svr": {"trials": 3}, "knn": {"trials": 2}}
FAMILIES = SMALL | {name: {} for name in ("pls", "local_pls", "mlr", "ridge", "krr", "gp")}
EVERY_MEMBER = {"equal": {"members": 50}}
PLS = {"transforms": ["raw"], "models": ["pls"], "ensembles": []}
BY_SGD, BY_ADAM = ({"ann": {"trials": 1, "optimiser": name}} for name in ("sgd", "adam"))
LATER_STEPS = ["sg(derivative=1)", "fod(order=0.75)", "cwt", "detrend", "epo(components=1)"]
LATER_STEPS += ["cars", "spa(top=4)", "uve", "ipls", "vip", "indices"]
BOOSTED = {"gbm": {"trials": 1, "trees": 5}}
HOLDING_ROWS = {"relevance": {"regions": 2}, "gp": {}, "local_pls": {}}
HOLDING_ROWS |= {"svr": {"trials": 2, "whiten": 0.5}}
EVERY_PLS = PLS | {"models": {"pls": {"components": 3}}, "ensembles": EVERY_MEMBER}
IN_PARTS = {"gp": {"landmarks": 25}, "relevance": {"landmarks": 25}, "ridge": {}}
IN_PARTS |= {"svr": {"rows": 25, "trials": 2}}
BESIDE = {"covariates": ["depth", "use"]}
PLACED = {"features": ["depth"], "covariates": ["use"], "coordinates": ["east", "north"]}

# By name: the samples, the target, and the campaign's other settings.
CAMPAIGNS = {
    "pls": ("spectra", "y", PLS),
    "snv": ("spectra", "y", PLS | {"transforms": ["snv"], "target_transforms": "sqrt"}),
    "transforms": ("spectra", "y", PLS | {"transforms": STEPS, "ensembles": EVERY_MEMBER}),
    "families": ("spectra", "y", PLS | {"models": FAMILIES, "ensembles": EVERY_MEMBER}),
    "stack": (
        "spectra",
        "y",
        PLS | {"models": ["pls", "gp"], "ensembles": ["stack"], "target_transforms": "log"},
    ),
    "classes": ("spectra", "kind", PLS | {"models": SMALL | BY_SGD, "ensembles": ["stack"]}),
    "table": ("table", "count", PLS | {"models": SMALL | BY_ADAM, "ensembles": EVERY_MEMBER}),
    "sensor": ("spectra", "y", PLS | {"data": {"sensor": "sensor.csv", "splice": [1000]}}),
    "steps": ("survey", "y", EVERY_PLS | {"transforms": LATER_STEPS, "data": {"group": "soil"}}),
    "shared_rows": (
        "survey",
        "y",
        EVERY_PLS | {"transforms": ["sg+snv"], "models": HOLDING_ROWS | BOOSTED, "data": BESIDE},
    ),
    "boosted_classes": (
        "spectra",
        "kind",
        EVERY_PLS | {"models": BOOSTED | {"svm": HOLDING_ROWS["svr"]}},
    ),
    "place": (
        "survey",
        "y",
        EVERY_PLS | {"models": ["kriging", "relevance"], "data": PLACED | {"interpolate": True}},
    ),
    "own_solvers": (
        "table",
        "count",
        PLS | {"transforms": ["power"], "models": SMALL | IN_PARTS, "ensembles": EVERY_MEMBER},
    ),
    "own_classifiers": (
        "spectra",
        "kind",
        EVERY_PLS | {"models": SMALL | {"svr": IN_PARTS["svr"]}},
    ),
    "whole": ("survey", "y", PLS | {"data": {"targets": ["y", "rest"], "whole": ["y", "rest"]}}),
}


def samples() -> dict[str, pd.DataFrame]:
    spectra = simulated_spectra(ROWS + 20)
    spectra.insert(2, "kind", pd.cut(spectra["y"], [0, 12, 16, 99], labels=["low", "中", "high"]))
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(5, 30, (ROWS + 20, 3)), columns=["T", "S", "depth"])
    table.insert(0, "count", 2 * table["T"] - table["S"] + random.integers(30, 34, len(table)))
    table.insert(0, "id", spectra["id"])
    east, north = random.uniform(0, 1000, (2, len(table))).round()
    beside = {"soil": np.arange(len(table)) // 2, "east": east, "north": north}
    beside |= {"depth": table["depth"], "use": random.choice(["crop", "草地", "wood"], len(table))}
    survey = spectra.assign(y=spectra["y"] + east / 300, rest=lambda f: 100 - f["y"], **beside)
    return {"spectra": spectra, "table": table, "survey": survey}


def train(name: str, frames: dict[str, pd.DataFrame], scheduler: str) -> None:
    kind, target, settings = CAMPAIGNS[name]
    data = {"path": f"{kind}.csv", "targets": [target]} | settings.get("data", {})
    fixed = {"data": data, "resampling": "none", "inner": {"folds": 3}, "importance": False}
    fixed["assessment"] = {"folds": 2}
    campaign = terracal.run(
        settings | fixed, data=frames[kind][:ROWS], scheduler=scheduler, progress=False
    )
    result = campaign.targets[0]
    assert not result.failures, result.failures
    kept = result.champion if campaign.targets[1:] else result.contenders[-1]
    write_json(manifest(campaign.plan, kept), Path("model.json"))
    package(Path("model.json"), Store(home() / "results"), Path("saved", name))


def transfer(original: pd.DataFrame) -> None:
    original.to_csv("original.csv", index=False)
    original.assign(**(original.iloc[:, 3:] * 1.05 + 0.01)).to_csv("new.csv", index=False)
    options = "saved/pls new.csv --paired original.csv --target y --out saved/transferred"
    assert not CliRunner().invoke(main, ["transfer", *options.split()]).exit_code


def make(names: list[str], scheduler: str) -> None:
    frames = samples()
    saving._FEWEST_BYTES = 0  # so that models this small share their rows too
    experts.EXACT_ROWS = 0  # so that a model is fitted in parts if its options say so
    pd.DataFrame({"wavelength": range(600, 2300, 150), "fwhm": 120}).to_csv("sensor.csv")
    for name in names:
        if name == "transferred":  # from `pls`, which must come before it
            transfer(frames["spectra"][:20])
        else:
            train(name, frames, scheduler)
        unseen = frames[CAMPAIGNS.get(name, CAMPAIGNS["pls"])[0]][ROWS:]
        unseen.to_csv(path := Path("saved", f"{name}.input.csv"), index=False)
        expected = terracal.load_model(Path("saved", name)).predict(path)
        expected.to_csv(Path("saved", f"{name}.expected.csv"), index=False)


if __name__ == "__main__":
    destination = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["TERRACAL_HOME"] = scratch
        with LocalCluster(
            protocol="tcp",
            n_workers=1,
            threads_per_worker=1,
            processes=False,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as cluster:
            make(sys.argv[2:] or [*CAMPAIGNS, "transferred"], cluster.scheduler_address)
        with tarfile.open(destination, "x:xz") as archive:
            for path in sorted(Path("saved").iterdir()):
                archive.add(path, path.name)
