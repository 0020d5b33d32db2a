"""The compiled network, beside scikit-learn's."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.neural_network import MLPClassifier, MLPRegressor

from terracal.models.network import Network
from terracal.models.solvers.network_fit import loss_and_gradient

ACTIVATIONS = ["tanh", "logistic", "relu"]


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 3))
    return X, np.tanh(2 * X[:, 0]) + 0.5 * X[:, 1] + 0.1 * random.normal(size=80)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("outputs", [1, 3])
def test_the_gradient_is_the_slope_of_the_loss(activation, outputs):
    random = np.random.default_rng(outputs)
    inputs, packed = random.normal(size=(4, 30)), random.normal(size=5 * 4 + outputs * 6)
    inputs[:, 0] *= 100  # far into the flat ends
    targets = np.ascontiguousarray(random.dirichlet(np.ones(3), 30).T[:outputs])
    problem = (inputs, targets, random.dirichlet(np.ones(30)), random.random(len(packed)), 5)
    slopes = approx_fprime(packed, lambda at: loss_and_gradient(at, *problem, activation)[0], 1e-7)
    found = loss_and_gradient(packed, *problem, activation)[1]
    np.testing.assert_allclose(found, slopes, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("activation", ["tanh", "logistic"])
@pytest.mark.parametrize("classify", [False, True])
def test_it_finds_scikit_learns_minimum(data, activation, classify):
    X, y = data
    y = 3 * np.digitize(y, [-0.5, 0.5]) if classify else y
    ours = Network(2, activation, 1.0, 2000, 1e-7, classify=classify).fit_unchecked(X, y)
    theirs = (MLPClassifier if classify else MLPRegressor)(
        hidden_layer_sizes=(2,), activation=activation, alpha=1.0, solver="lbfgs", random_state=0
    )
    theirs.set_params(max_iter=2000, tol=1e-7).fit(X, y)
    expected = theirs.predict_proba(X) if classify else theirs.predict(X)[:, None]
    np.testing.assert_allclose(ours.outputs(X), expected, atol=0.01)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_weight_of_two_is_two_rows(data, activation):
    (X, y), weights = data, 1 + np.arange(80) % 2
    rows = np.repeat(np.arange(80), weights)
    weighted = Network(4, activation, 0.1, 15, 1e-6).fit_weighted(X, y, weights.astype(float))
    repeated = Network(4, activation, 0.1, 15, 1e-6).fit_unchecked(X[rows], y[rows])
    np.testing.assert_allclose(weighted.outputs(X), repeated.outputs(X), atol=1e-6)
    assert np.std(weighted.predict_unchecked(X) - y) < 0.4 * y.std()


def test_constant_predictors_give_the_mean_or_the_shares_of_the_classes(data):
    X, y = 0 * data[0], data[1]
    found = Network(3, "tanh", 0.1, 200, 1e-8).fit_unchecked(X, y).predict_unchecked(X)
    assert found == pytest.approx(y.mean(), abs=1e-3)
    model = Network(3, "relu", 0.1, 200, 1e-8, classify=True).fit_unchecked(
        X, np.arange(80) % 4 > 0
    )
    assert model.predict_proba(X[:1])[0] == pytest.approx([0.25, 0.75], abs=1e-3)
