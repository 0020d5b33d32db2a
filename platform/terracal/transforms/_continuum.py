"""Continuum removal."""

import numpy as np

from terracal.arrays import Floats
from terracal.transforms._base import Transform, axis_of, refuse


class ContinuumRemoval(Transform):
    """Each spectrum over its upper convex hull, on the real wavelengths.

    A band on the hull is 1, also where both are 0.
    """

    def __init__(self, wavelengths: Floats | None = None) -> None:
        self.wavelengths = wavelengths

    def _apply(self, X: Floats) -> Floats:
        from terracal.transforms._hull import upper_hulls  # Numba is slow to import

        hulls = upper_hulls(axis_of(self.wavelengths, X.shape[1]), np.ascontiguousarray(X))
        below = hulls > X
        refuse(below & (hulls <= 0), "cr divides by the continuum, which is not above 0 here")
        return np.divide(X, hulls, out=np.ones_like(X), where=below)
