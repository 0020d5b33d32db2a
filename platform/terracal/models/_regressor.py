"""The base classes of terracal's own models."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from terracal.arrays import Floats
from terracal.transforms._validation import Estimator


class Regressor(RegressorMixin, Estimator):
    """`fit` and `predict` check their input and call the unchecked methods."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            Finite numbers. A DataFrame's column names are remembered.
        y : array-like of shape (rows,)
            The target.
        """
        several = self.__sklearn_tags__().target_tags.multi_output
        rows, target = self._validate_training(X, y=y, y_numeric=True, multi_output=several)
        return self.fit_unchecked(rows, np.asarray(target, float))

    def predict(self, X: ArrayLike) -> Floats:
        """Predict the target, in its own unit.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            The columns that `fit` was given, in the same order.
        """
        return self.predict_unchecked(self._validate_new(X))

    def predict_unchecked(self, X: Floats) -> Floats:
        """`predict` for a float array that is known to be sound."""
        raise NotImplementedError


class NumbersOrClasses(Estimator):
    """A campaign's own estimator, which learns a number or, with `classify`, a class."""

    classify: bool

    def _learn(self, X: Floats, y: np.ndarray) -> None:
        self.fit_weighted(X, y, np.ones(len(X)))

    def fit_weighted(self, X: Floats, y: np.ndarray, weights: Floats) -> Self:
        self.n_features_in_ = X.shape[1]
        if self.classify:
            self.classes_, y = np.unique(y, return_inverse=True)
        self._learn_outputs(X, y, len(self.classes_) if self.classify else 1, weights)
        return self

    def _learn_outputs(self, X: Floats, y: np.ndarray, outputs: int, weights: Floats) -> None:
        """Classes in `y` are 0, 1, 2, ..., and each is one of the `outputs`."""
        raise NotImplementedError

    def outputs(self, X: Floats) -> Floats:
        """(rows, outputs): the number, or the probability of each of `classes_`."""
        raise NotImplementedError

    def predict_unchecked(self, X: Floats) -> Floats:
        return self.outputs(X)[:, 0]

    def predict_proba(self, X: Floats) -> Floats:
        return self.outputs(X)
