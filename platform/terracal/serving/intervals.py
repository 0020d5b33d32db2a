"""Conformal intervals and sets, calibrated on predictions of rows that a model had not seen."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from terracal.arrays import Floats, Indices

COVERAGE = 0.9
FEWEST_SAMPLES = 9  # with fewer, even the largest error falls short of the coverage
_SHRINKAGE = 10.0  # in rows: the pull towards one width for all
_LEVEL_POWERS, _DISTANCE_POWERS = (-0.5, 1.2), (0.0, 1.0)


def conformal_quantile(scores: Floats, coverage: float, samples: int) -> float:
    """The ⌈(n + 1)·coverage⌉-th smallest of n scores, or the largest if n is too small.

    Repeat scans are no new evidence, so n is the number of independent `samples`.
    """
    share = min(1.0, math.ceil((samples + 1) * coverage - 1e-9) / samples)
    return float(np.sort(scores)[math.ceil(share * len(scores) - 1e-9) - 1])


def least_plausible(probabilities: Floats, y: Indices, samples: int) -> float:
    """The probability from which a class belongs to a row's conformal set."""
    return -conformal_quantile(-probabilities[np.arange(len(y)), y], COVERAGE, samples)


@dataclass(frozen=True)
class Intervals:
    """Normalised conformal intervals (Lei et al. 2018): prediction ± `factor` · levelᵃ · distanceᵇ.

    The level is 1 at the `lowest` calibration prediction and rises by 1 for each `unit` above it.
    The distance is the domain's. The powers come from a gamma regression of the absolute errors,
    and `factor` is the conformal quantile of the errors divided by levelᵃ · distanceᵇ.
    """

    lowest: float
    highest: float
    unit: float
    nearest: float
    level_power: float = 0.0
    distance_power: float = 0.0
    factor: float = 1.0

    @classmethod
    def fit(cls, observed: Floats, predicted: Floats, distances: Floats, samples: int) -> Self:
        from sklearn.linear_model import GammaRegressor

        errors = np.abs(observed - predicted)
        nearest = float(np.quantile(distances, 0.05)) or 1.0
        unit = float(predicted.std()) / 2 or 1.0
        shape = cls(float(predicted.min()), float(predicted.max()), unit, nearest)
        if errors.any():
            logs = np.log(np.column_stack(shape._bases(predicted, distances)))
            deviations = np.maximum(logs.std(axis=0), 1e-3)
            regression = GammaRegressor(alpha=_SHRINKAGE / samples)
            regression.fit((logs - logs.mean(axis=0)) / deviations, errors / errors.mean() + 0.05)
            level, distance = regression.coef_ / deviations
            shape = replace(
                shape,
                level_power=float(np.clip(level, *_LEVEL_POWERS)),
                distance_power=float(np.clip(distance, *_DISTANCE_POWERS)),
            )
        scores = errors / shape.half_widths(predicted, distances)
        return replace(shape, factor=conformal_quantile(scores, COVERAGE, samples))

    def _bases(self, predicted: Floats, distances: Floats) -> tuple[Floats, Floats]:
        # Beyond what was calibrated, an interval may widen but never narrow.
        top = self.highest if self.level_power < 0 else None
        level = 1 + (np.clip(predicted, self.lowest, top) - self.lowest) / self.unit
        return level, np.maximum(distances, self.nearest)

    def half_widths(self, predicted: Floats, distances: Floats) -> Floats:
        level, distance = self._bases(predicted, distances)
        return self.factor * level**self.level_power * distance**self.distance_power
