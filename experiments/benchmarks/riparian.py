"""Time `terracal riparian` on a simulated raster of 20,000 × 20,000 pixels of 1 m.

    python experiments/benchmarks/riparian.py [SITES] [WORKERS]

Time and memory are those of the whole command, with its workers. Beside them stands the usual
way, timed on a few sites: a full distance transform, then one labelling for each class and width.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import rasterio
from rasterio.transform import from_origin
from scipy import ndimage

from terracal.riparian.banks import Buffers
from terracal.riparian.rasters import blocks, new_geotiff

SIDE, RIVER_SPACING, PARCEL, WEST, NORTH = 20_000, 512, 16, 490_000, 4_020_000


def simulate(folder: Path, count: int) -> np.ndarray:
    """Parcels between rivers that run east, and the rows and columns of sites on those."""
    random = np.random.default_rng(0)
    grid = {"crs": "EPSG:32633", "transform": from_origin(WEST, NORTH, 1, 1), "zlevel": 1}
    with new_geotiff(folder / "cover.tif", (SIDE, SIDE), count=1, dtype="uint8", **grid) as cover:
        for rows, columns in blocks((SIDE, SIDE), 2048):
            parcels = random.integers(2, 6, (128, 128), dtype=np.uint8)
            block = parcels.repeat(PARCEL, 0).repeat(PARCEL, 1)
            block[np.arange(2048) % RIVER_SPACING < 40] = 1
            block = block[: rows[1] - rows[0], : columns[1] - columns[0]]
            cover.write(block, 1, window=(rows, columns))
    rows = RIVER_SPACING * random.integers(1, SIDE // RIVER_SPACING, count) + 20
    columns = random.integers(400, SIDE - 400, count)
    sites = pd.DataFrame({"x": WEST + columns + 0.5, "y": NORTH - rows - 0.5})
    sites.to_csv(folder / "sites.csv", index=False)
    return np.column_stack([rows, columns])


def usual_way(cover: rasterio.DatasetReader, row: int, column: int) -> list[float]:
    buffers = Buffers()
    half = int(buffers.reach + buffers.widths[-1])
    codes = cover.read(1, window=((row - half, row + half + 1), (column - half, column + half + 1)))
    distances = ndimage.distance_transform_edt(codes != 1)
    reached = (np.hypot(*(np.indices(codes.shape) - half)) <= buffers.reach) & (codes != 1)
    found = []
    for code in range(2, 6):
        for width in buffers.widths:
            land = reached & (distances <= width)
            patches = ndimage.label(land & (codes == code))[0].ravel()
            areas, totals = (np.bincount(patches, each)[1:] for each in (None, distances.ravel()))
            found.append((areas**2 / totals).sum() / land.sum())
    return found


def watched(arguments: list) -> tuple[float, float, int]:
    """Seconds, CPU seconds and peak bytes of a command and all its processes."""
    start, cpu, peak = time.perf_counter(), {}, 0
    with psutil.Popen(arguments, stdout=subprocess.DEVNULL) as command:
        while command.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [command, *command.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
                cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
            time.sleep(0.25)
    if command.returncode:
        sys.exit("The command failed.")
    return time.perf_counter() - start, sum(cpu.values()), peak


def main(count: int = 1000, workers: int = 2) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sites = simulate(folder, count)[:10]
        files = [
            folder / "sites.csv",
            "--land-cover",
            folder / "cover.tif",
            "--out",
            folder / "out.csv",
        ]
        seconds, cpu, peak = watched(
            [sys.executable, "-m", "terracal", "riparian", *files, f"--workers={workers}"]
        )
        with rasterio.open(folder / "cover.tif") as cover:
            start = time.process_time()
            expected = [usual_way(cover, *site) for site in sites]
            usual = (time.process_time() - start) * count / len(sites)
        found = pd.read_csv(folder / "out.csv").filter(like="idlcd").head(len(sites))
    print(
        f"{count:,} sites on {workers} workers: {seconds:.1f} s, {cpu:.1f} s of CPU, "
        f"{peak / 1e9:.2f} GB; the usual way {usual:.0f} s of CPU, ratio {usual / cpu:.1f}; "
        f"largest difference {np.abs(found.to_numpy() - expected).max():.1e}"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
