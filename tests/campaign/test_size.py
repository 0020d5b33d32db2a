"""What changes with a campaign's size: the defaults, the notes, and what is refused."""

import shutil

import distributed.system
import numpy as np
import pytest
from samples import simulated_spectra

import terracal
from terracal.campaign.candidates import defaults
from terracal.campaign.plan import make_plan
from terracal.cluster import Cluster
from terracal.engine.needs import Needs

DATA = {"data": {"targets": ["y"]}}


@pytest.fixture(scope="module")
def library():
    return simulated_spectra(6000, 610)


@pytest.fixture(scope="module")
def large_plan(library):
    return make_plan(DATA | {"resampling": {"method": "random"}}, data=library)


def test_a_large_default_campaign_keeps_every_model_and_says_how(large_plan):
    candidates = large_plan.candidates["y"]
    assert {each.model for each in candidates} == {
        *("pls", "relevance", "gp", "krr", "local_pls", "svr", "rf", "ann")
    }
    assert all(each.transform.endswith("bin(bands=300)") for each in candidates)
    notes = " ".join(large_plan.notes)
    for text in (
        "610 bands into 300",
        "relevance: the weights are learned on 300 rows (`weight_rows`), and a prediction rests",
        "gp, krr: a prediction rests on 1,000 training rows that are like it (`landmarks`)",
        "gp, krr: trials are compared on 1,000",
        "rf: trials are compared on 2,000",
        "svr: a prediction rests on 1,000 training rows that are like it (`rows`)",
    ):
        assert text in notes


def test_a_large_forest_says_how_many_rows_a_tree_draws(library, monkeypatch):
    monkeypatch.setattr("terracal.models.forest._TREE_VALUES", 80 * 5000)
    campaign = DATA | {"transforms": "raw", "models": "rf", "resampling": "none"}
    assert "rf: each tree draws 5,000" in " ".join(make_plan(campaign, data=library).notes)


def test_what_is_stated_stays_and_needs_no_note(library):
    models = {"pls": {}, "svr": {"rows": 6000, "search_rows": 6000}, "rf": {"sample": 1}}
    models["rf"]["search_rows"] = 6000
    campaign = DATA | {"transforms": ["raw"], "models": models, "resampling": "none"}
    plan = make_plan(campaign, data=library)
    assert [each.name for each in plan.candidates["y"]] == ["raw/pls", "raw/svr", "raw/rf"]
    assert plan.notes == []


def test_a_small_campaign_takes_no_shortcut():
    assert make_plan(DATA, data=simulated_spectra()).notes == []


def test_binned_candidates_rank_the_bands_that_matter(monkeypatch, tmp_path):
    monkeypatch.setattr(defaults, "_LARGE_ROWS", 10)
    monkeypatch.setattr(defaults, "_BINS", 12)
    monkeypatch.setattr(defaults, "_SPECTRAL_TRANSFORMS", ["raw"])
    monkeypatch.setattr(defaults, "_SPECTRAL_MODELS", {"pls": {}})
    frame = simulated_spectra(80, 48)
    frame.iloc[:, 2:] = np.random.default_rng(0).random((80, 48))
    frame["y"] = frame.iloc[:, 22:26].sum(axis=1)
    result = terracal.run(DATA | {"resampling": "none"}, data=frame, out=tmp_path, progress=False)
    assert "48 bands into 12" in result.summary["notes"][0]
    assert result.targets[0].importance["importance"].nlargest(2).index.sort_values().tolist() == [
        *(10, 11)
    ]
    predicted = terracal.load_model(tmp_path / "models/y").predict(frame)["prediction"]
    np.testing.assert_allclose(predicted, frame["y"], atol=0.05)


def test_workers_are_as_many_as_fit_in_memory(large_plan, monkeypatch):
    needs = Needs.of(large_plan)
    monkeypatch.setattr("dask.system.CPU_COUNT", 64)
    monkeypatch.setattr(distributed.system, "memory_limit", lambda: needs.memory(3) + 1)
    assert needs.within_memory(Cluster()).workers == 3
    assert needs.within_memory(Cluster(2)).workers == 2
    assert needs.within_memory(Cluster(scheduler="tcp://127.0.0.1:1")).workers is None
    with pytest.raises(terracal.InputError, match=r"needs about \d\.\d GB.*--workers 3"):
        needs.within_memory(Cluster(4))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": {"svr": {"rows": 100_000}}}, r"1\.\d GB for raw/svr\. End its chain"),
        (
            {"models": ["pls"], "resampling": {"iterations": 10_000}},
            r"results need about 8\d\d\.\d MB",
        ),
    ],
    ids=["memory", "disk"],
)
def test_what_cannot_fit_is_refused_before_any_work(
    library, settings, message, monkeypatch, tmp_path
):
    usage = shutil.disk_usage(tmp_path)._replace(free=500_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    monkeypatch.setattr(distributed.system, "memory_limit", lambda: 1e9)
    monkeypatch.setenv("TERRACAL_HOME", str(tmp_path / "home"))
    with pytest.raises(terracal.InputError, match=message):
        terracal.run(DATA | {"transforms": ["raw"]} | settings, data=library)
    assert not (tmp_path / "home").exists()
