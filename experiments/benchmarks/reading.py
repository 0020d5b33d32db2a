"""Reading speed: a wide CSV against pandas, and `terracal convert` on a folder of ASD files."""

import argparse
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from terracal.data import read_table, write_table

WAVELENGTHS = np.arange(350, 2501)


def best_seconds(repeats: int, *works: Callable[[], object]) -> list[float]:
    """The best time of each piece of work, run in turns so that all meet the same load."""
    best = [np.inf] * len(works)
    for _ in range(repeats):
        for at, work in enumerate(works):
            start = time.perf_counter()
            work()
            best[at] = min(best[at], time.perf_counter() - start)
    return best


def wide_csv(folder: Path, rows: int, decimals: int, repeats: int) -> None:
    spectra = np.random.default_rng(0).random((rows, len(WAVELENGTHS))).round(decimals)
    frame = pd.DataFrame(spectra, columns=WAVELENGTHS)
    frame.insert(0, "id", [f"S{row}" for row in range(rows)])
    write_table(frame, path := folder / "wide.csv")
    np.testing.assert_array_equal(read_table(path).spectra, spectra)
    ours, theirs = best_seconds(repeats, lambda: read_table(path), lambda: pd.read_csv(path))
    print(
        f"CSV, {rows:,} × {len(WAVELENGTHS):,}: read_table {ours:.2f} s, "
        f"pandas.read_csv {theirs:.2f} s, ratio {ours / theirs:.2f} (goal: at most 1)"
    )


def asd_folder(folder: Path, files: int, repeats: int) -> None:
    header = bytearray(b"as8".ljust(484, b"\0"))
    struct.pack_into("<ffB", header, 191, 350, 1, 2)
    struct.pack_into("<H", header, 204, len(WAVELENGTHS))
    random = np.random.default_rng(0)
    (scans := folder / "scans").mkdir()
    for file in range(files):
        target, white = random.uniform([[5e3], [2e4]], [[2e4], [4e4]], (2, len(WAVELENGTHS)))
        reference = struct.pack("<h16xH", -1, 0) + white.tobytes()
        (scans / f"S{file:05}.asd").write_bytes(header + target.tobytes() + reference)
    command = [sys.executable, "-m", "terracal", "convert", scans, "--out", folder / "tidy.csv"]
    whole, start_up = best_seconds(
        repeats,
        lambda: subprocess.run(command, check=True, capture_output=True),
        lambda: subprocess.run([sys.executable, "-c", "import pandas"], check=True),
    )
    print(
        f"ASD, {files:,} files: terracal convert {whole:.2f} s (goal: under 3 s for 1,000), "
        f"{whole / start_up:.1f} times the {start_up:.2f} s of importing pandas"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--decimals", type=int, default=6)
    parser.add_argument("--files", type=int, default=1_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asd_folder(Path(scratch), arguments.files, arguments.repeats)
        wide_csv(Path(scratch), arguments.rows, arguments.decimals, arguments.repeats)
