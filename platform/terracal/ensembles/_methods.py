"""Ways to weigh candidates. Each takes (candidates, rows[, classes]) predictions and the target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from terracal.arrays import Floats, Indices, generator, rows_by_weight
from terracal.ensembles._combination import Combination
from terracal.evaluation import lead, score

_BAGS, _STEPS, _SMALLEST_WEIGHT = 100, 20, 0.01
# An anchor may raise the squared inner error by so many rows' worth, and at most by this share.
_ANCHOR_SHARE, _FLATTERY, _MOST_FLATTERY = 0.5, 20, 0.5
_CLEAR_LEAD = 3.0  # in standard errors; the best of dozens often leads by two through luck
_UNNOTICED_CHANGE = 0.05  # of the blend's error; added in quadrature, it raises that by 0.1%
_STACK_PENALTY = 2.0  # in rows' worth of squared error
_IMPOSSIBLE_LOGIT = -50.0


def entropy_weights(predictions: Floats, y: Floats) -> Floats:
    """The mine-soil paper's weights, which reward even relative errors rather than small ones.

    Where its formulas fail or mislead: an observed 0 gives a relative error of 1 unless it is
    predicted exactly; exact models share all the weight; a model whose every error is 100% or more
    gets none unless all are so; and with one row, or errors even in every model, weights are equal.

    Parameters
    ----------
    predictions : ndarray of shape (candidates, rows)
        Each candidate's out-of-fold predictions.
    y : ndarray of shape (rows,)
        The observed values.
    """
    from scipy.special import entr

    errors = np.abs(predictions - y)
    relative = np.divide(
        errors, np.abs(y), out=(errors > 0).astype(float), where=errors < np.abs(y)
    )
    exact, useful = ~relative.any(axis=1), (relative < 1).any(axis=1)
    if exact.any():
        return exact / exact.sum()
    kept = useful if useful.any() else ~useful
    if kept.sum() == 1 or len(y) == 1:
        return kept / kept.sum()
    shares = relative / relative.sum(axis=1, keepdims=True)
    unevenness = kept * np.maximum(1 - entr(shares).sum(axis=1) / np.log(len(y)), 0)
    if unevenness.sum() < 1e-12:
        return kept / kept.sum()
    return kept * (1 - unevenness / unevenness.sum()) / (kept.sum() - 1)


def _best(predictions: Floats, y: np.ndarray, members: int | None) -> Indices:
    scores = np.array([score(y, each) for each in predictions])
    return np.argsort((scores / (scores.max() or 1)).round(9), kind="stable")[:members]


def _entropy(predictions: Floats, y: np.ndarray) -> Combination:
    return Combination.of(entropy_weights(predictions, y))


def _equal(predictions: Floats, y: np.ndarray) -> Combination:
    return Combination.of(np.full(len(predictions), 1 / len(predictions)))


def _stack_classes(predictions: Floats, y: np.ndarray) -> Combination:
    from sklearn.linear_model import LogisticRegression

    count, rows, classes = predictions.shape
    seen = np.unique(y)
    weights, intercept = np.zeros((count * classes, classes)), np.full(classes, _IMPOSSIBLE_LOGIT)
    intercept[seen] = 0
    if len(seen) > 1:
        features = predictions.transpose(1, 0, 2).reshape(rows, -1)
        regression = LogisticRegression(max_iter=500).fit(features, y)
        fitted = seen[1:] if len(seen) == 2 else seen  # two classes have one set of coefficients
        weights[:, fitted], intercept[fitted] = regression.coef_.T, regression.intercept_
    return Combination(np.arange(count), weights.reshape(count, classes, classes), intercept)


def _stack(predictions: Floats, y: np.ndarray) -> Combination:
    """Non-negative ridge regression on the predictions; logistic regression for classes."""
    if predictions.ndim == 3:
        return _stack_classes(predictions, y)
    from scipy.optimize import nnls

    means, unit = predictions.mean(axis=1), y.std() or 1.0
    damping = np.sqrt(_STACK_PENALTY) * score(y, predictions[0]) * np.eye(len(predictions))
    design = np.vstack([predictions.T - means, damping]) / unit
    weights = nnls(design, np.r_[y - y.mean(), np.zeros(len(predictions))] / unit)[0]
    weights[0] = weights[0] if weights.any() else 1e-12  # a model needs one member
    return Combination.of(weights, float(y.mean() - weights @ means))


@lru_cache(8)  # cross-fitting asks for the same few sizes again and again
def _bags(rows: int) -> Floats:
    """For each bootstrap sample, how often it draws each row."""
    return generator(0, "blend").multinomial(rows, np.full(rows, 1 / rows), _BAGS).astype(float)


def _errors(predictions: Floats, y: np.ndarray) -> Floats:
    """(candidates, values). A row of classes has an error for each class's probability."""
    truth = y if predictions.ndim == 2 else np.eye(predictions.shape[2])[y]
    return (predictions - truth).reshape(len(predictions), -1)


def _blend(predictions: Floats, y: np.ndarray) -> Combination:
    """Greedy selection with replacement (Caruana et al. 2004), averaged over bootstrap samples.

    On a weak signal the samples disagree, which pulls the weights towards a plain average. Every
    candidate is open to every sample, so one that is far ahead takes all the weight.
    """
    count, rows = predictions.shape[:2]
    errors = _errors(predictions, y)
    products = np.array(
        [(errors * np.repeat(draw, errors.shape[1] // rows)) @ errors.T for draw in _bags(rows)]
    )
    own = np.diagonal(products, axis1=1, axis2=2)
    picks = np.zeros((_BAGS, count))
    for _ in range(_STEPS):
        added = 2 * np.matvec(products, picks) + own
        # The margin gives a tie to the better candidate whatever the rounding.
        ties = added <= added.min(axis=1, keepdims=True) + 1e-9 * own.min(axis=1, keepdims=True)
        picks[np.arange(_BAGS), ties.argmax(axis=1)] += 1
    weights = picks.sum(axis=0) / picks.sum()
    weights[weights < min(_SMALLEST_WEIGHT, weights.max())] = 0
    return Combination.of(weights / weights.sum())


def _towards(anchor: int, blend: Combination, predictions: Floats, y: Floats) -> Combination:
    """Move up to half of the weight to `anchor`, as far as the inner error rises only by chance.

    Tuned candidates and a fitted blend have flattered inner errors, by a share that falls with the
    number of rows. An anchor was not chosen on the inner folds, so it would get too little weight.
    One that the best candidate, which is the first, clearly beats gets no more than it has earned.
    """
    best, own = np.square(predictions[[0, anchor]] - y)
    if lead(best, own, np.arange(len(y))) > _CLEAR_LEAD:
        return blend
    shares = np.linspace(0, _ANCHOR_SHARE, 11)
    errors = np.outer(1 - shares, blend.predict(predictions) - y)
    squares = np.square(errors + np.outer(shares, predictions[anchor] - y)).sum(axis=1)
    share = shares[squares <= squares[0] * (1 + min(_FLATTERY / len(y), _MOST_FLATTERY))].max()
    weights = np.zeros(len(predictions))
    weights[blend.members] = (1 - share) * blend.weights
    weights[anchor] += share
    return Combination.of(weights)


def _thinned(blend: Combination, predictions: Floats, y: np.ndarray) -> Combination:
    """Drop members one by one, while a weighted mean of the others predicts nearly the same.

    Most members are alike, and each costs time in every prediction. The others' weights are fitted
    to the whole blend's predictions and not to the target, so they stay as steady as its own.
    """
    from scipy.optimize import nnls

    errors = _errors(predictions[blend.members], y)
    whole = blend.shares @ errors
    if not (unit := np.linalg.norm(whole)):
        return blend
    # The last row, weighed heavily, makes the weights sum to 1.
    design = np.vstack([np.linalg.qr((errors - whole).T / unit, "r"), np.full(len(errors), 100.0)])
    goal, shares = np.r_[np.zeros(len(design) - 1), 100.0], blend.shares
    while len(kept := np.flatnonzero(shares)) > 1:
        choices = [kept[kept != member] for member in kept[::-1]]  # a tie drops the worse one
        fits = [nnls(design[:, others], goal) for others in choices]
        at = np.argmin([round(change, 9) for _, change in fits])
        if fits[at][1] > _UNNOTICED_CHANGE:
            break
        shares = np.zeros(len(errors))
        shares[choices[at]] = fits[at][0] / fits[at][0].sum()
    return Combination(blend.members[kept], shares[kept])


@dataclass(frozen=True)
class Ensemble:
    """A way to combine candidates.

    Parameters
    ----------
    weigh : callable
        Makes a `Combination` from the members' predictions, best first, and the target.
    members : int, default=None
        How many of the best candidates by inner score may be members. None is all.
    classes : bool, default=True
        Whether it is defined for classes.
    anchored : bool, default=False
        Whether the best of the anchors that `fit` is given gets up to half of the weight.
    thinned : bool, default=False
        Whether members are dropped that the others can stand in for.
    """

    weigh: Callable[[Floats, np.ndarray], Combination]
    members: int | None = None
    classes: bool = True
    anchored: bool = False
    thinned: bool = False

    def fit(
        self,
        predictions: Floats,
        y: np.ndarray,
        anchors: Sequence[int] = (),
        weights: Floats | None = None,
    ) -> Combination:
        """`anchors` are the positions of regressors that were not tuned on the inner folds."""
        if weights is not None:
            rows = rows_by_weight(weights)
            predictions, y = predictions[:, rows], y[rows]
        best = _best(predictions, y, self.members)
        among_best = self.weigh(predictions[best], y)
        if self.anchored and len(found := np.flatnonzero(np.isin(best, anchors))):
            among_best = _towards(found[0], among_best, predictions[best], y)
        if self.thinned:
            among_best = _thinned(among_best, predictions[best], y)
        return Combination(best[among_best.members], among_best.weights, among_best.intercept)


ENSEMBLES = {
    "blend": Ensemble(_blend, anchored=True, thinned=True),
    "stack": Ensemble(_stack),
    "entropy": Ensemble(_entropy, members=2, classes=False),
    "equal": Ensemble(_equal, members=2),
}


def cross_fitted(
    ensemble: Ensemble,
    predictions: Floats,
    y: np.ndarray,
    folds: Indices,
    anchors: Sequence[int] = (),
    weights: Floats | None = None,
) -> Floats:
    """Predict each inner fold with members and weights chosen on the other folds.

    Parameters
    ----------
    ensemble : Ensemble
        The way to combine.
    predictions : ndarray of shape (candidates, rows)
        Each candidate's out-of-fold predictions.
    y : ndarray of shape (rows,)
        The observed values.
    folds : ndarray of shape (rows,)
        Each row's inner fold.
    anchors : sequence of int, default=()
        As for `Ensemble.fit`.
    weights : ndarray of shape (rows,), default=None
        How much each row counts.
    """
    combined = np.empty(predictions.shape[1:])
    for fold in np.unique(folds):
        held = folds == fold
        own = None if weights is None else weights[~held]
        combination = ensemble.fit(predictions[:, ~held], y[~held], anchors, own)
        combined[held] = combination.predict(predictions[:, held])
    return combined
