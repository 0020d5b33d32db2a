"""Time `terracal grade` and `terracal pollution` on simulated rows.

    python experiments/benchmarks/grading.py [ROWS]

Each is timed on a frame in memory and as a whole command, from the start of Python to the
written CSV file. Beside them stands pandas only reading the input and writing the same result.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from terracal.data import write_table
from terracal.soil import pollution
from terracal.water import grade

WATER = {"do": 8, "cod_mn": 3, "nh3_n": 0.2, "tp": 0.08}
SOIL = {"Cd": 0.3, "Pb": 60, "Cu": 40, "Zn": 150}


def simulated(rows: int, medians: dict[str, float]) -> pd.DataFrame:
    random = np.random.default_rng(0)
    columns = {name: median * random.lognormal(0, 0.35, rows) for name, median in medians.items()}
    frame = pd.DataFrame({"pH": random.uniform(5, 9, rows), **columns}).round(3)
    return frame.mask(random.random(frame.shape) < 0.005)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(command: str, function: Callable, frame: pd.DataFrame, folder: Path) -> None:
    source, out = folder / "samples.csv", folder / "out.csv"
    write_table(frame, source)
    arguments = [sys.executable, "-m", "terracal", command, source, "--out", out]
    whole = seconds(partial(subprocess.run, arguments, check=True, capture_output=True))
    in_memory = seconds(partial(function, frame))
    result = function(frame).table
    plain = seconds(lambda: (pd.read_csv(source), result.to_csv(out, index=False)))
    print(
        f"{command}: {len(frame):,} rows; function {in_memory:.2f} s; command {whole:.2f} s; "
        f"pandas reading and writing {plain:.2f} s; command / pandas {whole / plain:.2f}"
    )


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    with tempfile.TemporaryDirectory() as scratch:
        compare("grade", grade, simulated(count, WATER), Path(scratch))
        compare("pollution", pollution, simulated(count, SOIL), Path(scratch))
