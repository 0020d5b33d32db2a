"""The target as an estimator sees it, and the way back to the user's units."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.svm import SVR

from terracal.arrays import Floats
from terracal.models.solvers.expansion import predict_rbf
from terracal.transforms._validation import is_built_in

TARGET_TRANSFORMS = ("none", "sqrt", "log")
_STRONG_SKEW = 1.5


def is_skewed(y: Floats) -> bool:
    """Whether a target has the long upper tail for which a transform is worth trying."""
    centred = y - y.mean()
    squares = centred * centred
    return bool(y.min() >= 0 and squares @ centred / len(y) > _STRONG_SKEW * squares.mean() ** 1.5)


def predict_numbers(estimator: Any, X: Floats) -> Floats:
    """A regressor's predictions, by the quickest route."""
    if is_built_in(estimator):
        return estimator.predict_unchecked(X)
    if (
        type(estimator) is SVR
        and estimator.kernel == "rbf"
        and not isinstance(estimator.gamma, str)
    ):
        return predict_rbf(estimator, X)
    with warnings.catch_warnings():
        # It was fitted to an array too, but Cubist makes up names and then misses them.
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return np.asarray(estimator.predict(X), float).reshape(len(X))


def class_probabilities(classifier: Any, X: Floats) -> Floats:
    """(rows, the classifier's classes). A classifier without probabilities gives its margins'."""
    if hasattr(classifier, "predict_proba"):
        return classifier.predict_proba(X)
    margins = classifier.decision_function(X)
    return softmax(np.c_[-margins, margins] if margins.ndim == 1 else margins, axis=1)


class NumberCoder(BaseEstimator):
    """Transform and standardise a numeric target, so that its unit changes nothing.

    `log` is log(y + mean/20), which admits zeros. Above the largest training value the way back
    continues as a straight line, so that one odd spectrum cannot give an enormous prediction.
    `rounded` drops the last digits, which a change of unit disturbs and which trees and iterative
    solvers would amplify. Without `standardised`, the target keeps its centre and scale.
    """

    standardised = True  # for models that were saved without it

    def __init__(
        self, transform: str = "none", rounded: bool = False, standardised: bool = True
    ) -> None:
        self.transform = transform
        self.rounded = rounded
        self.standardised = standardised

    def fit(self, y: Floats) -> Self:
        self.shift_ = float(y.mean() / 20) or 1.0
        values = self._forward(y)
        self.top_, self.centre_ = float(values.max()), float(values.mean())
        self.scale_ = float(values.std()) or 1.0
        if not self.standardised:
            self.centre_, self.scale_ = 0.0, 1.0
        return self

    def _forward(self, y: Floats) -> Floats:
        if self.transform == "log":
            return np.log(y + self.shift_)
        return np.sqrt(y) if self.transform == "sqrt" else y

    def encode(self, y: Floats) -> Floats:
        standard = (self._forward(y) - self.centre_) / self.scale_
        return standard.round(5) + 0.0 if self.rounded else standard

    def decode(self, standard: Floats) -> Floats:
        values = standard * self.scale_ + self.centre_
        if self.transform == "none":
            return values
        within, beyond = np.minimum(values, self.top_), np.maximum(values - self.top_, 0)
        if self.transform == "log":
            return np.exp(within) * (1 + beyond) - self.shift_
        return np.square(np.maximum(within, 0)) + 2 * self.top_ * beyond

    def predict(self, estimator: Any, X: Floats) -> Floats:
        return self.decode(predict_numbers(estimator, X))


class ClassCoder(BaseEstimator):
    """Probabilities for all `classes`, with 0 for those that an estimator never saw."""

    def __init__(self, classes: int = 2) -> None:
        self.classes = classes

    def encode(self, y: np.ndarray) -> np.ndarray:
        return y

    def predict(self, estimator: Any, X: Floats) -> Floats:
        seen = class_probabilities(estimator, X)
        probabilities = np.zeros((len(X), self.classes))
        probabilities[:, np.asarray(estimator.classes_, np.intp)] = seen
        return probabilities
