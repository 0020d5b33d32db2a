"""How much each band region and covariate moves a prediction away from that of the mean sample.

These are integrated gradients (Sundararajan et al. 2017), along the line from the mean sample to
the row. For a linear model they are coefficient × (value − mean), and for one with interactions of
pairs the Shapley values. Trees and neighbours have no gradient, so in general the line is walked as
a staircase, a region at a time. But half a region's move takes a whitened spectrum far from any
real one, so a smooth model's band regions are told apart by its slopes on the line itself.

All this takes place after a member's transforms. Before a derivative, a moved region would leave
steps at its ends, and the model would answer to those.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from sklearn import config_context
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, SVR

from terracal.arrays import Floats, Indices, blocks
from terracal.ensembles import Combination
from terracal.explanation.columns import last_known
from terracal.models import PLS, FittedCandidate, KernelRidge, RelevanceGP
from terracal.models.network import Network
from terracal.models.relevance._blocks import Features
from terracal.models.svr import ExpertMachines
from terracal.transforms import Whitening
from terracal.transforms.chains.fitting import apply_steps

_BLOCK_VALUES = 1_000_000
# A blend has many members of little weight. One below the first share gets half of the effort.
# The smallest of those that are not smooth, which are the slow ones, are left out up to the second.
_MINOR_SHARE, _LEFT_OUT_SHARE = 0.1, 0.05
_NETWORKS = (Network, MLPRegressor, MLPClassifier)
_MACHINES = (SVR, SVC, ExpertMachines)
_SMOOTH = (PLS, KernelRidge, RelevanceGP, LinearRegression, *_MACHINES, *_NETWORKS)
_NUDGE = 1e-5  # of a move, to measure a slope

Rows = Callable[[Floats], Floats]


def walk(predict: Rows, start: Floats, moves: Floats, *, both_ways: bool = True) -> Floats:
    """(regions, rows, ...): what each of the `moves` (regions, rows, columns) adds to `predict`.

    `both_ways` makes half of each move in their order, and then the other half in reverse.
    """
    regions, rows, columns = moves.shape
    path = np.concatenate([moves, moves[::-1]]) / 2 if both_ways else moves.copy()
    path[0] += start
    for earlier, later in pairwise(path):  # far quicker than cumsum
        later += earlier
    values = predict(np.vstack([start, path.reshape(-1, columns)]))
    changes = np.diff(values[1:].reshape(len(path), rows, *values.shape[1:]), axis=0, prepend=0)
    changes[0] -= values[0]
    return changes[:regions] + changes[regions:][::-1] if both_ways else changes


def _integrated_slopes(
    predict: Rows, start: Floats, moves: Floats, count: int, points: int
) -> Floats:
    """Like `walk` for the first `count` moves, by Gauss-Legendre quadrature along the line."""
    nodes, weights = np.polynomial.legendre.leggauss(points)
    nudged = start + np.multiply.outer((nodes + 1) / 2, moves.sum(axis=0))[:, None]
    nudged = nudged + _NUDGE * np.concatenate([np.zeros_like(moves[:1]), moves[:count]])
    values = predict(nudged.reshape(-1, len(start)))
    values = values.reshape(*nudged.shape[:3], *values.shape[1:])
    return np.tensordot(weights / 2, values[:, 1:] - values[:, :1], axes=1) / _NUDGE


def summing_to(totals: Floats, parts: Floats) -> Floats:
    """`parts` (regions, ...), with what they lack of their `totals` shared out by their sizes."""
    sizes = np.abs(parts)
    sizes[:, ~sizes.any(axis=0)] = 1
    return parts + (totals - parts.sum(axis=0)) * sizes / sizes.sum(axis=0)


def _shared_out(predict: Rows, start: Floats, moves: Floats, bands: int, thorough: bool) -> Floats:
    """`walk`, in which the first `bands` moves go as one, and share that part by their slopes."""
    if bands < 2:
        return walk(predict, start, moves, both_ways=thorough)
    together = np.concatenate([moves[:bands].sum(axis=0, keepdims=True), moves[bands:]])
    parts = walk(predict, start, together, both_ways=len(together) > 1)
    slopes = _integrated_slopes(predict, start, moves, bands, 2 if thorough else 1)
    return np.concatenate([summing_to(parts[0], slopes), parts[1:]])


@dataclass(frozen=True)
class _Opened:
    """A member cut in two, at the last point where each column still belongs to one region."""

    before: Rows
    regions: Indices  # of each of those columns
    mean: Floats  # the mean sample in them
    after: Rows  # of the columns, or of their projection if there is one
    projection: Floats | None = None  # an affine step that follows, taken once a region
    offset: Floats | float = 0.0

    @classmethod
    def of(cls, member: FittedCandidate, centre: Floats, regions: Indices) -> Self:
        """`centre` is the mean of the columns that go through the steps, which have `regions`."""
        cut, places = last_known(member.steps, np.arange(len(centre), dtype=float))
        rest, estimator = member.steps[cut:], member.estimator
        widths = member.covariates.widths_ if member.covariates else np.zeros(0, np.intp)
        beside = regions.max(initial=-1) + 1 + np.repeat(np.arange(len(widths)), widths)
        regions = np.r_[regions[np.rint(places).astype(np.intp)], beside]
        mean = np.r_[apply_steps(member.steps[:cut], centre[None])[0], np.zeros(len(beside))]

        def before(X: Floats) -> Floats:
            own, coded = member.split(X)
            return np.hstack([apply_steps(member.steps[:cut], own), coded])

        def remaining(Z: Floats) -> Floats:
            own, coded = np.hsplit(Z, [len(places)])
            return np.hstack([apply_steps(rest, own), coded])

        def predict(rows: Floats) -> Floats:
            return member.coder.predict(estimator, rows)

        if not rest and type(estimator) is RelevanceGP:
            return cls(before, regions, mean, predict).at_views(member)
        if len(rest) == 1 and type(rest[0]) is Whitening:
            from scipy.linalg import block_diag

            projection = block_diag(rest[0].projection_, np.eye(len(beside)))
            offset = remaining(mean[None])[0] - mean @ projection
            return cls(before, regions, mean, predict, projection, offset)
        return cls(before, regions, mean, (lambda Z: predict(remaining(Z))) if rest else predict)

    def at_views(self, member: FittedCandidate) -> Self:
        """`RelevanceGP` takes derivatives of its own, so it is cut after those."""
        fitted, process = member.estimator.blocks_, member.estimator.process_
        sources, projection, offset = fitted.unfolding()
        widths = fitted.widths

        def after(rows: Floats) -> Floats:
            scores, place = np.hsplit(rows, [widths.sum()])
            return member.coder.decode(process.predict(Features(scores, widths, place)))

        return type(self)(
            lambda X: fitted.unfolded(self.before(X)),
            self.regions[sources],
            fitted.unfolded(self.mean[None])[0],
            after,
            projection,
            offset,
        )

    @property
    def start(self) -> Floats:
        return self.mean if self.projection is None else self.mean @ self.projection + self.offset

    def contributions(self, X: Floats, count: int, by_slopes: int, thorough: bool) -> Floats:
        """(`count` regions, rows, ...), of which the first `by_slopes` get slopes."""
        start, used, parts = self.start, np.unique(self.regions), []
        for block in blocks(len(X), max(1, _BLOCK_VALUES // (2 * len(used) * len(start)))):
            distances = self.before(X[block]) - self.mean
            moves = np.zeros((len(used), len(distances), len(start)))
            for move, own in zip(moves, self.regions == used[:, None], strict=True):
                if self.projection is None:
                    move[:, own] = distances[:, own]
                else:
                    move[:] = distances[:, own] @ self.projection[own]
            parts.append(
                _shared_out(self.after, start, moves, int((used < by_slopes).sum()), thorough)
            )
        found = np.concatenate(parts, axis=1)
        spread_out = np.zeros((count, *found.shape[1:]))
        spread_out[used] = found
        return spread_out


def contributions(
    members: Sequence[FittedCandidate],
    combination: Combination,
    X: Floats,
    centre: Floats,
    regions: Indices,
    *,
    spectral: bool,
) -> tuple[Floats, Floats]:
    """The baseline, and the contributions with shape (regions and covariates, rows[, classes]).

    `centre` and `regions` have a value for each column of `X` but the covariates. The parts of
    members that are left out are missing, until `summing_to` shares them out.
    """
    shares = np.abs(combination.shares) / np.abs(combination.shares).sum()
    smooth = np.array([isinstance(member.estimator, _SMOOTH) for member in members])
    rough = np.flatnonzero(~smooth)[np.argsort(shares[~smooth], kind="stable")]
    left_out = rough[shares[rough].cumsum() <= _LEFT_OUT_SHARE]
    coder = members[0].covariates
    own = int(regions.max(initial=-1)) + 1
    count = own + (len(coder.widths_) if coder else 0)
    with config_context(transform_output="default"):
        opened = [_Opened.of(member, centre, regions) for member in members]
        starts = np.array([each.after(each.start[None])[0] for each in opened])
        moves = np.zeros((count, len(X), *starts.shape))
        for at in np.delete(np.arange(len(members)), left_out):
            by_slopes = own if spectral and smooth[at] else 0
            moves[:, :, at] = opened[at].contributions(
                X, count, by_slopes, shares[at] >= _MINOR_SHARE
            )

    def combined(rows: Floats) -> Floats:
        return combination.combine(rows.reshape(-1, *starts.shape).swapaxes(0, 1))

    start = starts.ravel()
    return combined(start)[0], walk(combined, start, moves.reshape(count, len(X), -1))
