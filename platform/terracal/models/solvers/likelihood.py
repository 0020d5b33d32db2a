"""The restricted likelihood of a Gaussian process, which `relevance` and `kriging` maximise."""

import numpy as np
from scipy.linalg import inv
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs

from terracal.arrays import Floats


def restricted_likelihood(matrix: Floats, y: Floats) -> tuple[float, Floats]:
    """The negative log likelihood, up to a constant, with a free mean and the best overall scale.

    Only the upper triangle of the covariance `matrix` is read, and it is overwritten. Also gives
    slopes in that triangle: the cost changes by half the sum of them times the matrix's change.
    """
    rows = len(y)
    factor, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    dual, ones = dpotrs(factor, np.c_[y, np.ones(rows)], lower=True)[0].T
    dual = dual - ones * dual.sum() / ones.sum()
    misfit = y @ dual
    cost = ((rows - 1) * np.log(misfit) + np.log(ones.sum())) / 2
    cost += np.log(factor.diagonal()).sum()
    slopes = dpotri(factor, lower=True, overwrite_c=True)[0].T
    slopes -= np.c_[ones / ones.sum(), dual * (rows - 1) / misfit] @ np.array([ones, dual])
    return float(cost), slopes


def free_mean_inverse(matrix: Floats) -> Floats:
    """P = K⁻¹ − K⁻¹11ᵀK⁻¹ / 1ᵀK⁻¹1, which takes the place of K⁻¹ where the mean is free."""
    inverse = inv(matrix, assume_a="pos", check_finite=False)
    ones = inverse.sum(axis=0)
    inverse -= np.outer(ones, ones / ones.sum())
    return inverse
