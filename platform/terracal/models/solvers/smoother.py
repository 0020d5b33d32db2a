"""Kernel ridge's errors on held-out rows, in closed form."""

from typing import Self

import numpy as np

from terracal.arrays import Floats, Indices
from terracal.models.solvers.likelihood import free_mean_inverse


def _real_directions(matrix: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues above rounding, and their vectors."""
    energy, vectors = np.linalg.eigh(matrix)
    real = energy > 1e-10 * energy[-1]
    return energy[real], vectors[:, real]


class Smoother:
    """One eigendecomposition of the centred kernel, from which every penalty follows."""

    def __init__(self, energy: Floats, vectors: Floats) -> None:
        # The intercept is one more direction, which no penalty shrinks.
        self.energy, self.vectors = energy, np.pad(vectors, ((0, 0), (0, 1)))
        self.vectors -= self.vectors.mean(axis=0)
        self.vectors[:, -1] = len(vectors) ** -0.5

    @classmethod
    def of_kernel(cls, gram: Floats) -> Self:
        gram = gram - gram.mean(axis=0)
        return cls(*_real_directions(gram - gram.mean(axis=1, keepdims=True)))

    @classmethod
    def of_columns(cls, X: Floats) -> Self:
        """For the linear kernel, from XᵀX."""
        centred = X - X.mean(axis=0)
        energy, vectors = _real_directions(centred.T @ centred)
        return cls(energy, centred @ (vectors / np.sqrt(energy)))

    def _kept(self, penalties: Floats) -> Floats:
        """(directions, penalties): the share of each direction that the fit keeps."""
        kept = self.energy[:, None] / (self.energy[:, None] + penalties)
        return np.vstack([kept, np.ones(len(penalties))])

    def negative_log_likelihood(self, y: Floats, penalties: Floats) -> Floats:
        """Of a Gaussian process: the restricted one, doubled, and up to a constant."""
        unexplained = y @ y - np.square(y @ self.vectors) @ self._kept(penalties)
        volume = np.log1p(self.energy[:, None] / penalties).sum(axis=0)
        return (len(y) - 1) * np.log(np.maximum(unexplained, 1e-300)) + volume

    def leave_one_out(self, y: Floats, penalties: Floats) -> Floats:
        kept = self._kept(penalties)
        residuals = y[:, None] - self.vectors @ (kept * (y @ self.vectors)[:, None])
        return np.square(residuals / (1 - np.square(self.vectors) @ kept)).mean(axis=0)

    def out_of_fold(self, y: Floats, penalty: float, held_out: list[Indices]) -> Floats:
        """What refitting without each fold would predict for it, with no refit."""
        roots = self.vectors * np.sqrt(self._kept(np.array([penalty]))[:, 0])
        residuals = y - roots @ (y @ roots)
        for held in held_out:
            part, left = roots[held], residuals[held]
            if len(held) <= part.shape[1]:
                residuals[held] = np.linalg.solve(np.eye(len(held)) - part @ part.T, left)
            else:  # Woodbury's identity gives the smaller system
                inner = np.eye(part.shape[1]) - part.T @ part
                residuals[held] = left + part @ np.linalg.solve(inner, left @ part)
        return y - residuals


def duals_by_fold(gram: Floats, y: Floats, folds: Indices, count: int) -> Floats:
    """(rows + 1, folds): the dual weights and the intercept without each fold, from one inverse."""
    inverse = free_mean_inverse(gram)
    duals = np.tile((inverse @ y)[:, None], count)
    for fold in np.unique(folds):
        held = np.flatnonzero(folds == fold)
        own = np.linalg.solve(inverse[np.ix_(held, held)], duals[held, fold])
        duals[:, fold] -= own @ inverse[held]
        duals[held, fold] = 0
    kept = folds[:, None] != np.arange(count)
    return np.vstack([duals, np.mean(y[:, None] - gram @ duals, axis=0, where=kept)])
