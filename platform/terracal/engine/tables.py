"""A campaign's results as tables, and as the summary."""

from collections.abc import Iterable
from importlib.metadata import version
from platform import python_version
from typing import Any

import numpy as np
import pandas as pd

from terracal import __version__
from terracal.arrays import Floats, Indices
from terracal.campaign.cohorts import Cohort, Scheme
from terracal.campaign.dataset import Target
from terracal.campaign.plan import Plan
from terracal.credentials import redact
from terracal.engine.results import Result, meeting_goal
from terracal.engine.selection import CHAMPION
from terracal.engine.study import TargetResult
from terracal.evaluation import confusion_matrix, quality_band
from terracal.models import Outcome
from terracal.store.summary import FORMAT, Summary, TargetSummary

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "optuna", "distributed", "mlflow", "skops")
_TRIALS_FIRST = ("score", "state", "folds_done")

# Outcomes, each with its scheme and its place in that scheme.
Numbered = list[tuple[Scheme, int, Outcome]]


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"terracal": __version__, "python": python_version()} | libraries


def _ids(plan: Plan, cohort: Cohort, rows: Indices) -> pd.api.extensions.ExtensionArray:
    return pd.array(plan.dataset.table.ids[cohort.rows], dtype="str").take(rows)


def _values(plan: Plan, result: Result, rows: Indices, predicted: Floats) -> dict[str, Any]:
    target, ids = result.target, _ids(plan, result.cohort, rows)
    if not target.classes:
        return {"id": ids, "observed": target.y[rows], "predicted": predicted}
    labels = np.array(target.classes, object)
    return {
        "id": ids,
        "observed": labels[target.y[rows]],
        "predicted": labels[predicted.argmax(axis=1)],
    }


def assessed_predictions(plan: Plan, result: Result) -> pd.DataFrame:
    rows, predicted, folds = result.assessed
    return pd.DataFrame(
        {"target": result.target.name} | _values(plan, result, rows, predicted) | {"fold": folds}
    )


def _labels(splits: Iterable[tuple[Scheme, int]], sizes: Iterable[int]) -> dict[str, Any]:
    schemes, indices = zip(*splits, strict=True)
    owner = np.repeat(np.arange(len(indices)), list(sizes))
    return {"scheme": pd.array(schemes, dtype="str").take(owner), "split": np.take(indices, owner)}


def split_predictions(plan: Plan, result: Result, outcomes: Numbered) -> pd.DataFrame:
    """Each split's test rows."""
    tests = [result.cohort.sides(scheme, index)[1] for scheme, index, _ in outcomes]
    predicted = np.concatenate([outcome.test for *_, outcome in outcomes])
    labels = _labels((each[:2] for each in outcomes), map(len, tests))
    return pd.DataFrame(labels | _values(plan, result, np.concatenate(tests), predicted))


def trials(outcomes: Numbered) -> pd.DataFrame:
    """Each trial's inner `score`, its `state`, the `folds_done` and its parameters."""
    sizes = [len(outcome.trials["score"]) for *_, outcome in outcomes]
    columns = _labels((each[:2] for each in outcomes), sizes)
    columns["trial"] = np.concatenate([np.arange(size) for size in sizes])
    for name in sorted(outcomes[0][2].trials, key=lambda name: name not in _TRIALS_FIRST):
        columns[name] = [value for *_, outcome in outcomes for value in outcome.trials[name]]
    return pd.DataFrame(columns)


def split_rows(plan: Plan, cohort: Cohort, splits: list[tuple[Scheme, int]]) -> pd.DataFrame:
    """Each split's rows, with their `role` and, for training rows, their `inner_fold`."""
    drawn = [cohort.split(*split) for split in splits]
    rows = np.concatenate([np.r_[split.train, split.test] for split in drawn])
    folds = np.concatenate([np.r_[split.folds, np.full(len(split.test), -1)] for split in drawn])
    sizes = [len(split.train) + len(split.test) for split in drawn]
    # In the data's order, the ids repeat from split to split, and compress to almost nothing.
    order = np.argsort(rows + len(cohort.rows) * np.repeat(range(len(sizes)), sizes), kind="stable")
    rows, folds = rows[order], folds[order]
    return pd.DataFrame(
        _labels(splits, sizes)
        | {
            "id": _ids(plan, cohort, rows),
            "role": pd.array(["train", "test"], dtype="str").take((folds < 0).astype(int)),
            "inner_fold": pd.arrays.IntegerArray(folds, folds < 0),
        }
    )


def leaderboard(plan: Plan, results: list[TargetResult]) -> pd.DataFrame:
    """A row a target and candidate, best assessed first, and failures last."""
    rows: list[dict[str, Any]] = []
    for result in results:
        ranked = sorted(result.contenders, key=lambda each: -each.merit)
        rows += [
            {"target": result.target.name, "candidate": each.name}
            | each.figures(plan.campaign.resampling.goal)
            | {"champion": each.name == result.champion_name, "status": "ok", "error": ""}
            for each in ranked
        ]
        rows += [
            {"target": result.target.name, "candidate": failure.candidate.name}
            | {"champion": False, "status": "failed", "error": failure.reason}
            for failure in result.failures
        ]
    table = pd.DataFrame(rows)
    last = ["champion", "status", "error"]
    return table[[*table.columns.difference(last, sort=False), *last]]


def confusion(target: Target, result: Result) -> pd.DataFrame:
    """Observed classes down, predicted classes across."""
    rows, predicted, _ = result.assessed
    counts = confusion_matrix(target.y[rows], predicted.argmax(axis=1), len(target.classes))
    return pd.DataFrame(counts, pd.Index(target.classes, name="observed"), target.classes)


def _optimistic(plan: Plan, result: TargetResult) -> dict[str, Any] | None:
    if (best := result.optimistic) is None:
        return None
    goal, figures = plan.campaign.resampling.goal, dict(best.figures)
    index = figures.pop("split")
    test = best.result.cohort.sides("resampling", index)[1]
    return {
        "note": "The best split, chosen for its score. It understates the error on new samples."
        if len(best.result.resampling) > 1
        else "The best single candidate on one split, chosen for its score there.",
        "candidate": best.result.name,
        "iteration": index,
        "iterations": len(best.result.resampling),
        "goal_met": goal and bool(len(meeting_goal(best.result.resampling, goal))),
        **figures,
        "test_ids": list(_ids(plan, best.result.cohort, test)),
    }


def _target_summary(plan: Plan, result: TargetResult) -> TargetSummary:
    target, champion = result.target, result.champion
    assessment: dict[str, Any] = champion.metrics | champion.intervals
    if target.classes:
        assessment |= {
            "classes": target.classes,
            "confusion": confusion(target, champion).to_numpy(),
        }
    else:
        assessment["quality"] = quality_band(assessment["rpd"])
    assessment |= {
        "method": plan.campaign.assessment_method,
        "n": len(champion.assessed[0]),
        "splits": len(champion.assessment),
        "champions": [outcome.params[CHAMPION] for outcome in champion.assessment],
    }
    shares = zip(champion.members, champion.combination.shares, strict=True)
    return {
        "kind": "classification" if target.classes else "regression",
        "n": len(target.y),
        "n_independent": len(champion.cohort.strata),
        "n_missing": plan.dataset.rows_read - len(target.y),
        "n_below_detection": target.below_detection,
        "champion": result.champion_name,
        "members": {m.name: {"weight": share, "params": m.final.params} for m, share in shares},
        "assessment": assessment,
        "optimistic": _optimistic(plan, result),
        "importance": {row.predictor: row.importance for row in result.importance.itertuples()},
        "failed": {failure.candidate.name: failure.reason for failure in result.failures},
        "model_uri": "",  # known once the model is saved
    }


def summary(plan: Plan, results: list[TargetResult], notes: list[str]) -> Summary:
    dataset = plan.dataset
    return {
        "format": FORMAT,
        "name": plan.campaign.title,
        "key": plan.key,
        "run_id": None,
        "ui_link": None,
        "targets": {result.target.name: _target_summary(plan, result) for result in results},
        "data": {
            "source": redact(dataset.table.source),
            "digest": dataset.digest,
            "rows": dataset.rows_read,
            "predictors": dataset.predictor_count,
            "excluded": plan.campaign.data.exclude,
        },
        "notes": notes,
        "campaign": plan.campaign.stated(),
        "versions": versions(),
    }
