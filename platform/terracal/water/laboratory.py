"""From a spectrophotometer's absorbances to chlorophyll-a and CDOM absorption."""

import numpy as np
from numpy.typing import ArrayLike

from terracal.arrays import Floats
from terracal.errors import InputError


def chlorophyll_a(
    *,
    a664: ArrayLike,
    a647: ArrayLike,
    a630: ArrayLike,
    a750: ArrayLike,
    extract_ml: ArrayLike,
    filtered_l: ArrayLike,
    path_cm: ArrayLike,
) -> Floats:
    """Chlorophyll-a in µg/L by Jeffrey and Humphrey's (1975) trichromatic equation.

        (11.85 E664 - 1.54 E647 - 0.08 E630) × extract / (path × filtered),  E = A - A750

    Absorbances are those of the 90% acetone extract. Arguments broadcast, and NaN stays NaN.
    A blank may come out a little negative, and is returned as it is.
    """
    e664, e647, e630 = (np.subtract(a, a750, dtype=float) for a in (a664, a647, a630))
    in_extract = 11.85 * e664 - 1.54 * e647 - 0.08 * e630
    sampled = _positive(path_cm, "path_cm") * _positive(filtered_l, "filtered_l")
    return in_extract * _positive(extract_ml, "extract_ml") / sampled


def cdom_absorption(
    absorbance: ArrayLike, *, path_cm: ArrayLike, baseline: ArrayLike = 0
) -> Floats:
    """The Napierian absorption coefficient in 1/m: ln(10) × (A - baseline) / path in metres.

    `baseline` is the absorbance where CDOM absorbs nothing, often at 700 nm. The default of
    none follows the chlorophyll paper. Arguments broadcast, and NaN stays NaN.
    """
    metres = _positive(path_cm, "path_cm") / 100
    return np.log(10) * np.subtract(absorbance, baseline, dtype=float) / metres


def _positive(value: ArrayLike, name: str) -> Floats:
    values = np.asarray(value, dtype=float)
    if (wrong := values[(values <= 0) | np.isinf(values)]).size:
        raise InputError(f"{name} must be a finite number above 0, not {wrong[0]:g}.")
    return values
