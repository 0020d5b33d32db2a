"""Logarithms of spectra."""

import numpy as np

from terracal.arrays import Floats
from terracal.transforms._base import Transform, refuse


class Absorbance(Transform):
    """log10(1/R), with R as a fraction. Reflectance whose median is above 1.5 is in percent."""

    def _learn(self, X: Floats, y: np.ndarray | None) -> None:
        self.full_scale_ = 100.0 if np.median(X) > 1.5 else 1.0

    def _apply(self, X: Floats) -> Floats:
        refuse(X <= 0, "abs takes the logarithm of reflectance, which must be above 0")
        return np.log10(self.full_scale_ / X)


class Logarithm(Transform):
    """log10(x), which assumes nothing about the signal. Of reflectance it is −absorbance + c."""

    def _apply(self, X: Floats) -> Floats:
        refuse(X <= 0, "log needs values above 0")
        return np.log10(X)
