"""Many single-target PLS fits at once, through the Gram matrix K = XXᵀ.

A fit is a 0/1 mask over rows. Its next score vector is K times its residual, centred and made
orthogonal to its earlier scores under the mask (Rännar et al. 1994), so one matrix product
advances every fit by a component. Rows outside the mask are carried along, which predicts them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from terracal.arrays import Floats, Indices

# A score this small beside trace(K)·|y| is rounding noise: the rank or the target is used up.
_NOISE = 1e-14


@dataclass(frozen=True)
class Fits:
    """Fits in batches: every axis list starts with (batches, fits)."""

    means: Floats  # (batches, fits), of the target
    scores: Floats  # (batches, fits, components, rows), orthonormal under the mask
    loadings: Floats  # (batches, fits, components), of the target
    # Of each batch's last fit only: scores = recurrence⁻¹ · residuals · K, centred.
    residuals: Floats  # (batches, components, rows)
    recurrence: Floats  # (batches, components, components), lower triangular

    def predictions(self, fit_of_row: Indices) -> Floats:
        """(batches, rows, components): each row from the fit named for it, at every count."""
        batch = np.arange(len(self.means))[:, None]
        rows = np.arange(fit_of_row.shape[1])
        terms = self.scores[batch, fit_of_row, :, rows] * self.loadings[batch, fit_of_row]
        return terms.cumsum(axis=2) + self.means[batch, fit_of_row][..., None]

    def dual(self, components: Indices) -> Floats:
        """(batches, rows): the last fits predict K·dual plus a constant, with these counts."""
        used = np.arange(self.loadings.shape[2]) < components[:, None]
        loadings = (self.loadings[:, -1] * used)[..., None]
        weights = np.linalg.solve(self.recurrence.swapaxes(1, 2), loadings)
        return (weights.swapaxes(1, 2) @ self.residuals)[:, 0]


def fit_masked(
    times_gram: Callable[[Floats], Floats],
    trace: Floats | float,
    y: Floats,
    masks: Floats,
    components: int,
) -> Fits:
    """Fit `y` (batches, rows) under `masks` (batches, fits, rows).

    `times_gram` multiplies an array shaped like the masks by K, and `trace` is the size of K.
    Components past the rank are zero, so they change no prediction.
    """
    batches, fits, rows = masks.shape
    averaging = masks / masks.sum(axis=2, keepdims=True)
    means = np.vecdot(averaging, y[:, None])
    residual = (y[:, None] - means[..., None]) * masks
    noise = _NOISE * trace * np.sqrt(np.vecdot(residual, residual))
    # Centring is one more orthogonalisation, so the constant vector is score 0.
    basis = np.empty((batches, fits, components + 1, rows))
    basis[:, :, 0] = np.sqrt(averaging.max(axis=2, keepdims=True))
    loadings = np.empty((batches, fits, components))
    residuals = np.empty((batches, components, rows))
    recurrence = np.zeros((batches, components, components))
    for done in range(components):
        residuals[:, done] = residual[:, -1]
        score = times_gram(residual)
        earlier = basis[:, :, : done + 1]
        overlaps = np.matvec(earlier, score * masks)
        score -= np.vecmat(overlaps, earlier)
        masked = score * masks
        length = np.sqrt(np.vecdot(masked, masked))
        real = length > noise
        length[~real] = 1
        gain = real / length
        np.multiply(score, gain[..., None], out=basis[:, :, done + 1])
        loadings[..., done] = loading = np.vecdot(masked, residual) * gain
        masked *= (loading * gain)[..., None]
        residual -= masked
        recurrence[:, done, :done] = overlaps[:, -1, 1:] * real[:, -1:]
        recurrence[:, done, done] = length[:, -1]
    return Fits(means, basis[:, :, 1:], loadings, residuals, recurrence)
