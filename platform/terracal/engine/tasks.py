"""What runs on workers: pure functions from the workload to the bytes that the driver stores."""

import functools
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from terracal.arrays import Floats, generator
from terracal.campaign.candidates import Candidate
from terracal.campaign.cohorts import Cohort
from terracal.campaign.dataset import Target
from terracal.campaign.plan import Plan, Task
from terracal.engine.outliers import OutlierFinder
from terracal.engine.saving import saved, shared_rows
from terracal.ensembles import Combination
from terracal.errors import CampaignError
from terracal.evaluation import metrics, permutation_losses, score
from terracal.explanation.columns import last_known, selected
from terracal.explanation.linear import Description, describe
from terracal.models import FittedCandidate, Outcome, Split, Tuner
from terracal.models.tuning.covariates import Covariates, with_covariates
from terracal.provenance import import_current
from terracal.space import Params
from terracal.store.results import encode
from terracal.transforms._epo import Pairs
from terracal.transforms.chains.fitting import apply_steps, fit_steps_by_blocks, pairs_after
from terracal.transforms.chains.steps import Steps

_TRANSFORMED_BYTES = 400_000_000
_MOST_SHUFFLED_ROWS = 400
_EXACT_SPLITS = 1000  # later ones are stored less finely, once their figures are computed

# For each key, what to store, or why it could not be computed.
Results = dict[str, bytes | str]


@dataclass(eq=False)
class Workload:
    """The data, which reaches each worker once."""

    X: Floats
    wavelengths: Floats | None
    cohorts: list[Cohort]
    covariates: Covariates | None = None
    pairs: Pairs | None = None
    _transformed: dict[str, tuple[list, Floats]] = field(default_factory=dict)
    _finders: dict[int, OutlierFinder] = field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan) -> "Workload":
        dataset = plan.dataset
        return cls(dataset.X, dataset.wavelengths, plan.cohorts, dataset.beside, plan.pairs)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_transformed": {}, "_finders": {}}

    def transformed(self, cohort: int, chain: Steps) -> tuple[list, Floats]:
        """Steps that learn nothing, and a cohort's rows after them. Kept while memory allows."""
        key = repr((cohort, chain))
        if (found := self._transformed.get(key)) is None:
            steps = chain.build(self.wavelengths)
            found = steps, fit_steps_by_blocks(steps, self.cohorts[cohort].own_rows(self.X))
            if found[1].nbytes * (len(self._transformed) + 1) > _TRANSFORMED_BYTES:
                self._transformed = {}
            self._transformed[key] = found
        return found

    def _import_plugins(self, candidate: Candidate) -> None:
        """A result is stored under the driver's code, so no other may compute it."""
        found, expected = import_current(candidate.plugin_paths), candidate.plugin_code
        if different := sorted({name for name, _ in found.items() ^ expected.items()}):
            raise CampaignError(
                f"the worker's {', '.join(different)} is not what the driver found at its start. "
                "Put the same code on every machine, and restart workers after an installation"
            )

    def tuner(self, cohort: int, candidate: Candidate) -> tuple[list, Tuner]:
        if candidate.plugin_code:
            self._import_plugins(candidate)
        once = candidate.chain.stages()[0]
        steps, X = self.transformed(cohort, once)
        pairs = self.pairs if candidate.chain.needs_pairs else None
        own = self.cohorts[cohort]
        covariates = self.covariates and self.covariates.among(own.rows)
        if own.outlier_limit and cohort not in self._finders:
            raw = own.own_rows(self.X)
            self._finders[cohort] = OutlierFinder(own, raw, self.wavelengths, covariates)
        return steps, Tuner(
            candidate.family,
            candidate.space,
            candidate.trials,
            Steps(candidate.chain.steps[len(steps) :]),
            X,
            self.wavelengths,
            self.cohorts[cohort].groups if self.cohorts[cohort].grouped else None,
            len(self.cohorts[cohort].targets[0].classes),
            candidate.target_transforms,
            candidate.search_rows,
            covariates,
            find_outliers=self._finders.get(cohort),
            pairs=pairs and pairs_after(steps, pairs.beside(self.cohorts[cohort].rows)),
        )

    def axis(self, steps: list) -> Floats:
        """The wavelengths, or the numbers of a table's columns, after steps that learn nothing."""
        numbers = np.arange(self.X.shape[1], dtype=float)
        return last_known(steps, numbers if self.wavelengths is None else self.wavelengths)[1]

    def shared_rows(self, cohort: int, candidate: Candidate) -> Floats | None:
        if self.wavelengths is None:
            return None
        return shared_rows(candidate, self.cohorts[cohort], self.X, self.covariates)

    def target(self, cohort: int, name: str) -> Target:
        return next(target for target in self.cohorts[cohort].targets if target.name == name)


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def perform(
    workload: Workload, work: Callable[..., Results], keys: dict[str, str], *args: Any
) -> Results:
    """Run `work` for the targets in `keys`. If it fails for several, find out for which."""
    try:
        # One thread, so that sums are the same on any worker. Searches stop solvers early.
        with _thread_pools().limit(limits=1), warnings.catch_warnings(action="ignore"):
            return work(workload, keys, *args)
    except Exception as error:
        if len(keys) == 1:
            return dict.fromkeys(keys.values(), f"{type(error).__name__}: {error}")
    alone = (perform(workload, work, {name: key}, *args) for name, key in keys.items())
    return {key: result for results in alone for key, result in results.items()}


def split_figures(
    y: np.ndarray, split: Split, inner: Floats | None, fitted: Floats, test: Floats
) -> dict[str, float]:
    """A split's metrics: on its test rows, `calibration_` on its training rows, and `inner`."""
    if not (np.isfinite(test).all() and np.isfinite(fitted).all()):
        raise ValueError("the predictions are not finite")
    figures = metrics(y[split.test], test) if len(test) else {}
    figures |= {f"calibration_{name}": v for name, v in metrics(y[split.train], fitted).items()}
    return figures if inner is None else figures | {"inner_score": score(y[split.train], inner)}


def _coarse(predicted: Floats, observed: Floats) -> Floats:
    """Within 0.4% of their RMSE, in few enough bits to take a quarter of the disk."""
    if not len(observed) or not (rmse := score(observed, predicted)) > 0:
        return predicted
    step = 2.0 ** np.floor(np.log2(0.008 * rmse))
    return np.round(predicted / step) * step


def _compact(outcome: Outcome, y: Floats, split: Split) -> Outcome:
    scores = [value and float(f"{value:.5g}") for value in outcome.trials["score"]]
    return replace(
        outcome,
        trials=outcome.trials | {"score": scores},
        inner=_coarse(outcome.inner, y[split.train]),
        fitted=_coarse(outcome.fitted, y[split.train]),
        test=_coarse(outcome.test, y[split.test]),
    )


def _row(y: np.ndarray, index: int, split: Split, outcome: Outcome) -> dict[str, Any]:
    figures = split_figures(y, split, outcome.inner, outcome.fitted, outcome.test)
    if index >= _EXACT_SPLITS and outcome.test.ndim == 1:  # rounding could change a class
        outcome = _compact(outcome, y, split)
    stored = {name: value for name, value in vars(outcome).items() if name != "model"}
    return {"split": index, **stored, **figures}


def _saved(
    candidate: Candidate,
    steps: list,
    tuner: Tuner,
    model: FittedCandidate,
    split: Split,
    shared: Floats | None,
) -> dict[str, Any]:
    chain, importance = candidate.chain, {}
    # After anything that merges or drops columns, the importances are not the predictors'.
    if all(step.keeps_bands for step in chain.steps) and len(model.steps) == len(tuner.chain.steps):
        X = model.features(with_covariates(tuner.X, tuner.covariates))
        # A covariate has one importance for its whole block of columns.
        widths = [1] * tuner.X.shape[1] + list(model.covariates.widths_ if model.covariates else ())
        if X.shape[1] == sum(widths):  # a plug-in may change the columns too
            own = tuner.family.importance(model.estimator, X)
            starts = np.cumsum(widths) - widths
            for name, values in own.items():
                importance[name] = tuner.family.joint_importance(values, starts)
    return {
        "model": saved(candidate, model.after(steps), shared, split.train),
        "importance": {name: values.tolist() for name, values in importance.items()},
    }


def tune(workload: Workload, keys: dict[str, str], task: Task, spent: float = 0) -> Results:
    """`spent` is the time that other workers have put into its search."""
    started = time.perf_counter() - spent
    steps, tuner = workload.tuner(task.cohort, task.candidate)
    splits = [workload.cohorts[task.cohort].split(task.scheme, index) for index in task.indices]
    targets = [workload.target(task.cohort, name).y for name in keys]
    results = {}
    # A plug-in that predicts is a candidate, even if it cannot say what it does with the columns.
    excused = [Exception] if task.candidate.plugin_paths else []
    for key, y, outcomes in zip(keys.values(), targets, tuner.tune(targets, splits), strict=True):
        rows = [_row(y, *each) for each in zip(task.indices, splits, outcomes, strict=True)]
        if task.scheme == "final":
            model = outcomes[0].model or tuner.fit(y, splits[0], outcomes[0].params)
            shared = workload.shared_rows(task.cohort, task.candidate)
            rows[0] |= _saved(task.candidate, steps, tuner, model, splits[0], shared)
            rows[0]["description"] = Description(bands=None, coefficients=None, components=None)
            with suppress(*excused):
                X, spectral = (
                    with_covariates(tuner.X, tuner.covariates),
                    tuner.wavelengths is not None,
                )
                rows[0]["description"] = describe(model, X, workload.axis(steps), spectral)
        elif task.scheme == "assessment" and task.candidate.chain.may_select:
            model = outcomes[0].model or tuner.fit(y, splits[0], outcomes[0].params)
            with suppress(*excused):
                if (kept := selected(model.steps, workload.axis(steps))) is not None:
                    rows[0]["bands"] = kept
        results[key] = rows
    seconds = (time.perf_counter() - started) / len(keys)  # targets share their work
    return {key: encode(rows, seconds) for key, rows in results.items()}


def refit(
    workload: Workload,
    keys: dict[str, str],
    cohort: int,
    candidate: Candidate,
    index: int,
    params: Params,
) -> Results:
    """The model of one resampling split."""
    ((name, key),) = keys.items()
    split = workload.cohorts[cohort].split("resampling", index)
    steps, tuner = workload.tuner(cohort, candidate)
    model = tuner.fit(workload.target(cohort, name).y, split, params)
    shared = workload.shared_rows(cohort, candidate)
    return {key: encode([_saved(candidate, steps, tuner, model, split, shared)])}


def permute(
    workload: Workload,
    keys: dict[str, str],
    cohort: int,
    index: int,
    members: list[tuple[Candidate, Params]],
    combination: Combination,
    windows: list[slice],
) -> Results:
    """How much worse an assessment split's champion does with each window of columns shuffled."""
    ((name, key),) = keys.items()
    y, split = workload.target(cohort, name).y, workload.cohorts[cohort].split("assessment", index)
    random = generator(split.seed, "importance")
    rows = split.test[random.permutation(len(split.test))[:_MOST_SHUFFLED_ROWS]]
    raw = workload.X[workload.cohorts[cohort].rows[rows]]

    def predictors() -> Iterator[tuple[Callable[[Floats], Floats], Floats]]:
        for candidate, params in members:
            steps, tuner = workload.tuner(cohort, candidate)
            # Shuffling before a derivative would make steps at a window's ends, and measure those.
            whole = sum(1 for _ in takewhile(lambda s: s.keeps_bands, candidate.chain.steps))
            model = tuner.fit(y, split, params).after(steps[whole:])
            covariates = tuner.covariates and tuner.covariates.among(rows)
            yield model.predict, with_covariates(apply_steps(steps[:whole], raw), covariates)

    losses = permutation_losses(predictors(), combination.combine, y[rows], windows, random)
    return {key: encode([{"split": index, "losses": losses}])}
