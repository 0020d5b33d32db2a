"""The flows of a table, tested together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from terracal.data import Table
from terracal.data.assembly import listing
from terracal.errors import InputError
from terracal.riparian.flow.estimator import holm, information_flow
from terracal.riparian.flow.ordering import find_order

MOST_VARIABLES = 500
_FEWEST_ROWS, _ROWS_A_VARIABLE = 50, 10
_WITH_WIDTH = re.compile(r"(.+)_(\d+(?:\.\d+)?)m")


@dataclass(frozen=True)
class Analysis:
    flows: pd.DataFrame
    summary: dict[str, Any]


def split_width(name: str) -> tuple[str, float | None]:
    """`idlcd_building_30m` as its name and its width."""
    found = _WITH_WIDTH.fullmatch(name)
    return (found[1], float(found[2])) if found else (name, None)


def _columns(table: Table, patterns: Sequence[str], free: list[str], notes: list[str]) -> list[str]:
    """A named column is taken as it is; a pattern passes over text and constant columns."""
    names: list[str] = []
    for pattern in patterns:
        if "*" not in pattern:
            names.append(table.name(pattern))
            continue
        found = [name for name in free if fnmatchcase(name, pattern) and table.is_numeric(name)]
        if not found:
            raise InputError(f"{table.source} has no column of numbers that matches '{pattern}'.")
        flat = [name for name in found if pd.Series(table.numbers(name)).nunique() < 2]
        if flat and (note := f"Left out, since they do not vary: {listing(flat)}.") not in notes:
            notes.append(note)
        names += [name for name in found if name not in flat]
    return list(dict.fromkeys(names))


def _systems(sources: list[str], targets: list[str], method: str) -> list[list[str]]:
    """The sets of variables that are regressed together."""
    if method == "bivariate":
        pairs = {frozenset(pair): list(pair) for pair in product(sources, targets)}
        return [pair for members, pair in pairs.items() if len(members) == 2]
    if method == "multivariate":
        return [list(dict.fromkeys(sources + targets))]
    by_width: dict[float, list[str]] = {}
    for name in sources:
        if (width := split_width(name)[1]) is None or name in targets:
            raise InputError(
                "--method by-width needs --targets, and other --sources that end in a width, "
                f"such as 'idlcd_*'. '{name}' does not fit."
            )
        by_width.setdefault(width, []).append(name)
    return [names + targets for names in by_width.values()]


def analyse(
    table: Table,
    order: str,
    *,
    sources: Sequence[str] = ("*",),
    targets: Sequence[str] = ("*",),
    method: str = "multivariate",
    difference: int = 1,
    uneven: str = "refuse",
    log: Sequence[str] = (),
    alpha: float = 0.05,
) -> Analysis:
    """The flow from each source to each target, which are column names or patterns with `*`.

    "multivariate" conditions on all of them, "by-width" on the targets and the sources of the same
    width, and "bivariate" on none. Pairs of rows with an empty cell are left out.
    """
    order, notes = table.name(order), list(table.notes)
    sequence = find_order(table, order, difference, uneven)
    free = [name for name in table.columns if name not in (order, table.id_column)]
    sources, targets = (_columns(table, typed, free, notes) for typed in (sources, targets))
    names = list(dict.fromkeys(sources + targets))
    if order in names:
        raise InputError(f"{order} is the order, and cannot be a source or a target too.")
    if not (sources and targets and 2 <= len(names) <= MOST_VARIABLES):
        raise InputError(
            f"A flow needs a source and a target, and at most {MOST_VARIABLES} columns of numbers "
            f"that vary. {table.source} gives {len(names)}."
        )
    values = {name: table.numbers(name) for name in names}
    for name in _columns(table, log, names, notes):
        if name not in values:
            raise InputError(f"--log names {name}, which is neither a source nor a target.")
        if (refused := values[name] <= 0).any():
            raise InputError(f"{table.place(refused.argmax(), name)}: --log needs values above 0.")
        values[name] = np.log(values[name])

    found, needed, fewest = {}, _FEWEST_ROWS, len(sequence.now)
    wanted = dict.fromkeys(pair for pair in product(sources, targets) if pair[0] != pair[1])
    for system in _systems(sources, targets, method):
        columns = np.column_stack([values[name] for name in system])
        now, later = columns[sequence.now], columns[sequence.later]
        whole = np.isfinite(now + later).all(axis=1)
        try:
            flows = information_flow(now[whole], later[whole], sequence.step, difference, system)
        except InputError as error:
            raise InputError(f"{table.source}: {error}") from None
        needed, fewest = max(needed, _ROWS_A_VARIABLE * len(system)), min(fewest, flows.rows)
        parts = (flows.flow, flows.std_error, flows.normalized, flows.p, flows.p_exact)
        for (j, source), (i, target) in product(enumerate(system), repeat=2):
            if (source, target) in wanted:
                found[source, target] = (*(part[j, i] for part in parts), flows.rows)

    frame = pd.DataFrame(
        [(*pair, *found[pair]) for pair in wanted],
        columns=["source", "target", "flow", "std_error", "normalized", "p", "p_adjusted", "n"],
    )
    frame["p_adjusted"] = holm(frame["p_adjusted"].to_numpy())
    frame.insert(7, "significant", frame["p_adjusted"] < alpha)
    if lost := len(sequence.now) - fewest:
        notes.append(f"Up to {lost} pairs of rows were left out for their empty cells.")
    if difference > 1:
        notes.append("Differences over several steps overlap, so the p-values are too small.")
    if fewest < needed:
        notes.append(
            f"Too few rows to conclude anything: {fewest} pairs of successive rows, where about "
            f"{needed} are needed. A flow that is not significant may well exist."
        )
    summary = {
        "method": method,
        "order": order,
        "step": sequence.step,
        "unit": f"nats per {sequence.unit}",
        "rows": fewest,
        "enough_rows": fewest >= needed,
        "pairs": len(frame),
        "alpha": alpha,
        "significant": frame[frame["significant"]].sort_values("p").to_dict("records"),
        "notes": notes,
    }
    return Analysis(frame, summary)
