"""Measure `terracal impute` on real soils.

    python experiments/benchmarks/imputing.py accuracy horizons.csv   # NEON DP1.10047.001
    python experiments/benchmarks/imputing.py speed topsoil.csv       # Africa Soil Profiles
    python experiments/benchmarks/imputing.py simulate OUT.csv        # the bundled example

`accuracy` hides 10% of pH in the complete rows 50 times, and sets each method beside
scikit-learn's forest at its defaults on the same masks. `speed` times the whole command, from an
empty home, beside that forest fitted once to the same known rows.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.ensemble import RandomForestRegressor

NEON = ["sand", "silt", "bulk_density", "organic_carbon", "total_n", "p_mehlich3", "k_exchangeable"]


def impute(table: Path, scratch: Path, *options: str) -> dict:
    """The command's outcome, with the `cpu` seconds of its processes, sampled twice a second."""
    command = [sys.executable, "-m", "terracal", "impute", table, "--column", "ph", "--json"]
    command += ["--out", scratch / "filled.csv", "--workers", "2", *options]
    settings = os.environ | {"TERRACAL_HOME": str(scratch / "home"), "MLFLOW_TRACKING_URI": ""}
    cpu, printed = {}, scratch / "printed.json"
    with printed.open("w") as file, subprocess.Popen(command, env=settings, stdout=file) as driver:
        while driver.poll() is None:
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    cpu[process.pid] = sum(process.cpu_times()[:2])
            time.sleep(0.5)
    if driver.returncode:
        sys.exit(driver.returncode)
    return json.loads(printed.read_text())["columns"]["ph"] | {"cpu": sum(cpu.values())}


def accuracy(path: Path, scratch: Path) -> None:
    soils = pd.read_csv(path)[["ph", *NEON]].dropna().reset_index(drop=True)
    soils.to_csv(scratch / "complete.csv", index_label="id")
    outcome = impute(scratch / "complete.csv", scratch, "--rates", "10", "--repeats", "50")
    masked = pd.read_csv(Path(outcome["results"], "masked.csv"))
    forest = masked[masked["method"] == "mean"].assign(method="untuned forest")
    for _, hidden in forest.groupby("mask"):
        known = soils.drop(hidden["id"])
        model = RandomForestRegressor(random_state=0).fit(known[NEON], known["ph"])
        forest.loc[hidden.index, "filled"] = model.predict(soils.loc[hidden["id"], NEON])
    both = pd.concat([masked, forest])
    rmse = np.square(both["filled"] - both["observed"]).groupby(both["method"]).mean() ** 0.5
    print(f"{len(soils)} rows, {len(forest):,} masked values")
    table = pd.DataFrame({"rmse": rmse, "of the forest's": rmse / rmse["untuned forest"]})
    print(table.sort_values("rmse").round(3).to_string())


def speed(path: Path, scratch: Path) -> None:
    start = time.perf_counter()
    outcome = impute(path, scratch)
    wall = time.perf_counter() - start
    known = pd.read_csv(path).select_dtypes("number").dropna(subset="ph")
    start = time.process_time()
    RandomForestRegressor(random_state=0).fit(known[outcome["predictors"]], known["ph"])
    forest, cpu = time.process_time() - start, outcome["cpu"]
    print(
        f"{outcome['filled']:,} gaps filled from {outcome['known']:,} values by "
        f"{outcome['winner']}, with a study of {outcome['study_rows']} rows; RMSE "
        f"{outcome['assessment']['rmse']:.3f}, and the mean's {outcome['mean_rmse']:.3f}\n"
        f"{wall:.0f} s, {cpu:.0f} s of CPU; one untuned forest {forest:.0f} s; "
        f"CPU / forest {cpu / forest:.1f}"
    )


def simulate(path: Path, scratch: Path) -> None:
    """The paper's nine columns and its counts. Leaching, which is not a column, links them."""
    random, rows = np.random.default_rng(0), 458
    leaching, coarse, humus = random.normal(size=(3, rows))

    def noise(size: float) -> np.ndarray:
        return random.normal(0, size, rows)

    sand = 100 / (1 + np.exp(0.6 - 0.8 * coarse + 0.2 * leaching))
    organic = 20 * np.exp(0.45 * humus + 0.15 * leaching - 0.15 * coarse)
    soils = pd.DataFrame(
        {
            "sand": sand.round(1),
            "silt": ((100 - sand) / (1 + np.exp(0.45 * leaching - 0.5 + noise(0.25)))).round(1),
            "bulk_density": (1.3 + 0.06 * coarse - 0.08 * humus + noise(0.05)).round(2),
            "bulk_density_sd": (0.06 * np.exp(noise(0.4))).round(3),
            "organic_matter": organic.round(1),
            "total_n": (organic / 17 * np.exp(noise(0.12))).round(2),
            "total_p": (0.7 * np.exp(0.15 * humus - 0.2 * leaching + noise(0.25))).round(2),
            "total_k": (19 * np.exp(-0.2 * leaching + noise(0.15))).round(1),
            "pH": (6.9 - 1.5 * np.tanh(1.2 * leaching) - 0.15 * humus + noise(0.25)).round(1),
        },
        pd.Index([f"SIM{row:03}" for row in range(1, rows + 1)], name="id"),
    )
    soils.loc[random.choice(soils.index, 310, replace=False), "pH"] = np.nan
    soils.to_csv(path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        work = {"accuracy": accuracy, "speed": speed, "simulate": simulate}[sys.argv[1]]
        work(Path(sys.argv[2]), Path(folder))
