"""Local (memory-based) PLS: a model for each sample, from its nearest training samples."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from terracal.arrays import Floats, Indices, squared_distances
from terracal.models import _tpe
from terracal.models._family import Family
from terracal.models._pls_core import fit_masked
from terracal.models._problem import Problem
from terracal.space import Choice, count, grid

_BATCH_BLOCK_VALUES = 250_000
_QUERY_BLOCK = 1024
# Up to this many training rows, one Gram matrix of them all is cheaper than one a neighbourhood.
_SHARED_GRAM_ROWS = 5000


def _nearest(distances: Floats, count: int) -> Indices:
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    order = np.take_along_axis(distances, nearest, axis=1).argsort(axis=1, kind="stable")
    return np.take_along_axis(nearest, order, axis=1)


def _paths(
    X: Floats,
    gram: Floats | None,
    targets: Floats,
    queries: Floats,
    neighbours: Indices,
    components: int,
) -> Floats:
    """(targets, queries, components): each query from its neighbours, at every count."""
    size = neighbours.shape[1]
    cross = np.take_along_axis(queries @ X.T, neighbours, axis=1)
    paths = np.empty((len(targets), len(queries), components))
    step = max(1, _BATCH_BLOCK_VALUES // size**2)
    for first in range(0, len(queries), step):
        batch = slice(first, first + step)
        near = neighbours[batch]
        # The query is one more column of K, outside the mask.
        blocks = np.empty((len(near), size, size + 1))
        if gram is None:
            blocks[..., :size] = X[near] @ X[near].swapaxes(1, 2)
        else:
            blocks[..., :size] = gram.take(near[:, :, None] * len(X) + near[:, None])
        blocks[..., size] = cross[batch]
        masks = np.ones((len(near), 1, size + 1))
        masks[..., size] = 0
        trace = np.trace(blocks, axis1=1, axis2=2)[:, None]
        for path, y in zip(paths, targets, strict=True):
            fits = fit_masked(
                lambda values, blocks=blocks: values[..., :size] @ blocks,  # type: ignore[misc]
                trace,
                np.pad(y[near], ((0, 0), (0, 1))),
                masks,
                components,
            )
            terms = fits.scores[:, 0, :, size] * fits.loadings[:, 0]
            path[batch] = fits.means + terms.cumsum(axis=1)
    return paths


def _averaged(paths: Floats, components: int) -> Floats:
    return paths[:, components // 4 : components].mean(axis=1)


def _gram(X: Floats) -> Floats | None:
    return X @ X.T if len(X) <= _SHARED_GRAM_ROWS else None


class LocalPLS(RegressorMixin, BaseEstimator):
    """PLS on each sample's `neighbours` nearest training samples, by Euclidean distance.

    As in Shenk's LOCAL (1997), the prediction is an average over component counts: here the plain
    mean over the upper three quarters of 1 to `components`.
    """

    def __init__(self, neighbours: int = 50, components: int = 12) -> None:
        self.neighbours = neighbours
        self.components = components

    def fit(self, X: Floats, y: Floats) -> Self:
        self.mean_ = np.mean(X, axis=0)
        self.rows_ = np.asarray(X, float) - self.mean_
        self.target_ = np.asarray(y, float)
        return self

    def predict(self, X: Floats) -> Floats:
        rows, gram = self.rows_, _gram(self.rows_)
        predictions = np.empty(len(X))
        for first in range(0, len(X), _QUERY_BLOCK):
            queries = np.asarray(X, float)[first : first + _QUERY_BLOCK] - self.mean_
            near = _nearest(squared_distances(queries, rows), min(self.neighbours, len(rows)))
            paths = _paths(rows, gram, self.target_[None], queries, near, self.components)
            predictions[first : first + _QUERY_BLOCK] = _averaged(paths[0], self.components)
        return predictions


def _neighbours_in_other_folds(X: Floats, folds: Indices, count: int) -> Indices:
    neighbours = []
    for first in range(0, len(X), _QUERY_BLOCK):
        block = slice(first, first + _QUERY_BLOCK)
        distances = squared_distances(X[block], X)
        distances[folds[block, None] == folds] = np.inf
        neighbours.append(_nearest(distances, count))
    return np.vstack(neighbours)


def _search(problem: Problem) -> None:
    if problem.refits_steps:
        return _tpe.search(problem)
    training = problem.training
    X = training.X - training.X.mean(axis=0)
    available = len(X) - max(map(len, training.held_out))
    sizes: Sequence[int] = sorted({min(k, available) for k in grid(problem.space["neighbours"])})
    counts = grid(problem.space["components"])
    gram, neighbours = training.shared(
        "neighbours",
        max(sizes),
        lambda: (_gram(X), _neighbours_in_other_folds(X, training.folds, max(sizes))),
    )
    settings = list(problem.settings("neighbours", "components"))
    coders = [problem.coder(params) for params in settings]
    targets = np.array([coder.encode(problem.y) for coder in coders])
    for size in sizes:
        blocks = [slice(first, first + _QUERY_BLOCK) for first in range(0, len(X), _QUERY_BLOCK)]
        paths = np.hstack(
            [_paths(X, gram, targets, X[b], neighbours[b, :size], max(counts)) for b in blocks]
        )
        for params, coder, path in zip(settings, coders, paths, strict=True):
            for components in counts:
                trial = {"neighbours": size, "components": components} | params
                problem.record(trial, coder.decode(_averaged(path, components)))
    return None


FAMILY = Family(
    estimator=lambda params, seed, classify: LocalPLS(**params),
    parameters={
        "neighbours": count((25, 100), 3, 1000, log=True),
        "components": count(Choice((6, 12, 18)), most=100),
    },
    seconds=lambda rows, columns, trials: 8e-4 * rows,
    trials=9,
    search=_search,
    exact=True,
)
