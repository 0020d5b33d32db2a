"""One small fit of each plug-in, to find before any work what would fail only late in a run."""

import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass

import numpy as np
from sklearn import config_context

from terracal.arrays import Floats, sample_rows
from terracal.campaign.candidates import Candidate
from terracal.campaign.cohorts import comparable
from terracal.campaign.dataset import Dataset
from terracal.campaign.source import Source
from terracal.models._target import NumberCoder
from terracal.models.tuning.family import FitContext
from terracal.notes import Note, sentences
from terracal.provenance import INTERACTIVE
from terracal.serving.members import PICKLE, UnsafeModelError, dump_plugin_member
from terracal.space import grid
from terracal.transforms._bands import WavelengthsError
from terracal.transforms.chains.fitting import fit_steps

# The larger sample is for a plug-in that fails on the smaller, as PCA with 200 components does.
_ROWS = (100, 1000)
_MOST_SECONDS = 120
_KNOWN_PACKAGES = {"sklearn", "terracal"}


@dataclass(frozen=True)
class _Trial:
    candidate: Candidate
    X: Floats
    y: np.ndarray
    classify: bool
    wavelengths: Floats | None

    def _fit(self, most: int) -> list[object]:
        family, chain = self.candidate.family, self.candidate.chain
        rows = sample_rows(len(self.X), most)
        X, y = self.X[rows], self.y[rows]
        if not self.classify:
            y = NumberCoder(standardised=family.standardises_target).fit(y).encode(y)
        lowest = {name: grid(domain)[0] for name, domain in chain.space.items()}
        parts = chain.build(self.wavelengths, lowest)
        X = fit_steps(parts, X, y)
        if family.plugin:
            params = {name: grid(domain)[0] for name, domain in self.candidate.space.items()}
            context = FitContext.of(X, 0, self.classify, self.wavelengths)
            parts.append(family.fit(params, context, X, y))
        return parts

    def fault(self) -> Exception | None:
        """Any other failure may be the sample's, so it is left for the campaign to report."""
        for most in _ROWS:
            try:
                with (
                    warnings.catch_warnings(action="ignore"),
                    config_context(transform_output="default"),
                ):
                    dump_plugin_member(self._fit(most), allow_pickle=False)
            except (UnsafeModelError, WavelengthsError) as error:
                return error
            except Exception:
                if len(self.X) > most:
                    continue
            break
        return None


def _trials(by_target: dict[str, list[Candidate]], dataset: Dataset) -> Iterator[_Trial]:
    """One for each candidate that has a plug-in model, or a chain with plug-ins, not yet tried."""
    tried: set[tuple[str, str]] = set()
    for target in dataset.targets:
        rows = sample_rows(len(target.rows), max(_ROWS))
        for candidate in by_target[target.name]:
            parts = {("model", candidate.model)} if candidate.family.plugin else set()
            if any(step.plugin for step in candidate.chain.steps):
                parts.add(("transform", candidate.transform))
            if not parts <= tried:
                tried |= parts
                X, y = dataset.X[target.rows[rows]], target.y[rows]
                X = X if X.size else comparable(dataset, target.rows[rows])
                yield _Trial(candidate, X, y, bool(target.classes), dataset.wavelengths)


def _faults(trials: list[_Trial]) -> Iterator[tuple[Candidate, Exception | None]]:
    """Unknown code might crash or hang its process, so it is tried in another."""
    from joblib.externals.loky import ProcessPoolExecutor  # needs no `__main__` guard

    executor = None
    try:
        for trial in trials:
            if {path.partition(".")[0] for path in trial.candidate.plugin_paths} <= _KNOWN_PACKAGES:
                yield trial.candidate, trial.fault()
                continue
            executor = executor or ProcessPoolExecutor(1)
            try:
                yield trial.candidate, executor.submit(trial.fault).result(_MOST_SECONDS)
            except (BrokenExecutor, TimeoutError):
                executor.shutdown(kill_workers=True)
                executor = None
    finally:
        if executor:
            executor.shutdown(kill_workers=True)


def try_plugins(
    by_target: dict[str, list[Candidate]], dataset: Dataset, source: Source
) -> list[str]:
    """Refuse a plug-in that loses the wavelengths or cannot be saved. Returns notes on saving."""
    if not (trials := list(_trials(by_target, dataset))):
        return []
    notes: list[str] = []
    for candidate, fault in list(_faults(trials)):
        key = ("models", candidate.model) if candidate.family.plugin else ("transforms",)
        if isinstance(fault, UnsafeModelError) and candidate.allow_pickle:
            notes.append(
                Note(
                    "{candidate} is saved as a pickle. To load it, give the trust name {pickle}.",
                    candidate=candidate.name,
                    pickle=PICKLE,
                )
            )
        elif fault:
            raise source.error(key, f"{candidate.name}: {fault}")
    paths = {path for trial in trials for path in trial.candidate.plugin_paths}
    if own := sorted(path for path in paths if path.startswith(f"{INTERACTIVE}.")):
        remedy = (
            Note(
                "Models that hold it are saved as pickles, which need the trust name {pickle}.",
                pickle=PICKLE,
            )
            if trials[0].candidate.allow_pickle
            else Note(
                "Models that hold it load only where it is defined again, unless `allow_pickle: "
                "true` saves the code with them."
            )
        )
        notes.append(sentences(Note("The code of {names} is in no module.", names=own), remedy))
    return notes
