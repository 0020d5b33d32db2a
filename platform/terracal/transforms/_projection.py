"""Compact descriptions of a spectrum, for the models that slow down with every band."""

import numpy as np

from terracal.arrays import Floats, spread
from terracal.transforms._base import Transform


class Whitening(Transform):
    """Principal component scores, each divided by its standard deviation to the `power`.

    0 keeps distances and 1 is Mahalanobis. Between them, the small components that carry the
    chemistry count for more than in the raw spectrum, which brightness dominates. The median
    variance is added to every variance first, so that noise is not raised with them. `scale`
    standardises the columns beforehand. The scores' variances sum to 1.
    """

    def __init__(self, power: float = 0.5, scale: bool = False, components: int = 400) -> None:
        self.power = power
        self.scale = scale
        self.components = components

    def _learn(self, X: Floats, y: np.ndarray | None) -> None:
        self.mean_ = X.mean(axis=0)
        units = spread(X) if self.scale else np.ones(X.shape[1])
        centred = (X - self.mean_) / units
        wide = X.shape[1] > len(X)
        energy, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
        if not energy[-1] > 0:
            raise ValueError("the predictors are the same in every row")
        real = np.flatnonzero(energy > 1e-10 * energy[-1])[::-1]
        floor = np.median(energy[real])
        energy, vectors = energy[real[: self.components]], vectors[:, real[: self.components]]
        if wide:
            vectors = centred.T @ vectors / np.sqrt(energy)
        gain = (energy + floor) ** (-self.power / 2)
        gain /= np.sqrt(energy @ gain**2 / len(X))
        self.projection_ = vectors * gain / units[:, None]

    def _apply(self, X: Floats) -> Floats:
        return (X - self.mean_) @ self.projection_


class Binning(Transform):
    """Average neighbouring bands into at most `bands` bins."""

    def __init__(self, bands: int = 100) -> None:
        self.bands = bands

    def _apply(self, X: Floats) -> Floats:
        bins = min(self.bands, X.shape[1])
        edges = np.arange(bins + 1) * X.shape[1] // bins
        return np.add.reduceat(X, edges[:-1], axis=1) / np.diff(edges)
