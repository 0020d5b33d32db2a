"""Families that need nothing but a scikit-learn estimator."""

from typing import Any

from sklearn.base import ClassifierMixin
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from terracal.models import _tpe
from terracal.models._family import Family
from terracal.models._problem import Problem
from terracal.plugins import construct, import_estimator, option_names
from terracal.space import Choice, Params, Range, count, one_of

MULTIPLE_REGRESSION = Family(
    estimator=lambda params, seed, classify: LinearRegression(),
    parameters={},
    seconds=lambda rows, columns, trials: 0.02 + 5e-9 * rows * columns * min(rows, columns),
    trials=6,
    exact=True,
)


def _neighbours(params: Params, seed: int, classify: bool) -> Any:
    estimator = KNeighborsClassifier if classify else KNeighborsRegressor
    return estimator(params["k"], weights=params["weights"])


def _search_neighbours(problem: Problem) -> None:
    available = len(problem.y) - max(map(len, problem.training.held_out))
    if isinstance(k := problem.space["k"], Range) and k.low <= available < k.high:
        problem.space["k"] = Range(k.low, available, k.log, integer=True)
    _tpe.search(problem)


NEAREST_NEIGHBOURS = Family(
    estimator=_neighbours,
    parameters={"k": count((1, 30), log=True), "weights": one_of(Choice(("distance", "uniform")))},
    seconds=lambda rows, columns, trials: trials * (0.02 + 1e-10 * rows**2 * columns),
    trials=12,
    search=_search_neighbours,
    classes=True,
    exact=True,
)


def plugin(path: str) -> Family:
    """The family of any scikit-learn regressor or classifier."""
    estimator = import_estimator(path, "predict")
    classifies = issubclass(estimator, ClassifierMixin)
    return Family(
        estimator=lambda params, seed, classify: construct(estimator, params, random_state=seed),
        parameters=dict.fromkeys(option_names(estimator)),
        seconds=lambda rows, columns, trials: trials * (0.05 + 2e-6 * rows * columns),
        trials=20,
        numbers=not classifies,
        classes=classifies,
    )
