"""Kennard-Stone selection."""

from collections.abc import Callable, Sequence

import numpy as np

from terracal.arrays import Floats, Indices, codes, squared_distances

# Distances are held in memory up to this many (512 MB); past it they are computed as needed.
_HELD_DISTANCES = 2**26
_BLOCK_ROWS = 256

# Maps a block of rows to their distances from every row.
Distances = Callable[[Indices], Floats]


def group_means(values: Floats, groups: Indices) -> Floats:
    """One row a group."""
    sizes = np.bincount(groups)
    if len(sizes) == len(values):
        return values
    order = np.argsort(groups, kind="stable")
    return np.add.reduceat(values[order], np.cumsum(sizes) - sizes) / sizes[:, None]


def euclidean(points: Floats) -> Distances:
    """Squared distances, which order points as distances do."""
    centred = points - points.mean(axis=0)
    if len(points) ** 2 <= _HELD_DISTANCES:
        return squared_distances(centred, centred).__getitem__
    return lambda rows: squared_distances(centred[rows], centred)


def _blocks(rows: Indices) -> list[Indices]:
    return [rows[start : start + _BLOCK_ROWS] for start in range(0, len(rows), _BLOCK_ROWS)]


def farthest_pair(distances: Distances, size: int) -> tuple[float, int, int]:
    """The largest distance and the two points that it separates."""
    best = (-1.0, 0, 0)
    for rows in _blocks(np.arange(size)):
        block = distances(rows)
        block[np.arange(len(rows)), rows] = -1
        row, column = divmod(int(block.argmax()), size)
        if block[row, column] > best[0]:
            first, second = sorted((int(rows[row]), column))
            best = (float(block[row, column]), first, second)
    return best


def max_min_order(
    distances: Distances, size: int, count: int, selected: Sequence[int] = ()
) -> Indices:
    """`count` more points, each the farthest from its nearest selected neighbour."""
    order = [] if len(selected) else list(farthest_pair(distances, size)[1:])
    start = np.array([*selected, *order], dtype=np.intp)
    nearest = np.full(size, np.inf)
    for rows in _blocks(start):
        np.minimum(nearest, distances(rows).min(axis=0), out=nearest)
    nearest[start] = -1
    ready: dict[int, Floats] = {}
    while len(order) < count:
        point = int(nearest.argmax())
        if point not in ready:
            # The next choices are mostly among today's farthest points: fetch them in one product.
            fetch = np.argsort(-nearest, kind="stable")[: min(_BLOCK_ROWS, count - len(order))]
            ready = dict(zip(fetch.tolist(), distances(fetch), strict=True))
        np.minimum(nearest, ready[point], out=nearest)
        nearest[point] = -1
        order.append(point)
    return np.array(order[:count], dtype=np.intp)


def kennard_stone(
    predictors: Floats,
    count: int,
    *,
    groups: np.ndarray | None = None,
    selected: Sequence[int] = (),
) -> Indices:
    """Rows in the order that Kennard and Stone (1969) select them, by Euclidean distance.

    Selection starts from the two farthest rows, or from the rows already `selected`, which are not
    returned. With `groups`, `count` groups are selected by their mean rows, and all their rows are
    returned.
    """
    numbered = np.arange(len(predictors)) if groups is None else codes(np.asarray(groups))
    points = group_means(np.asarray(predictors, float), numbered)
    taken = np.unique(numbered[list(selected)]).tolist()
    if not 0 <= count <= len(points) - len(taken):
        raise ValueError(f"cannot select {count} of {len(points) - len(taken)} samples")
    order = max_min_order(euclidean(points), len(points), count, taken)
    rank = np.full(len(points), count)
    rank[order] = np.arange(count)
    rows = np.argsort(rank[numbered], kind="stable")
    return rows[rank[numbered[rows]] < count]
