"""A campaign checked against its data and cut into tasks. Nothing here writes or tunes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from terracal.campaign.candidates import Candidate, plugins
from terracal.campaign.candidates.champion import named_champions
from terracal.campaign.candidates.choosing import choose_candidates, choose_ensembles, suited
from terracal.campaign.candidates.paired_scans import paired_scans
from terracal.campaign.candidates.plugin_trials import try_plugins
from terracal.campaign.candidates.shortcuts import shortcuts
from terracal.campaign.cohorts import Cohort, Scheme, build_cohorts, left_out_notes
from terracal.campaign.dataset import Dataset, Target, build_dataset, digest, read_data
from terracal.campaign.limits import Bounds, Whole, find_bounds, find_wholes
from terracal.campaign.places import placed
from terracal.campaign.settings import Campaign
from terracal.campaign.source import Source, load_campaign
from terracal.data import Table, table_from_frame
from terracal.ensembles import Ensemble
from terracal.errors import suggestion
from terracal.evaluation import ranking_metrics
from terracal.files import file_name
from terracal.provenance import SOURCE_DIGEST, installed, plugin_code
from terracal.transforms._epo import Pairs

# Cheap splits share a task. The size must not depend on the workers, or keys and sums would.
_SECONDS_A_TASK, _CHUNK_SIZES = 0.5, (1, 10, 100)
_SECONDS_A_VALUE = 4e-7  # large data takes longer to prepare, so its tasks are longer


@dataclass(frozen=True)
class Task:
    """Tune a candidate on a run of one scheme's splits, for some of a cohort's targets."""

    cohort: int
    candidate: Candidate
    scheme: Scheme
    indices: range
    keys: dict[str, str]  # by target: where its result is stored
    seconds: float  # a rough estimate for each target, on one core


@dataclass(frozen=True, eq=False)
class Plan:
    campaign: Campaign
    dataset: Dataset
    cohorts: list[Cohort]
    candidates: dict[str, list[Candidate]]  # by target
    ensembles: dict[str, Ensemble]
    notes: list[str]
    # By target, the only candidates or ensembles that may be its champion.
    champions: dict[str, tuple[str, ...]] = field(default_factory=dict)
    wholes: list[Whole] = field(default_factory=list)
    bounds: dict[str, Bounds] = field(default_factory=dict)  # by target
    pairs: Pairs | None = None  # the scans that `epo` learns from, beside the dataset's rows

    def ensembles_for(self, target: Target) -> dict[str, Ensemble]:
        """Those that are defined for its kind."""
        return {
            name: each
            for name, each in self.ensembles.items()
            if each.classes or not target.classes
        }

    @cached_property
    def tasks(self) -> list[Task]:
        """Candidate by candidate, slowest first, so that workers finish together."""
        by_candidate = [
            list(self._tasks(number, candidate))
            for number, cohort in enumerate(self.cohorts)
            for candidate in self.candidates[cohort.targets[0].name]
        ]
        by_candidate.sort(key=lambda tasks: -tasks[0].seconds / len(tasks[0].indices))
        return [task for tasks in by_candidate for task in tasks]

    def _tasks(self, number: int, candidate: Candidate) -> Iterator[Task]:
        cohort = self.cohorts[number]
        method = digest(
            (installed(), candidate.plugin_code, plugins([candidate])),
            (candidate.model, candidate.family, candidate.chain, sorted(candidate.space.items())),
            (candidate.trials, candidate.search_rows, candidate.target_transforms),
        )
        if self.pairs and candidate.chain.needs_pairs:
            method = digest(method, *vars(self.pairs.beside(cohort.rows)).values())
        values = {target.name: digest(target.y, target.classes) for target in cohort.targets}
        longest = max(_SECONDS_A_TASK, _SECONDS_A_VALUE * len(cohort.rows) * candidate.columns)
        for scheme, splits in cohort.schemes.items():
            rows = len(cohort.sides(scheme, 0)[0])
            seconds = candidate.seconds(rows, cohort.grouped)
            size = max(n for n in _CHUNK_SIZES if n == 1 or n * seconds <= longest)
            stop = len(splits)
            if scheme != "resampling":
                size = 1  # alone, not even rounding links its training to another split's test rows
            elif candidate.iterations is not None:
                stop = min(stop, candidate.iterations)
            for first in range(0, stop, size):
                indices = range(first, min(stop, first + size))
                keys = {
                    name: digest(method, cohort.fingerprints[scheme], indices, fingerprint)
                    for name, fingerprint in values.items()
                }
                yield Task(number, candidate, scheme, indices, keys, 0.03 + seconds * len(indices))

    @cached_property
    def key(self) -> str:
        """The same for the same work on the same data, wherever its files lie."""
        tasks = [(task.candidate.name, task.keys) for task in self.tasks]
        ensembles = {name: ensemble.members for name, ensemble in self.ensembles.items()}
        campaign, table = self.campaign, self.dataset.table
        return digest(
            (SOURCE_DIGEST, campaign.title, self.dataset.digest, campaign.assessment_method),
            (table.signal, table.axis, table.id_column, table.preparation),
            (campaign.data.coordinates, campaign.data.crs, self.wholes, self.bounds),
            (
                tasks,
                ensembles,
                self.champions,
                campaign.resampling.goal,
                campaign.importance,
                campaign.data.exclude,
            ),
        )


def _check_goal(campaign: Campaign, target: Target, source: Source) -> None:
    known = ranking_metrics(bool(target.classes))
    for name in campaign.resampling.goal or ():
        if name not in known:
            message = f"no such metric for {target.name}. {suggestion(name, known)}"
            raise source.error(("resampling", "goal", name), message)


def make_plan(
    campaign: str | Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    data: Table | pd.DataFrame | None = None,
) -> Plan:
    """Read and check everything. `data`, if given, stands in for the file at `data.path`."""
    if data is not None:
        path = {"path": data.source if isinstance(data, Table) else "table"}
        overrides = {**(overrides or {}), "data": path | (overrides or {}).get("data", {})}
    settings, source = load_campaign(campaign, overrides)
    ensembles = choose_ensembles(settings, source)
    if isinstance(data, pd.DataFrame):
        data = table_from_frame(data, id_column=settings.data.id, options=settings.data)
    settings, table = placed(settings, read_data(settings.data) if data is None else data)
    dataset = build_dataset(settings, table)
    notes = list(dataset.notes)
    candidates = [
        replace(candidate, plugin_code=plugin_code(candidate.plugin_paths))
        for candidate in choose_candidates(settings, dataset, source, notes)
    ]
    by_target = {target.name: suited(candidates, target, source) for target in dataset.targets}
    if len({file_name(name).casefold() for name in by_target}) < len(by_target):
        raise source.error(("data", "targets"), "two of these names would share a model folder")
    rows = max(len(target.rows) for target in dataset.targets)
    used = (candidate for own in by_target.values() for candidate in own)
    notes += shortcuts(used, rows, dataset.wavelengths is not None)
    for target in dataset.targets:
        _check_goal(settings, target, source)
    champions = named_champions(settings, dataset, by_target, ensembles, source)
    wholes = find_wholes(settings, dataset, source, notes)
    bounds = find_bounds(settings, dataset, wholes, source)
    cohorts = build_cohorts(settings, dataset, source)
    notes += left_out_notes(settings, cohorts)
    pairs = paired_scans(settings, table, dataset, candidates, source, notes)
    notes += try_plugins(by_target, dataset, source)
    return Plan(
        settings, dataset, cohorts, by_target, ensembles, notes, champions, wholes, bounds, pairs
    )
