"""A campaign's transform chains, each tried on its data."""

from itertools import takewhile
from typing import Any

from terracal.campaign.dataset import Dataset
from terracal.campaign.settings import is_object, numbered
from terracal.campaign.source import Key, Source
from terracal.errors import InputError
from terracal.notes import Note
from terracal.space import grid
from terracal.transforms import UnusableRowsError
from terracal.transforms.chains.fitting import fit_steps_by_blocks
from terracal.transforms.chains.kinds import FILL
from terracal.transforms.chains.objects import read_chain
from terracal.transforms.chains.steps import Step, Steps


def _corners(chain: Steps) -> list[dict[str, Any]]:
    """The searched options all at their lowest, and all at their highest."""
    ends = (0, -1) if chain.space else (0,)
    return [{name: grid(domain)[end] for name, domain in chain.space.items()} for end in ends]


def try_chain(chain: Steps, dataset: Dataset) -> None:
    """Refuse a chain that the data does not admit. Nothing fitted here is kept."""
    spectral = [step.name for step in chain.steps if step.needs_spectra]
    if spectral and dataset.wavelengths is None:
        raise InputError(f"{spectral[0]} needs spectra, and the predictors are a plain table")
    untaught = tuple(takewhile(lambda step: step.kind.learns != "target", chain.steps))
    last = max((at + 1 for at, step in enumerate(untaught) if step.needs_spectra), default=0)
    checked = Steps(untaught[:last])
    bands = dataset.X.shape[1]
    try:
        for params in _corners(checked):
            for step in checked.steps:
                if bands < (fewest := step.kind.fewest_bands(step.values(params))):
                    raise ValueError(f"{step.name} needs {fewest} bands, and there are {bands}")
            fit_steps_by_blocks(checked.build(dataset.wavelengths, params), dataset.X)
    except UnusableRowsError as error:
        axis = dataset.wavelengths
        known = error.band is not None and all(step.keeps_bands for step in checked.steps)
        band = float(axis[error.band]) if known else None  # type: ignore[index]
        more = f" ({len(error.rows) - 1} more rows are like it)" if error.rows[1:] else ""
        place = dataset.table.place(error.rows[0], band)
        raise InputError(f"{place}: {error.reason}{more}") from None
    except ValueError as error:
        raise InputError(str(error)) from None


class Chains:
    """Parses and tries each chain once. A default that fails is skipped, with a note."""

    def __init__(self, dataset: Dataset, source: Source, notes: list[str]) -> None:
        self._dataset, self._source, self._notes = dataset, source, notes
        self._known: dict[str, Steps | None] = {}

    def stated(self, entries: list[Any], key: Key) -> dict[str, Steps]:
        chains = {}
        for at, entry in enumerate(entries):
            with self._source.at(*key, at):
                parts = entry if isinstance(entry, list | tuple) else [entry]
                if not all(isinstance(part, str) or is_object(part) for part in parts):
                    raise InputError(f"expected a chain such as sg+fd, not {entry}")
                name, chain = self._admitted(entry)
                chains[name] = chain
        return chains

    def default(self, texts: list[str]) -> dict[str, Steps]:
        texts = texts if self._dataset.X.size else ["raw"]
        for text in texts:
            if text not in self._known:
                try:
                    self._admitted(text)
                except InputError as error:
                    self._known[text] = None
                    self._notes.append(
                        Note("Skipped the transform {text}: {error}.", text=text, error=error)
                    )
        chains = {text: chain for text in texts if (chain := self._known[text]) is not None}
        return chains or self.default(["raw"])

    def _admitted(self, entry: Any) -> tuple[str, Steps]:
        name, own = read_chain(entry, self._dataset.table.signal)
        spectral = self._dataset.wavelengths is not None
        if not self._dataset.X.size and not any(step.needs_spectra for step in own.steps):
            name, own = "raw", Steps()  # covariates go through no chain
        chain = own if spectral or not self._dataset.X.size else Steps((Step(FILL), *own.steps))
        # Different objects can have the same label.
        name = numbered(name, lambda taken: (self._known.get(taken) or chain) != chain)
        if not self._known.get(name):
            if own.steps:
                try_chain(own, self._dataset)
            self._known[name] = chain
        return name, chain
