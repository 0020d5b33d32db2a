"""The default campaign's transforms and models."""

from dataclasses import dataclass
from typing import Any

from terracal.campaign.dataset import Dataset

_SMOOTH_SLOPE, _SMOOTH_CURVATURE = "sg(span=0.025)+fd", "sg(span=0.04)+sd"
_SPECTRAL_TRANSFORMS = [
    "raw",
    "sg+snv",
    "sg+log",
    "sg+log+snv",
    "sg+fd",
    _SMOOTH_SLOPE,
    "sg+fd+snv",
    "sg+snv+fd",
    _SMOOTH_CURVATURE,
]
# PLS of a transformed target falls short of high values, and the short Optuna searches have no
# trials to spare for the choice.
_PLAIN_TARGET = {"target_transforms": ["none"]}
_ON_SLOPE: dict[str, Any] = _PLAIN_TARGET | {"transforms": [_SMOOTH_SLOPE]}
_KERNEL_TRANSFORMS = ["sg+snv", "sg+log", "sg+fd", "sg+fd+snv", _SMOOTH_CURVATURE]
_SPECTRAL_MODELS: dict[str, dict[str, Any]] = {
    "pls": _PLAIN_TARGET,
    "relevance": {"transforms": ["raw"]},
    "gp": {"transforms": ["sg+snv", "sg+log"]},
    "krr": {"transforms": _KERNEL_TRANSFORMS},
    "local_pls": {"transforms": ["sg+snv", "sg+fd"]},
    "svr": _PLAIN_TARGET | {"transforms": ["sg+snv", _SMOOTH_SLOPE], "whiten": 0.5, "trials": 12},
    # These two seldom get much weight, and their searches would take most of the time.
    "rf": _ON_SLOPE | {"features": 0.3, "leaf": 2, "trees": 100, "bands": 40},
    "ann": _ON_SLOPE | {"hidden": 12, "penalty": 0.2, "activation": "tanh", "epochs": 60},
}
# For classes they are the main models.
_SPECTRAL_CLASSIFIERS: dict[str, dict[str, Any]] = {"rf": _ON_SLOPE, "ann": _ON_SLOPE}
_TABLE_TRANSFORMS = ["standard", "power"]
_TABLE_MODELS: dict[str, dict[str, Any]] = {
    "pls": {"transforms": ["standard"]},
    "relevance": {"robust": True},
    "svr": {"transforms": ["power"], "trials": 12},
    "rf": {"transforms": ["raw"], "features": [0.2, 1.0], "trials": 3},
    "ann": {"transforms": ["standard"], "trials": 2},
}
# Without `relevance` beside them, these get longer searches.
_TABLE_CLASSIFIERS: dict[str, dict[str, Any]] = {
    "knn": {},
    "svr": {},
    "rf": {"transforms": ["raw"], "features": [0.2, 1.0], "trees": 300},
    "ann": {},
}
_DRIFT_MODELS: dict[str, dict[str, Any]] = {"kriging": {"transforms": ["standard"]}}
_PLACE_MODELS: dict[str, dict[str, Any]] = {"kriging": {}}
_PLACE_CLASSIFIERS: dict[str, dict[str, Any]] = {"knn": {}, "svr": {}, "rf": {}}
# A library this large is averaged into bins: its instrument resolves little more than those.
_LARGE_ROWS, _BINS = 3000, 300


@dataclass(frozen=True)
class Defaults:
    transforms: list[str]
    models: dict[str, dict[str, Any]]  # options, and `target_transforms` for that model alone
    bins: int | None = None  # if so, the chains of the default models end by averaging bands


def defaults_for(dataset: Dataset) -> Defaults:
    classes = any(target.classes for target in dataset.targets)
    if dataset.predictor_count == 2 and dataset.places.size:
        return Defaults(["raw"], _PLACE_MODELS | (_PLACE_CLASSIFIERS if classes else {}))
    if dataset.wavelengths is None:
        models = _TABLE_MODELS | (_TABLE_CLASSIFIERS if classes else {})
        return Defaults(_TABLE_TRANSFORMS, models | (_DRIFT_MODELS if dataset.places.size else {}))
    rows, bands = dataset.X.shape
    models = _SPECTRAL_MODELS | (_SPECTRAL_CLASSIFIERS if classes else {})
    bins = _BINS if rows > _LARGE_ROWS and bands > 2 * _BINS else None
    return Defaults(_SPECTRAL_TRANSFORMS, models, bins)
