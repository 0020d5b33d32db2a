"""The Yeo-Johnson transform, beside scikit-learn's."""

import numpy as np
import pytest
from sklearn.preprocessing import PowerTransformer

from terracal.transforms import YeoJohnson


def columns(seed, rows=60):
    normal = np.random.default_rng(seed).normal(size=(5, rows))
    skewed = np.exp(normal)
    return np.c_[skewed[0], -skewed[1], skewed[2] - 1.5, normal[3], 10 - skewed[4].clip(max=10)]


@pytest.mark.parametrize("seed", range(5))
def test_it_is_scikit_learns_also_for_new_values_of_the_other_sign(seed):
    X = columns(seed)
    ours, theirs = YeoJohnson().fit(X), PowerTransformer().fit(X)
    np.testing.assert_allclose(ours.powers_, theirs.lambdas_, atol=1e-4)
    for rows in (X, -X / 5):
        np.testing.assert_allclose(ours.transform(rows), theirs.transform(rows), 1e-3, 1e-4)


def test_a_change_of_sign_mirrors_it():
    X = columns(0)
    found, expected = YeoJohnson().fit_transform(-X), -YeoJohnson().fit_transform(X)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("level", [3_000, 9_000_000, -500_000])
def test_large_close_values_stay_apart(level):
    """Such as northings, or reflectance times 10,000. scikit-learn rounds them to a constant."""
    X = np.sort(level + np.sign(level) * 20 * columns(1)[:, :1], axis=0)
    found = YeoJohnson().fit_transform(X)
    assert found.std() == pytest.approx(1)
    assert (np.diff(found, axis=0) > 0).all()


def test_constant_columns_and_a_single_row_give_zeros():
    X = np.tile([0.0, 7.3, -2.0], (9, 1))
    for rows in (X, X[:1]):
        fitted = YeoJohnson().fit(rows)
        np.testing.assert_allclose(fitted.transform(rows), 0, atol=1e-12)
        assert fitted.powers_ == pytest.approx(1)
