"""Splits that test every row at most once: random folds, a column, spatial blocks, time."""

from dataclasses import dataclass

import numpy as np

from terracal.arrays import Floats, Indices, generator
from terracal.splits._base import TEST, TRAIN, UNUSED, Listed, Rows, Splits, Splitter
from terracal.splits._kennard_stone import group_means


def fold_labels(
    groups: Indices, strata: Indices, folds: int, random: np.random.Generator
) -> Indices:
    """Each row's fold. Groups are shuffled and dealt in turn, one stratum after another."""
    order = random.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    fold_of_group = np.empty_like(order)
    fold_of_group[order] = np.arange(len(order)) % folds
    return fold_of_group[groups]


def _one_split_a_fold(labels: np.ndarray) -> Splits:
    return Listed(labels != np.unique(labels)[:, None])


def _require(folds: int, available: int, what: str) -> None:
    if folds > available:
        raise ValueError(f"{folds} folds need at least {folds} {what}, and there are {available}")


@dataclass
class KFold(Splitter):
    """Random folds."""

    folds: int = 5
    seed: int = 0

    def draw(self, rows: Rows) -> Splits:
        _require(self.folds, len(rows.strata), "independent samples")
        random = generator(self.seed, "folds")
        return _one_split_a_fold(fold_labels(rows.groups, rows.strata, self.folds, random))


class DividedGroupError(ValueError):
    """A column puts rows of one group on both sides."""

    def __init__(self, row: int, other: int) -> None:
        super().__init__(f"rows {other} and {row} are of one group but in different folds")
        self.row, self.other = row, other


@dataclass
class ByColumn(Splitter):
    """A fold for each of `values`, or one split whose test rows have the value `test`."""

    values: np.ndarray
    test: object = None

    def draw(self, rows: Rows) -> Splits:
        values = np.asarray(self.values)
        labels = values if self.test is None else values == self.test
        leaders = np.unique(rows.groups, return_index=True)[1][rows.groups]
        if len(strays := np.flatnonzero(labels != labels[leaders])):
            raise DividedGroupError(int(strays[0]), int(leaders[strays[0]]))
        if len(np.unique(labels)) < 2:
            raise ValueError("the column leaves no training rows or no test rows")
        return _one_split_a_fold(labels) if self.test is None else Listed(~labels[None])


@dataclass
class SpatialBlocks(Splitter):
    """Compact blocks of about equal count, made by cutting the longer side again and again.

    Samples at the same coordinates stay together. Nothing is random.
    """

    coordinates: Floats
    folds: int = 5

    def draw(self, rows: Rows) -> Splits:
        centres = group_means(np.asarray(self.coordinates, float), rows.groups)
        places, place_of_group = np.unique(centres, axis=0, return_inverse=True)
        _require(self.folds, len(places), "distinct places")
        labels = np.empty(len(places), np.intp)
        pending = [(np.arange(len(places)), 0, self.folds)]
        while pending:
            members, first, count = pending.pop()
            if count == 1:
                labels[members] = first
                continue
            side = np.ptp(places[members], axis=0).argmax()
            members = members[np.argsort(places[members, side], kind="stable")]
            half = count // 2
            cut = len(members) * half // count
            pending += [(members[:cut], first, half), (members[cut:], first + half, count - half)]
        return _one_split_a_fold(labels[place_of_group][rows.groups])


@dataclass
class ForwardInTime(Splitter):
    """Cut time into `folds` + 1 periods; test each but the first, training on the past alone.

    A group's rows are left out of training in the split that tests any of them.
    """

    times: Floats
    folds: int = 5

    def draw(self, rows: Rows) -> Splits:
        moments, moment = np.unique(self.times, return_inverse=True)
        _require(self.folds, len(moments) - 1, "distinct times after the first")
        period = moment * (self.folds + 1) // len(moments)
        roles = np.full((self.folds, len(period)), UNUSED)
        for fold in range(self.folds):
            tested = period == fold + 1
            roles[fold, (period <= fold) & ~np.isin(rows.groups, rows.groups[tested])] = TRAIN
            roles[fold, tested] = TEST
        return Listed(roles)
