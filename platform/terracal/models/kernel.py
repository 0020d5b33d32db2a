"""Ridge regression, kernel ridge and the Gaussian process: one estimator, three families."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from terracal.arrays import Floats, squared_distances
from terracal.models._regressor import Regressor
from terracal.models.solvers.expansion import expand, expand_by_experts
from terracal.models.solvers.experts import Experts, experts_note, needs_experts, rows_at_once
from terracal.models.solvers.smoother import Smoother, duals_by_fold
from terracal.models.tuning import tpe
from terracal.models.tuning.family import Family, FitContext
from terracal.models.tuning.problem import Problem
from terracal.space import Params, Space, count, declared, grid, largest, one_of, positive, share
from terracal.transforms import Whitening

_WIDTH_STEP, _PENALTY_STEP = 2.5, 1.1  # in powers of two


def _similarity(kernel: str, g: float, rows: Floats, others: Floats) -> Floats:
    """The kernel, scaled so that a penalty means about the same for every g."""
    if kernel == "linear":
        return rows @ others.T
    return _of_distances(kernel, g, squared_distances(rows, others))


def _of_distances(kernel: str, g: float, reach: Floats) -> Floats:
    """The similarities at the squared distances `reach`, which are overwritten."""
    # The mean squared distance between whitened rows is 2.
    if kernel == "rbf":
        reach *= -g / 2
        return np.divide(np.exp(reach, out=reach), -np.expm1(-g), out=reach)
    reach *= 3 * g / 2
    np.negative(np.sqrt(reach, out=reach), out=reach)
    similarity, typical = np.exp(reach), np.sqrt(3 * g)
    similarity *= np.subtract(1, reach, out=reach)
    similarity /= 1 - (1 + typical) * np.exp(-typical)
    return similarity


def _is_tall(X: Floats) -> bool:
    return len(X) > X.shape[1]


class KernelRidge(Regressor):
    """Kernel ridge regression with a free intercept: the mean of a Gaussian process.

    With d² the squared distance over 2, `rbf` is exp(−g·d²) and `matern` is (1 + r)·exp(−r) with
    r = √(3·g·d²). Each is divided by its fall from d² = 0 to 1. Inputs should have variances that
    sum to 1, as `Whitening` gives.

    Parameters
    ----------
    kernel : {"matern", "rbf", "linear"}, default="matern"
        The similarity of two rows.
    g : float, default=0.1
        How quickly the similarity falls with distance. The linear kernel does not use it.
    penalty : float, default=0.1
        What is added to the kernel's diagonal: the noise's variance over the signal's.
    landmarks : int, default=1000
        Past 1,500 training rows and past this number, a curved kernel is fitted in parts. Each part
        has this many rows that are alike, and predicts the new rows that are like them.

    Attributes
    ----------
    support_ : ndarray of shape (support rows, columns)
    dual_ : ndarray of shape (support rows,)
    intercept_ : float
        Unless it was fitted in parts, the prediction is the similarities to `support_` times
        `dual_`, plus the intercept.
    """

    experts_: Experts | None = None
    _limits = declared(
        kernel=one_of("matern", "rbf", "linear"),
        g=positive(0.1),
        penalty=positive(0.1),
        landmarks=count(1000, 10),
    )

    def __init__(
        self, kernel: str = "matern", g: float = 0.1, penalty: float = 0.1, landmarks: int = 1000
    ) -> None:
        self.kernel = kernel
        self.g = g
        self.penalty = penalty
        self.landmarks = landmarks

    def _learn(self, X: Floats, y: Floats) -> None:
        self.fit_weighted(X, y, np.ones(len(X)))

    def fit_weighted(self, X: Floats, y: Floats, weights: Floats) -> Self:
        """`fit_unchecked` where a row of weight 2 counts as two rows."""
        self.n_features_in_, self.support_, self.experts_ = X.shape[1], X.copy(order="K"), None
        if self.kernel == "linear" and _is_tall(X):
            self._fit_slopes(X, y, weights)
        elif self.kernel != "linear" and needs_experts(len(X), self.landmarks):
            self.experts_ = Experts(self.landmarks).fit(X)
            each = (self._exact(X[rows], y[rows], weights[rows]) for rows in self.experts_.members_)
            self.duals_ = np.array([np.append(*solution) for solution in each])
        else:
            self.dual_, self.intercept_ = self._exact(X, y, weights)
        return self

    def _exact(self, X: Floats, y: Floats, weights: Floats) -> tuple[Floats, float]:
        shares, roots = weights / weights.sum(), np.sqrt(weights)
        mean, gram = shares @ y, _similarity(self.kernel, self.g, X, X)
        gram -= (means := shares @ gram)
        gram -= (gram @ shares)[:, None]
        gram *= np.outer(roots, roots)
        dual = roots * self._solve(gram, roots * (y - mean))
        dual -= shares * dual.sum()
        return dual, float(mean - means @ dual)

    def _fit_slopes(self, X: Floats, y: Floats, weights: Floats) -> None:
        """The same linear model from XᵀX. Its one support row holds the slopes."""
        means, mean = np.average(X, 0, weights), np.average(y, 0, weights)
        scaled = (X - means) * np.sqrt(weights)[:, None]
        slopes = self._solve(scaled.T @ scaled, scaled.T @ (np.sqrt(weights) * (y - mean)))
        self.support_, self.dual_ = slopes[None], np.ones(1)
        self.intercept_ = float(mean - means @ slopes)

    def _solve(self, matrix: Floats, values: Floats) -> Floats:
        matrix.flat[:: len(matrix) + 1] += self.penalty
        factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        return cho_solve(factor, values, check_finite=False)

    def predict_unchecked(self, X: Floats) -> Floats:
        similarity = partial(_similarity, self.kernel, self.g)
        if self.experts_:
            return expand_by_experts(similarity, X, self.support_, self.experts_, self.duals_)
        return expand(similarity, X, self.support_, self.dual_) + self.intercept_


def predict_on_one_support(estimators: Sequence[KernelRidge], X: Floats) -> Floats:
    """(estimators, rows), for some that have the same `support_` and so the same distances."""
    if len(estimators) == 1 or any(each.kernel == "linear" or each.experts_ for each in estimators):
        return np.array([each.predict_unchecked(X) for each in estimators])

    def predictions(rows: Floats, support: Floats) -> Floats:
        reach = squared_distances(rows, support)
        return np.column_stack(
            [
                _of_distances(e.kernel, e.g, reach.copy()) @ e.dual_ + e.intercept_
                for e in estimators
            ]
        )

    return expand(predictions, X, estimators[0].support_, np.eye(len(estimators))).T


def _smoother(X: Floats, kernel: str, g: float) -> Smoother:
    if kernel == "linear" and _is_tall(X):
        return Smoother.of_columns(X)
    return Smoother.of_kernel(_similarity(kernel, g, X, X))


def _out_of_fold_by_experts(problem: Problem, params: Params) -> Floats:
    X, coder, size = problem.features(params).X, problem.coder(params), params["landmarks"]
    y, folds = coder.encode(problem.y), problem.training.folds
    if not needs_experts(len(X), size) or not (experts := Experts(size).fit(X)).spans(folds):
        return problem.cross_validate(params)
    similarity, duals = partial(_similarity, params["kernel"], params["g"]), []
    for rows in experts.members_:
        gram = similarity(members := X[rows], members)
        gram.flat[:: size + 1] += params["penalty"]
        duals.append(duals_by_fold(gram, y[rows], folds[rows], folds.max() + 1))
    by_fold = expand_by_experts(similarity, X, X, experts, np.array(duals))
    return coder.decode(by_fold[np.arange(len(y)), folds])


def _search(problem: Problem, *, by_likelihood: bool) -> None:
    if problem.refits_steps:
        return tpe.search(problem)
    training, space = problem.training, problem.space
    if "kernel" in space and needs_experts(len(problem.y), min(grid(space["landmarks"]))):

        def objective(params: Params, should_prune: object) -> float:
            return problem.record(params, _out_of_fold_by_experts(problem, params))

        return tpe.optimise(problem, objective, space)
    penalties = np.array(grid(problem.space["penalty"], _PENALTY_STEP))
    widths = grid(problem.space.get("g", 1.0), _WIDTH_STEP)
    for params in problem.settings("g", "penalty"):
        coder = problem.coder(params)
        X, y = problem.features(params).X, coder.encode(problem.y)
        kernel = params.get("kernel", "linear")
        shape = {name: value for name, value in params.items() if name != "target_transform"}
        trials = []
        for g in widths:
            build = partial(_smoother, X, kernel, g)
            smoother = training.shared(f"smoother {g}", shape, build)
            # Both criteria take rows as independent; with groups only the folds can be trusted.
            if training.grouped:
                trials += [(0.0, g, penalty, smoother) for penalty in penalties]
            else:
                if by_likelihood:
                    costs = smoother.negative_log_likelihood(y, penalties)
                else:
                    costs = smoother.leave_one_out(y, penalties)
                cost = costs.min() if by_likelihood else 0.0
                trials.append((cost, g, penalties[costs.argmin()], smoother))
        lowest = min(trial[0] for trial in trials)
        for cost, g, penalty, smoother in trials:
            inner = coder.decode(smoother.out_of_fold(y, penalty, training.held_out))
            chosen = ({"g": g} if "g" in problem.space else {}) | {"penalty": float(penalty)}
            problem.record(chosen | params, inner, eligible=cost == lowest)
    return None


_COMMON = declared(penalty=positive((1e-6, 10.0)), components=count(400))
_CURVED = declared(
    kernel=one_of("matern", "rbf"),
    g=positive((0.003, 2.0)),
    whiten=share(0.5),
    landmarks=count(1000, 10, 5000),
)


class KernelRidgeFamily(Family):
    """The penalty is chosen by leaving one out, and the width by the inner folds."""

    parameters = declared(**_CURVED, scale=one_of(True, False), **_COMMON)
    trials = 15
    search_rows: int | None = 1000
    exact = True
    grouped_slowdown = 3.0

    def estimator(self, params: Params, context: FitContext) -> KernelRidge:
        own = {name: params[name] for name in ("g", "penalty", "landmarks") if name in params}
        return KernelRidge(params.get("kernel", "linear"), **own)

    def preprocessor(self, params: Params, spectral: bool) -> Whitening:
        return Whitening(params["whiten"], params["scale"], params["components"])

    def search(self, problem: Problem) -> None:
        _search(problem, by_likelihood=False)

    def seconds(self, rows: int, columns: int, trials: int) -> float:
        return 0.02 + min(1.3e-6 * rows**2, 1 + 3e-4 * rows) + 1e-10 * rows * columns**2

    def peak_floats(self, space: Space, rows: int, columns: int, folds: int) -> float:
        side = rows_at_once(rows, largest(space["landmarks"])) if "kernel" in space else 0
        return 3 * min(rows, columns) ** 2 + 7 * side**2 + 3 * rows * min(columns, 400)

    def shortcut(self, space: Space, rows: int, columns: int, spectral: bool) -> str | None:
        if "kernel" not in space:
            return None
        return experts_note(rows, largest(space["landmarks"]), "landmarks")


class GaussianProcessFamily(KernelRidgeFamily):
    """The width and the penalty are chosen by the marginal likelihood."""

    parameters = declared(**_CURVED, scale=one_of(False, True), **_COMMON)

    def search(self, problem: Problem) -> None:
        _search(problem, by_likelihood=True)


class RidgeFamily(KernelRidgeFamily):
    """The kernel is linear."""

    parameters = declared(whiten=share(0.0), scale=one_of(False, True), **_COMMON)
    grouped_slowdown = 1.0
    search_rows = None
