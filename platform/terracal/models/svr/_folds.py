"""The inner folds' predictions for several costs, from one kernel matrix."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.svm import SVC

from terracal.arrays import Floats, Indices, Mask, sample_rows, squared_distances
from terracal.models.solvers.expansion import gaussian
from terracal.models.svr._machines import experts_for, most_rows
from terracal.models.tuning.problem import Problem
from terracal.space import Params


def _similarity(kernel: str, g: float, rows: Floats, others: Floats) -> Floats:
    return rows @ others.T if kernel == "linear" else gaussian(squared_distances(rows, others), g)


def solutions_along_c(
    gram: Floats, y: Floats, used: Mask, costs: Sequence[float], epsilon: float
) -> Iterator[tuple[Floats, float]]:
    """SVR on the `used` rows for ascending `costs`: β and the intercept."""
    from terracal.models.solvers.smo import solve  # Numba is slow to import

    beta, gradient = np.zeros(len(y)), -y
    for at, c in enumerate(costs):
        if at:
            # Start from the last solution, stretched to the new bounds if that is the better start.
            fitted, ratio = gradient + y, c / costs[at - 1]
            if (ratio + 1) / 2 * (beta @ fitted) < beta @ y - epsilon * np.abs(beta).sum():
                beta, gradient = beta / costs[at - 1] * c, fitted * ratio - y
        intercept = solve(gram, used, float(c), float(epsilon), beta, gradient)
        yield beta, intercept


def _classifier(gram: Floats, y: np.ndarray, c: float) -> Any:
    """libsvm is ten times quicker where BLAS has computed the kernel for it."""
    single_class = y.min() == y.max()
    return (DummyClassifier() if single_class else SVC(C=c, kernel="precomputed")).fit(gram, y)


def _paths_on(
    problem: Problem, params: Params, costs: Sequence[float], kept: Indices, queries: Indices
) -> Iterator[Floats]:
    """For each fold, the (costs, rows) outputs for its `queries`, learned from its other `kept`."""
    training, coder, kernel = problem.training, problem.coder(params), params["kernel"]
    X = problem.features(params).X

    def prepare() -> tuple[Floats, Floats, Floats]:
        support = X[kept] - (centre := X[kept].mean(axis=0))
        pairs = support @ support.T if kernel == "linear" else squared_distances(support, support)
        return centre, support, pairs

    key = (params["whiten"], kernel, kept.tobytes())
    centre, support, pairs = training.shared("pairs", key, prepare)
    gram = pairs if kernel == "linear" else gaussian(pairs, params["g"])
    y, folds = coder.encode(problem.y)[kept], training.folds[kept]
    for fold in np.unique(training.folds):
        used, held = folds != fold, queries[training.folds[queries] == fold]
        if len(kept) == len(X):
            new = gram[held]
        else:
            new = _similarity(kernel, params["g"], X[held] - centre, support)
        if not len(held):
            yield np.empty((len(costs), 0, *problem.empty_predictions().shape[1:]))
        elif problem.classes:
            fitted = (_classifier(gram[np.ix_(used, used)], y[used], c) for c in costs)
            yield np.array([coder.predict(each, new[:, used]) for each in fitted])
        else:
            solutions = solutions_along_c(gram, y, used, costs, params["epsilon"])
            yield np.array([new @ beta + intercept for beta, intercept in solutions])


def fold_paths(problem: Problem, params: Params, costs: Sequence[float]) -> Iterable[Floats]:
    """For each fold, the (costs, rows) predictions of its held-out rows."""
    training, coder, rows = problem.training, problem.coder(params), np.arange(len(problem.y))
    experts = None if problem.refits_steps else experts_for(params, problem.features(params).X)
    if problem.refits_steps or (experts and not experts.spans(training.folds)):
        refitted = [problem.fold_predictions(params | {"c": c}) for c in costs]
        return map(np.array, zip(*refitted, strict=True))
    if experts is None:
        paths = _paths_on(problem, params, costs, sample_rows(len(rows), most_rows(params)), rows)
    else:

        def predict(expert: int, own: Indices) -> Floats:
            by_fold = _paths_on(problem, params, costs, experts.members_[expert], own)
            places = training.folds[own].argsort(kind="stable").argsort()
            return np.concatenate(list(by_fold), axis=1).swapaxes(0, 1)[places]

        shape = (len(costs), *problem.empty_predictions().shape[1:])
        inner = experts.blend(problem.features(params).X, predict, *shape)
        paths = (inner[held].swapaxes(0, 1) for held in training.held_out)
    return paths if problem.classes else map(coder.decode, paths)
