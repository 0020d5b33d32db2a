"""The chlorophyll paper's whole SVR grid, 41 × 41 × 10 folds, beside GridSearchCV on one thread.

python experiments/benchmarks/svr_grid.py
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from terracal.data import read_table
from terracal.data.examples import SOIL_SPECTRA
from terracal.models import FAMILIES, Split, Tuner
from terracal.transforms import Chain

ROWS = 112
POWERS = 2.0 ** np.arange(-10, 10.5, 0.5)


def compare(name: str, X: np.ndarray, y: np.ndarray) -> None:
    X, y = minmax_scale(X[:ROWS]), (y[:ROWS] - y[:ROWS].mean()) / y[:ROWS].std()
    split = Split(np.arange(ROWS), np.arange(0), np.arange(ROWS) % 10, seed=0)
    family = FAMILIES["svr"]
    space = {name: known.default for name, known in family.parameters.items() if known}

    def ours(**options: object) -> pd.Series:
        tuner = Tuner(family, space | options, 1, Chain(), X, target_transforms=["none"])
        trials = pd.DataFrame(tuner.tune([y], [split])[0][0].trials)
        return trials.sort_values(["c", "g"])["score"]

    ours(c=1.0, g=1.0)  # loads the compiled solver
    start = time.process_time()
    scores = ours(search="full_grid").to_numpy()
    seconds = time.process_time() - start
    search = GridSearchCV(
        SVR(),
        {"C": POWERS, "gamma": POWERS},
        cv=PredefinedSplit(split.folds),
        scoring=lambda model, X, y: -np.square(model.predict(X) - y).sum(),
    ).fit(X, y)
    peer = time.process_time() - start - seconds
    gap = np.abs(scores / np.sqrt(-search.cv_results_["mean_test_score"] * 10 / ROWS) - 1).max()
    print(
        f"{name}, {ROWS} × {X.shape[1]}: terracal {seconds:.1f} s, GridSearchCV {peer:.1f} s "
        f"({peer / seconds:.1f}× ours); the 1,681 CV errors differ by at most {gap:.2%}"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        table = pd.read_csv(Path(__file__).parents[1] / "chlorophyll/simulated.csv", index_col="id")
        compare("simulated table", table.drop(columns="chla").to_numpy(), table["chla"].to_numpy())
        soil = read_table(SOIL_SPECTRA)
        compare("real soil spectra", soil.spectra, soil.numbers("Clay"))
