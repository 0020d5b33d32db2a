import numpy as np
import pytest
from samples import simulated_spectra
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import pairwise_kernels
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC, SVR
from tuning import first_rows, tune, tuner

from terracal.models import FAMILIES, KernelRidge
from terracal.models._target import NumberCoder
from terracal.models.forest import Forest
from terracal.models.svr._folds import solutions_along_c
from terracal.models.tuning.family import FitContext
from terracal.transforms import Whitening

SPLIT = first_rows(45, 60)
FOLDS = PredefinedSplit(SPLIT.folds)
QUICK = {"rf": {"trees": 12, "trials": 2}, "ann": {"epochs": 25, "trials": 2}}
QUICK["gbm"] = {"trees": 15, "learning_rate": 0.3, "leaf": 3, "trials": 1}
REGRESSORS = sorted(set(FAMILIES) - {"svm", "kriging"})


@pytest.fixture(scope="module")
def data():
    frame = simulated_spectra(bands=20)
    X = frame.iloc[:, 2:].to_numpy()
    return X / X.mean(axis=1, keepdims=True), frame["y"].to_numpy()


@pytest.mark.parametrize("model", REGRESSORS)
def test_each_family_learns_whatever_the_unit(data, model):
    X, y = data
    outcome, scaled = (
        tune(model, X, unit * y, SPLIT, **QUICK.get(model, {})) for unit in (1, 1000)
    )
    assert np.std(outcome.test - y[45:]) < 0.6 * y.std()
    assert scaled.params == pytest.approx(outcome.params)
    np.testing.assert_allclose(scaled.test, 1000 * outcome.test, rtol=1e-9)


@pytest.mark.parametrize("model", REGRESSORS)
def test_a_training_set_with_one_value_predicts_it(data, model):
    outcome = tune(model, data[0], np.full(60, 3.0), SPLIT, **QUICK.get(model, {}))
    np.testing.assert_allclose(outcome.test, 3, atol=0.2)


@pytest.mark.parametrize(
    ("model", "options", "reference"),
    [
        ("mlr", {}, LinearRegression()),
        ("knn", {"k": 3, "weights": "uniform"}, KNeighborsRegressor(3)),
        ("sklearn.linear_model.Ridge", {"alpha": 0.01}, Ridge(0.01)),
    ],
)
def test_plain_families_are_scikit_learns(data, model, options, reference):
    X, y = data
    outcome = tune(model, X, y, SPLIT, **options)
    inner = cross_val_predict(reference, X[:45], y[:45], cv=FOLDS)
    np.testing.assert_allclose(outcome.inner, inner, atol=1e-4)
    np.testing.assert_allclose(
        outcome.test, reference.fit(X[:45], y[:45]).predict(X[45:]), atol=1e-4
    )


def test_ridge_is_scikit_learns(data):
    X, y = data
    reference = Ridge(0.01 * X[:45].var(axis=0).sum()).fit(X[:45], y[:45])
    np.testing.assert_allclose(
        tune("ridge", X, y, SPLIT, penalty=0.01).test, reference.predict(X[45:])
    )


@pytest.mark.parametrize(("name", "shape"), [("rbf", RBF(2**0.5)), ("matern", Matern(2, nu=1.5))])
def test_kernel_ridge_is_a_gaussian_process_with_a_free_mean(data, name, shape):
    X, y = Whitening().fit_transform(data[0]), data[1]
    fall = 1 - shape(np.zeros((1, 1)), np.full((1, 1), 2**0.5)).item()
    prior = ConstantKernel(1 / fall) * shape + ConstantKernel(1e7)
    process = GaussianProcessRegressor(prior, alpha=0.1, optimizer=None).fit(X[:45], y[:45])
    g = 0.5
    found = KernelRidge(name, g, 0.1).fit(X[:45], y[:45]).predict(X[45:])
    np.testing.assert_allclose(found, process.predict(X[45:]), atol=1e-5)


@pytest.mark.parametrize("model", ["gp", "krr", "ridge", "local_pls"])
@pytest.mark.parametrize("grouped", [False, True])
def test_closed_forms_equal_refitting_each_fold(data, model, grouped):
    X, y = data
    outcome = tune(model, X, y, SPLIT, groups=np.arange(60) if grouped else None)
    fitted = tuner(model, X).fit(y, SPLIT, outcome.params)
    features = fitted.steps[0].transform(X[:45]) if fitted.steps else X[:45]
    inner = cross_val_predict(fitted.estimator, features, y[:45], cv=FOLDS)
    np.testing.assert_allclose(outcome.inner, inner, atol=1e-5)


def test_folds_larger_than_the_rank_equal_refitting(data):
    X, y = data[0][:, :3], data[1]
    inner = cross_val_predict(Ridge(0.1 * X[:45].var(axis=0).sum()), X[:45], y[:45], cv=FOLDS)
    np.testing.assert_allclose(tune("ridge", X, y, SPLIT, penalty=0.1).inner, inner)


@pytest.mark.parametrize(("name", "g"), [("rbf", 0.01), ("rbf", 1), ("rbf", 500), ("linear", 1)])
def test_the_svr_solver_agrees_with_libsvm(data, name, g):
    X, y = Whitening().fit_transform(data[0]), (data[1] - data[1].mean()) / data[1].std()
    costs = [2.0**power for power in range(-10, 9, 3)]
    gram = pairwise_kernels(X, metric=name, filter_params=True, gamma=g)
    path = solutions_along_c(gram, y, np.arange(60) < 45, costs, 0.1)
    for c, (beta, intercept) in zip(costs, path, strict=True):
        found = gram[45:] @ beta + intercept
        reference = SVR(kernel=name, C=c, gamma=g, tol=1e-6).fit(X[:45], y[:45])
        np.testing.assert_allclose(found, reference.predict(X[45:]), atol=0.01)


def test_coarse_to_fine_finds_the_whole_grids_best(data):
    coarse, whole = (tune("svr", *data, SPLIT, search=search) for search in ("grid", "full_grid"))
    assert len(whole.trials["score"]) == 41 * 41
    assert len(coarse.trials["score"]) < 200
    assert min(coarse.trials["score"]) == pytest.approx(min(whole.trials["score"]), rel=0.02)


def test_a_search_prunes_and_keeps_its_best_complete_trial(data):
    outcome = tune("svr", *data, SPLIT, trials=15)
    assert set(outcome.trials["state"]) == {"complete", "pruned"}
    ended = zip(outcome.trials["score"], outcome.trials["state"], strict=True)
    best = min(score for score, state in ended if state == "complete")
    assert np.sqrt(np.mean((outcome.inner - data[1][:45]) ** 2)) == pytest.approx(best)


def test_tree_counts_come_from_one_forest(data):
    X, y = data
    outcome = tune("rf", X, y, SPLIT, trees=[30, 40], features=0.5, leaf=1)
    assert outcome.trials["trees"] == [30, 32, 34, 36, 38, 40]
    coder, trees = NumberCoder(rounded=True).fit(y[:45]), outcome.params["trees"]
    forest = Forest(trees, 0.5, seed=1).fit_unchecked(X[:45], coder.encode(y[:45]))
    (unseen,) = forest.out_of_bag(X[:45], [trees])
    np.testing.assert_allclose(outcome.inner, coder.decode(unseen[:, 0]))


def test_boosting_is_scikit_learns_and_splits_even_a_few_rows(data):
    X, y = data
    options = {"trees": 10, "learning_rate": 0.3, "depth": 2, "features": 1}
    coder = NumberCoder(rounded=True).fit(y[:45])
    reference = HistGradientBoostingRegressor(
        learning_rate=0.3, max_iter=10, max_depth=2, min_samples_leaf=4, l2_regularization=1
    ).fit(X[:45], coder.encode(y[:45]))
    found = tune("gbm", X, y, SPLIT, leaf=4, **options).test
    np.testing.assert_allclose(found, coder.decode(reference.predict(X[45:])))
    assert np.ptp(tune("gbm", X, y, first_rows(15, 60), leaf=30, **options).test) > 0.1 * y.std()


@pytest.mark.parametrize("model", ["pls", "gp", "mlr"])
def test_a_lognormal_target_gets_its_logarithm(model):
    X = np.random.default_rng(0).normal(size=(60, 3))
    y = np.exp(X @ [0.6, 0.4, 0.2])
    outcome = tune(model, X, y, SPLIT)
    assert outcome.params["target_transform"] == "log"
    assert np.sqrt(np.mean((outcome.inner - y[:45]) ** 2)) == pytest.approx(
        min(outcome.trials["score"])
    )
    assert tune("pls", X, y, SPLIT, components=3).params["target_transform"] == "none"


@pytest.mark.parametrize("transform", ["none", "sqrt", "log"])
def test_target_transforms_admit_zero_and_never_explode(transform):
    y = np.array([0, 0.1, 1, 30])
    coder = NumberCoder(transform).fit(y)
    np.testing.assert_allclose(coder.decode(coder.encode(y)), y, atol=1e-12)
    assert 30 < coder.decode(np.array([20.0]))[0] < 1500


@pytest.mark.parametrize(
    "model", ["svm", "rf", "gbm", "ann", "knn", "sklearn.naive_bayes.GaussianNB"]
)
def test_classifiers_give_probabilities_even_for_an_unseen_class(data, model):
    X, y = data[0], 2 * (data[1] > np.median(data[1]))
    outcome = tune(model, X, y, SPLIT, classes=3, **QUICK.get(model, {}))
    np.testing.assert_allclose(outcome.test.sum(axis=1), 1)
    assert not outcome.test[:, 1].any()
    assert np.mean(outcome.test.argmax(axis=1) == y[45:]) > 0.7


def test_a_plug_in_transformer_is_searched_with_the_model(data):
    chain = "chemotools.scatter.RobustNormalVariate(percentile=[20, 80])"
    outcome = tune("pls", *data, SPLIT, chain=chain, trials=6)
    assert len(set(outcome.trials["chemotools.scatter.RobustNormalVariate.percentile"])) > 2
    assert np.std(outcome.test - data[1][45:]) < 0.5 * data[1].std()


@pytest.mark.parametrize("search", ["tpe", "grid"])
@pytest.mark.parametrize("count", [2, 3])
def test_svms_inner_folds_are_libsvms_own(data, count, search):
    X, classes = data[0], np.argsort(np.argsort(data[1])) * count // 60
    outcome = tune("svm", X, classes, SPLIT, classes=count, c=30, g=2, search=search)
    margins = cross_val_predict(
        SVC(C=30, gamma=2), X[:45], classes[:45], cv=FOLDS, method="decision_function"
    )
    expected = softmax(np.c_[-margins, margins] if count == 2 else margins, axis=1)
    np.testing.assert_allclose(outcome.inner, expected, atol=2e-3)


def test_weighted_boosting_keeps_a_rare_level_and_follows_the_weights():
    X = np.c_[np.linspace(0, 1, 600), np.arange(600) % 150 < 1]
    heavy = np.arange(600) % 2 == 0
    y = 4 * X[:, 0] + 5 * X[:, 1] + heavy
    context = FitContext(0, False, weights=np.where(heavy, 1.99, 0.01))
    params = {"learning_rate": 0.3, "trees": 40, "depth": 2, "leaf": 3, "features": 1, "penalty": 1}
    predicted = FAMILIES["gbm"].fit(params, context, X, y).predict(X)
    assert np.abs(predicted - y)[heavy].max() < 0.5
    assert (predicted - y)[~heavy].mean() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("weights", ["distance", "uniform"])
@pytest.mark.parametrize("classes", [0, 3])
def test_trials_that_share_neighbours_are_scikit_learns(data, weights, classes):
    X, y = data[0][:, :4].copy(), data[1]
    y = np.argsort(np.argsort(y)) // 20 if classes else y.copy()
    X[1], y[1] = X[0], y[0]  # at distance 0, in another fold
    outcome = tune("knn", X, y, SPLIT, classes=classes, k=[2, 9], weights=weights)
    kind = KNeighborsClassifier if classes else KNeighborsRegressor
    reference = kind(outcome.params["k"], weights=weights)
    method = "predict_proba" if classes else "predict"
    expected = cross_val_predict(reference, X[:45], y[:45], cv=FOLDS, method=method)
    np.testing.assert_allclose(outcome.inner, expected, atol=1e-9)
