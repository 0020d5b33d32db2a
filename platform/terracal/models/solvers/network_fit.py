"""The weights of a network with one hidden layer, by L-BFGS (Nocedal and Wright 2006, chapter 7).

A search fits hundreds of small networks, and a library's optimiser spends nine tenths of each step
in Python. Arrays have a column for each sample. The last input is 1, for the biases.
"""

import numpy as np

from terracal.arrays import Floats
from terracal.compiling import compiled

_MEMORY, _MOST_HALVINGS = 10, 40
_ENOUGH_DESCENT, _NO_PROGRESS = 1e-4, 2.2e-9


@compiled(nogil=True, fastmath=True, error_model="numpy", inline="always")
def _logistic(x: float) -> float:
    """To 1e-10, by arithmetic alone, which compiles to vector instructions as `exp` does not."""
    small, power = min(max(-x, -36.0), 36.0) / 256, 1.0
    for degree in range(8, 0, -1):
        power = 1 + power * small / degree
    for _ in range(8):
        power *= power
    return 1 / (1 + power)


@compiled(nogil=True, fastmath=True, error_model="numpy")
def _activate(sums: Floats, slopes: Floats, activation: str) -> None:
    """Replace the `sums` by the units' values, and fill in their `slopes`."""
    if activation == "tanh":
        for at in range(len(sums)):
            sums[at] = 2 * _logistic(2 * sums[at]) - 1
            slopes[at] = 1 - sums[at] ** 2
    elif activation == "logistic":
        for at in range(len(sums)):
            sums[at] = _logistic(sums[at])
            slopes[at] = sums[at] * (1 - sums[at])
    else:
        for at in range(len(sums)):
            slopes[at] = sums[at] > 0
            sums[at] = max(sums[at], 0.0)


@compiled(nogil=True, fastmath=True, error_model="numpy")
def loss_and_gradient(
    packed: Floats,
    inputs: Floats,
    targets: Floats,
    shares: Floats,
    penalties: Floats,
    hidden: int,
    activation: str,
) -> tuple[float, Floats]:
    """Half the squared error of one output, or the cross-entropy of several, with the penalty.

    `packed` holds the hidden layer's weights and then the output's. `shares` are the samples'.
    """
    outputs, samples = targets.shape
    cut = hidden * len(inputs)
    inner, outer = packed[:cut].reshape(hidden, -1), packed[cut:].reshape(outputs, -1)
    units, slopes = np.empty((hidden + 1, samples)), np.empty(hidden * samples)
    units[hidden] = 1
    np.dot(inner, inputs, units[:hidden])
    _activate(units[:hidden].reshape(-1), slopes, activation)
    errors, loss = outer @ units, 0.0
    for sample in range(samples):
        if outputs == 1:
            error = errors[0, sample] - targets[0, sample]
            loss += shares[sample] * error**2 / 2
            errors[0, sample] = shares[sample] * error
            continue
        top, total = errors[:, sample].max(), 0.0
        for at in range(outputs):
            loss -= shares[sample] * targets[at, sample] * (errors[at, sample] - top)
            errors[at, sample] = np.exp(errors[at, sample] - top)
            total += errors[at, sample]
        loss += shares[sample] * np.log(total)
        for at in range(outputs):
            errors[at, sample] = shares[sample] * (errors[at, sample] / total - targets[at, sample])
    blame = (outer.T @ errors)[:hidden]
    flat = blame.reshape(-1)
    for at in range(len(flat)):
        flat[at] *= slopes[at]
    gradient = np.concatenate(((blame @ inputs.T).reshape(-1), (errors @ units.T).reshape(-1)))
    for at in range(len(packed)):
        gradient[at] += penalties[at] * packed[at]
        loss += penalties[at] * packed[at] ** 2 / 2
    return loss, gradient


@compiled(nogil=True, fastmath=True, error_model="numpy")
def _direction(gradient: Floats, moves: Floats, changes: Floats, known: int) -> Floats:
    """The two-loop recursion, over the last of the `known` moves and their changes of gradient."""
    if not known:
        return -gradient / np.sqrt(gradient @ gradient)
    direction, parts, curvatures = -gradient, np.empty(_MEMORY), np.empty(_MEMORY)
    oldest, newest = max(known - _MEMORY, 0), (known - 1) % _MEMORY
    for step in range(known - 1, oldest - 1, -1):
        at = step % _MEMORY
        curvatures[at] = moves[at] @ changes[at]
        parts[at] = part = moves[at] @ direction / curvatures[at]
        for k in range(len(direction)):
            direction[k] -= part * changes[at, k]
    direction *= curvatures[newest] / (changes[newest] @ changes[newest])
    for step in range(oldest, known):
        at = step % _MEMORY
        part = parts[at] - changes[at] @ direction / curvatures[at]
        for k in range(len(direction)):
            direction[k] += part * moves[at, k]
    return direction


@compiled(nogil=True, error_model="numpy")
def minimise(packed: Floats, problem: tuple, steps: int, tolerance: float) -> Floats:
    """The weights after at most `steps`. `problem` is the other arguments of the loss."""
    loss, gradient = loss_and_gradient(packed, *problem)
    moves, changes, known = np.empty((_MEMORY, len(packed))), np.empty((_MEMORY, len(packed))), 0
    for _ in range(steps):
        if np.abs(gradient).max() <= tolerance:
            break
        move = _direction(gradient, moves, changes, known)
        for _ in range(_MOST_HALVINGS):
            new_loss, new_gradient = loss_and_gradient(packed + move, *problem)
            if new_loss <= loss + _ENOUGH_DESCENT * (gradient @ move):
                break
            move /= 2
        else:
            break
        change, gain = new_gradient - gradient, loss - new_loss
        if move @ change > 1e-10 * (change @ change):  # or the next direction would lead uphill
            moves[known % _MEMORY], changes[known % _MEMORY] = move, change
            known += 1
        else:
            known = 0
        packed, loss, gradient = packed + move, new_loss, new_gradient
        if gain <= _NO_PROGRESS * max(loss, 1.0):
            break
    return packed
