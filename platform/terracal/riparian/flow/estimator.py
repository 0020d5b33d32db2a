"""The maximum-likelihood information flow of a linear system (Liang 2014, 2015 and 2021).

Regress each variable's rate of change on all variables, with an intercept, over N rows. With the
slopes a, the residual sums of squares Q and the covariance C:

    T(j→i) = a_ij · C_ij / C_ii                               in nats per unit of the order
    SE     = |C_ij / C_ii| · sqrt(Q_i / N · (C⁻¹)_jj / (N − 1))
    τ      = T / (|a_ii| + Σ_j |T(j→i)| + Q_i · Δt / (2N · C_ii))

The code printed with the river paper computes T(i→j) under the name of T(j→i).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from terracal.arrays import Floats
from terracal.errors import InputError

_DEPENDENT = 1e-7  # what a variable must have, as a share of its spread, that the others lack


@dataclass(frozen=True)
class Flows:
    """Matrices with sources down and targets across. The diagonal is each target's own term."""

    flow: Floats
    std_error: Floats
    normalized: Floats
    p: Floats  # Liang's normal test
    p_exact: Floats  # Student's test of the same slope, which holds with few rows too
    noise_share: Floats  # by target
    rows: int


def information_flow(
    now: Floats,
    later: Floats,
    step: float = 1.0,
    difference: int = 1,
    names: Sequence[str] | None = None,
) -> Flows:
    """`later` holds, for each row of `now`, the variables `difference` steps of `step` on."""
    rows, count = now.shape
    names = names or [f"column {number}" for number in range(1, count + 1)]
    if rows < count + 3:
        raise InputError(
            f"Too few rows to conclude anything: {count} variables need at least {count + 3} "
            f"complete pairs of successive rows, and there are {rows}. Choose fewer sources, "
            "or --method by-width or bivariate."
        )
    if (flat := np.ptp(now, axis=0) <= 1e-13 * np.abs(now).max(axis=0)).any():
        raise InputError(f"{names[flat.argmax()]} does not vary, so it has no flow. Leave it out.")
    # The flow is free of units, so scaling costs nothing and keeps the regression well posed.
    centred = now - now.mean(axis=0)
    scale = np.linalg.norm(centred, axis=0)
    centred /= scale
    rates = (later - now) / (difference * step * scale)
    rates -= rates.mean(axis=0)
    basis, triangle = np.linalg.qr(centred)
    if (dependent := np.abs(np.diag(triangle)) < _DEPENDENT).any():
        raise InputError(
            f"{names[dependent.argmax()]} follows exactly from other columns, as shares that sum "
            "to 1 do, so their flows cannot be told apart. Leave it out, or use --method bivariate."
        )
    inverse, explained = linalg.solve_triangular(triangle, np.eye(count)), basis.T @ rates
    slopes, squares = inverse @ explained, ((rates - basis @ explained) ** 2).sum(axis=0)
    if (exact := np.sqrt(squares) * difference * step < 1e-9).any():
        raise InputError(
            f"{names[exact.argmax()]} changes without noise, as a counter or a coordinate does, "
            "so no flow into it can be tested. Leave it out."
        )
    correlations = triangle.T @ triangle
    slope_errors = np.sqrt(np.outer((inverse**2).sum(axis=1), squares / rows))
    flow = slopes * correlations
    noise = squares * step * (rows - 1) / (2 * rows)
    total = np.abs(flow).sum(axis=0) + noise
    z, freedom = np.abs(slopes / slope_errors), rows - count - 1
    return Flows(
        flow,
        np.abs(correlations) * slope_errors,
        flow / total,
        2 * special.ndtr(-z),
        2 * special.stdtr(freedom, -z * np.sqrt(freedom / rows)),
        noise / total,
        rows,
    )


def holm(p: Floats) -> Floats:
    """Holm's adjusted p-values, which bound the chance of any false flow under any dependence."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
