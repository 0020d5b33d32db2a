"""What every splitter shares."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from terracal.arrays import Floats, Indices, codes

TRAIN, TEST, UNUSED = 1, 0, -1


class Splits(Protocol):
    """A sequence of splits, small enough to send with a task. Item i gives each row's role."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> np.ndarray: ...


@dataclass(frozen=True)
class Listed:
    """Splits written out in full."""

    roles: np.ndarray  # (splits, rows) of TRAIN, TEST or UNUSED

    def __len__(self) -> int:
        return len(self.roles)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.roles[index].astype(np.int8)


@dataclass(frozen=True)
class Rows:
    """What a splitter may look at. Groups and strata are numbered from 0."""

    predictors: Floats
    target: np.ndarray | None
    groups: Indices
    strata: Indices  # of each group: its first row's class, or 0 when the target is a number


def group_strata(groups: Indices, classes: np.ndarray | None) -> Indices:
    """The class of each group's first row; all 0 without classes."""
    first_rows = np.unique(groups, return_index=True)[1]
    return np.zeros_like(first_rows) if classes is None else codes(classes[first_rows])


class Splitter:
    """A scikit-learn cross-validator. Splits are stratified when `y` holds text."""

    def draw(self, rows: Rows) -> Splits:
        raise NotImplementedError

    def splits(
        self, X: Floats, y: np.ndarray | None = None, groups: np.ndarray | None = None
    ) -> Splits:
        """The splits as a sequence that can be read in any order."""
        numbered = np.arange(len(X)) if groups is None else codes(np.asarray(groups))
        target = None if y is None else np.asarray(y)
        classes = target if target is not None and target.dtype.kind in "OUS" else None
        return self.draw(
            Rows(np.asarray(X, float), target, numbered, group_strata(numbered, classes))
        )

    def split(
        self, X: Floats, y: np.ndarray | None = None, groups: np.ndarray | None = None
    ) -> Iterator[tuple[Indices, Indices]]:
        """Yield the training and test rows of each split."""
        splits = self.splits(X, y, groups)
        for index in range(len(splits)):
            roles = splits[index]
            yield np.flatnonzero(roles == TRAIN), np.flatnonzero(roles == TEST)

    def get_n_splits(
        self, X: Floats, y: np.ndarray | None = None, groups: np.ndarray | None = None
    ) -> int:
        return len(self.splits(X, y, groups))
