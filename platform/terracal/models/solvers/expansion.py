"""Predictions that are weighted sums of similarities to stored rows."""

from collections.abc import Callable

import numpy as np
from sklearn.svm import SVR

from terracal.arrays import Floats, Indices, blocks, squared_distances
from terracal.models.solvers.experts import Experts

_BLOCK_VALUES = 250_000  # so that a block's similarities stay in the processor's cache

Similarity = Callable[[Floats, Floats], Floats]


def expand(similarity: Similarity, X: Floats, support: Floats, weights: Floats) -> Floats:
    """`similarity(X, support) @ weights`, without holding every similarity."""
    result = np.empty((len(X), *weights.shape[1:]))
    for block in blocks(len(X), max(256, _BLOCK_VALUES // len(support))):
        result[block] = similarity(X[block], support) @ weights
    return result


def expand_by_experts(
    similarity: Similarity, X: Floats, support: Floats, experts: Experts, duals: Floats
) -> Floats:
    """Each expert's row of `duals` has a weight for each of its members, and then its intercept."""

    def predict(expert: int, rows: Indices) -> Floats:
        weights, intercept = duals[expert, :-1], duals[expert, -1]
        return expand(similarity, X[rows], support[experts.members_[expert]], weights) + intercept

    return experts.blend(X, predict, *duals.shape[2:])


def gaussian(squares: Floats, g: float) -> Floats:
    """exp(−g·d²) of squared distances."""
    exponent = -g * squares
    # Similarities of 1e-20 are as good as 0, and much smaller ones make arithmetic slow.
    return np.exp(np.maximum(exponent, -46, out=exponent), out=exponent)


def predict_rbf(estimator: SVR, X: Floats) -> Floats:
    """An RBF SVR's predictions, which are ten times quicker by BLAS than by libsvm."""
    if not len(support := estimator.support_vectors_):
        return np.full(len(X), estimator.intercept_[0])
    centre = support.mean(axis=0)

    def similarity(rows: Floats, others: Floats) -> Floats:
        return gaussian(squared_distances(rows - centre, others), estimator.gamma)

    return expand(similarity, X, support - centre, estimator.dual_coef_[0]) + estimator.intercept_
