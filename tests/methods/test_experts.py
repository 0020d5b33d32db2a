"""Kernel models that are fitted in parts, at a size where the whole model is known."""

import numpy as np
import pytest
from sklearn.svm import SVC, SVR
from tuning import first_rows, tune, tuner

from terracal.models import KernelRidge, RelevanceGP, Split
from terracal.models._target import ClassCoder
from terracal.models.solvers import experts
from terracal.models.solvers.experts import Experts
from terracal.serving.members import dump_member, load_member

SPLIT = first_rows(300, 400)
OPTIONS = {
    "gp": {"g": 1.0, "penalty": 0.01, "whiten": 0},
    "relevance": {"steps": 3},
    "svr": {"c": 10, "g": 0.5},
}


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(experts, "EXACT_ROWS", 10)


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    X = random.uniform(-3, 3, (400, 2))
    return X, np.sin(X[:, 0]) * np.cos(X[:, 1]) + 0.1 * random.normal(size=400)


def sized(model, size):
    return OPTIONS[model] | {"rows" if model == "svr" else "landmarks": size}


@pytest.mark.parametrize("seed", range(5))
def test_every_row_is_learned_by_the_experts_that_predict_it_most(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(3000, 5)) * np.exp(random.normal(size=(3000, 1)))  # a dense core
    fitted, known, total = Experts(400).fit(X), np.zeros(3000), np.zeros(3000)
    for expert, rows, shares in fitted.routes(X):
        total[rows] += shares
        known[rows] += shares * np.isin(rows, fitted.members_[expert])
    np.testing.assert_allclose(total, 1)
    assert known.mean() > 0.98
    assert 3000 / 400 < len(fitted.members_) < 5 * 3000 / 400


@pytest.mark.parametrize("model", OPTIONS)
def test_parts_are_about_as_accurate_as_the_whole_and_can_be_saved(data, model, tmp_path):
    X, y = data
    whole, parts = (tune(model, X, y, SPLIT, **sized(model, size)) for size in (1000, 90))
    assert not np.allclose(parts.test, whole.test)
    assert np.std(parts.test - y[300:]) < 1.15 * np.std(whole.test - y[300:])
    assert np.std(parts.inner - y[:300]) < 1.15 * np.std(whole.inner - y[:300])
    (tmp_path / "member.skops").write_bytes(dump_member(parts.model))
    np.testing.assert_allclose(load_member(tmp_path / "member.skops").predict(X[300:]), parts.test)


@pytest.mark.parametrize("model", ["gp", "svr", "svm"])
def test_inner_folds_equal_refitting_each_expert_without_the_fold(data, model):
    X, y, classes = data[0][:300], data[1], 3 * (model == "svm")
    y = np.digitize(y, [-0.3, 0.3]) if classes else y
    options = sized("svr" if classes else model, 90)
    outcome = tune(model, data[0], y, SPLIT, classes=classes, **options)
    fitted, held = outcome.model, np.flatnonzero(SPLIT.folds == 2)
    X, target = fitted.features(X), fitted.coder.encode(y[:300])
    parts = Experts(90).fit(X)
    estimator = {"gp": KernelRidge("matern", 1.0, 0.01), "svr": SVR(C=10, gamma=0.5)}
    estimator = estimator.get(model, SVC(C=10, gamma=0.5))

    def predict(expert, rows):
        own = np.setdiff1d(parts.members_[expert], held)
        estimator.fit(X[own], target[own])
        return (ClassCoder(3) if classes else fitted.coder).predict(estimator, X[held[rows]])

    expected = parts.blend(X[held], predict, *[3] * bool(classes))
    np.testing.assert_allclose(outcome.inner[held], expected, atol=1e-7 if model == "gp" else 5e-3)


@pytest.mark.parametrize("model", ["gp", "svr"])
def test_folds_of_whole_regions_are_predicted_by_experts_of_the_other_rows(data, model):
    X, y = data
    split = Split(SPLIT.train, SPLIT.test, (X[:300, 0] > 0).astype(int), 1)
    outcome = tune(model, X, y, split, **sized(model, 60))
    own = tuner(model, X, **sized(model, 60))
    problem = own._problem(own._training(split)[1], y, split)
    np.testing.assert_allclose(outcome.inner, problem.cross_validate(outcome.params))


def test_predictions_do_not_jump_at_a_border_and_follow_a_shift(data):
    X, y = data
    model = KernelRidge(g=1, landmarks=60).fit(X, y)
    line = np.linspace([-3, -3], [3, 2], 20_000)
    assert len(list(model.experts_.routes(line))) > 2
    assert np.abs(np.diff(model.predict(line))).max() < 0.002
    moved = KernelRidge(g=1, landmarks=60).fit(X + 8, y).predict(line + 8)
    np.testing.assert_allclose(moved, model.predict(line), atol=1e-6)


@pytest.mark.parametrize("estimator", [KernelRidge(landmarks=20), RelevanceGP(landmarks=20)])
def test_rows_may_repeat_each_other(estimator):
    X = np.repeat([[0.0, 1.0], [1.0, 0.0]], 100, axis=0)
    assert estimator.fit(X, X[:, 0]).predict(X[[0, -1]]) == pytest.approx([0, 1], abs=0.01)
