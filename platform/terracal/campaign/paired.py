"""The difference in error between two sets of predictions of the same test rows."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtr, stdtrit

from terracal.arrays import Floats, Indices, codes


@dataclass(frozen=True)
class Difference:
    """In RMSE, or in the share of wrong classes, with its 95% interval. Above 0 is worse."""

    value: float
    lower: float
    upper: float
    p: float

    @property
    def verdict(self) -> Literal["worse", "better", "same", "unclear"]:
        if self.lower == self.upper == 0:
            return "same"
        return "worse" if self.lower > 0 else "better" if self.upper < 0 else "unclear"


def row_losses(observed: np.ndarray, predicted: np.ndarray, classes: bool) -> Floats:
    """Each row's squared error, or 1 for a wrong class."""
    return (observed != predicted).astype(float) if classes else np.square(predicted - observed)


def _variance_of_mean(values: Floats, clusters: Indices) -> tuple[float, int]:
    """With clusters as the independent units, whatever their sizes; and its degrees of freedom."""
    totals = np.bincount(codes(clusters), values - values.mean())
    freedom = len(totals) - 1
    return (totals @ totals * len(totals) / freedom / len(values) ** 2 if freedom else 0.0), freedom


def paired_difference(
    losses: Floats,
    reference: Floats,
    folds: Indices,
    groups: Indices,
    training_rows: float,
    classes: bool,
) -> Difference:
    """Nadeau and Bengio's (2003) corrected resampled t test, on `row_losses`.

    Folds share training rows, so over k folds the variance of the mean difference is not s²/k but
    s²·(1/k + test rows/training rows), both counts being means. A few folds can agree by chance,
    so the variance is never taken as less than that between independent `groups` of rows. With one
    fold only the latter is known, and the interval is that for the one training set.

    A difference of mean squares over the sum of the two RMSEs is the difference of the RMSEs.
    """
    differences = losses - reference
    if np.abs(differences).max() <= 1e-9 * reference.mean():
        return Difference(0.0, 0.0, 0.0, 1.0)
    variance, freedom = _variance_of_mean(differences, groups)
    between_folds, fold_freedom = _variance_of_mean(differences, folds)
    if fold_freedom:
        variance = max(variance, between_folds * (1 + len(losses) / training_rows))
        freedom = fold_freedom
    unit = 1.0 if classes else math.sqrt(losses.mean()) + math.sqrt(reference.mean())
    value, error = float(differences.mean()) / unit, math.sqrt(variance) / unit
    if not freedom:
        return Difference(value, math.nan, math.nan, math.nan)
    margin = float(stdtrit(freedom, 0.975)) * error
    p = 2 * float(stdtr(freedom, -abs(value) / error)) if error else 0.0
    return Difference(value, value - margin, value + margin, p)
