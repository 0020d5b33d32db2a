"""Choosing rows, weighting them, and leaving outliers out of training."""

import numpy as np
import pandas as pd
import pytest
from samples import simulated_spectra
from sklearn.cross_decomposition import PLSRegression

import terracal
from terracal.campaign.plan import make_plan
from terracal.engine.tasks import Workload
from terracal.errors import InputError
from terracal.models import FAMILIES, KernelRidge

QUICK = {
    "rf": {"trees": 20},
    "ann": {"epochs": 30},
    "gbm": {"trees": 20},
    "relevance": {"steps": 3},
}
SHORT = {"resampling": "none", "inner": {"folds": 3}, "importance": False}
TEST_SET = {"assessment": {"column": "train", "test": 0}}


def spectra():
    frame = simulated_spectra(80, 20)
    return frame.assign(train=(frame.index < 60).astype(int), w=1.0)


def kept(**where):
    frame = spectra().assign(
        horizon=np.tile(["A", "Ap", "B", "<5"], 20),
        depth=np.arange(80) / 2,
        day=pd.date_range("2020-01-01", periods=80).strftime("%Y/%m/%d"),
    )
    plan = make_plan({"data": {"targets": ["y"], "where": where}, "models": "pls"}, data=frame)
    return frame.index[frame["id"].isin(plan.dataset.table.ids)].tolist()


def test_where_keeps_the_rows_that_meet_every_condition():
    assert kept(Horizon="a") == list(range(0, 80, 4))
    assert kept(horizon="<5") == list(range(3, 80, 4))
    assert kept(horizon=["A", "Ap"], depth=[">=10", "<30"]) == [
        r for r in range(20, 60) if r % 4 < 2
    ]
    assert kept(horizon="!=B", day=">2020-02-29") == [r for r in range(60, 80) if r % 4 != 2]
    with pytest.raises(InputError, match="no row whose horizon is 'C'"):
        kept(horizon="C")
    with pytest.raises(InputError, match="No row of"):
        kept(depth=">100")


def tuned(frame, model, options=None, chain="raw", **settings):
    data = {"targets": ["y"], "weights": "w", "independent": True}
    models = {model: {"trials": 1, **QUICK.get(model, {}), **(options or {})}}
    campaign = {"data": data, "models": models, "transforms": chain, "target_transforms": "none"}
    plan = make_plan(campaign | SHORT | TEST_SET | settings, data=frame)
    tuner = Workload.of(plan).tuner(0, plan.candidates["y"][0])[1]
    y, split = plan.dataset.targets[0].y, plan.cohorts[0].split("assessment", 0)
    outcome = tuner.tune([y], [split])[0][0]
    return outcome, tuner.fit(y, split, outcome.params).predict(tuner.X[split.test]), split


@pytest.mark.parametrize("chain", ["raw", "screen(top=20)"])
def test_a_weight_in_pls_is_a_number_of_copies(chain):
    frame = spectra().assign(w=np.arange(80) % 4)
    X, y, copies = frame.iloc[:, 2:22].to_numpy(), frame["y"].to_numpy(), frame["w"].to_numpy()
    outcome, saved, split = tuned(frame, "pls", {"components": 4}, chain)

    def expected(rows, new):
        rows = np.repeat(rows, copies[rows])
        return PLSRegression(4, scale=False).fit(X[rows], y[rows]).predict(X[new])

    held = split.folds == 1
    np.testing.assert_allclose(outcome.test, expected(split.train, split.test), rtol=1e-7)
    np.testing.assert_allclose(saved, outcome.test, rtol=1e-7)
    np.testing.assert_allclose(outcome.inner[held], expected(split.train[~held], split.train[held]))
    squares = np.average((outcome.inner - y[:60]) ** 2, weights=copies[:60])
    assert outcome.trials["score"] == pytest.approx([squares**0.5])


@pytest.mark.parametrize("kernel", ["matern", "linear"])
def test_a_weight_in_kernel_ridge_is_a_number_of_copies(kernel):
    random = np.random.default_rng(0)
    X, y, copies = random.normal(size=(30, 3)), random.normal(size=30), np.arange(30) % 3 + 1
    expected = KernelRidge(kernel, 1).fit(np.repeat(X, copies, axis=0), np.repeat(y, copies))
    found = KernelRidge(kernel, 1).fit_weighted(X, y, copies.astype(float))
    np.testing.assert_allclose(found.predict(X + 0.1), expected.predict(X + 0.1), atol=1e-6)


@pytest.mark.parametrize("model", sorted(set(FAMILIES) - {"svm", "kriging"}))
def test_every_family_leans_towards_the_heavier_rows(model):
    frame = spectra()
    local = frame.index % 2 == 0
    frame.loc[local, "y"] += 10
    heavy, light = (tuned(frame.assign(w=np.where(local, w, 1)), model)[0] for w in (8, 1 / 8))
    assert heavy.test.mean() - light.test.mean() > 1


def test_a_weight_that_is_empty_or_negative_is_refused():
    for weight, message in ((None, "needs a weight"), (-1, "0 or more")):
        frame = spectra()
        frame.loc[7, "w"] = weight
        with pytest.raises(InputError, match=f"column w: .*{message}"):
            tuned(frame, "pls")


def with_slips():
    frame = spectra()
    frame.loc[[5, 70], "y"] += 15 * frame["y"].std()
    frame.iloc[9, 2:22] = np.random.default_rng(0).uniform(0.1, 0.9, 20)
    return frame


@pytest.mark.parametrize("model", ["pls", "gp"])
def test_outliers_are_found_without_the_rows_that_are_predicted(model):
    frame = with_slips()
    expected, saved, split = tuned(frame, model, outliers=True)
    np.testing.assert_allclose(saved, expected.test, rtol=1e-7)
    removed, spoiled, clean = (
        np.median(np.abs(each.test - frame["y"][60:]))
        for each in (expected, tuned(frame, model)[0], tuned(spectra(), model)[0])
    )
    assert removed < min(spoiled, 1.25 * clean)
    frame.loc[60:, "y"] = np.linspace(0, 900, 20)
    frame.iloc[60, 2:22] = 5.0
    np.testing.assert_allclose(tuned(frame, model, outliers=True)[0].test[1:], expected.test[1:])
    held, fixed = split.train[split.folds == 1], {"components": 3}
    other = frame.copy()
    other.loc[held, "y"] = np.roll(frame["y"][held], 1)
    found, wanted = (tuned(each, "pls", fixed, outliers=True)[0] for each in (other, frame))
    np.testing.assert_allclose(found.inner[held], wanted.inner[held], rtol=1e-9)


@pytest.mark.slow
def test_outliers_are_listed_by_id_and_every_test_row_is_scored(scheduler):
    frame = with_slips()
    campaign = {"data": {"targets": ["y"]}, "models": "pls", "transforms": "raw", "outliers": True}
    campaign |= {"resampling": {"iterations": 3}, "importance": False}
    result = terracal.run(campaign, data=frame, scheduler=scheduler, progress=False)
    listed = pd.read_csv(result.out / "outliers.csv").query("removed").set_index("id")
    assert {*frame["id"][[5, 9, 70]]} <= {*listed.index}
    assert listed.loc[frame["id"][5], "share_of_folds"] == 1
    assert listed.loc[frame["id"][9], "predictor_score"] > 4
    assert any(frame["id"][70] in note for note in result.summary["notes"])
    assert result.summary["targets"]["y"]["assessment"]["n"] == 80
