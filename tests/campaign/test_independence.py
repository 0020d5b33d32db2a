"""Rows that are not independent stay together, whatever the table calls them."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from samples import simulated_spectra

import terracal
from terracal.arrays import codes
from terracal.campaign.plan import make_plan
from terracal.cli import main

PLS = {"transforms": ["sg+fd"], "models": ["pls"], "resampling": "none", "importance": False}


def plan_of(frame, target="y", settings=None, **data):
    return make_plan({"data": {"targets": [target], **data}} | PLS | (settings or {}), data=frame)


def assessed(frame, target="y", settings=None, **data):
    campaign = {"data": {"targets": [target], **data}} | PLS | (settings or {})
    return terracal.run(campaign, data=frame, progress=False)


def scanned(soils=40, scans=3, noise=0.002, seed=0):
    """Each soil several times, in any order and under unrelated ids; and each row's soil."""
    random, frame = np.random.default_rng(seed), simulated_spectra(soils, 60, seed)
    soil = random.permutation(np.repeat(np.arange(soils), scans))
    frame = frame.iloc[soil].reset_index(drop=True)
    frame.iloc[:, 2:] *= random.normal(1, noise, frame.iloc[:, 2:].shape)
    return frame.assign(id=[f"N{row}" for row in range(len(frame))]), soil


@given(st.integers(0, 1000), st.integers(2, 6), st.sampled_from([0, 0.0005, 0.002]))
def test_repeat_scans_are_found_exactly(seed, scans, noise):
    frame, soil = scanned(30, scans, noise, seed)
    assert plan_of(frame).dataset.groups.tolist() == codes(soil).tolist()


@given(st.integers(0, 1000), st.integers(20, 150), st.sampled_from([0, 1, 5]))
def test_single_scans_are_left_alone_however_the_target_is_rounded(seed, rows, places):
    frame = simulated_spectra(rows, 40, seed).round({"y": places})
    assert plan_of(frame).dataset.groups.tolist() == list(range(rows))


@pytest.mark.parametrize("spelling", ["S{:03}_{}", "S{}-rep{}", "soil {} ({})", "{}.{:05}"])
def test_ids_with_one_stem_join_scans_that_look_unlike(spelling):
    soil = np.repeat(np.arange(30), np.arange(30) % 4 + 1)
    frame = simulated_spectra(len(soil))
    frame["y"] = frame["y"].to_numpy()[soil]
    frame["id"] = [spelling.format(each, row) for row, each in enumerate(soil)]
    assert plan_of(frame).dataset.groups.tolist() == soil.tolist()


def test_scans_with_their_own_laboratory_values_are_found_by_their_likeness():
    frame, soil = scanned(noise=0.0005)
    frame["y"] += np.random.default_rng(0).normal(0, 0.1, len(frame))
    assert plan_of(frame).dataset.groups.tolist() == codes(soil).tolist()


def test_a_few_copies_in_a_table_of_measurements_are_found():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=[*"aby"])
    groups = plan_of(pd.concat([frame, frame[:2]]), settings={"transforms": ["raw"]}).dataset.groups
    assert groups.tolist() == [*range(50), 0, 1]


def test_classes_and_a_target_in_two_units_are_no_samples():
    frame = simulated_spectra(240).round({"y": 0}).sort_values("y", ignore_index=True)
    frame.insert(1, "y_permille", frame["y"] * 10)
    frame.insert(1, "species", [f"sp{row // 12}" for row in range(240)])
    frame["id"] = [f"sp{row // 12}_{row}" for row in range(240)]
    for target, model in (("y", "pls"), ("species", "knn")):
        columns = frame if target == "species" else frame.drop(columns=["species", "id"])
        assert plan_of(columns, target, {"models": [model]}).dataset.groups.max() == 239


@pytest.mark.slow
def test_a_random_target_shows_no_skill_unless_the_user_overrules():
    frame, soil = scanned()
    frame["y"] = np.random.default_rng(1).normal(size=40)[soil]
    found, overruled = (
        assessed(frame, settings={"models": ["knn"]}, **data).summary
        for data in ({}, {"independent": True})
    )
    assert found["targets"]["y"]["assessment"]["r2"] <= 0.1
    assert found["targets"]["y"]["n_independent"] == 40
    assert any("120 rows are 40 samples" in note for note in found["notes"])
    assert overruled["targets"]["y"]["assessment"]["r2"] > 0.5


def test_inspect_names_the_repeats(tmp_path):
    scanned()[0].to_csv(tmp_path / "scans.csv", index=False)
    shown = CliRunner().invoke(main, ["inspect", str(tmp_path / "scans.csv")])
    assert "120 rows are 40 samples" in shown.output
    listed = CliRunner().invoke(main, ["inspect", str(tmp_path / "scans.csv"), "--json"])
    assert [len(ids) for ids in json.loads(listed.stdout)["repeats"]["ids"]] == [3] * 40


def test_too_few_samples_behind_the_scans_is_explained():
    with pytest.raises(terracal.InputError, match=r"from 8 independent.*independent"):
        plan_of(scanned(8, 5, noise=0)[0])


def test_repeats_do_not_chain_the_users_groups_into_one():
    frame, _ = scanned()
    frame.insert(1, "batch", frame.index // 10)
    assert plan_of(frame, group="batch").dataset.groups.tolist() == frame["batch"].tolist()


def test_a_test_set_keeps_its_rows_and_their_repeats_do_not_train():
    frame, soil = scanned()
    frame.insert(1, "set", np.where(frame.index < 20, "test", "train"))
    plan = plan_of(frame, settings={"assessment": {"column": "set", "test": "test"}})
    train, test = plan.cohorts[0].sides("assessment", 0)
    assert test.tolist() == list(range(20))
    assert train.tolist() == np.flatnonzero(~np.isin(soil, soil[:20])).tolist()
    assert "left out of training" in plan.notes[-1]


@pytest.mark.parametrize("target", ["C", "pH", "clay", "Zn_tot"])
def test_real_scans_under_unrelated_ids_are_never_divided(shared_data, target):
    frame = pd.read_csv(shared_data / "spectra/yam_mir/yam_mir.csv.gz").dropna(subset=target)
    bare = frame.iloc[:, 8::4].copy().assign(**{target: frame[target]}).reset_index(drop=True)
    groups = pd.Series(plan_of(bare, target).dataset.groups)
    assert (groups.groupby(frame["id"].to_numpy()).nunique() == 1).all()
    assert groups.nunique() > 0.7 * frame["id"].nunique()


@pytest.mark.parametrize("repeated", [8, 40])
def test_noisy_scans_of_smooth_spectra_are_found_though_few(shared_data, repeated):
    meats = pd.read_csv(shared_data / "spectra/tecator/tecator.csv.gz").sample(40, random_state=0)
    meat = np.repeat(np.arange(40), np.where(np.arange(40) < repeated, 3, 1))
    spectra = meats.iloc[meat, 4:].reset_index(drop=True)
    spectra *= np.random.default_rng(0).normal(1, 0.002, spectra.shape)
    frame = spectra.assign(y=meats["fat"].to_numpy()[meat])
    assert plan_of(frame).dataset.groups.tolist() == meat.tolist()


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("spectra/limesoda_sc93/limesoda_sc93.csv", "SOC"),
        ("spectra/limesoda_ssp460/limesoda_ssp460.csv.gz", "SOC"),
        ("spectra/sao_paulo/sao_paulo.csv.gz", "Silt"),
        ("spectra/corn/corn_mp5.csv.gz", "moisture"),
        ("tables/limesoda_fields/B.204.csv", "SOC"),
        ("tables/soil_ebergoetzen/samples.csv", "sand"),
    ],
)
def test_real_sets_with_coarse_values_and_no_repeats(shared_data, name, target):
    data = {"path": shared_data / name, "targets": [target]}
    groups = make_plan({"data": data} | PLS | {"transforms": ["raw"]}).dataset.groups
    assert groups.max() == len(groups) - 1


@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [
        ("No.", np.arange(1, 41), True),
        ("k", np.delete(np.arange(101, 146), [3, 9, 20, 21, 30])[::-1], True),
        ("Unnamed: 0", np.arange(40) * 7, True),
        ("LabID", 9_000_000 + np.arange(40) ** 2, True),
        ("plot_no", np.arange(40) % 8, True),
        ("样点编号", np.arange(40) * 3, True),
        ("NO", np.arange(40) % 8, False),
        ("humic acid", np.arange(40) % 9, False),
        ("elevation", 300 + np.arange(40) ** 2, False),
    ],
)
def test_row_numbers_and_ids_are_no_default_predictors(name, values, is_id):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "y"])
    frame = frame.assign(id=[f"S{row}" for row in range(40)], **{name: values})
    raw = {"transforms": ["raw"]}
    assert plan_of(frame, settings=raw).dataset.features == (("a",) if is_id else ("a", name))
    assert plan_of(frame, settings=raw, features=[name]).dataset.features == (name,)


@pytest.mark.slow
def test_places_stay_whole_and_the_interval_allows_for_the_blocks(shared_data):
    frame = pd.read_csv(shared_data / "spectra/sao_paulo/sao_paulo.csv.gz")
    data = {"targets": ["Clay", "Silt"], "coordinates": ["POINT_X", "POINT_Y"]}
    result = assessed(frame, settings={"resampling": {"iterations": 2}}, **data)
    place = frame.groupby(["POINT_X", "POINT_Y"]).ngroup().to_numpy()
    split = result.plan.cohorts[0].split("resampling", 1)
    assert not set(place[split.train]) & set(place[split.test])
    assert pd.Series(split.folds).groupby(place[split.train]).nunique().max() == 1

    rows = result.predictions.query("target == 'Clay'")
    by_block = np.square(rows["predicted"] - rows["observed"]).groupby(rows["fold"]).mean() ** 0.5
    clay = result.summary["targets"]["Clay"]["assessment"]
    assert by_block.between(clay["rmse_lower"], clay["rmse_upper"]).sum() >= 4
    useful = sum(each["assessment"]["r2_lower"] > 0 for each in result.summary["targets"].values())
    assert (result.out / "report.html").read_text("utf-8").count("It clearly beats") == useful


def network(stations=3, months=75):
    station, month = np.divmod(np.arange(stations * months), months)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(len(month), 2)), columns=["a", "y"])
    dates = pd.date_range("2011-01-01", periods=months, freq="MS").astype(str)[month]
    return frame.assign(station=[f"CB{each}" for each in station], date=dates), month


@pytest.mark.parametrize("role", ["group", "id"])
def test_a_fixed_network_is_predicted_from_its_whole_past(role):
    frame, month = network()
    plan = plan_of(frame, settings={"transforms": ["raw"]}, time="date", **{role: "station"})
    for fold in range(5):
        train, test = plan.cohorts[0].sides("assessment", fold)
        assert train.tolist() == np.flatnonzero(month < 45 + 6 * fold).tolist()
        assert set((month[test] - 45) // 6) == {fold}


def test_a_brief_group_does_not_train_on_its_own_past():
    frame, month = network()
    frame["cruise"] = month // 2
    plan = plan_of(frame, settings={"transforms": ["raw"]}, time="date", group="cruise")
    assert month[plan.cohorts[0].sides("assessment", 0)[0]].max() == 43


def test_real_stations_run(shared_data):
    frame = pd.read_csv(shared_data / "cases/stations.csv")
    result = assessed(frame, "chla", {"transforms": ["standard"]}, time="date", group="station")
    assert result.summary["targets"]["chla"]["assessment"]["splits"] == 5


def test_ranges_in_nanometres_are_not_applied_to_wavenumbers():
    frame = simulated_spectra(20, 40)
    frame.columns = ["id", "y", *range(600, 8600, 200)]
    ranges = {"wavelengths": [400, 2500], "wavelength_unit": "nm"}
    with pytest.raises(terracal.InputError, match="in no stated unit"):
        plan_of(frame, **ranges)
    plan = plan_of(frame, axis="cm-1", **ranges)
    assert plan.dataset.wavelengths.tolist() == list(range(4000, 8600, 200))
    assert "leave out 17 of the 40 bands" in " ".join(plan.notes)
