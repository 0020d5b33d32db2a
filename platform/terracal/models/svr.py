"""Support vector regression, and the support vector machine for classes."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.svm import SVC, SVR

from terracal.arrays import Floats, Mask, sample_rows, spread, squared_distances
from terracal.models.solvers.expansion import expand, gaussian
from terracal.models.tuning import tpe
from terracal.models.tuning.family import Family, FitContext
from terracal.models.tuning.problem import Problem
from terracal.notes import Note
from terracal.space import (
    Params,
    Range,
    Space,
    count,
    declared,
    grid,
    largest,
    one_of,
    positive,
    share,
)
from terracal.transforms import Whitening

_PAPER_RANGE = Range(2.0**-10, 2.0**10, log=True)
_FINE_STEP, _COARSE_EVERY = 0.5, 4
# SVR holds a rows × rows kernel, and its time grows faster still.
_SEARCH_ROWS, _ROWS = 1500, 4000


def _similarity(kernel: str, g: float, rows: Floats, others: Floats) -> Floats:
    return rows @ others.T if kernel == "linear" else gaussian(squared_distances(rows, others), g)


def solutions_along_c(
    gram: Floats, y: Floats, used: Mask, costs: Sequence[float], epsilon: float
) -> Iterator[tuple[Floats, float, Floats]]:
    """SVR on the `used` rows for ascending `costs`: β, the intercept, and every row's K·β."""
    from terracal.models.solvers.smo import solve  # Numba is slow to import

    beta, gradient = np.zeros(len(y)), -y
    for at, c in enumerate(costs):
        if at:
            # Start from the last solution, stretched to the new bounds if that is the better start.
            fitted, ratio = gradient + y, c / costs[at - 1]
            if (ratio + 1) / 2 * (beta @ fitted) < beta @ y - epsilon * np.abs(beta).sum():
                beta, gradient = beta / costs[at - 1] * c, fitted * ratio - y
        intercept = solve(gram, used, float(c), float(epsilon), beta, gradient)
        yield beta, intercept, gradient + y


def _classifier(gram: Floats, y: np.ndarray, c: float) -> Any:
    """libsvm is ten times quicker where BLAS has computed the kernel for it."""
    single_class = y.min() == y.max()
    return (DummyClassifier() if single_class else SVC(C=c, kernel="precomputed")).fit(gram, y)


def _fold_paths(problem: Problem, params: Params, costs: Sequence[float]) -> Iterator[Floats]:
    """For each fold, the (costs, rows) predictions of its held-out rows."""
    training, coder, kernel = problem.training, problem.coder(params), params["kernel"]
    kept = sample_rows(len(problem.y), params["rows"])

    def prepare() -> tuple[Floats, Floats, Floats]:
        X = problem.features(params).X
        X = X - X.mean(axis=0)
        support = X[kept]
        pairs = support @ support.T if kernel == "linear" else squared_distances(support, support)
        return X, support, pairs

    X, support, pairs = training.shared("pairs", (params["whiten"], kernel, len(kept)), prepare)
    gram = pairs if kernel == "linear" else gaussian(pairs, params["g"])
    y, folds = coder.encode(problem.y)[kept], training.folds[kept]
    similarity = partial(_similarity, kernel, params["g"])
    for held in training.held_out:
        used = folds != training.folds[held[0]]
        if problem.classes:
            fitting, new = gram[np.ix_(used, used)], similarity(X[held], support[used])
            yield np.array([coder.predict(_classifier(fitting, y[used], c), new) for c in costs])
            continue
        path = [
            intercept
            + (sums[held] if len(kept) == len(X) else expand(similarity, X[held], support, beta))
            for beta, intercept, sums in solutions_along_c(gram, y, used, costs, params["epsilon"])
        ]
        yield coder.decode(np.array(path))


def _try_costs(problem: Problem, params: Params, costs: Sequence[float]) -> list[float]:
    trials = [{"c": c} | params for c in costs]
    if problem.refits_steps:
        return [problem.record(trial, problem.cross_validate(trial)) for trial in trials]
    inner = np.array([problem.empty_predictions()] * len(costs))
    order = np.concatenate(problem.training.held_out)
    inner[:, order] = np.hstack(list(_fold_paths(problem, params, costs)))
    return [problem.record(trial, row) for trial, row in zip(trials, inner, strict=True)]


def _grid_search(problem: Problem, params: Params) -> None:
    """The chlorophyll paper's search: every fourth point, then all points around the best."""
    costs = sorted(grid(problem.space["c"] or _PAPER_RANGE, _FINE_STEP))
    widths = grid(problem.space["g"] or _PAPER_RANGE, _FINE_STEP)
    scores = np.full((1 if params["kernel"] == "linear" else len(widths), len(costs)), np.inf)

    def visit(rows: slice, columns: slice) -> None:
        for row in range(len(scores))[rows]:
            if new := [at for at in range(len(costs))[columns] if np.isinf(scores[row, at])]:
                trial = {"g": widths[row]} | params
                scores[row, new] = _try_costs(problem, trial, [costs[at] for at in new])

    def around(at: int) -> slice:
        return slice(max(0, at - _COARSE_EVERY), at + _COARSE_EVERY + 1)

    every = slice(None, None, 1 if params["search"] == "full_grid" else _COARSE_EVERY)
    visit(every, every)
    row, column = divmod(int(scores.argmin()), len(costs))
    visit(around(row), around(column))


def _search(problem: Problem) -> None:
    if problem.space["search"] != "tpe":
        for params in problem.settings("c", "g"):
            _grid_search(problem, params)
        return None
    space = dict(problem.space)
    # Unless stated, the ranges follow the data's scale: g around 1 / (mean squared distance).
    whitened, training = grid(space["whiten"])[0] > 0, problem.training
    X = training.joined(training.X, training.gain(training.X))
    distance = 2.0 if whitened else float(np.float32(2 * X.var(axis=0).sum())) or 1.0
    if space["kernel"] == "linear":
        space |= {"g": 1.0, "c": space["c"] or Range(0.01 / distance, 300 / distance, log=True)}
    space["g"] = space["g"] or Range(0.01 / distance, 3 / distance, log=True)
    space["c"] = space["c"] or Range(0.3, 300.0, log=True)
    problem.space = space

    def predict(params: Params) -> Iterator[Floats]:
        if problem.refits_steps:
            return problem.fold_predictions(params)
        return (path[0] for path in _fold_paths(problem, params, [params["c"]]))

    return tpe.optimise(problem, tpe.by_folds(problem, predict), space)


class SupportVectors(Family):
    parameters = declared(
        c=positive(None),
        g=positive(None),
        epsilon=share(0.1),
        kernel=one_of("rbf", "linear"),
        whiten=share(0.0),
        search=one_of("tpe", "grid", "full_grid"),
        rows=count(_ROWS, 10),
    )
    search_rows = _SEARCH_ROWS
    classes = True
    search_figure = "surface"

    def name_for(self, classify: bool) -> str:
        return "svm" if classify else "svr"

    def estimator(self, params: Params, context: FitContext) -> Any:
        common = {"kernel": params["kernel"], "C": params["c"], "gamma": params["g"]}
        return SVC(**common) if context.classify else SVR(epsilon=params["epsilon"], **common)

    def most_rows(self, params: Params) -> int:
        return params["rows"]

    def preprocessor(self, params: Params, spectral: bool) -> Whitening | None:
        return Whitening(params["whiten"]) if params["whiten"] else None

    def importance(self, estimator: Any, X: Floats) -> dict[str, Floats]:
        """The paper's w = Σβx, which has a part for each variable only under the linear kernel."""
        if getattr(estimator, "kernel", None) != "linear":
            return {}
        return {"weight": np.abs(estimator.coef_).mean(axis=0) * spread(X)}

    def search(self, problem: Problem) -> None:
        _search(problem)

    def seconds(self, rows: int, columns: int, trials: int) -> float:
        trial = 0.006 + 1.5e-7 * min(rows, _SEARCH_ROWS) ** 2
        return trials * trial + 1e-10 * rows * min(rows, _ROWS) * (columns + 1000)

    def peak_floats(self, space: Space, rows: int, columns: int, folds: int) -> float:
        return 3 * min(rows, largest(space["rows"])) ** 2

    def shortcut(self, space: Space, rows: int, columns: int, spectral: bool) -> str | None:
        most = largest(space["rows"])
        return (
            Note("a model is fitted to {most:,} training rows (`rows`)", most=most)
            if rows > most
            else None
        )
