"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the place and the remedy; the command line exits 2."""


class CampaignError(RuntimeError):
    """A campaign could not finish. Its finished tasks are kept; the command line exits 1."""


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence offering the nearest known word, or the first few when none is near."""
    by_folded = {word.casefold(): word for word in known}
    if close := get_close_matches(typed.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[close[0]]}'?"
    words = list(by_folded.values())
    return f"Choose from: {', '.join(words[:20])}{', ...' if len(words) > 20 else ''}."
