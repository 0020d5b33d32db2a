"""Growing a tree of a random forest, and finding rows' leaves (Breiman et al. 1984).

Each column's rows are sorted once for the whole forest. A split keeps that order on both its sides,
so no node sorts anything.

A row adds its `amount` to one `slot` of a node's totals: a number to the only slot, or 1 to its
class. Raising Σ total² / rows then lowers the squared error and the Gini impurity alike.
"""

import numpy as np

from terracal.arrays import Floats, Indices
from terracal.compiling import compiled

LEAF = -1
_TIE = 1 + 1e-12  # gives a tie to the earlier cut whatever the rounding


@compiled(nogil=True, error_model="numpy", inline="always")
def _best_cut(
    values: np.ndarray,
    rows: np.ndarray,
    counts: Floats,
    slots: np.ndarray,
    amounts: Floats,
    totals: Floats,
    left: Floats,
    drawn: float,
    leaf: int,
    best: float,
) -> tuple[float, int]:
    """The gain, and how many of the sorted `rows` go left. That is 0 if no cut beats `best`."""
    cut, count, left_squares, right_squares = 0, 0.0, 0.0, 0.0
    for slot in range(len(totals)):
        left[slot] = 0
        right_squares += totals[slot] ** 2
    for at in range(len(rows) - leaf):
        row = rows[at]
        slot, amount = slots[row], amounts[row]
        left_squares += amount * (2 * left[slot] + amount)
        right_squares -= amount * (2 * (totals[slot] - left[slot]) - amount)
        left[slot] += amount
        count += counts[row]
        gain = left_squares / count + right_squares / (drawn - count)
        if gain > best * _TIE and at + 1 >= leaf and values[row] < values[rows[at + 1]]:
            best, cut = gain, at + 1
    return best, cut


@compiled(nogil=True, inline="always")
def _divide(order: np.ndarray, first: int, end: int, right: np.ndarray, spare: np.ndarray) -> None:
    """Move a node's rows that go `right` behind the others, in the order of every column."""
    for column in range(len(order)):
        kept, moved = np.uintp(first), np.uintp(0)
        for at in range(np.uintp(first), np.uintp(end)):
            order[column, kept] = spare[moved] = row = order[column, at]
            moved += np.uintp(right[row])
            kept += np.uintp(1) - np.uintp(right[row])
        for at in range(moved):
            order[column, kept + at] = spare[at]


@compiled(nogil=True, error_model="numpy")
def grow(
    columns: np.ndarray,
    ranking: np.ndarray,
    counts: Floats,
    slots: np.ndarray,
    amounts: Floats,
    outputs: int,
    tried: int,
    leaf: int,
    seed: int,
) -> tuple[np.ndarray, Floats, np.ndarray, Floats]:
    """A tree on the rows that were drawn, each `counts` times. `ranking` sorts the `columns`.

    Gives each node's column, threshold and link, and each leaf's means. A link is the number of the
    left child, which the right one follows; or for a `LEAF`, its number among the leaves.
    """
    np.random.seed(seed)  # noqa: NPY002  # Numba's own generator, one a thread
    width, size = len(columns), np.count_nonzero(counts)
    order = np.empty((width, size + 1), np.uint32)
    for column in range(width):
        kept = 0
        for row in ranking[column]:
            order[column, kept] = row
            kept += counts[row] > 0
    split_on, thresholds = np.full(2 * size, LEAF, np.int32), np.zeros(2 * size)
    links, means = np.zeros(2 * size, np.int32), np.empty((size, outputs))
    spans, shuffled = np.empty((2 * size, 2), np.intp), np.arange(width)
    right, spare = np.zeros(len(counts), np.uint8), np.empty(size + 1, np.uint32)
    totals, left, weighted = np.empty(outputs), np.empty(outputs), amounts * counts
    spans[0, 0], spans[0, 1], node, nodes, leaves = 0, size, 0, 1, 0
    while node < nodes:
        first, end = spans[node, 0], spans[node, 1]
        totals[:], drawn, mixed, one = 0, 0.0, False, order[0, first]
        for row in order[0, first:end]:
            totals[slots[row]] += weighted[row]
            drawn += counts[row]
            mixed |= (slots[row] != slots[one]) | (amounts[row] != amounts[one])
        best, cut, varied = -1.0, 0, False
        for at in range(width if mixed and end - first >= 2 * leaf else 0):
            if at >= tried and varied:  # constant columns alone do not end the search
                break
            other = at + int(np.random.random() * (width - at))  # noqa: NPY002
            shuffled[at], shuffled[other] = shuffled[other], shuffled[at]
            values, rows = columns[shuffled[at]], order[shuffled[at], first:end]
            if values[rows[0]] < values[rows[-1]]:
                varied = True
                best, found = _best_cut(
                    values, rows, counts, slots, weighted, totals, left, drawn, leaf, best
                )
                if found:
                    cut, split_on[node] = found, shuffled[at]
        if cut:
            values, rows = columns[split_on[node]], order[split_on[node], first:end]
            thresholds[node] = (np.float64(values[rows[cut - 1]]) + values[rows[cut]]) / 2
            for at in range(len(rows)):
                right[rows[at]] = at >= cut
            # Sides that are too small to split need only their rows, which one column lists.
            needed = width if max(cut, len(rows) - cut) >= 2 * leaf else 1
            _divide(order[:needed], first, end, right, spare)
            spans[nodes, 0], spans[nodes, 1] = first, first + cut
            spans[nodes + 1, 0], spans[nodes + 1, 1] = first + cut, end
            links[node], nodes = nodes, nodes + 2
        else:
            for slot in range(outputs):
                means[leaves, slot] = totals[slot] / drawn
            links[node], leaves = leaves, leaves + 1
        node += 1
    return split_on[:nodes], thresholds[:nodes], links[:nodes], means[:leaves]


@compiled(nogil=True, boundscheck=True)  # the arrays may come from a damaged model
def add_predictions(X: np.ndarray, nodes: tuple, starts: Indices, totals: Floats) -> None:
    """Add to `totals` the leaf of each row in each tree, whose first node and leaf are `starts`."""
    split_on, thresholds, links, means = nodes
    for tree in range(len(starts)):
        root, first_leaf = starts[tree, 0], starts[tree, 1]
        for row in range(len(X)):
            node = np.uintp(root)
            while split_on[node] != LEAF:
                beyond = X[row, np.uintp(split_on[node])] > thresholds[node]
                node = np.uintp(root + links[node] + beyond)
            for slot in range(totals.shape[1]):
                totals[row, slot] += means[first_leaf + links[node], slot]
