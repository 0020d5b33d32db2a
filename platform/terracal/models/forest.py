"""Random forests."""

from collections.abc import Callable, Collection, Iterator
from types import MappingProxyType
from typing import Any

import numpy as np

from terracal.arrays import Floats, Indices, generator
from terracal.models._regressor import NumbersOrClasses
from terracal.models.tuning import tpe
from terracal.models.tuning.family import Family, FitContext
from terracal.models.tuning.problem import Problem
from terracal.notes import Note
from terracal.space import Params, Space, count, declared, grid, largest, positive
from terracal.transforms import Binning

# Small forests rank the settings; only the best setting gets a forest of full size.
_SEARCH_TREES = 30
# A row is out of bag for about a third of the trees, so a fold's forest needs no more than that.
_BAG_SHARE = 3
_TREE_COUNTS = 6
# By default a tree draws only as many rows as hold this many values, and no more than this.
_TREE_VALUES, _TREE_ROWS = 2_400_000, 40_000
_SEARCH_ROWS = 2000
_AUTO = "auto"


class Forest(NumbersOrClasses):
    """Breiman's (2001) forest, with trees as scikit-learn grows them. A weight is a row's chance.

    The trees lie one after another in `nodes_`, which are the arrays that `grow` gives. `starts_`
    has each tree's first node and first leaf.
    """

    def __init__(
        self,
        trees: int,
        features: float = 1.0,
        leaf: int = 1,
        sample: float = 1.0,
        seed: int = 0,
        classify: bool = False,
    ) -> None:
        self.trees = trees
        self.features = features
        self.leaf = leaf
        self.sample = sample
        self.seed = seed
        self.classify = classify

    def bags(self, weights: Floats) -> Iterator[tuple[Floats, int]]:
        """For each tree, how often it draws each row, and the seed of its choice of columns."""
        random, rows = generator(self.seed, "forest"), len(weights)
        edges, alike = np.cumsum(weights)[:-1] * (rows / weights.sum()), not np.ptp(weights)
        for _ in range(self.trees):
            spots = rows * random.random(max(1, round(self.sample * rows)))
            drawn = spots.astype(np.intp) if alike else edges.searchsorted(spots, "right")
            yield np.bincount(drawn, minlength=rows).astype(float), int(2**32 * random.random())

    def _learn_outputs(self, X: Floats, y: np.ndarray, outputs: int, weights: Floats) -> None:
        from terracal.models.solvers.trees import grow  # Numba is slow to import

        # In single precision, values that differ only by rounding are not told apart.
        columns = np.ascontiguousarray(X.T, np.float32)
        ranking = columns.argsort(axis=1, kind="stable").astype(np.uint32)
        slots, amounts = (y, np.ones(len(y))) if self.classify else (np.zeros(len(y)), y)
        tried = max(1, int(self.features * len(columns)))
        task = (slots.astype(np.uint32), amounts.astype(float), outputs, tried, self.leaf)
        trees = [grow(columns, ranking, bag, *task, seed) for bag, seed in self.bags(weights)]
        sizes = np.array([(len(tree[0]), len(tree[-1])) for tree in trees])
        self.nodes_ = tuple(map(np.concatenate, zip(*trees, strict=True)))
        self.starts_ = sizes.cumsum(axis=0) - sizes

    def _totals(self, X: np.ndarray, starts: Indices) -> Floats:
        from terracal.models.solvers.trees import add_predictions

        totals = np.zeros((len(X), self.nodes_[-1].shape[1]))
        add_predictions(np.ascontiguousarray(X, np.float32), self.nodes_, starts, totals)
        return totals

    def outputs(self, X: Floats) -> Floats:
        means = self._totals(X, self.starts_) / self.trees
        means[np.isnan(X).any(axis=1)] = np.nan
        return means

    def out_of_bag(self, X: Floats, counts: Collection[int]) -> Iterator[Floats]:
        """`outputs` for unweighted training rows, by those of the first trees that lack the row."""
        rows, votes = X.astype(np.float32), np.zeros((len(X), 1))
        totals = np.zeros((len(X), self.nodes_[-1].shape[1]))
        for tree, (bag, _) in enumerate(self.bags(np.ones(len(X)))):
            unseen = np.flatnonzero(bag == 0)
            totals[unseen] += self._totals(rows[unseen], self.starts_[tree : tree + 1])
            votes[unseen] += 1
            if tree + 1 in counts:
                yield totals / np.maximum(votes, 1)


def _tree_rows(space: Space, rows: int, columns: int, spectral: bool) -> int | None:
    """How many rows a tree draws, if the default makes that fewer than there are."""
    columns = min(columns, largest(space["bands"])) if spectral else columns
    most = max(_SEARCH_ROWS, min(_TREE_ROWS, _TREE_VALUES // max(columns, 1)))
    return most if space["sample"] == _AUTO and rows > most else None


def _out_of_bag(problem: Problem, params: Params, counts: list[int]) -> Iterator[Floats]:
    """Out-of-bag predictions of the first trees of one forest, for each of the `counts`."""
    model = problem.fit(params)
    for means in model.estimator.out_of_bag(problem.features(params).X, counts):
        if problem.classes:
            probabilities = problem.empty_predictions()
            probabilities[:, model.estimator.classes_] = means
            yield probabilities
        else:
            yield model.coder.decode(means[:, 0])


def _search(problem: Problem) -> None:
    # Out of bag is no test where a row's repeats are in the bag, or a step has seen its target.
    by_bag = not (problem.training.grouped or problem.refits_steps) and np.ptp(problem.y) > 0
    rows, columns = problem.training.X.shape
    drawn = _tree_rows(problem.space, rows, columns, problem.training.wavelengths is not None)
    if drawn and not problem.on_sample:
        problem.space = problem.space | {"sample": round(drawn / rows, 6)}
    trees = problem.space["trees"]
    counts = sorted(grid(trees, (grid(trees)[-1] - grid(trees)[0]) / (_TREE_COUNTS - 1) or 1))

    def in_folds(params: Params) -> Params:
        return params | {"trees": -(-params["trees"] // _BAG_SHARE)}

    def bagged(params: Params, should_prune: Callable[[int, float], bool]) -> float:
        inner = next(_out_of_bag(problem, params, [params["trees"]]))
        return problem.record(params, inner, eligible=False)

    best = problem.space | {"trees": min(_SEARCH_TREES, counts[-1])}
    if any(len(grid(domain)) > 1 for domain in best.values()):
        folded = tpe.by_folds(
            problem, lambda params: problem.fold_predictions(in_folds(params)), eligible=False
        )
        tpe.optimise(problem, bagged if by_bag else folded, best)
        complete = [trial for trial in problem.trials if trial["state"] == "complete"]
        winner = min(complete, key=lambda trial: trial["score"])
        best = {name: winner[name] for name in best}
    if problem.on_sample:
        problem.best = best | {"trees": trees}
        return
    finalists = [best | {"trees": size} for size in counts]
    if by_bag:
        predictions = _out_of_bag(problem, finalists[-1], counts)
    else:
        predictions = (problem.cross_validate(in_folds(params)) for params in finalists)
    for params, inner in zip(finalists, predictions, strict=True):
        problem.record(params, inner)


class RandomForest(Family):
    parameters = declared(
        features=positive((0.08, 0.6), most=1),
        leaf=count((1, 10), log=True),
        trees=count(150, most=10_000),
        bands=count(80),
        sample=positive(_AUTO, most=1),
    )
    trials = 6
    first_trial = MappingProxyType({"features": 0.3, "leaf": 2})
    search_rows = _SEARCH_ROWS
    classes = True
    grouped_slowdown = 3.0

    def estimator(self, params: Params, context: FitContext) -> Any:
        sample = 1.0 if params["sample"] == _AUTO else params["sample"]
        own = (params["trees"], params["features"], params["leaf"], sample)
        return Forest(*own, context.seed, context.classify)

    def preprocessor(self, params: Params, spectral: bool) -> Binning | None:
        return Binning(params["bands"]) if spectral else None

    def search(self, problem: Problem) -> None:
        _search(problem)

    def seconds(self, rows: int, columns: int, trials: int) -> float:
        final_tree = 1e-4 + 2.5e-8 * min(rows * min(columns, 80), _TREE_VALUES)
        search_tree = 1e-4 + 2e-8 * min(rows, _SEARCH_ROWS) * min(columns, 80)
        return 150 * final_tree + _SEARCH_TREES * trials * search_tree

    def peak_floats(self, space: Space, rows: int, columns: int, folds: int) -> float:
        return 8 * largest(space["trees"]) * min(rows, _TREE_ROWS)

    def shortcut(self, space: Space, rows: int, columns: int, spectral: bool) -> str | None:
        drawn = _tree_rows(space, rows, columns, spectral)
        return Note("each tree draws {drawn:,} rows (`sample`)", drawn=drawn) if drawn else None
