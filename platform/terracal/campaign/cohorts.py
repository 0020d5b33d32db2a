"""Targets that share their rows and splits, and so their transforms and Gram matrices."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from terracal.arrays import Floats, Indices, codes, generator, standardised
from terracal.campaign.dataset import Dataset, Target, digest
from terracal.campaign.independence import require_filled
from terracal.campaign.rows import row_weights
from terracal.campaign.settings import Campaign
from terracal.campaign.source import Source
from terracal.data.geo.locations import locate
from terracal.data.predictors import places
from terracal.errors import InputError
from terracal.models import Split
from terracal.models.tuning.covariates import CovariateCoder
from terracal.notes import Note
from terracal.splits import (
    RMKS,
    SPXY,
    TEST,
    TRAIN,
    UNUSED,
    ByColumn,
    DistanceMatched,
    DividedGroupError,
    ForwardInTime,
    KennardStone,
    KFold,
    Listed,
    RandomSplit,
    SpatialBlocks,
    Splits,
    Splitter,
    fold_labels,
    group_strata,
)
from terracal.splits._distance import Clustered

Scheme = Literal["assessment", "final", "resampling"]
_FEWEST_TRAINING_SAMPLES = 4
_MOST_FOLDS = 1000


@dataclass(frozen=True, eq=False)
class Cohort:
    """Splits number the cohort's own rows, which are the dataset's `rows`."""

    rows: Indices
    groups: Indices
    strata: Indices
    schemes: dict[Scheme, Splits]
    fingerprints: dict[Scheme, str]  # of all that decides a scheme's split i, and its predictors
    inner_folds: int
    seed: int
    blocked: bool  # the assessment's folds are places or periods, not random draws
    clusters: Indices  # the groups, joined where a map's folds keep neighbours together
    weights: Floats | None  # how much each row counts in training, if not all alike
    outlier_limit: float | None
    targets: list[Target] = field(default_factory=list)

    @property
    def grouped(self) -> bool:
        return len(self.strata) < len(self.rows)

    def own_rows(self, X: Floats) -> Floats:
        """The cohort's part of the dataset's predictors, without a copy where that is all."""
        return X if len(self.rows) == len(X) else X[self.rows]

    def sides(self, scheme: Scheme, index: int) -> tuple[Indices, Indices]:
        """The training and test rows."""
        roles = self.schemes[scheme][index]
        return np.flatnonzero(roles == TRAIN), np.flatnonzero(roles == TEST)

    def split(self, scheme: Scheme, index: int) -> Split:
        """A split with its inner folds, the same for every candidate."""
        train, test = self.sides(scheme, index)
        clustered = self.clusters.max() < self.groups.max() and (
            len(np.unique(self.clusters[train])) >= _FEWEST_TRAINING_SAMPLES
        )
        units = (self.clusters if clustered else self.groups)[train]
        _, first, units = np.unique(units, return_index=True, return_inverse=True)
        random = generator(self.seed, "inner", scheme, index)
        folds = fold_labels(units, self.strata[self.groups[train[first]]], self.inner_folds, random)
        weights = None if self.weights is None else self.weights[train]
        return Split(train, test, folds, int(random.integers(2**31)), bool(clustered), weights)


def _assessment(campaign: Campaign, dataset: Dataset, rows: Indices) -> Splitter:
    stated, data, method = campaign.assessment, campaign.data, campaign.assessment_method
    if method == "random":
        return KFold(stated.folds, campaign.seed)
    table = dataset.table.take(rows)
    if stated.column is not None:
        values = table.text(stated.column).astype(str)
        require_filled(table, stated.column, values == "", "the assessment needs it")
        test: object = stated.test
        if table.is_numeric(stated.column):  # so that 0 and 0.0 are the same fold
            values = table.numbers(stated.column)
            test = stated.test and pd.to_numeric(stated.test, errors="coerce")
        if test is None and len(np.unique(values)) > _MOST_FOLDS:
            raise ValueError(f"the column has over {_MOST_FOLDS} values, and each would be a fold")
        if test is not None and test not in values:
            raise ValueError(f"no row has {stated.test} in the column {stated.column}")
        return ByColumn(values, test)
    names = (data.time and [data.time]) if method == "time" else data.coordinates
    if not names:
        raise ValueError(f"this method needs data.{'time' if method == 'time' else 'coordinates'}")
    columns = [(table.times if method == "time" else table.numbers)(name) for name in names]
    for name, column in zip(names, columns, strict=True):
        require_filled(table, name, np.isnan(column), "the assessment needs it")
    if method == "time":
        return ForwardInTime(columns[0], stated.folds)
    if method == "spatial":
        return SpatialBlocks(np.column_stack(columns), stated.folds)
    located = locate(table, coordinates=names, crs=data.crs)
    assert located is not None  # the columns are named
    points = places(np.column_stack(columns), [located.kind] * 2)
    return DistanceMatched(points, stated.folds, campaign.seed)


def _resampling(campaign: Campaign) -> Splitter | None:
    stated, seed = campaign.resampling, campaign.seed
    return {
        "rmks": RMKS(stated.iterations, stated.train, stated.mutation, seed),
        "ks": KennardStone(stated.train),
        "spxy": SPXY(stated.train),
        "random": RandomSplit(stated.iterations, stated.train, seed),
        "kfold": KFold(stated.folds, seed + 1),  # not the assessment's folds again
        "none": None,
    }[stated.method]


def comparable(dataset: Dataset, rows: Indices) -> Floats:
    """Rows between which distances mean something: spectra as they are, a table standardised."""
    X = dataset.X[rows]
    if dataset.wavelengths is not None:
        return X
    if dataset.beside is None:
        return standardised(X)
    values = dataset.covariate_values[rows]
    coded = CovariateCoder(dataset.beside.kinds).fit(values).transform(values)
    return np.hstack([standardised(X), coded])


def _without_repeats_of_tests(splits: Splits, groups: Indices) -> Splits:
    """The user's test rows stay as they are, so their repeats must leave the training rows."""
    roles = np.array([splits[index] for index in range(len(splits))])
    for own in roles:
        own[(own == TRAIN) & np.isin(groups, groups[own == TEST])] = UNUSED
    return Listed(roles)


def _cohort(campaign: Campaign, dataset: Dataset, target: Target, source: Source) -> Cohort:
    rows = target.rows
    X, groups = comparable(dataset, rows), codes(dataset.groups[rows])
    y = target.y.astype(str) if target.classes else target.y
    strata = group_strata(groups, y if target.classes else None)
    schemes: dict[Scheme, Splits] = {"final": Listed(np.full((1, len(rows)), TRAIN))}
    clusters, weights = groups, row_weights(dataset.table, campaign.data)
    weights = None if weights is None else weights[rows]
    scheme: Scheme
    for scheme in ("assessment", "resampling"):
        try:
            assessing = scheme == "assessment"
            splitter = _assessment(campaign, dataset, rows) if assessing else _resampling(campaign)
            if splitter is None:
                continue
            if isinstance(splitter, ByColumn):
                splits = splitter.splits(X, y, dataset.stated_groups[rows])
                splits = _without_repeats_of_tests(splits, groups)
            else:
                splits = splitter.splits(X, y, groups)
            schemes[scheme] = splits
            if isinstance(splits, Clustered):
                clusters = splits.clusters
        except InputError:
            raise
        except DividedGroupError as error:
            first, second = (dataset.table.place(int(rows[at])) for at in (error.other, error.row))
            message = f"{first} and {second} share an id or a group, but not a fold"
            raise source.error((scheme,), message) from None
        except ValueError as error:
            raise source.error((scheme,), f"{target.name}: {error}") from None
        for index in range(len(splits) if isinstance(splits, Listed) else 1):
            roles = splits[index]
            size = len(np.unique(groups[(roles == TRAIN) & (weights is None or weights > 0)]))
            if size < _FEWEST_TRAINING_SAMPLES or TEST not in roles:
                raise source.error(
                    (scheme,),
                    f"too few rows for {target.name}: split {index + 1} trains on {size} samples "
                    f"and tests {int((roles == TEST).sum())}; "
                    f"it needs {_FEWEST_TRAINING_SAMPLES} and 1",
                )
    common = digest(
        *(dataset.inputs(rows), dataset.beside and dataset.beside.kinds, dataset.wavelengths),
        *(groups, clusters, strata, campaign.inner, campaign.seed, weights, campaign.outliers),
    )
    # The count is left out, so that a longer run reuses the iterations of a shorter one.
    drawn = campaign.resampling.model_dump(exclude={"iterations", "goal"})
    fingerprints = {
        name: digest(common, name, splits.roles if isinstance(splits, Listed) else drawn)
        for name, splits in schemes.items()
    }
    blocked = campaign.assessment_method not in ("random", "map")
    settings = (campaign.inner.folds, campaign.seed, blocked, clusters, weights, campaign.outliers)
    return Cohort(rows, groups, strata, schemes, fingerprints, *settings)


def left_out_notes(campaign: Campaign, cohorts: list[Cohort]) -> list[str]:
    if (column := campaign.assessment.column) is None:
        return []
    notes: list[str] = []
    for cohort in cohorts:
        splits = cohort.schemes["assessment"]
        unused = np.any([splits[index] == UNUSED for index in range(len(splits))], axis=0)
        if unused.any():
            notes.append(
                Note(
                    "{names}: the column {column} parts {count:,} rows from their repeats. They "
                    "are left out of training where a repeat is tested.",
                    names=[target.name for target in cohort.targets],
                    column=column,
                    count=unused.sum(),
                )
            )
    return notes


def build_cohorts(campaign: Campaign, dataset: Dataset, source: Source) -> list[Cohort]:
    cohorts: dict[str, Cohort] = {}
    for target in dataset.targets:
        splits_see_target = target.classes or campaign.resampling.method == "spxy"
        key = digest(target.rows, target.name if splits_see_target else None)
        if key not in cohorts:
            cohorts[key] = _cohort(campaign, dataset, target, source)
        cohorts[key].targets.append(target)
    return list(cohorts.values())
