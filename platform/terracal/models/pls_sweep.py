"""PLS tuned on many splits at once: every inner fold and component count in one pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from terracal.arrays import Floats, Indices
from terracal.models._pls_core import fit_masked
from terracal.models._target import NumberCoder

# A batch's training blocks of K should stay in the processor's cache; its scores in memory.
_BATCH_BLOCK_VALUES = 600_000
_BATCH_SCORE_VALUES = 8_000_000


@dataclass(frozen=True)
class Tuned:
    """PLS on one split, in the target's units."""

    scores: Floats  # the inner RMSE of each component count
    components: int
    inner: Floats  # out-of-fold predictions of the training rows
    predictions: Floats  # of all rows, by the model of the training rows


class Sweep:
    """Holds K = XXᵀ for every split and target, or X itself where rows far outnumber bands.

    With `msc`, the spectra are corrected against each fit's own mean spectrum. For spectra centred
    within each row, that only divides each row by its slope b, so K's rows and columns by b.
    `anchor` names rows to centre on for precision; the results do not depend on them.
    """

    def __init__(self, X: Floats, anchor: Indices, *, msc: bool = False) -> None:
        self._X = X - (X.mean(axis=1, keepdims=True) if msc else X[anchor].mean(axis=0))
        self._msc = msc
        self._norms = np.vecdot(self._X, self._X)
        self._gram = self._X @ self._X.T if len(anchor) ** 2 <= 2 * X.size else None

    def _times_gram(self, values: Floats) -> Floats:
        flat = values.reshape(-1, len(self._X))
        product = flat @ self._X @ self._X.T if self._gram is None else flat @ self._gram
        return product.reshape(values.shape)

    def _restricted(self, rows: Indices, fits: int) -> Callable[[Floats], Floats]:
        """Multiplication by K among each batch's `rows`."""
        if self._gram is None:
            return self._times_gram
        blocks = np.empty((len(rows), rows.shape[1], rows.shape[1]))
        for block, chosen in zip(blocks, rows, strict=True):
            self._gram.take(chosen, axis=0).take(chosen, axis=1, out=block, mode="clip")
        # BLAS works four rows at a time, and is quicker on 12 than on 11.
        padded = np.zeros((len(rows), -(-fits // 4) * 4, rows.shape[1]))

        def times_blocks(values: Floats) -> Floats:
            padded[:, :fits] = values
            return (padded @ blocks)[:, :fits]

        return times_blocks

    def tune(
        self,
        y: Floats,
        splits: Sequence[tuple[Indices, Indices]],
        counts: Sequence[int],
        target_transform: str = "none",
    ) -> Iterator[Tuned]:
        """Tune on each split, given as its training rows and their inner folds."""
        if not splits:
            return
        rows, folds = splits[0]
        if self._gram is None:
            size = _BATCH_SCORE_VALUES // (len(y) * (folds.max() + 2) * max(counts))
        else:
            size = _BATCH_BLOCK_VALUES // len(rows) ** 2
        size = int(np.clip(size, 1, 32))
        for first in range(0, len(splits), size):
            yield from self._batch(y, splits[first : first + size], counts, target_transform)

    def _batch(
        self,
        y: Floats,
        splits: Sequence[tuple[Indices, Indices]],
        counts: Sequence[int],
        target_transform: str,
    ) -> Iterator[Tuned]:
        # With K, a split's training rows are packed to the left; with X, all rows stay in place.
        packed = self._gram is not None
        width = max(len(train) for train, _ in splits) if packed else len(y)
        last = max(int(folds.max()) for _, folds in splits) + 1
        rows = np.tile(np.arange(width), (len(splits), 1))
        fold_of = np.full(rows.shape, -1)
        target = np.zeros(rows.shape)
        places = [slice(len(train)) if packed else train for train, _ in splits]
        coders = [NumberCoder(target_transform).fit(y[train]) for train, _ in splits]
        for at, (train, folds) in enumerate(splits):
            rows[at, places[at]], fold_of[at, places[at]] = train, folds
            target[at, places[at]] = coders[at].encode(y[train])
        # Fit f leaves out fold f; the last fit leaves out nothing.
        present = (fold_of >= 0)[:, None]
        masks = (present & (fold_of[:, None] != np.arange(last + 1)[:, None])).astype(float)
        times_gram = self._restricted(rows, last + 1)
        trace = np.vecdot(self._norms[rows], masks[:, -1])[:, None]
        if self._msc:
            overlap = times_gram(masks)
            gain = np.zeros_like(overlap)
            energy = (np.vecdot(overlap, masks) / masks.sum(axis=2))[..., None]
            np.divide(energy, overlap, out=gain, where=present)
            fits = fit_masked(
                lambda values: times_gram(values * gain) * gain, trace, target, masks, max(counts)
            )
        else:
            fits = fit_masked(times_gram, trace, target, masks, max(counts))

        paths = fits.predictions(fold_of)[..., np.subtract(counts, 1)]
        inner, scores = [], []
        for at, (train, _) in enumerate(splits):
            inner.append(coders[at].decode(paths[at, places[at]]))
            errors = inner[at] - y[train, None]
            scores.append(np.sqrt(np.einsum("ij,ij->j", errors, errors) / len(train)))
        best = [int(np.argmax(each <= each.min() * (1 + 1e-9))) for each in scores]
        duals = fits.dual(np.take(counts, best))
        predictions = self._predict(splits, [d[at] for d, at in zip(duals, places, strict=True)])
        for at, coder in enumerate(coders):
            yield Tuned(
                scores[at],
                counts[best[at]],
                inner[at][:, best[at]].copy(),
                coder.decode(predictions[at]),
            )

    def _predict(self, splits: Sequence[tuple[Indices, Indices]], duals: list[Floats]) -> Floats:
        """Every row by each split's model, in standardised units."""
        weights, averaging = np.zeros((2, len(splits), len(self._X)))
        for at, (train, _) in enumerate(splits):
            weights[at, train], averaging[at, train] = duals[at], 1 / len(train)
        gain: Floats | float = 1.0
        if self._msc:
            overlap = self._times_gram(averaging)
            gain = np.vecdot(overlap, averaging)[:, None] / overlap
        predictions = self._times_gram(weights * gain) * gain
        return predictions - np.vecdot(predictions, averaging)[:, None]
