"""What runs on workers: pure functions from the workload to the bytes that the driver stores."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from terracal.arrays import Floats, generator
from terracal.campaign.candidates import Candidate
from terracal.campaign.cohorts import Cohort
from terracal.campaign.dataset import Target
from terracal.campaign.plan import Task
from terracal.campaign.store import encode
from terracal.ensembles import Combination
from terracal.evaluation import metrics, permutation_losses, score
from terracal.models import FittedCandidate, Outcome, Split, Tuner, apply_steps, fit_steps
from terracal.serving.members import skops_io
from terracal.space import Params
from terracal.transforms import Chain

_TRANSFORMED_BYTES = 400_000_000

# For each key, what to store, or why it could not be computed.
Results = dict[str, bytes | str]


@dataclass(eq=False)
class Workload:
    """The data, which reaches each worker once."""

    X: Floats
    wavelengths: Floats | None
    cohorts: list[Cohort]
    _transformed: dict[str, tuple[list, Floats]] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_transformed": {}}

    def transformed(self, cohort: int, chain: Chain) -> tuple[list, Floats]:
        """Steps that learn nothing, and a cohort's rows after them. Kept while memory allows."""
        key = repr((cohort, chain))
        if (found := self._transformed.get(key)) is None:
            steps = chain.build(self.wavelengths)
            found = steps, fit_steps(steps, self.X[self.cohorts[cohort].rows])
            if found[1].nbytes * (len(self._transformed) + 1) > _TRANSFORMED_BYTES:
                self._transformed = {}
            self._transformed[key] = found
        return found

    def tuner(self, cohort: int, candidate: Candidate) -> tuple[list, Tuner]:
        once = candidate.chain.stages()[0]
        steps, X = self.transformed(cohort, once)
        return steps, Tuner(
            candidate.family,
            candidate.space,
            candidate.trials,
            Chain(candidate.chain.steps[len(steps) :]),
            X,
            self.wavelengths,
            self.cohorts[cohort].grouped,
            len(self.cohorts[cohort].targets[0].classes),
            candidate.target_transforms,
        )

    def target(self, cohort: int, name: str) -> Target:
        return next(target for target in self.cohorts[cohort].targets if target.name == name)


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def perform(
    work: Callable[..., Results], workload: Workload, keys: dict[str, str], *args: Any
) -> Results:
    """Run `work` for the targets in `keys`. If it fails for several, find out for which."""
    try:
        # One thread, so that sums are the same on any worker. Searches stop solvers early.
        with _thread_pools().limit(limits=1), warnings.catch_warnings(action="ignore"):
            return work(workload, keys, *args)
    except Exception as error:
        if len(keys) == 1:
            return dict.fromkeys(keys.values(), f"{type(error).__name__}: {error}")
    alone = (perform(work, workload, {name: key}, *args) for name, key in keys.items())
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


def _row(y: np.ndarray, index: int, split: Split, outcome: Outcome) -> dict[str, Any]:
    figures = split_figures(y, split, outcome.inner, outcome.fitted, outcome.test)
    return {"split": index, **vars(outcome), **figures}


def _saved(
    chain: Chain, steps: list, tuner: Tuner, y: np.ndarray, split: Split, params: Params
) -> dict[str, Any]:
    model = tuner.fit(y, split, params)
    importance = {}
    # A front or a step that merges or drops columns leaves nothing to say about the predictors.
    if all(step.keeps_bands for step in chain.steps) and len(model.steps) == len(tuner.chain.steps):
        X = apply_steps(model.steps, tuner.X)
        if X.shape[1] == tuner.X.shape[1]:  # a plug-in may change the columns too
            importance = tuner.family.importance(model.estimator, X)
    whole = FittedCandidate([*steps, *model.steps], model.estimator, model.coder)
    return {
        "model": skops_io().dumps(whole),
        "importance": {name: values.tolist() for name, values in importance.items()},
    }


def tune(workload: Workload, keys: dict[str, str], task: Task) -> Results:
    steps, tuner = workload.tuner(task.cohort, task.candidate)
    splits = [workload.cohorts[task.cohort].split(task.scheme, index) for index in task.indices]
    targets = [workload.target(task.cohort, name).y for name in keys]
    results: Results = {}
    for key, y, outcomes in zip(keys.values(), targets, tuner.tune(targets, splits), strict=True):
        rows = [_row(y, *each) for each in zip(task.indices, splits, outcomes, strict=True)]
        if task.scheme == "final":
            rows[0] |= _saved(task.candidate.chain, steps, tuner, y, splits[0], outcomes[0].params)
        results[key] = encode(rows)
    return results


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
    return {
        key: encode(
            [_saved(candidate.chain, steps, tuner, workload.target(cohort, name).y, split, params)]
        )
    }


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
    predictors = []
    for candidate, params in members:
        tuner = workload.tuner(cohort, candidate)[1]
        model, X = tuner.fit(y, split, params), tuner.X
        # Shuffling before a derivative would make steps at the window's ends, and measure those.
        if X.shape[1] != workload.X.shape[1]:
            steps = workload.transformed(cohort, candidate.chain.stages()[0])[0]
            model = FittedCandidate([*steps, *model.steps], model.estimator, model.coder)
            X = workload.transformed(cohort, Chain())[1]
        predictors.append((model.predict, X[split.test]))
    random = generator(split.seed, "importance")
    losses = permutation_losses(predictors, combination.combine, y[split.test], windows, random)
    return {key: encode([{"split": index, "losses": losses}])}
