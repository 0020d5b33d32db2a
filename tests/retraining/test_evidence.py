"""Which rows are new, what they decide, and what they say about drift."""

import hashlib
import json
import struct

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ttest_rel

from terracal.campaign.plan import make_plan
from terracal.errors import InputError
from terracal.evaluation import lead
from terracal.files import to_json
from terracal.serving.retraining.drift import Drift, control_chart
from terracal.serving.retraining.lineage import Lineage, find_changes, row_fingerprints
from terracal.serving.retraining.verdict import Contest, judge, unit_factor
from terracal.tracking.registry import model_name


def soils(rows):
    numbers = np.arange(rows)
    return pd.DataFrame(
        {
            "id": [f"S{row}" for row in numbers],
            "site": [f"P{row // 2}" for row in numbers],
            "a": np.sin(numbers),
            "b": np.cos(numbers),
            "y": numbers + 0.5,
        }
    )


def lineage(frame, **data):
    campaign = {"data": {"targets": "y", **data}, "models": ["mlr"], "resampling": "none"}
    plan = make_plan(campaign | {"transforms": ["raw"]}, data=frame)
    return Lineage.of(plan, plan.dataset.targets[0]), plan.dataset.groups


def changes(before, now, **data):
    counts = find_changes(lineage(before, **data)[0], *lineage(now, **data)).counts
    return {kind: count for kind, count in counts.items() if count}


def test_each_row_is_unchanged_corrected_related_new_or_deleted():
    now = soils(26).drop([0, 1])
    now.loc[2, "y"] = 99.0
    now.loc[3, "a"] = 7.0
    now.loc[20, "id"] = "S5"  # a second scan of an old sample
    now.loc[21, ["a", "b", "y"]] = now.loc[6, ["a", "b", "y"]]  # a copy under another id
    expected = {"new": 4, "unchanged": 16, "corrected": 2, "related": 2, "deleted": 2}
    assert changes(soils(20), now) == expected


def test_rows_linked_to_old_ones_through_a_group_are_not_new():
    now = soils(28)
    now.loc[22, "id"] = "S0"  # and row 23 shares its site
    assert changes(soils(21), now, group="site") == {"new": 4, "unchanged": 21, "related": 3}


def test_a_group_stays_old_when_its_old_rows_are_deleted():
    counts = changes(soils(23), soils(26).drop(22), group="site")
    assert counts == {"new": 2, "unchanged": 22, "related": 1, "deleted": 1}


def test_without_ids_rows_are_known_by_their_predictors():
    before, now = soils(20).drop(columns="id"), soils(25).drop(columns="id")[::-1].copy()
    now.loc[3, "y"] = -1.0
    assert changes(before, now) == {"new": 5, "unchanged": 19, "corrected": 1}


@settings(max_examples=8)
@given(st.permutations(range(12)))
def test_the_order_of_rows_and_columns_is_no_change(order):
    moved = soils(12).iloc[list(order)][["id", "y", "b", "a"]]
    assert lineage(moved)[0].fingerprint == lineage(soils(12))[0].fingerprint


def test_format_1_still_opens_and_matches():
    fingerprint = hashlib.sha256(struct.pack("<2d", 0.0, 1.0)).hexdigest()[:24]
    rows = {"id": ["S0"], "group": [""], "predictors": [fingerprint], "observed": [0.5]}
    stored = {"format": 1, "classes": False, "rows": rows | {"predicted": [None]}}
    before = Lineage.from_json(stored)
    assert find_changes(before, *lineage(soils(12))).counts["unchanged"] == 1
    assert json.loads(to_json(before.to_json())) == stored
    with pytest.raises(InputError, match="newer terracal"):
        Lineage.from_json(stored | {"format": 2})


def test_fingerprints_ignore_the_signs_of_zero_and_nan():
    first, second = row_fingerprints(np.array([[0.0, np.nan], [-0.0, -np.nan]]))
    assert first == second


def contest(rows, champion, challenger, unit=1.0, repeats=1):
    """Labels with a spread of 1, and models with exactly these errors."""
    random = np.random.default_rng(rows)
    y, first, second = (each / np.sqrt(np.mean(each**2)) for each in random.normal(size=(3, rows)))
    columns = (y, y + champion * first, y + challenger * second)
    groups = np.arange(rows).repeat(repeats)
    return Contest(*(unit * each.repeat(repeats) for each in columns), groups)


@pytest.mark.parametrize(
    ("new", "old", "other_grounds", "cause"),
    [
        ((50, 0.4, 0.3), (50, 0.4, 0.4), False, "better"),
        ((50, 0.4, 0.3), (50, 0.4, 0.43), False, "better"),
        ((50, 0.3, 0.4), (50, 0.4, 0.4), False, "no_gain"),
        ((50, 1.4, 1.1), (50, 0.4, 0.4), False, "no_skill"),
        ((50, 0.4, 0.3), (500, 0.4, 0.5), False, "loss"),
        ((50, 0.4, 0.3), (10, 0.4, 0.65), False, "loss"),
        ((10, 0.4, 0.1), (50, 0.4, 0.4), False, "better"),
        ((9, 0.4, 0.1), (50, 0.4, 0.1), False, "thin"),
        ((50, 0.4, 0.3), (9, 0.4, 0.4), False, "thin"),
        ((2, 0.4, 0.4), (50, 0.8, 0.3), True, "repaired"),
        ((2, 0.4, 0.4), (50, 0.4, 0.38), True, "thin"),
    ],
)
@pytest.mark.parametrize("unit", [1.0, 1e-4])
def test_verdicts_in_any_unit(new, old, other_grounds, cause, unit):
    contests = contest(*new, unit), contest(*old, unit)
    verdict = judge(*contests, factor=None, other_grounds=other_grounds)
    assert verdict.cause == cause
    assert verdict.decision == ("promoted" if cause in ("better", "repaired") else "kept")


def test_repeat_scans_are_no_more_evidence():
    new, old = contest(5, 0.4, 0.1, repeats=20), contest(50, 0.4, 0.4)
    assert judge(new, old, factor=None, other_grounds=False).cause == "thin"


def test_the_lead_is_a_paired_t_statistic():
    losses = contest(30, 0.4, 0.3).losses
    expected = ttest_rel(losses["champion"], losses["challenger"]).statistic
    assert lead(losses["challenger"], losses["champion"], np.arange(30)) == pytest.approx(expected)


def test_classes_must_beat_the_commonest_one():
    y = np.array(["clay"] * 30 + ["sand"] * 10, object)
    wrong, clay, groups = y[::-1], np.full(40, "clay", object), np.arange(40)
    old = Contest(y, y, y, groups)
    for challenger, cause in ((clay, "no_skill"), (y, "better")):
        new = Contest(y, wrong, challenger, groups)
        assert judge(new, old, factor=None, other_grounds=False).cause == cause
    assert new.figures()["champion_error"] == 0.5


@pytest.mark.parametrize("factor", [0.001, 0.1, 1.724, 10])
def test_another_unit_is_recognised(factor):
    predicted = np.linspace(5, 15, 40)
    observed = predicted + 0.3 * np.sin(np.arange(40))
    assert unit_factor(observed * factor, predicted, 0.3) == pytest.approx(factor, rel=0.01)


def test_a_noisy_champion_still_shows_a_large_unit():
    predicted = np.linspace(0.1, 0.5, 40)
    assert unit_factor(predicted * 1000, predicted, 0.6) > 100
    assert unit_factor(predicted / 2, predicted, 0.6) is None


def test_a_richer_site_is_not_another_unit():
    predicted = np.linspace(5, 15, 40)
    assert unit_factor(predicted + 10, predicted, 0.3) is None
    assert unit_factor(predicted * 1.2, predicted, 0.3) is None
    assert unit_factor(0 * predicted, predicted, 0.3) is None


def test_the_control_chart_by_hand():
    chart = control_chart(np.array([2.0, 1.0, 9.0]), centre=1.0, sigma=1.0)
    assert chart["average"].tolist() == pytest.approx([1.2, 1.16, 2.728])
    assert chart["average_upper"].tolist() == pytest.approx([1.6, 1.76837, 1.85898], abs=1e-5)
    assert chart["signal"].tolist() == [False, False, True]


@pytest.mark.parametrize(("shift", "warnings"), [(0.0, 0), (1.5, 2)])
def test_drift_warns_of_a_shift_and_not_of_noise(shift, warnings):
    usual, errors = np.random.default_rng(0).normal(size=(2, 200))
    champion = Lineage(pd.DataFrame({"observed": 0.0, "predicted": usual}), classes=False)
    predicted = errors + shift
    rows = pd.DataFrame({"prediction": predicted, "lower": predicted - 2, "upper": predicted + 2})
    rows = rows.assign(observed=0.0, out_of_domain=np.arange(200) < 10)
    figures = Drift.of(rows, np.arange(200), champion).figures()
    assert figures["bias"] == pytest.approx(predicted.mean())
    assert figures["coverage"] == np.mean(abs(predicted) <= 2)
    assert figures["out_of_domain"] == 0.05
    assert len(figures["warnings"]) == warnings


def test_model_names_can_stand_in_a_uri():
    assert model_name("farm's 2027", "Cd (mg/kg)") == "farm_s_2027-Cd_mg_kg"
    assert model_name("土壤", "镉@a:b") == "土壤-镉_a_b"
