"""Support vector regression, and the support vector machine for classes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.svm import SVC, SVR

from terracal.arrays import Floats, Indices, spread, squared_distances
from terracal.models import _tpe
from terracal.models._family import Family
from terracal.models._problem import Problem
from terracal.space import Params, Range, grid, one_of, positive, share
from terracal.transforms import Whitening

_PAPER_RANGE = Range(2.0**-10, 2.0**10, log=True)
_FINE_STEP, _COARSE_EVERY = 0.5, 4


def kernel_matrix(X: Floats, kernel: str, g: float, distances: Floats | None = None) -> Floats:
    centred = X - X.mean(axis=0)
    if kernel == "linear":
        return centred @ centred.T
    exponent = -g * (squared_distances(centred, centred) if distances is None else distances)
    # Similarities of 1e-20 are as good as 0, and much smaller ones make arithmetic slow.
    return np.exp(np.maximum(exponent, -46))


def path_along_c(
    gram: Floats, y: Floats, held: Indices, costs: Sequence[float], epsilon: float
) -> Floats:
    """(costs, held): SVR's predictions of the held-out rows, for ascending `costs`."""
    from terracal.models._smo import solve  # Numba is slow to import

    used = np.ones(len(y), bool)
    used[held] = False
    beta, gradient = np.zeros(len(y)), -y
    predictions = np.empty((len(costs), len(held)))
    for at, c in enumerate(costs):
        if at:
            # Start from the last solution, stretched to the new bounds if that is the better start.
            fitted, ratio = gradient + y, c / costs[at - 1]
            if (ratio + 1) / 2 * (beta @ fitted) < beta @ y - epsilon * np.abs(beta).sum():
                beta, gradient = beta / costs[at - 1] * c, fitted * ratio - y
        intercept = solve(gram, used, float(c), float(epsilon), beta, gradient)
        predictions[at] = gradient[held] + y[held] + intercept
    return predictions


def _has_fast_path(problem: Problem) -> bool:
    return not problem.classes and not problem.refits_steps


def _fold_paths(problem: Problem, params: Params, costs: Sequence[float]) -> Iterator[Floats]:
    X, coder = problem.features(params)[1], problem.coder(params)

    def distances() -> Floats:
        centred = X - X.mean(axis=0)
        return squared_distances(centred, centred)

    shared = problem.training.shared("distances", params["whiten"], distances)
    gram = kernel_matrix(X, params["kernel"], params["g"], shared)
    y = coder.encode(problem.y)
    for held in problem.training.held_out:
        yield coder.decode(path_along_c(gram, y, held, costs, params["epsilon"]))


def _try_costs(problem: Problem, params: Params, costs: Sequence[float]) -> list[float]:
    trials = [{"c": c} | params for c in costs]
    if not _has_fast_path(problem):
        return [problem.record(trial, problem.cross_validate(trial)) for trial in trials]
    inner = np.empty((len(costs), len(problem.y)))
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
    whitened = grid(space["whiten"])[0] > 0
    distance = (
        2.0 if whitened else float(np.float32(2 * problem.training.X.var(axis=0).sum())) or 1.0
    )
    if space["kernel"] == "linear":
        space |= {"g": 1.0, "c": space["c"] or Range(0.01 / distance, 300 / distance, log=True)}
    space["g"] = space["g"] or Range(0.01 / distance, 3 / distance, log=True)
    space["c"] = space["c"] or Range(0.3, 300.0, log=True)
    problem.space = space

    def predict(params: Params) -> Iterator[Floats]:
        if not _has_fast_path(problem):
            return problem.fold_predictions(params)
        return (path[0] for path in _fold_paths(problem, params, [params["c"]]))

    return _tpe.optimise(problem, _tpe.by_folds(problem, predict), space)


def _estimator(params: Params, seed: int, classify: bool) -> Any:
    common = {"kernel": params["kernel"], "C": params["c"], "gamma": params["g"]}
    return SVC(**common) if classify else SVR(epsilon=params["epsilon"], **common)


def _weights(estimator: Any, X: Floats) -> dict[str, Floats]:
    """The paper's w = Σβx, which has a part for each variable only under the linear kernel."""
    if getattr(estimator, "kernel", None) != "linear":
        return {}
    return {"weight": np.abs(estimator.coef_).mean(axis=0) * spread(X)}


FAMILY = Family(
    estimator=_estimator,
    parameters={
        "c": positive(None),
        "g": positive(None),
        "epsilon": share(0.1),
        "kernel": one_of("rbf", "linear"),
        "whiten": share(0.0),
        "search": one_of("tpe", "grid", "full_grid"),
    },
    seconds=lambda rows, columns, trials: trials * (0.006 + 1.5e-7 * rows**2),
    trials=20,
    front=lambda params, spectral: Whitening(params["whiten"]) if params["whiten"] else None,
    search=_search,
    classes=True,
    importance=_weights,
)
