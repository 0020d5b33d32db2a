from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from tuning import first_rows

from terracal.engine.selection import choose, select
from terracal.ensembles import ENSEMBLES, cross_fitted, entropy_weights
from terracal.models import Outcome

Y, A, B = np.array([[1, 2, 4, 5], [1.1, 1.8, 4.8, 5.5], [1.5, 2.1, 4, 12]])


def noisy_members(seed, errors=(0.5, 1.0, 3.0), rows=200):
    random = np.random.default_rng(seed)
    y = random.normal(20, 4, rows)
    return y + np.array(errors)[:, None] * random.normal(size=(len(errors), rows)), y


def test_entropy_weights_match_the_worked_example():
    assert entropy_weights(np.array([A, B]), Y) == pytest.approx([0.920643, 0.079357], abs=1e-6)


@pytest.mark.parametrize(
    ("members", "y", "expected"),
    [
        ([A, Y], Y, [0, 1]),  # an exact model
        ([Y, Y], Y, [0.5, 0.5]),
        ([A, 3 * Y], Y, [1, 0]),  # every error clipped
        ([3 * Y, 4 * Y], Y, [0.5, 0.5]),
        ([1.1 * Y, 1.2 * Y], Y, [0.5, 0.5]),  # all errors even
        ([A], Y, [1]),
        ([[1.1], [1.5]], [1], [0.5, 0.5]),
        ([[0, 2.2], [0.1, 2]], [0, 2], [0.5, 0.5]),  # an observed zero
    ],
)
def test_entropy_weights_where_the_formula_fails(members, y, expected):
    assert entropy_weights(np.array(members), np.array(y, float)) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["blend", "stack"])
def test_weights_approach_the_inverse_variances(name):
    members, y = noisy_members(0, (1, 1.5), rows=5000)
    assert ENSEMBLES[name].fit(members, y).weights == pytest.approx([0.692, 0.308], abs=0.04)


@given(st.integers(0, 10_000), st.sampled_from(sorted(ENSEMBLES)))
def test_neither_unit_nor_order_changes_an_ensemble(seed, name):
    members, y = noisy_members(seed)
    expected = ENSEMBLES[name].fit(members, y).predict(members)
    scaled = 1000 * members[::-1]
    np.testing.assert_allclose(
        ENSEMBLES[name].fit(scaled, 1000 * y).predict(scaled), 1000 * expected
    )


@pytest.mark.parametrize("name", ENSEMBLES)
def test_identical_or_constant_members_are_harmless(name):
    y = np.arange(1.0, 21)
    for members in (np.tile(y, (3, 1)), np.full((3, 20), y.mean())):
        np.testing.assert_allclose(ENSEMBLES[name].fit(members, y).predict(members), members[0])


def test_a_member_far_ahead_of_many_takes_the_blend():
    members, y = noisy_members(0, (3,) * 20 + (0.1,) + (3,) * 20)
    blend = ENSEMBLES["blend"].fit(members, y, anchors=[3])
    assert blend.members.tolist() == [20]


def test_an_anchor_gets_half_only_while_it_keeps_up():
    y, noise = np.random.default_rng(0).normal(size=(2, 100))
    own = np.random.default_rng(1).normal(size=(8, 100))

    def share(anchors_error, anchors):
        members = y + noise + 0.3 * own
        members[5] = y + noise + anchors_error * own[5]
        blend = replace(ENSEMBLES["blend"], thinned=False).fit(members, y, anchors)
        assert blend.weights.sum() == pytest.approx(1)
        return blend.weights[blend.members == 5].sum()

    assert share(0.3, []) < 0.3
    assert share(0.3, [5]) == pytest.approx(0.5 + share(0.3, []) / 2)
    assert share(2, [5]) == share(2, []) < 0.1


def test_selection_anchors_the_blend_on_relevance():
    members, y = noisy_members(0, (1, 1, 1, 1), rows=40)
    names, split = ["raw/pls", "snv/pls", "raw/relevance", "raw/gp"], first_rows(40, 40)
    outcomes = {
        name: Outcome({}, {}, each, each, each[:0])
        for name, each in zip(names, members, strict=True)
    }
    chosen = select(outcomes, {"blend": ENSEMBLES["blend"]}, y, split, np.arange(40))
    unanchored = ENSEMBLES["blend"].fit(members, y)
    plain = unanchored.weights[unanchored.members == 2].sum()
    assert chosen["blend"][1].params["raw/relevance"] > plain + 0.1


def test_pairs_are_the_best_two():
    members, y = noisy_members(0, (3, 0.5, 2, 1))
    assert ENSEMBLES["entropy"].fit(members, y).members.tolist() == [1, 3]
    np.testing.assert_allclose(
        ENSEMBLES["equal"].fit(members, y).predict(members), members[1::2].mean(0)
    )


@pytest.mark.parametrize("name", ENSEMBLES)
def test_a_folds_targets_do_not_reach_its_cross_fitted_predictions(name):
    members, y = noisy_members(1, (1, 1.05, 1.1))
    folds = np.arange(len(y)) % 5
    changed = np.where(folds == 0, members[2], y)
    before, after = (
        cross_fitted(ENSEMBLES[name], members, each, folds, [2]) for each in (y, changed)
    )
    np.testing.assert_array_equal(before[folds == 0], after[folds == 0])
    assert (before[folds != 0] != after[folds != 0]).any()


@pytest.mark.parametrize("present", [[0, 1, 2], [0, 2]])
def test_classes_are_stacked_by_logistic_regression(present):
    random = np.random.default_rng(0)
    y = random.choice(present, 80)
    members = (np.eye(3)[y] + 2 * random.dirichlet(np.ones(3), (2, 80))) / 3
    features = np.hstack(members)
    expected = LogisticRegression().fit(features, y).predict_proba(features)
    found = ENSEMBLES["stack"].fit(members, y).predict(members)
    np.testing.assert_allclose(found[:, present], expected, atol=1e-6)


def test_the_blend_is_champion_unless_clearly_beaten():
    (close, blend, far), y = noisy_members(0, (0.95, 1, 0.3))
    close = y + (close - y) * 0.98 * np.std(blend - y) / np.std(close - y)
    groups = np.arange(len(y))
    assert choose({"close": close, "other": blend}, y, groups) == "close"
    assert choose({"close": close, "blend": blend}, y, groups) == "blend"
    assert choose({"far": far, "blend": blend}, y, groups) == "far"


@pytest.mark.parametrize("seed", range(5))
def test_thinning_keeps_one_of_each_kind_and_nearly_the_same_predictions(seed):
    kinds, y = noisy_members(seed, (1.0, 1.0, 1.2))
    twins = np.repeat(kinds, 4, axis=0) + np.random.default_rng(seed + 9).normal(0, 0.03, (12, 200))
    whole = replace(ENSEMBLES["blend"], thinned=False).fit(twins, y)
    thin = ENSEMBLES["blend"].fit(twins, y)
    assert len(whole.members) > 6
    assert sorted(thin.members // 4) == [0, 1, 2]
    assert thin.weights.sum() == pytest.approx(1)
    moved = np.linalg.norm(thin.predict(twins) - whole.predict(twins))
    assert moved <= 0.05 * np.linalg.norm(whole.predict(twins) - y)
