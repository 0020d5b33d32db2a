"""The k nearest neighbours."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

from terracal.arrays import Floats, Indices
from terracal.models.tuning import tpe
from terracal.models.tuning.family import Family, FitContext
from terracal.models.tuning.problem import Problem
from terracal.space import Choice, Params, Range, count, declared, largest, one_of


def _nearest_in_other_folds(problem: Problem, params: Params) -> list[tuple[Floats, Indices]]:
    """For each inner fold, its rows' distances to as many neighbours as any trial takes."""
    found = []
    for fold in range(len(problem.training.held_out)):
        fitting, held_out = problem.fold_features(params, fold)
        finder = NearestNeighbors(n_neighbors=largest(problem.space["k"])).fit(fitting)
        distances, neighbours = finder.kneighbors(held_out)
        found.append((distances, problem.fitting_rows(fold)[neighbours]))
    return found


def _fold_predictions(problem: Problem, params: Params) -> Iterator[Floats]:
    """What the estimator would predict, from one search for neighbours that all trials share."""
    coder, k = problem.coder(params), params["k"]
    values = np.eye(problem.classes)[problem.y] if problem.classes else coder.encode(problem.y)
    find = partial(_nearest_in_other_folds, problem, params)
    for distances, neighbours in problem.training.shared("nearest", problem.space["k"], find):
        near = distances[:, :k] if params["weights"] == "distance" else np.ones((len(distances), k))
        # A row that coincides with some neighbours takes after those alone.
        weights = np.where(near[:, :1] > 0, 1 / np.where(near > 0, near, 1), near == 0)
        weights /= weights.sum(axis=1, keepdims=True)
        means = np.einsum("rk,rk...->r...", weights, values[neighbours[:, :k]])
        yield means if problem.classes else coder.decode(means)


class NearestNeighbours(Family):
    parameters = declared(
        k=count((1, 30), log=True), weights=one_of(Choice(("distance", "uniform")))
    )
    trials = 12
    classes = True
    exact = True

    def estimator(self, params: Params, context: FitContext) -> Any:
        estimator = KNeighborsClassifier if context.classify else KNeighborsRegressor
        return estimator(params["k"], weights=params["weights"])

    def search(self, problem: Problem) -> None:
        available = len(problem.y) - max(map(len, problem.training.held_out))
        if isinstance(k := problem.space["k"], Range) and k.low <= available < k.high:
            problem.space["k"] = Range(k.low, available, k.log, integer=True)
        if problem.refits_steps or largest(problem.space["k"]) > available:
            return super().search(problem)
        objective = tpe.by_folds(problem, partial(_fold_predictions, problem))
        return tpe.optimise(problem, objective, problem.space)

    def seconds(self, rows: int, columns: int, trials: int) -> float:
        return 0.02 + 0.005 * trials + 1e-10 * rows**2 * columns
