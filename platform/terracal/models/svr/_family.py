"""The family `svr` or `svm`, and its searches."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.svm import SVC, SVR

from terracal.arrays import Floats, spread
from terracal.models._fitted import fit_estimator
from terracal.models.solvers.experts import experts_note, rows_at_once
from terracal.models.svr._folds import fold_paths
from terracal.models.svr._machines import LINEAR_GAIN, ExpertMachines, experts_for, most_rows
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
_SEARCH_ROWS, _ROWS = 1500, 1000


def _try_costs(problem: Problem, params: Params, costs: Sequence[float]) -> list[float]:
    trials = [{"c": c} | params for c in costs]
    inner = np.array([problem.empty_predictions()] * len(costs))
    order = np.concatenate(problem.training.held_out)
    inner[:, order] = np.hstack(list(fold_paths(problem, params, costs)))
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
        return (path[0] for path in fold_paths(problem, params, [params["c"]]))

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

    def fit(self, params: Params, context: FitContext, X: Floats, y: np.ndarray) -> Any:
        if (experts := experts_for(params, X)) is None:
            return super().fit(params, context, X, y)
        machines = ExpertMachines(self.estimator(params, context), experts, context.classify)
        return fit_estimator(machines, X, y, context.weights)

    def most_rows(self, params: Params) -> int | None:
        return most_rows(params)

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
        return trials * trial + 1e-10 * rows * min(rows, 2 * _ROWS) * (columns + 1000)

    def peak_floats(self, space: Space, rows: int, columns: int, folds: int) -> float:
        size = largest(space["rows"])
        if "linear" in grid(space["kernel"]):
            return 3 * min(rows, LINEAR_GAIN * size) ** 2
        return 3 * rows_at_once(rows, size) ** 2 + 2 * rows * columns

    def shortcut(self, space: Space, rows: int, columns: int, spectral: bool) -> str | None:
        size = largest(space["rows"])
        if "linear" not in grid(space["kernel"]):
            return experts_note(rows, size, "rows")
        if rows <= (most := LINEAR_GAIN * size):
            return None
        return Note("a linear model is fitted to {most:,} training rows (`rows`)", most=most)
