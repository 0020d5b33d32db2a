"""The mean of the process, once its kernel is known."""

from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator

from terracal.arrays import Floats, Indices, squared_distances
from terracal.models.relevance._blocks import Features
from terracal.models.relevance._likelihood import Kernel, repeats
from terracal.models.solvers.expansion import expand, expand_by_experts
from terracal.models.solvers.experts import Experts, needs_experts
from terracal.models.solvers.likelihood import free_mean_inverse

_HUBER = 2.0


def _noise_of_outliers(matrix: Floats, y: Floats) -> Floats:
    """What to add to each row's noise, so that it pulls no harder than one at `_HUBER` deviations.

    A row's residual and variance when it is left out follow from the inverse (Dubrule 1983).
    """
    inverse = free_mean_inverse(matrix)
    precisions = inverse.diagonal()
    standard = np.abs(inverse @ (y - y.mean())) / np.sqrt(precisions)
    limit = _HUBER * 1.4826 * np.median(standard)
    return np.maximum(standard / limit - 1, 0) / precisions if limit > 0 else 0 * y


class Process(BaseEstimator):
    """Predicts rows of new groups. Many rows are divided among experts of `landmarks` each."""

    experts_: Experts | None = None

    def __init__(self, landmarks: int, robust: bool = False) -> None:
        self.landmarks = landmarks
        self.robust = robust

    def fit(
        self,
        kernel: Kernel,
        features: Features,
        y: Floats,
        groups: Indices | None,
        weights: Floats | None = None,
    ) -> Self:
        self.gains_ = np.repeat(np.sqrt(1.5 * kernel.g * kernel.weights), features.widths)
        self.g_, self.place_, self.range_ = kernel.g, kernel.place, kernel.range
        rows, samples = self._rows(features), repeats(y, groups)
        # A sample's scans share one laboratory value, so together they count as one.
        noise = np.bincount(samples)[samples].astype(float) * kernel.noise
        noise /= 1 if weights is None else weights
        self.support_ = rows
        if not needs_experts(len(rows), self.landmarks):
            self.dual_, self.intercept_ = self._exact(kernel, rows, y, noise, groups)
            return self
        self.experts_, duals = Experts(self.landmarks).fit(rows), []
        for own in self.experts_.members_:
            own_groups = None if groups is None else groups[own]
            duals.append(np.append(*self._exact(kernel, rows[own], y[own], noise[own], own_groups)))
        self.duals_ = np.array(duals)
        return self

    def _exact(
        self, kernel: Kernel, rows: Floats, y: Floats, noise: Floats, groups: Indices | None
    ) -> tuple[Floats, float]:
        matrix = self._similarity(rows, rows)
        matrix.flat[:: len(rows) + 1] += noise
        if groups is not None:
            matrix += kernel.group * (groups[:, None] == groups)
        if self.robust:
            matrix.flat[:: len(rows) + 1] += _noise_of_outliers(matrix, y)
        values = np.c_[y - y.mean(), np.ones(len(y))]
        factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        duals = cho_solve(factor, values, check_finite=False)
        mean = duals[:, 0].sum() / duals[:, 1].sum()  # by generalised least squares
        return duals @ [1, -mean], float(y.mean() + mean)

    def _rows(self, features: Features) -> Floats:
        rows = np.hstack([features.scores, features.place / self.range_])
        rows[:, : len(self.gains_)] *= self.gains_
        return rows

    def _similarity(self, rows: Floats, others: Floats) -> Floats:
        scores = len(self.gains_)
        r = np.sqrt(squared_distances(rows[:, :scores], others[:, :scores]))
        similarity = np.exp(-r)
        similarity *= (1 + r) / self.g_
        if self.place_:
            similarity += self.place_ * np.exp(-cdist(rows[:, scores:], others[:, scores:]))
        return similarity

    def predict(self, features: Features) -> Floats:
        rows = self._rows(features)
        if self.experts_:
            parts = (self.support_, self.experts_, self.duals_)
            return expand_by_experts(self._similarity, rows, *parts)
        return expand(self._similarity, rows, self.support_, self.dual_) + self.intercept_
