"""Pearson correlation and its significance."""

import numpy as np
from scipy.special import betainc

from terracal.arrays import Floats, spread


def correlations(columns: Floats, target: np.ndarray) -> Floats:
    """Each column's correlation with the target; 0 where either is constant."""
    target = np.asarray(target, float)
    covariance = (target - target.mean()) @ (columns - columns.mean(axis=0)) / len(target)
    return np.clip(covariance / (spread(columns) * spread(target[:, None])), -1, 1)


def correlation_p(r: Floats | float, rows: int) -> Floats:
    """The two-sided p of a correlation, which is also that of the regression's F test."""
    return betainc((rows - 2) / 2, 0.5, np.maximum(1 - np.square(r), 0))
