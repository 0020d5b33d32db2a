"""Prediction speed: `terracal predict` with a PLS model, on a cube and on 100 spectra."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

WAVELENGTHS = np.linspace(420, 2410, 200)
READ_CUBE = """
import rasterio
with rasterio.open("cube.tif") as cube:
    for row in range(0, cube.height, 40):
        cube.read(window=((row, min(row + 40, cube.height)), (0, cube.width)))
"""


def soils(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Reflectance with three absorption dips, and a target that follows their depths."""
    random = np.random.default_rng(seed)
    depths = random.uniform(0.02, 0.15, (rows, 3))
    dips = depths @ np.exp(-np.square((WAVELENGTHS - np.c_[[900, 1400, 2200]]) / 120))
    spectra = (0.3 + WAVELENGTHS / 8000 - dips) * random.uniform(0.8, 1.2, (rows, 1))
    return spectra + random.normal(0, 0.002, spectra.shape), 10 + depths @ [100, 0, -50]


def measured(*arguments: object) -> tuple[float, float, float]:
    """Wall seconds, processor seconds and peak megabytes of one Python process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def write_cube(path: Path, side: int) -> None:
    import rasterio
    from rasterio.windows import Window

    place = {"crs": "EPSG:32650", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 3e6)}
    shape = {"width": side, "height": side, "count": len(WAVELENGTHS), "dtype": "int16"}
    with (
        rasterio.Env(GDAL_CACHEMAX=2**25),
        rasterio.open(path, "w", "GTiff", nodata=-9999, **place, **shape) as cube,
    ):
        cube.descriptions = [f"{band:g} nm" for band in WAVELENGTHS]
        line = (soils(side, 1)[0].T * 10_000).round().astype("int16")[:, None]
        for row in range(side):
            cube.write(np.roll(line, row, axis=2), window=Window(0, row, side, 1))


def main(side: int, transform: str) -> None:
    spectra, y = soils(200, 0)
    frame = pd.DataFrame(spectra, columns=WAVELENGTHS).assign(y=y)
    frame.to_csv("train.csv", index=False)
    frame[:100].to_csv("new.csv", index=False)
    Path("pls.yaml").write_text(
        f"data: {{path: train.csv, targets: [y]}}\ntransforms: [{transform}]\nmodels: [pls]\n"
        "resampling: none\n"
    )
    measured("-m", "terracal", "run", "pls.yaml", "--workers", 1, "--out", "out")
    write_cube(Path("cube.tif"), side)
    predict = ("-m", "terracal", "predict", "out/models/y")

    wall, cpu, _ = measured(*predict, "new.csv", "--out", "predicted.csv")
    floor = measured("-c", "import pandas, sklearn.ensemble")[1]
    print(
        f"100 spectra: {wall:.1f} s (goal: under 3 s). Its {cpu:.1f} s of processor time are "
        f"{cpu / floor:.1f} times that of importing pandas and scikit-learn"
    )
    wall, cpu, megabytes = measured(*predict, "cube.tif", "--out", "map.tif")
    floor = measured("-c", READ_CUBE)[1]
    print(
        f"Cube, {side:,} × {side:,} × {len(WAVELENGTHS)}, {transform}/pls: {wall:.1f} s and "
        f"{megabytes:.0f} MB (goal: under 15 s and 1 GB). Its {cpu:.1f} s of processor time are "
        f"{cpu / floor:.1f} times that of only reading the cube"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=1000)
    parser.add_argument("--transform", default="sg+fd")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["TERRACAL_HOME"] = scratch
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        main(arguments.side, arguments.transform)
