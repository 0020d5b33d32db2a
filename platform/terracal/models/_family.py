"""What a model family provides, and what tuning one returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from terracal.arrays import Floats
from terracal.space import Parameter, Params

if TYPE_CHECKING:
    from terracal.models._problem import Problem


@dataclass(frozen=True)
class Family:
    """A kind of model.

    `estimator` builds one from parameters, a seed and whether the target is classes. `front` gives
    the transformer that it wants before it, told whether the predictors are spectra; a front never
    sees the target. `search` replaces the plain Optuna search. `seconds` estimates one search from
    its training rows, columns and trials.
    """

    estimator: Callable[[Params, int, bool], Any]
    parameters: Mapping[str, Parameter | None]
    seconds: Callable[[int, int, int], float]
    trials: int  # Optuna's default budget, where the search is no grid
    front: Callable[[Params, bool], Any] = lambda params, spectral: None
    search: Callable[["Problem"], None] | None = None
    first_trial: Params = field(default_factory=dict)
    numbers: bool = True
    classes: bool = False
    exact: bool = False  # a closed form, which needs no rounding of the target
    importance: Callable[[Any, Floats], dict[str, Floats]] = lambda estimator, X: {}
