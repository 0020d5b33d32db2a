"""The base class of model families."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from terracal.arrays import Floats, Indices
from terracal.models._fitted import fit_estimator
from terracal.models.tuning import tpe
from terracal.models.tuning.covariates import CovariateCoder
from terracal.plugins import Plugin
from terracal.space import Parameter, Params, Range, Space
from terracal.transforms.chains.steps import Steps

if TYPE_CHECKING:
    from terracal.models.tuning.problem import Problem
    from terracal.models.tuning.tuner import Outcome, Split, Tuner

# A sampler never draws the very end of a continuous range, so this share of it counts as the end.
_EDGE = 0.02


@dataclass(frozen=True)
class FitContext:
    """What an estimator may need to know besides its parameters."""

    seed: int
    classify: bool
    wavelengths: Floats | None = None  # of its columns before any covariates, if those are bands
    inner_fold: bool = False  # the fit will predict that fold, and is then dropped
    spectral: bool = False  # the data are spectra, whatever the steps have made of them
    groups: Indices | None = None  # of its rows, if some belong together
    covariates: CovariateCoder | None = None  # what made its last columns
    weights: Floats | None = None  # of its rows, with a mean of 1, if they differ

    @classmethod
    def of(
        cls,
        X: Floats,
        seed: int,
        classify: bool,
        wavelengths: Floats | None,
        covariates: CovariateCoder | None = None,
    ) -> Self:
        """For the rows `X`, which steps may have left with other columns than the data's."""
        context = cls(seed, classify, spectral=wavelengths is not None, covariates=covariates)
        same = wavelengths is not None and len(wavelengths) == context.own_columns(X)
        return replace(context, wavelengths=wavelengths) if same else context

    def own_columns(self, X: Floats) -> int:
        """How many columns of `X` come before the covariates."""
        return X.shape[1] - (int(self.covariates.widths_.sum()) if self.covariates else 0)


class Family:
    """A kind of model, with its search. A subclass must define `estimator`; the rest has defaults.

    Attributes
    ----------
    parameters : mapping of str to Parameter or None
        The options that a campaign may state. One that is None may hold any value.
    trials : int
        The default budget of Optuna's search.
    first_trial : mapping of str to float
        Where that search starts. By default it starts in the middle of each range.
    search_rows : int or None
        By default, trials are compared on at most this many training rows.
    numbers, classes : bool
        Whether it predicts numeric targets, and whether it predicts classes.
    needs_place : bool
        Whether it works only where place is a predictor.
    exact : bool
        Whether a fit has a closed form, so that the target need not be rounded for it.
    standardises_target : bool
        Whether a numeric target is centred and scaled before the estimator sees it.
    resampled_by_default : bool
        Whether it is cheap enough to take part in resampling without being asked for.
    anchors_blend : bool
        Whether the blend leans on it: it is strong, and the inner folds do not flatter it.
    grouped_slowdown : float
        How many times longer a search takes when rows come in groups.
    residual_noise : bool
        Whether imputation also tries it with noise of its residuals' size added.
    search_figure : {"components", "surface"} or None
        How the report draws its search: along `components`, or over `c` and `g`.
    plugin : Plugin or None
        The plug-in that it stands for, if it is not built in.
    """

    parameters: Mapping[str, Parameter | None] = MappingProxyType({})
    trials = 20
    first_trial: Mapping[str, float] = MappingProxyType({})
    search_rows: int | None = None
    numbers = True
    classes = False
    needs_place = False
    exact = False
    standardises_target = True
    resampled_by_default = False
    anchors_blend = False
    grouped_slowdown = 1.0
    residual_noise = False
    search_figure: Literal["components", "surface"] | None = None
    plugin: Plugin | None = None

    def __repr__(self) -> str:
        """It is part of a stored result's key."""
        return f"{type(self).__name__}({self.plugin or ''})"

    def name_for(self, classify: bool) -> str | None:
        """The family's name for this kind of target, if its name depends on that."""
        return None

    def estimator(self, params: Params, context: FitContext) -> Any:
        """Build an unfitted scikit-learn estimator."""
        raise NotImplementedError

    def fit(self, params: Params, context: FitContext, X: Floats, y: np.ndarray) -> Any:
        """Build the estimator and fit it."""
        return fit_estimator(self.estimator(params, context), X, y, context.weights)

    def most_rows(self, params: Params) -> int | None:
        """The most training rows that one fit takes. Of more, it takes an even sample."""
        return None

    def preprocessor(self, params: Params, spectral: bool) -> Any:
        """Build the transformer that comes just before the estimator, if any.

        It must not use the target, since it is fitted once for all inner folds.
        """
        return None

    def importance(self, estimator: Any, X: Floats) -> dict[str, Floats]:
        """Give each column's importance by the fitted estimator's own measures, if it has any."""
        return {}

    def joint_importance(self, values: Floats, starts: Indices) -> Floats:
        """Give the importance of each run of columns, from that of the columns."""
        return np.add.reduceat(values, starts)

    def search(self, problem: "Problem") -> None:
        """Try parameters on one split, and record each trial in `problem`."""
        tpe.search(problem)

    def search_together(
        self, tuner: "Tuner", targets: Sequence[np.ndarray], splits: Sequence["Split"]
    ) -> "list[list[Outcome]] | None":
        """Tune on all splits at once where that is quicker. None leaves each split to `search`."""
        return None

    def edges(self, space: Space, params: Params) -> dict[str, Literal["lowest", "highest"]]:
        """Find the parameters that a search left at an end of a range which could be wider."""
        found: dict[str, Literal["lowest", "highest"]] = {}
        for name, domain in space.items():
            if not isinstance(domain, Range) or name not in params:
                continue
            values = np.array([domain.low, domain.high, params[name]], float)
            low, high, value = np.log(values) if domain.log else values
            near = 0 if domain.integer else _EDGE * (high - low)
            step, known = 1 if domain.integer else 1e-9, self.parameters.get(name)
            if value <= low + near and (not known or known.admits(domain.low - step)):
                found[name] = "lowest"
            elif value >= high - near and (not known or known.admits(domain.high + step)):
                found[name] = "highest"
        return found

    def learning_stages(self, chain: Steps) -> tuple[Steps, Steps]:
        """Divide a chain's learning steps into those fitted once a split and once an inner fold."""
        return chain.stages()[1:]

    def refits_steps(self, chain: Steps) -> bool:
        """Whether the search must fit some of the chain's steps anew in each inner fold."""
        return bool(chain.stages()[2].steps)

    def seconds(self, rows: int, columns: int, trials: int) -> float:
        """Estimate the time of one search on one core."""
        return trials * (0.05 + 2e-6 * rows * columns)

    def peak_floats(self, space: Space, rows: int, columns: int, folds: int) -> float:
        """Estimate the peak memory of one search, in floats, without the copies of its rows."""
        return 0

    def shortcut(self, space: Space, rows: int, columns: int, spectral: bool) -> str | None:
        """Say in words what is approximated at this size, if anything is."""
        return None
