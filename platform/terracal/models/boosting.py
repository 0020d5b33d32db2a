"""Gradient boosting, on scikit-learn's histogram trees."""

from types import MappingProxyType
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from terracal.arrays import Floats
from terracal.models.tuning.family import Family, FitContext
from terracal.space import Params, Space, count, declared, largest, positive
from terracal.transforms import Binning

_SEARCH_ROWS = 2000
# Finer cuts of a predictor cost time at every node, and gain nothing on thousands of rows.
_CUTS = 63
_FEWEST_LEAVES = 4


def _on_few_levels(column: Floats) -> Floats:
    """Each value at the nearest of so few quantiles that scikit-learn cuts between them all."""
    if len(np.unique(column)) <= _CUTS:
        return column
    levels = np.unique(np.quantile(column, (np.arange(_CUTS) + 0.5) / _CUTS, method="lower"))
    return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, column)]


class GradientBoosting(Family):
    parameters = declared(
        learning_rate=positive((0.02, 0.3), most=1),
        trees=count(100, most=10_000),
        depth=count((2, 6), most=30),
        leaf=count((3, 30), log=True),
        features=positive(0.3, most=1),
        penalty=positive(1.0),
        bands=count(80),
    )
    trials = 8
    first_trial = MappingProxyType({"learning_rate": 0.07, "depth": 4, "leaf": 8})
    search_rows = _SEARCH_ROWS
    classes = True

    def estimator(self, params: Params, context: FitContext) -> Any:
        kind = HistGradientBoostingClassifier if context.classify else HistGradientBoostingRegressor
        return kind(
            learning_rate=params["learning_rate"],
            max_iter=params["trees"],
            max_depth=params["depth"],
            max_leaf_nodes=None,
            min_samples_leaf=params["leaf"],
            max_features=float(params["features"]),
            l2_regularization=params["penalty"],
            max_bins=_CUTS,
            # It would hold rows out at random, whatever their groups. The inner folds decide.
            early_stopping=False,
            random_state=context.seed,
        )

    def fit(self, params: Params, context: FitContext, X: Floats, y: np.ndarray) -> Any:
        # On few rows a large leaf would allow no split, and the model would be a constant.
        leaf = min(params["leaf"], max(1, len(X) // _FEWEST_LEAVES))
        if context.weights is not None:  # its weighted quantiles would take most of the time
            X = np.apply_along_axis(_on_few_levels, 0, X)
        return super().fit(params | {"leaf": leaf}, context, X, y)

    def preprocessor(self, params: Params, spectral: bool) -> Binning | None:
        return Binning(params["bands"]) if spectral else None

    def seconds(self, rows: int, columns: int, trials: int) -> float:
        def folds(rows: int) -> float:
            return 0.5 + (0.01 + 1e-5 * rows) * min(columns, 80)

        return trials * folds(min(rows, _SEARCH_ROWS)) + (rows > _SEARCH_ROWS) * folds(rows)

    def peak_floats(self, space: Space, rows: int, columns: int, folds: int) -> float:
        return 14 * largest(space["trees"]) * min(rows, 2 ** largest(space["depth"]))
