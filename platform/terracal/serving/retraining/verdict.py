"""Whether a challenger replaces the champion. Arrays in, a decision out.

Beating the champion on the new rows is not enough: a model that has seen corrupt labels predicts
more of them better than one that has not. So the new labels must be predictable at all, on the
champion's scale, and learning them must not have spoilt the old rows.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import stdtrit

from terracal.arrays import Floats, Indices
from terracal.evaluation import lead

FEWEST_SAMPLES = 10
_SURE, _VERY_SURE = 0.95, 0.995
# Ratios of errors on the old rows: a loss that counts if it is sure, and one that always does.
_REAL_LOSS, _GROSS_LOSS = 1.1, 1.5
# Ratios of means on the new rows: one that counts if it explains the errors, and one regardless.
_ODD_SCALE, _GROSS_SCALE = 1.5, 5.0


@dataclass(frozen=True, eq=False)
class Contest:
    """Both models' predictions of rows that neither was trained on. Classes are labels."""

    observed: np.ndarray
    champion: np.ndarray
    challenger: np.ndarray
    groups: Indices

    @property
    def classes(self) -> bool:
        return self.observed.dtype.kind != "f"

    @property
    def samples(self) -> int:
        return len(np.unique(self.groups))

    @cached_property
    def losses(self) -> dict[str, Floats]:
        """The `baseline` is these rows' own mean or commonest class, which no shuffle disturbs."""
        y = self.observed
        if self.classes:
            labels, counts = np.unique(y, return_counts=True)
        baseline = labels[counts.argmax()] if self.classes else y.mean()
        predictions = {"champion": self.champion, "challenger": self.challenger}
        return {
            name: (each != y).astype(float) if self.classes else np.square(each - y)
            for name, each in (predictions | {"baseline": baseline}).items()
        }

    def error(self, name: str) -> float:
        """The RMSE, or the share of wrong classes."""
        mean = float(self.losses[name].mean())
        return mean if self.classes else math.sqrt(mean)

    def beats(self, winner: str, loser: str, confidence: float) -> bool:
        """A one-sided paired t test."""
        needed = stdtrit(self.samples - 1, confidence)
        return bool(lead(self.losses[winner], self.losses[loser], self.groups) > needed)

    def told(self, rival: str = "champion") -> str:
        measure = "error rate" if self.classes else "RMSE"
        return f"{measure} {self.error('challenger'):.3g} against {self.error(rival):.3g}"

    def figures(self) -> dict[str, Any]:
        errors = {f"{name}_error": self.error(name) for name in self.losses} if self.samples else {}
        return {"rows": len(self.observed), "samples": self.samples} | errors


@dataclass(frozen=True)
class Verdict:
    decision: str  # promoted, kept or unchanged
    cause: str  # for programs
    reason: str  # for people


def kept(cause: str, reason: str) -> Verdict:
    return Verdict("kept", cause, reason)


def unit_factor(observed: Floats, predicted: Floats, usual_error: float) -> float | None:
    """The factor by which new labels are off the champion's scale, if they look like another unit.

    A flexible model can learn two units from batches that differ in their predictors, and so pass
    every other check.
    """
    # A level below the champion's error cannot be told from zero, so only a rise from it counts.
    level = max(float(predicted.mean()), usual_error)
    if level <= 0 or observed.mean() <= (level if level == usual_error else 0):
        return None
    factor = float(observed.mean() / level)
    size = max(factor, 1 / factor)
    converted = observed / factor
    error = float(np.sqrt(np.mean(np.square(converted - predicted))))
    explained = error < min(_GROSS_LOSS * usual_error, 0.8 * converted.std())
    return factor if size > _GROSS_SCALE or (size > _ODD_SCALE and explained) else None


def _has_lost(old: Contest) -> bool:
    challenger, champion = old.error("challenger"), old.error("champion")
    if not old.classes and challenger > _GROSS_LOSS * champion:
        return True
    return challenger > _REAL_LOSS * champion and old.beats("champion", "challenger", _SURE)


def judge(new: Contest, old: Contest, *, factor: float | None, other_grounds: bool) -> Verdict:
    """`other_grounds` says that the data changed in a way that the `new` rows cannot test."""
    if factor is not None:
        return kept(
            "unit",
            f"The new labels average {factor:.3g} times the champion's predictions. "
            "Check their unit; if they are right, promote with --force.",
        )
    if old.samples < FEWEST_SAMPLES:
        return kept(
            "thin",
            f"Only {old.samples} unchanged samples were tested by both assessments, and "
            f"{FEWEST_SAMPLES} are needed to show that nothing was lost.",
        )
    on_old = f"{old.samples} old samples ({old.told()})"
    if new.samples < FEWEST_SAMPLES:
        if other_grounds and old.beats("challenger", "champion", _VERY_SURE):
            return Verdict("promoted", "repaired", f"It is clearly better on {on_old}.")
        return kept(
            "thin",
            f"The assessment tested {new.samples} new samples, and {FEWEST_SAMPLES} are needed."
            + other_grounds * f" Nor is the challenger clearly better on {on_old}.",
        )
    if not new.beats("challenger", "baseline", _SURE):
        return kept(
            "no_skill",
            f"On {new.samples} new samples the challenger is not clearly better than their "
            f"{'commonest class' if new.classes else 'mean'} ({new.told('baseline')}). "
            "Check that their labels belong to them.",
        )
    if _has_lost(old):
        return kept("loss", f"The challenger is worse on {on_old}.")
    on_new = f"{new.samples} new samples ({new.told()})"
    if new.error("challenger") >= new.error("champion"):
        return kept("no_gain", f"The challenger is no better on {on_new}.")
    return Verdict(
        "promoted", "better", f"It is better on {on_new}, with no real loss on {on_old}."
    )
