"""One spectrum from an instrument file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from terracal.data.spectra import ascending
from terracal.data.text import read_bytes
from terracal.errors import InputError

MAX_BANDS = 1_000_000
_MAX_BYTES = 64 * 2**20
RAW_HINT = "Measure it again as reflectance, or set signal to 'other' to read the raw values."


@dataclass
class Scan:
    """`quantity` is what the values are, in lower case; reflectance is always a fraction."""

    path: Path
    wavelengths: np.ndarray
    values: np.ndarray
    axis: str
    quantity: str
    splices: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()
    # Set where the file's stem does not tell samples apart.
    name: str | None = None

    def __post_init__(self) -> None:
        if not 2 <= len(self.wavelengths) == len(self.values):
            raise damaged(
                self.path, f"{len(self.values)} values for {len(self.wavelengths)} wavelengths"
            )
        if not np.all((self.wavelengths > 0) & (self.wavelengths < 1e6)):
            raise damaged(self.path, "impossible wavelengths")
        values = np.where(np.abs(self.values) < 1e100, self.values, np.nan)
        self.values, self.wavelengths = ascending(values, self.wavelengths)


def content(path: Path) -> bytes:
    if not (data := read_bytes(path, _MAX_BYTES)):
        raise InputError(f"{path.name} is empty.")
    return data


def damaged(path: Path, evidence: str) -> InputError:
    return InputError(f"{path.name} is damaged or cut short: {evidence}. Copy it again.")
