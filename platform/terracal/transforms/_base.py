"""What the transforms share."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from terracal.arrays import Floats, Mask


class UnusableRowsError(ValueError):
    """A transform is not defined for `rows`; `band` is where the first one fails, if anywhere."""

    def __init__(self, reason: str, rows: list[int], band: int | None = None) -> None:
        super().__init__(reason, rows, band)
        self.reason, self.rows, self.band = reason, rows, band

    def __str__(self) -> str:
        return f"row {self.rows[0]}: {self.reason}"


def refuse(bad: Mask, reason: str) -> None:
    """Raise for the rows marked in `bad`, which has a value a row or a value a cell."""
    if bad.any():
        rows = np.flatnonzero(bad.reshape(len(bad), -1).any(axis=1))
        band = int(bad[rows[0]].argmax()) if bad.ndim == 2 else None
        raise UnusableRowsError(reason, rows.tolist(), band)


def axis_of(wavelengths: Floats | None, bands: int) -> Floats:
    """The wavelengths, checked; band numbers where none are given."""
    axis = np.arange(bands, dtype=float) if wavelengths is None else np.asarray(wavelengths, float)
    if len(axis) != bands or not (np.diff(axis) > 0).all():
        raise ValueError(f"{bands} strictly ascending wavelengths are needed")
    return axis


class Transform(TransformerMixin, BaseEstimator):
    """A transformer of (rows, bands) arrays that by default learns only the band count."""

    def fit(self, X: Floats, y: np.ndarray | None = None) -> Self:
        X = np.asarray(X, float)
        self.n_features_in_ = X.shape[1]
        self._learn(X, y)
        return self

    def transform(self, X: Floats) -> Floats:
        X = np.asarray(X, float)
        if X.shape[1] != self.n_features_in_:
            raise ValueError(f"fitted on {self.n_features_in_} columns, given {X.shape[1]}")
        return self._apply(X)

    def _learn(self, X: Floats, y: np.ndarray | None) -> None:
        pass

    def _apply(self, X: Floats) -> Floats:
        raise NotImplementedError
