"""A candidate fitted to rows: what is saved."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from terracal.arrays import Floats
from terracal.models._target import ClassCoder, NumberCoder


def fit_steps(steps: Iterable[Any], X: Floats, y: np.ndarray | None = None) -> Floats:
    """Fit transformers in turn, and return the transformed rows."""
    for step in steps:
        X = np.asarray(step.fit_transform(X, y), float)
    return X


def apply_steps(steps: Iterable[Any], X: Floats) -> Floats:
    for step in steps:
        X = np.asarray(step.transform(X), float)
    return X


class FittedCandidate(BaseEstimator):
    """Fitted transformers, a fitted estimator, and the way back to the target's units."""

    def __init__(self, steps: Sequence[Any], estimator: Any, coder: NumberCoder | ClassCoder):
        self.steps = steps
        self.estimator = estimator
        self.coder = coder

    def predict(self, X: Floats) -> Floats:
        """A value a row or, for classes, a probability a row and class."""
        return self.coder.predict(self.estimator, apply_steps(self.steps, X))
