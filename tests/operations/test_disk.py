"""A home holds nothing large twice, and loses nothing by that."""

import numpy as np
import pandas as pd
import pytest
from samples import simulated_spectra

import terracal
from terracal.engine import tasks
from terracal.engine.recording import listings, recorder
from terracal.store.results import Store, encode
from terracal.tracking import mirror
from terracal.workflows.clean import clean

FRAME = simulated_spectra(40)
SMALL = {"data": {"targets": ["y"]}, "transforms": ["snv"], "importance": False}
SMALL |= {"assessment": {"folds": 2}, "inner": {"folds": 3}}


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("terracal.workflows.run.write_report", lambda *given: None)


def test_members_share_rows_that_clean_keeps(session_home):
    frame = simulated_spectra(40, 800)
    campaign = SMALL | {"models": ["gp", "krr"], "ensembles": ["equal"], "champion": "equal"}
    result = terracal.run(campaign | {"resampling": "none", "seed": 91}, data=frame, progress=False)
    (rows,) = result.out.rglob("*.npy")
    np.testing.assert_array_equal(np.load(rows), frame.iloc[:, 2:])
    predicted = terracal.load_model(result.out).predict(frame)["prediction"]
    np.testing.assert_allclose(predicted, result.targets[0].champion.final.fitted, rtol=1e-9)
    logged = list((session_home / "artifacts/models").rglob(rows.name))
    assert len(logged) == 4
    clean([], None, dry_run=False)
    stored = Store().model_path(rows.stem)
    assert all(file.samefile(stored) for file in logged)


def test_a_result_whose_model_is_missing_or_cut_short_is_computed_again(tmp_path):
    store = Store(tmp_path)
    store.write("abc", encode([{"split": 0, "model": b"fitted"}]))
    assert "abc" in store
    assert store.saved("abc") == b"fitted"
    store.model_path("abc").write_bytes(b"fit")
    assert "abc" not in store
    store.model_path("abc").unlink()
    assert "abc" not in store


def test_a_long_resampling_is_whole_in_less_room(monkeypatch, session_home):
    monkeypatch.setattr(recorder, "_SPLITS_A_FILE", 5)
    monkeypatch.setattr(listings, "_MOST_IN_FULL", 5)
    monkeypatch.setattr(mirror, "_SHARED_BYTES", 0)
    campaign = SMALL | {"name": "long", "models": ["pls"], "ensembles": [], "seed": 92}
    result = terracal.run(campaign | {"resampling": {"iterations": 12}}, data=FRAME, progress=False)
    (record,) = session_home.glob("campaigns/long-*")
    (folder,) = record.glob("runs/*/artifacts/resampling/predictions")
    tested = pd.read_parquet(folder)
    rmse = (tested["predicted"] - tested["observed"]).pow(2).groupby(tested["split"]).mean() ** 0.5
    np.testing.assert_allclose(rmse, result.targets[0].candidates[0].resampling["rmse"])
    shown = pd.read_csv(folder.with_name("predictions-first-rows.csv"))
    assert shown["id"].tolist() == tested["id"][: len(shown)].tolist()
    assert {file.stat().st_nlink for file in folder.iterdir()} == {2}
    (splits,) = record.glob("runs/*/artifacts/resampling/splits")
    assert len(pd.read_parquet(splits)) == 12 * len(FRAME)
    (page,) = record.glob("runs/*/artifacts/splits/resampling.txt")
    assert page.read_text().count("train (28): all other samples") == 12


@pytest.mark.parametrize("offset", [0, 1e6])
def test_coarse_predictions_stay_within_a_share_of_their_error(offset):
    observed, errors = np.random.default_rng(0).normal(0, [[30], [0.03]], (2, 500))
    predicted = offset + observed + errors
    moved = np.abs(tasks._coarse(predicted, offset + observed) - predicted).max()
    assert 0 < moved <= 0.004 * np.sqrt(np.mean(errors**2))
    np.testing.assert_array_equal(tasks._coarse(predicted, predicted), predicted)


@pytest.mark.slow
def test_late_splits_keep_their_own_figures_and_nearly_their_ensembles(monkeypatch, tmp_path):
    campaign = SMALL | {"transforms": ["snv", "fd"], "models": ["pls"], "ensembles": ["equal"]}
    found = []
    for exact in (1000, 2):
        monkeypatch.setattr(tasks, "_EXACT_SPLITS", exact)
        monkeypatch.setenv("TERRACAL_HOME", str(tmp_path / str(exact)))
        result = terracal.run(campaign | {"resampling": {"iterations": 6}}, data=FRAME)
        found.append([each.resampling["rmse"].to_numpy() for each in result.targets[0].contenders])
    (*own, ensemble), (*late_own, late_ensemble) = found
    np.testing.assert_array_equal(late_own, own)
    assert (late_ensemble != ensemble).tolist() == [False] * 2 + [True] * 4
    np.testing.assert_allclose(late_ensemble, ensemble, rtol=2e-3)
