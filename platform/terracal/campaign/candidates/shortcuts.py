"""Notes on where a campaign saves work because of its size."""

from collections import defaultdict
from collections.abc import Iterable

from terracal.campaign.candidates import Candidate
from terracal.notes import Note


def _of(candidate: Candidate, rows: int, spectral: bool) -> list[str]:
    found = [candidate.family.shortcut(candidate.space, rows, candidate.columns, spectral)]
    if rows > (most := candidate.search_rows or rows):
        found.append(
            Note("trials are compared on {most:,} training rows (`search_rows`)", most=most)
        )
    return [text for text in found if text]


def shortcuts(candidates: Iterable[Candidate], rows: int, spectral: bool) -> list[str]:
    """A sentence for each, which names its models and the option that governs it."""
    models: dict[str, dict[str, None]] = defaultdict(dict)
    for candidate in candidates:
        for text in _of(candidate, rows, spectral):
            models[text][candidate.model] = None
    return [
        Note("At this size, for {models}: {shortcut}.", models=list(names), shortcut=text)
        for text, names in models.items()
    ]
