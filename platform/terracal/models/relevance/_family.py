"""The family `relevance`."""

import numpy as np

from terracal.arrays import Floats, Indices
from terracal.models.relevance._blocks import (
    MOST_COMPONENTS,
    MOST_COVARIATE_BLOCKS,
    VIEWS,
    Features,
)
from terracal.models.relevance._estimator import OPTIONS, RelevanceGP
from terracal.models.relevance._likelihood import learn_kernel
from terracal.models.relevance._process import Process
from terracal.models.solvers.experts import experts_note, rows_at_once
from terracal.models.tuning import tpe
from terracal.models.tuning.family import Family, FitContext
from terracal.models.tuning.problem import Problem, Training
from terracal.notes import Note, all_of
from terracal.space import Params, Space, largest

# The inner folds are dealt into this many sets, and each set's weights are learned without it.
_WEIGHT_SETS = 5
# Where steps have left fewer columns of a spectrum, they are picked bands or scores.
_FEWEST_BINS = 50


def _out_of_fold(
    model: RelevanceGP, features: Features, prior: tuple[Floats, Floats], y: Floats, on: Training
) -> Floats:
    """No fold's target reaches its prediction: neither through the fit nor through the weights."""

    def without(held: Indices) -> tuple[Features, Floats, Indices | None]:
        rows = np.delete(np.arange(len(y)), held)
        return features.among(rows), y[rows], on.groups_of(rows)

    inner = np.empty(len(y))
    for first in range(min(_WEIGHT_SETS, len(on.held_out))):
        folds = on.held_out[first::_WEIGHT_SETS]
        unseen = np.concatenate(folds)
        kernel = learn_kernel(*without(unseen), prior, model.steps, model.weight_rows)
        for held in folds:
            process = Process(model.landmarks, model.robust).fit(kernel, *without(held))
            inner[held] = process.predict(features.among(held))
    return inner


class RelevanceFamily(Family):
    """The marginal likelihood does the tuning, so by default there is one trial."""

    parameters = OPTIONS
    trials = 8
    anchors_blend = True

    def estimator(self, params: Params, context: FitContext) -> RelevanceGP:
        return RelevanceGP(context.wavelengths is not None, **params)

    def fit(self, params: Params, context: FitContext, X: Floats, y: np.ndarray) -> RelevanceGP:
        model = self._unfitted(params, context, X)
        return model.fit_unchecked(X, y, context.groups, context.weights)

    def _unfitted(self, params: Params, context: FitContext, X: Floats) -> RelevanceGP:
        model = self.estimator({name: params[name] for name in OPTIONS}, context)
        own = context.own_columns(X)
        model.spectrum = model.spectrum or (context.spectral and own >= _FEWEST_BINS)
        if context.covariates:
            blocks = [block.tolist() for block in context.covariates.positions(own)]
            model.place = blocks.pop() if context.covariates.has_place else ()
            model.covariates = blocks
        return model

    def importance(self, estimator: RelevanceGP, X: Floats) -> dict[str, Floats]:
        return {"relevance": estimator.relevance_}

    def search(self, problem: Problem) -> None:
        if problem.refits_steps:
            return tpe.search(problem)
        training = problem.training
        X = training.joined(training.X, training.gain(training.X))
        context = training.context(X, problem.seed, False)

        def objective(params: Params, should_prune: object) -> float:
            model, coder = self._unfitted(params, context, X), problem.coder(params)

            def prepare() -> tuple[Features, tuple[Floats, Floats]]:
                blocks = model.blocks(X)
                return blocks.features(X), blocks.prior()

            prepared = training.shared("blocks", (model.regions, model.whiten), prepare)
            inner = _out_of_fold(model, *prepared, coder.encode(problem.y), training)
            return problem.record(params, coder.decode(inner))

        return tpe.optimise(problem, objective, problem.space)

    def seconds(self, rows: int, columns: int, trials: int) -> float:
        return 0.1 + 5e-6 * min(rows, 300) ** 2 + min(8e-7 * rows**2, 1 + 8e-4 * rows)

    def peak_floats(self, space: Space, rows: int, columns: int, folds: int) -> float:
        regions = len(VIEWS) * (largest(space["regions"]) + 1)
        blocks = max(regions, min(columns, MOST_COVARIATE_BLOCKS))
        scores = min(regions * MOST_COMPONENTS, 2 * len(VIEWS) * columns)
        side = rows_at_once(rows, largest(space["landmarks"]))
        learning = blocks * min(rows, largest(space["weight_rows"])) ** 2 / 2
        return learning + 5 * rows * scores + 4 * side**2

    def shortcut(self, space: Space, rows: int, columns: int, spectral: bool) -> str | None:
        found: list[str] = []
        if rows > (most := largest(space["weight_rows"])):
            found.append(
                Note("the weights are learned on {most:,} rows (`weight_rows`)", most=most)
            )
        if note := experts_note(rows, largest(space["landmarks"]), "landmarks"):
            found.append(note)
        if not spectral and columns > MOST_COVARIATE_BLOCKS:
            found.append(
                Note("neighbouring columns share one of {most} weights", most=MOST_COVARIATE_BLOCKS)
            )
        return all_of(found)
