"""Columns that are missing together: the stated error is the one that the gaps meet."""

import numpy as np
import pandas as pd
import pytest

import terracal
from terracal.campaign.plan import make_plan
from terracal.data import table_from_frame
from terracal.serving.gaps import widened
from terracal.soil import impute
from terracal.workflows.imputation.patterns import find_patterns

LINEAR = {"models": ["mlr"], "transforms": ["raw"]}


def profiles(rows, seed=0):
    """`below` gives `ph` to 0.1, and `rain` gives it to 0.6."""
    random = np.random.default_rng(seed)
    rain, noise = random.normal(size=(2, rows))
    below = 6 + 0.8 * rain + random.normal(0, 0.6, rows)
    columns = {"rain": rain, "noise": noise, "below": below}
    return pd.DataFrame(columns | {"ph": below + random.normal(0, 0.1, rows)})


def filled(frame, column="ph", campaign=LINEAR):
    found = impute(frame, column, campaign=campaign, rates=[30], repeats=1, progress=False)
    return found.table, found.summary["columns"][column]


def scores(table, truth):
    errors = (table["ph"] - truth)[table["ph_imputed"]]
    covered = truth.between(table["ph_lower"], table["ph_upper"])[table["ph_imputed"]]
    return np.sqrt(np.mean(errors**2)), covered.mean()


@pytest.mark.parametrize(
    ("together", "rmse"),
    [
        pytest.param(2000, 0.61, marks=pytest.mark.slow),
        (1000, 0.436),
        pytest.param(120, 0.265, marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_the_stated_error_is_that_of_the_gaps(together, rmse):
    whole, frame = profiles(2500), profiles(2500)
    frame.loc[:1999, "ph"], frame.loc[: together - 1, "below"] = np.nan, np.nan
    table, outcome = filled(frame)
    true, coverage = scores(table, whole["ph"])
    assert outcome["assessment"]["rmse"] == pytest.approx(true, rel=0.15)
    assert 0.85 <= coverage <= 0.96
    assert true < 1.15 * rmse


def test_gaps_at_the_known_rows_own_rate_change_nothing():
    frame = profiles(300).mask(np.random.default_rng(1).random((300, 4)) < 0.2)
    table, data = table_from_frame(frame), {"targets": "ph", "features": ["rain", "noise", "below"]}
    (pattern,) = find_patterns(table, make_plan({"data": data}, data=table).dataset)
    assert pattern.features == ["rain", "noise", "below"]
    assert not pattern.sparser


@pytest.mark.slow
def test_real_profiles(shared_data):
    folder = shared_data / "cases/imputation"
    frame = pd.read_csv(folder / "profiles.csv").rename(columns={"ph.0.10": "ph"})
    truth = pd.read_csv(folder / "truth.csv").set_index("site_id_unique")["ph.0.10"]
    table, outcome = filled(frame, campaign={"models": ["ridge"], "transforms": ["standard"]})
    true, coverage = scores(table, frame["site_id_unique"].map(truth))
    assert "ph.10.30" not in outcome["predictors"]
    assert 0.8 < outcome["assessment"]["rmse"] / true < 1.25 and coverage > 0.8


@pytest.mark.parametrize("gaps_in_training", [0, 0.3])
def test_predictions_with_empty_cells_get_wider_intervals(gaps_in_training):
    known, new = profiles(300), profiles(1500, seed=1)
    known.loc[known.index < 300 * gaps_in_training, "below"] = np.nan
    campaign = LINEAR | {"data": {"targets": ["ph"]}, "resampling": "none", "importance": False}
    model = terracal.load_model(
        terracal.run(campaign, data=known, progress=False).out / "models/ph"
    )
    whole, idle, lacking = (
        model.predict(new.assign(**cells)) for cells in ({}, {"noise": np.nan}, {"below": np.nan})
    )
    assert 0.85 <= new["ph"].between(lacking["lower"], lacking["upper"]).mean() <= 0.96
    widths = [(each["upper"] - each["lower"]).mean() for each in (whole, idle)]
    assert widths[1] < 1.05 * widths[0]
    alone = model.predict(new.assign(below=np.nan)[7:8])
    assert alone["upper"][7] == pytest.approx(lacking["upper"][7])


def test_widening_agrees_with_the_normal_distribution():
    found = widened(np.array([1.645 * 3, 1.645, 2]), np.array([0, -10, 0]), np.array([16, 0, 0]))
    assert found == pytest.approx([1.645 * 5, 10 + 1.2816, 2], rel=1e-3)
