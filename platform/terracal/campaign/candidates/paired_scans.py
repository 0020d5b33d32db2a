"""The scans of one sample in several states, from which `epo` learns."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from terracal.campaign.candidates import Candidate
from terracal.campaign.candidates.chains import try_chain
from terracal.campaign.dataset import Dataset
from terracal.campaign.independence import stated_samples
from terracal.campaign.rows import kept_rows
from terracal.campaign.settings import Campaign
from terracal.campaign.source import Source
from terracal.data import Table
from terracal.errors import InputError, option
from terracal.notes import Note
from terracal.transforms._epo import Pairs

_FEWEST_PAIRED_SAMPLES = 5


def paired_scans(
    campaign: Campaign,
    table: Table,
    dataset: Dataset,
    candidates: Iterable[Candidate],
    source: Source,
    notes: list[str],
) -> Pairs | None:
    """The scans that `epo` learns from, in the `table` as read. None if no chain has that step."""
    chains = {each.transform: each.chain for each in candidates if each.chain.needs_pairs}
    if not chains:
        return None
    table = kept_rows(table, campaign.data, [])
    samples = stated_samples(table, campaign.data.group)
    paired = np.flatnonzero(np.bincount(samples)[samples] > 1)
    if (count := len(np.unique(samples[paired]))) < _FEWEST_PAIRED_SAMPLES:
        raise source.error(
            ("transforms",),
            f"epo learns from samples that were scanned in several states, such as dry and wet. It "
            f"needs {_FEWEST_PAIRED_SAMPLES}, and {table.source} has {count}. Give the scans of a "
            f"sample one id, or name the column of the sample as {option('group')}.",
        )
    scans = table.take(paired)
    bands = np.isin(table.wavelengths, np.asarray(dataset.wavelengths))
    X = np.ascontiguousarray(scans.spectra[:, bands])
    if (holes := np.argwhere(~np.isfinite(X))).size:
        place = scans.place(int(holes[0, 0]), float(table.wavelengths[bands][holes[0, 1]]))
        raise InputError(f"{place}: the cell holds no number, and epo needs this scan.")
    for chain in chains.values():
        try_chain(chain, replace(dataset, table=scans, X=X))
    sample_of = dict(zip(table.ids, samples, strict=True))
    row_samples = np.array([sample_of[name] for name in dataset.table.ids])
    notes.append(
        Note(
            "epo learns from {count:,} scans of {total:,} samples. A split never sees the scans "
            "of a sample that it tests.",
            count=len(X),
            total=count,
        )
    )
    if unmeasured := len(X) - np.isin(row_samples, samples[paired]).sum():
        notes.append(
            Note(
                "{unmeasured:,} of those scans have no laboratory value, so they are not tested: "
                "the stated error is that of scans like the others.",
                unmeasured=unmeasured,
            )
        )
    return Pairs(X, samples[paired], row_samples)
