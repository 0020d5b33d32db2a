"""A kernel model of many rows, as several exact models that each know one part of them.

Time and memory then grow with the rows, and not with their square or cube. A low-rank kernel would
do that too, but it loses the near neighbours on which soil spectra depend.
"""

from collections.abc import Callable, Iterator
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from terracal.arrays import Floats, Indices, sample_rows, squared_distances
from terracal.notes import Note

EXACT_ROWS = 1500
_FULLEST_PART = 0.7  # of an expert's rows; the others come from just beyond its borders
_SAMPLED_A_PART, _MOST_ROUNDS = 100, 20
_SHARED_ROWS = 0.3  # the share that lie near enough to a border for both sides to predict them


def needs_experts(rows: int, size: int) -> bool:
    return rows > max(EXACT_ROWS, size)


def rows_at_once(rows: int, size: int) -> int:
    """The side of the largest kernel matrix."""
    return size if needs_experts(rows, size) else rows


def experts_note(rows: int, size: int, option: str) -> str | None:
    if not needs_experts(rows, size):
        return None
    return Note(
        "a prediction rests on {size:,} training rows that are like it (`{option}`)",
        size=size,
        option=option,
    )


def _halves(rows: Floats) -> list[Floats]:
    """The means of the rows on either side of their first principal component's median."""
    centred = rows - rows.mean(axis=0)
    scores = centred @ centred[np.vecdot(centred, centred).argmax()]
    for _ in range(4):
        scores = centred @ (scores @ centred) / (np.linalg.norm(scores) or 1.0)
    return [rows[half].mean(axis=0) for half in np.array_split(scores.argsort(kind="stable"), 2)]


def _centres(X: Floats, most: float) -> Floats:
    """As k-means, in which each part of over `most` rows is halved, until none is left."""
    parts = [X]
    for _ in range(_MOST_ROUNDS):
        each = (_halves(part) if len(part) > most else [part.mean(axis=0)] for part in parts)
        centres = np.vstack(list(each))
        nearest = squared_distances(X, centres).argmin(axis=1)
        parts = [X[nearest == at] for at in np.unique(nearest)]
        if max(map(len, parts)) <= most:
            break
    return centres[np.unique(nearest)]


class Experts(BaseEstimator):
    """Which `size` training rows each expert learns from, and which new rows it predicts.

    A row belongs to the expert with the nearest centre. Near a border the experts on both sides
    share it, so that predictions do not jump there. No target is used.
    """

    def __init__(self, size: int) -> None:
        self.size = size

    def fit(self, X: Floats) -> Self:
        self.mean_ = X.mean(axis=0)
        sample = X[sample_rows(len(X), _SAMPLED_A_PART * len(X) // self.size)] - self.mean_
        self.centres_ = _centres(sample, _FULLEST_PART * self.size * len(sample) / len(X))
        distances = self._distances(X)
        beyond = distances - distances.min(axis=1, keepdims=True)
        self.members_ = np.sort(np.lexsort((distances.T, beyond.T))[:, : self.size])
        to_border = np.sort(beyond)[:, min(1, len(self.centres_) - 1)]
        self.border_ = float(np.quantile(to_border, _SHARED_ROWS)) or 1e-300
        return self

    def _distances(self, X: Floats) -> Floats:
        return np.sqrt(squared_distances(X - self.mean_, self.centres_))

    def routes(self, X: Floats) -> Iterator[tuple[int, Indices, Floats]]:
        """Each expert that predicts some of the rows `X`, those rows, and its share in each."""
        distances = self._distances(X)
        beyond = np.minimum(distances - distances.min(axis=1, keepdims=True), self.border_)
        shares = 1 - beyond / self.border_
        shares /= shares.sum(axis=1, keepdims=True)
        for expert, own in enumerate(shares.T):
            if len(rows := np.flatnonzero(own)):
                yield expert, rows, own[rows]

    def blend(self, X: Floats, predict: Callable[[int, Indices], Floats], *shape: int) -> Floats:
        """`predict` takes an expert and some rows, and gives values of this `shape` for each."""
        blended = np.zeros((len(X), *shape))
        for expert, rows, shares in self.routes(X):
            blended[rows] += (shares * predict(expert, rows).T).T
        return blended

    def spans(self, folds: Indices) -> bool:
        """Whether each expert keeps most of its rows without any one fold.

        If not, as with folds of whole regions, other experts would be chosen without that fold.
        """
        return all(np.bincount(folds[rows]).max() <= self.size / 2 for rows in self.members_)
