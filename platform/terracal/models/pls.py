"""Partial least squares regression."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from terracal.arrays import Floats, Indices, spread
from terracal.models._pls_core import Fits, fit_masked
from terracal.models._regressor import Regressor
from terracal.models._target import TARGET_TRANSFORMS
from terracal.models.solvers.pls_sweep import Rows, Sweep, sweep
from terracal.models.tuning import tpe
from terracal.models.tuning.family import Family, FitContext
from terracal.models.tuning.problem import Problem, trial_grid
from terracal.models.tuning.tuner import Outcome, Split, Tuner
from terracal.space import (
    Choice,
    Params,
    Space,
    count,
    declared,
    grid,
    is_searched,
    largest,
    one_of,
)
from terracal.transforms import MSC
from terracal.transforms.chains.steps import Steps

# Covariance this small beside |X|·|Y| is rounding noise: the rank or the targets are used up.
_NOISE = 1e-12


def _fit(
    centred: Floats,
    y: Floats,
    components: int,
    held_out: Floats | None = None,
    weights: Floats | None = None,
) -> Fits:
    """One fit on the `centred` rows, with the `held_out` rows carried after them."""
    X = centred if held_out is None else np.vstack([centred, held_out])
    mask = np.pad(np.ones(len(y)) if weights is None else weights, (0, len(X) - len(y)))
    padded = np.pad(y, (0, len(X) - len(y)))
    return fit_masked(
        lambda residual: residual @ X @ X.T,
        float(np.vdot(centred, centred)),
        padded[None],
        mask[None, None],
        components,
    )


def _components(fits: Fits, centred: Floats) -> tuple[Floats, Floats]:
    """One fit's unit weights (components, columns) and scores (components, rows)."""
    real = fits.explained[0, 0] > 0
    weights = fits.residuals[0, real] @ centred
    lengths = np.linalg.norm(weights, axis=1, keepdims=True)
    return weights / lengths, fits.scores[0, 0, real] / lengths


def _several_targets(centred: Floats, Y: Floats, components: int) -> tuple[Floats, Floats]:
    """PLS2's weights (components, columns) and scores (components, rows), up to the rank.

    Each weight vector is the first singular vector of XᵀY after deflation (Höskuldsson 1988).
    """
    weights, scores = np.zeros((components, centred.shape[1])), np.zeros((components, len(Y)))
    X, noise = centred.copy(), _NOISE * np.linalg.norm(centred) * np.linalg.norm(Y)
    for at in range(components):
        directions, covariances, _ = np.linalg.svd(X.T @ Y, full_matrices=False)
        if covariances[0] <= noise:
            return weights[:at], scores[:at]
        weights[at] = directions[:, 0]
        scores[at] = score = X @ weights[at]
        X -= np.outer(score, score @ X / (score @ score))
    return weights, scores


class PLS(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Regressor):
    """Partial least squares regression. Several targets share their components (PLS2).

    It agrees with scikit-learn's `PLSRegression`, except that it does not scale by default, that
    its standard deviations divide by n, and that components past the rank of X are zero.

    Parameters
    ----------
    components : int, default=2
        The number of latent variables.
    scale : bool, default=False
        Whether columns and targets are scaled to unit variance. They are always centred.

    Attributes
    ----------
    coef_ : ndarray of shape (columns,) or (targets, columns)
        In the data's own units: the prediction is `X @ coef_.T + intercept_`.
    intercept_ : float or ndarray of shape (targets,)
    x_scores_ : ndarray of shape (rows, components)
        The training rows' scores, which `transform` gives for new rows.
    x_weights_, x_loadings_, x_rotations_ : ndarray of shape (columns, components)
        The scores are the centred and scaled rows times the rotations.
    y_loadings_ : ndarray of shape (targets, components)
    vip_ : ndarray of shape (columns,)
        Variable importance in projection (Wold et al. 2001), whose mean square is 1.

    Examples
    --------
    >>> PLS(1).fit([[1, 2], [2, 4], [3, 6]], [10, 20, 30]).predict([[4, 8]]).round(6)
    array([40.])
    """

    _limits = declared(components=count(2), scale=one_of(False, True))
    _fewest_rows = 2

    def __init__(self, components: int = 2, scale: bool = False) -> None:
        self.components = components
        self.scale = scale

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _centre(self, X: Floats) -> Floats:
        self.x_mean_ = X.mean(axis=0)
        self.x_scale_ = spread(X) if self.scale else np.ones(X.shape[1])
        return (X - self.x_mean_) / self.x_scale_

    def _set_coefficients(self, of_centred: Floats, y: Floats) -> None:
        self.coef_ = of_centred / self.x_scale_
        intercept = y.mean(axis=0) - self.coef_ @ self.x_mean_
        self.intercept_ = float(intercept) if y.ndim == 1 else intercept

    def _fit_one_target(self, centred: Floats, y: Floats) -> Fits:
        """By the campaign's own solver, so that a final model is the one that was assessed."""
        fits = _fit(centred, y.ravel(), self.components)
        dual = fits.dual(np.array([self.components]))
        self._set_coefficients((dual[0] if y.ndim == 1 else dual) @ centred, y)
        return fits

    def fit_weighted(self, X: Floats, y: Floats, weights: Floats) -> Self:
        """`fit_unchecked` for one target, where a row of weight 2 counts as two rows."""
        self.n_features_in_ = X.shape[1]
        self.x_mean_, mean = np.average(X, 0, weights), np.average(y, 0, weights)
        self.x_scale_ = spread(X) if self.scale else np.ones(X.shape[1])
        centred, roots = (X - self.x_mean_) / self.x_scale_, np.sqrt(weights)[:, None]
        fits = _fit(centred, y, self.components, weights=weights)
        self.coef_ = fits.dual(np.array([self.components]))[0] @ centred / self.x_scale_
        self.intercept_ = float(mean - self.coef_ @ self.x_mean_)
        directions, scores = _components(fits, centred)
        self._describe(roots * centred, roots * (y - mean)[:, None], directions, scores * roots.T)
        self.x_scores_ /= roots
        return self

    def _learn(self, X: Floats, y: Floats) -> None:
        centred, Y = self._centre(X), y.reshape(len(y), -1)
        y_scale = spread(Y) if self.scale else np.ones(Y.shape[1])
        Y = (Y - Y.mean(axis=0)) / y_scale
        if Y.shape[1] > 1:
            self._describe(centred, Y, *_several_targets(centred, Y, self.components))
            self._set_coefficients(self.y_loadings_ @ self.x_rotations_.T * y_scale[:, None], y)
            return
        self._describe(centred, Y, *_components(self._fit_one_target(centred, y), centred))

    def _describe(self, centred: Floats, Y: Floats, weights: Floats, scores: Floats) -> None:
        """Set what follows from the unit `weights` and their `scores`, each a row a component."""
        # As in scikit-learn, each component's largest weight is positive.
        signs = np.sign(weights[np.arange(len(weights)), np.abs(weights).argmax(axis=1)])[:, None]
        weights, scores = signs * weights, signs * scores
        squares = np.vecdot(scores, scores)[:, None]
        x_loadings, y_loadings = scores @ centred / squares, scores @ Y / squares
        rotations = np.linalg.solve(np.tril(weights @ x_loadings.T), weights)
        explained = (squares * np.square(y_loadings)).sum(axis=1)
        self.vip_ = np.sqrt(centred.shape[1] * (explained / explained.sum()) @ np.square(weights))

        def padded(rows: Floats) -> Floats:
            columns = np.zeros((rows.shape[1], self.components))
            columns[:, : len(rows)] = rows.T
            return columns

        self.x_weights_, self.x_scores_ = padded(weights), padded(scores)
        self.x_loadings_, self.y_loadings_ = padded(x_loadings), padded(y_loadings)
        self.x_rotations_ = padded(rotations)

    @property
    def _n_features_out(self) -> int:
        return self.x_rotations_.shape[1]

    def predict_unchecked(self, X: Floats) -> Floats:
        return X @ self.coef_.T + self.intercept_

    def transform(self, X: ArrayLike) -> Floats:
        """Give the rows' scores, of shape (rows, components).

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            The columns that `fit` was given, in the same order.
        """
        return (self._validate_new(X) - self.x_mean_) / self.x_scale_ @ self.x_rotations_


def _try_every_count(problem: Problem, params: Params) -> float:
    """One fit a fold yields every component count. Returns the best of their scores."""
    counts, coder = grid(problem.space["components"]), problem.coder(params)
    y = coder.encode(problem.y)
    inner = np.empty((len(y), max(counts)))
    for fold, held in enumerate(problem.training.held_out):
        X, held_out = problem.fold_features(params, fold)
        mean, units = X.mean(axis=0), spread(X) if params["scale"] else 1.0
        rows, new = problem.fitting_rows(fold), (held_out - mean) / units
        fits = _fit((X - mean) / units, y[rows], max(counts), new, problem.weights_of(rows))
        inner[held] = fits.predictions(np.zeros((1, len(X) + len(held)), np.intp))[0, len(X) :]
    return min(
        problem.record(params | {"components": each}, coder.decode(inner[:, each - 1]))
        for each in counts
    )


def _search(problem: Problem) -> None:
    """Optuna proposes the steps' options, if any are searched. `pls_sweep` is faster without."""
    space = problem.space | {"components": largest(problem.space["components"])}
    if not any(is_searched(space[name]) for name in problem.training.per_fold.space):
        for params in problem.settings("components"):
            _try_every_count(problem, {"components": space["components"]} | params)
        return
    # A grid that the budget covers is tried whole, such as the orders 0, 0.25, ... 2 of `fod`.
    grids = {name: trial_grid(domain) for name, domain in space.items() if is_searched(domain)}
    steps = [len(grids[name]) for name in grids if name != "target_transform"]
    if math.prod(steps) <= problem.budget:
        space |= {name: Choice(tuple(values)) for name, values in grids.items()}
        problem.budget = math.prod(map(len, grids.values()))
    tpe.optimise(problem, lambda params, _: _try_every_count(problem, params), space)


def _sweep_rows(tuner: Tuner, y: Floats, split: Split) -> Rows:
    outliers = tuner.find_outliers(y, split) if tuner.find_outliers else None
    return Rows(split.train, split.folds, split.weights, outliers)


def _swept(tuner: Tuner, solver: Sweep, y: Floats, splits: Sequence[Split]) -> list[Outcome]:
    counts = sorted(grid(tuner.space["components"]))
    wanted = [tuner.target_transforms_for(y[split.train]) for split in splits]
    tuned: list[dict] = [{} for _ in splits]
    for transform in TARGET_TRANSFORMS:
        chosen = [at for at, names in enumerate(wanted) if transform in names]
        batch = [_sweep_rows(tuner, y, splits[at]) for at in chosen]
        for at, each in zip(chosen, solver.tune(y, batch, counts, transform), strict=True):
            tuned[at][transform] = each
    outcomes = []
    for split, variants in zip(splits, tuned, strict=True):
        transform, best = min(variants.items(), key=lambda item: item[1].scores.min())
        trials = {
            "components": counts * len(variants),
            "target_transform": [name for name in variants for _ in counts],
            "score": [value for each in variants.values() for value in each.scores.tolist()],
            "state": ["complete"] * len(counts) * len(variants),
        }
        params = tuner.space | {"components": best.components, "target_transform": transform}
        fitted, test = best.predictions[split.train], best.predictions[split.test]
        outcomes.append(Outcome(params, trials, best.inner, fitted, test))
    return outcomes


def _is_only_msc(chain: Steps) -> bool:
    """The sweep can correct for scatter by itself, and takes no other step."""
    return [step.kind.transformer for step in chain.steps] == [MSC]


class PLSFamily(Family):
    parameters = declared(components=count((1, 20), most=200), scale=one_of(False, True))
    exact = True
    resampled_by_default = True
    search_figure = "components"

    def estimator(self, params: Params, context: FitContext) -> PLS:
        return PLS(**params)

    def fit(self, params: Params, context: FitContext, X: Floats, y: np.ndarray) -> PLS:
        if not context.inner_fold or context.weights is not None:
            return super().fit(params, context, X, y)
        model = self.estimator(params, context)
        model._fit_one_target(model._centre(X), y)
        return model

    def importance(self, estimator: Any, X: Floats) -> dict[str, Floats]:
        return {"vip": estimator.vip_}

    def joint_importance(self, values: Floats, starts: Indices) -> Floats:
        return np.sqrt(np.add.reduceat(values**2, starts))  # the squares of VIP are the shares

    def search(self, problem: Problem) -> None:
        _search(problem)

    def search_together(
        self, tuner: Tuner, targets: Sequence[np.ndarray], splits: Sequence[Split]
    ) -> list[list[Outcome]] | None:
        scale, msc = tuner.space["scale"], _is_only_msc(tuner.chain)
        sampled = any(len(split.train) > (tuner.search_rows or np.inf) for split in splits)
        by_fold = self.refits_steps(tuner.chain) or (msc and (scale or tuner.covariates))
        alike = tuner.find_outliers is None and splits[0].weights is None
        if sampled or by_fold or is_searched(scale) or (not alike and (msc or scale)):
            return None
        if tuner.covariates is None and (msc or not tuner.chain.steps):
            trains = [split.train for split in splits]
            solver = sweep(tuner.X, trains, msc=msc, scale=bool(scale), alike=alike)
            return [_swept(tuner, solver, y, splits) for y in targets]
        outcomes: list[list[Outcome]] = [[] for _ in targets]
        for split in splits:
            solver = sweep(
                tuner.prepared(split), [split.train], msc=False, scale=bool(scale), alike=alike
            )
            for own, y in zip(outcomes, targets, strict=True):
                own += _swept(tuner, solver, y, [split])
        return outcomes

    def learning_stages(self, chain: Steps) -> tuple[Steps, Steps]:
        """A lone `msc` is refitted in each fold, as in the sweep, so that both give one answer."""
        return (Steps(), chain) if _is_only_msc(chain) else super().learning_stages(chain)

    def seconds(self, rows: int, columns: int, trials: int) -> float:
        return 2e-4 + 2.5e-8 * rows * min(rows, columns)

    def peak_floats(self, space: Space, rows: int, columns: int, folds: int) -> float:
        return 3 * min(rows, columns) ** 2 + (folds + 1) * largest(space["components"]) * rows
