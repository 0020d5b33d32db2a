import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import linregress
from sklearn import metrics as reference

from terracal.evaluation import (
    class_metrics,
    confidence_intervals,
    permutation_losses,
    quality_band,
    regression_metrics,
    scaled_to_100,
)

OBSERVED, PREDICTED = np.array([1.0, 2, 3, 4, 10]), np.array([1.5, 2.5, 2.5, 5, 8])


def test_the_worked_example():
    line = linregress(OBSERVED, PREDICTED)
    assert regression_metrics(OBSERVED, PREDICTED) == pytest.approx(
        {"rmse": 1.072381, "bias": -0.1, "sep": 1.193734, "r2": 0.885, "r2_pearson": 0.935740}
        | {"rpd": 3.296902, "rpiq": 1.865010, "rer": 8.392543, "ccc": 0.926045, "mae": 0.9}
        | {"slope": line.slope, "f_p": line.pvalue},
        abs=1e-6,
    )


@given(st.integers(0, 10_000), st.integers(4, 50))
def test_identities_and_units(seed, n):
    observed, noise = np.random.default_rng(seed).normal(size=(2, n))
    found = regression_metrics(observed, observed + noise)
    assert found["r2"] == pytest.approx(1 - n / ((n - 1) * found["rpd"] ** 2))
    assert found["r2_pearson"] >= found["r2"]
    for name, value in regression_metrics(1000 * observed, 1000 * (observed + noise)).items():
        unit = 1000 if name in ("rmse", "mae", "bias", "sep") else 1
        assert value == pytest.approx(unit * found[name])


def test_undefined_metrics_are_nan():
    assert np.isnan(regression_metrics(OBSERVED, OBSERVED)["rpd"])
    assert np.isnan(regression_metrics(np.full(5, 0.1), PREDICTED)["r2"])
    assert np.isnan(regression_metrics(OBSERVED, np.full(5, 0.1))["r2_pearson"])
    alone = regression_metrics(OBSERVED[:1], PREDICTED[:1])
    assert alone["rmse"] == 0.5
    assert np.isnan(alone["sep"])


def test_quality_bands():
    bands = [quality_band(rpd) for rpd in (0.99, 1.0, 1.4, 1.8, 2.0, np.nan)]
    assert bands == ["very poor", "poor", "fair", "good", "very good", "undefined"]


@given(st.integers(0, 10_000))
def test_class_metrics_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    observed, probabilities = random.permutation(30) % 3, random.uniform(size=(30, 3))
    found, predicted = class_metrics(observed, probabilities), probabilities.argmax(axis=1)
    assert found["accuracy"] == pytest.approx(reference.accuracy_score(observed, predicted))
    assert found["kappa"] == pytest.approx(reference.cohen_kappa_score(observed, predicted))
    assert found["f1"] == pytest.approx(reference.f1_score(observed, predicted, average="macro"))


def test_the_interval_has_the_textbook_width_and_repeats_do_not_narrow_it():
    random = np.random.default_rng(0)
    observed, errors = random.normal(size=(2, 200))

    def width(copies):
        rows = np.repeat(np.arange(200), copies)
        found = confidence_intervals(observed[rows], (observed + errors)[rows], rows, random)
        return found["rmse_upper"] - found["rmse_lower"]

    assert [width(1), width(5)] == pytest.approx([2 * 1.96 / np.sqrt(2 * 200)] * 2, rel=0.2)


def test_permutation_finds_the_loss_that_theory_gives():
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(400, 3)), np.array([2.0, 1, 0])
    windows = [slice(at, at + 1) for at in range(3)]
    rises = permutation_losses(
        [(lambda X: X @ weights, X)], lambda p: p[0], X @ weights, windows, random
    )
    assert rises == pytest.approx(2 * weights**2, rel=0.2)
    assert scaled_to_100(np.array([4, 1, -1.0])).tolist() == [100, 25, 0]
    assert scaled_to_100(np.zeros(2)).tolist() == [0, 0]
