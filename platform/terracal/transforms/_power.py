"""The power transform that makes a table's columns more nearly normal."""

from collections.abc import Callable

import numpy as np

from terracal.arrays import Floats, sample_rows, spread
from terracal.transforms._base import Transform

_GOLDEN, _STEPS = (5**0.5 - 1) / 2, 40
_MOST_ROWS = 5000  # more would move no power by enough to matter
# A value of 20 times the largest seen is raised to at most e³³⁰, so that its square is finite.
_HEADROOM, _MOST_EXPONENT = 20, 330


def _box_cox(logs: Floats, powers: Floats) -> Floats:
    powers = np.where(powers == 0, 1e-100, powers)
    return np.expm1(logs * powers) / powers


def _logs(X: Floats) -> tuple[Floats, Floats]:
    """log(1 + |x|) of the values above 0, and of those below."""
    return np.log1p(np.maximum(X, 0)), np.log1p(np.maximum(-X, 0))


def _curve(above: Floats, below: Floats, powers: Floats, pivots: Floats) -> Floats:
    """Yeo and Johnson's curve, but for an offset and the factor exp(power · pivot).

    Without those, a strong power would round a column of large, close values to a constant.
    """
    values = _box_cox(above - pivots, powers)
    if below.any():
        values -= np.exp(-powers * pivots) * _box_cox(below, 2 - powers)
    return values


def _lowest(cost: Callable[[Floats], Floats], low: Floats, high: Floats) -> Floats:
    """The minimum of each of several convex functions at once, by golden sections."""
    inner = low + _GOLDEN * (high - low)
    least = cost(inner)
    for _ in range(_STEPS):  # `inner` stays nearer to `high`, so the two ends may swap
        probe = high + _GOLDEN * (low - high)
        better = (found := cost(probe)) < least
        low, high = np.where(better, low, high), np.where(better, inner, probe)
        inner, least = np.where(better, probe, inner), np.where(better, found, least)
    return inner


class YeoJohnson(Transform):
    """Yeo and Johnson's (2000) transform of each column, standardised. There are no parameters.

    It is scikit-learn's `PowerTransformer`, with the powers of all columns searched at once.

    Attributes
    ----------
    powers_ : ndarray of shape (columns,)
        By maximum likelihood, on at most 5,000 rows. A constant column has 1.
    """

    def _learn(self, X: Floats, y: np.ndarray | None) -> None:
        # The curve of −x at the power 2 − λ mirrors that of x at λ.
        self.signs_ = np.where(X.max(axis=0) <= 0, -1.0, 1.0)
        above, below = _logs(X[sample_rows(len(X), _MOST_ROWS)] * self.signs_)
        both_signs, varies = (X * self.signs_ < 0).any(axis=0), np.ptp(above - below, axis=0) > 0
        self.pivots_ = np.where(both_signs, 0, above.mean(axis=0))
        stretch = (above - below).mean(axis=0) - self.pivots_

        def cost(powers: Floats) -> Floats:
            variances = _curve(above, below, powers, self.pivots_).var(axis=0)
            return np.log(np.maximum(variances, 1e-300)) / 2 - powers * stretch

        limit = _MOST_EXPONENT / np.log1p(_HEADROOM * np.where(varies, np.abs(X).max(axis=0), 1))
        powers = np.where(varies, _lowest(cost, np.where(both_signs, 2, 0) - limit, limit), 1)
        self.powers_ = np.where(self.signs_ < 0, 2 - powers, powers)
        curved = self._curved(X)
        self.mean_, self.scale_ = curved.mean(axis=0), np.where(varies, spread(curved), 1)

    def _curved(self, X: Floats) -> Floats:
        powers = np.where(self.signs_ < 0, 2 - self.powers_, self.powers_)
        return self.signs_ * _curve(*_logs(X * self.signs_), powers, self.pivots_)

    def transform_unchecked(self, X: Floats) -> Floats:
        return (self._curved(X) - self.mean_) / self.scale_
