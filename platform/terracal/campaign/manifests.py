"""The manifest of a saved model: all that it needs besides its fitted members."""

from typing import Any

import numpy as np

from terracal.campaign.plan import Plan
from terracal.campaign.results import CandidateResult, CombinedResult, Result
from terracal.campaign.study import BestIteration
from terracal.ensembles import Combination
from terracal.serving.model import FORMAT

_ALONE = Combination.of(np.ones(1))


def _manifest(
    plan: Plan, result: Result, members: dict[str, str], combination: Combination
) -> dict[str, Any]:
    dataset = plan.dataset
    return {
        "format": FORMAT,
        "target": result.target.name,
        "classes": result.target.classes,
        "wavelengths": dataset.wavelengths,
        "features": dataset.features,
        "signal": dataset.table.signal,
        "axis": dataset.table.axis,
        "members": [{"name": name, "key": key} for name, key in members.items()],
        "weights": combination.weights,
        "intercept": combination.intercept,
        "assessment": result.metrics,
    }


def manifest(plan: Plan, result: Result) -> dict[str, Any]:
    """Of the model trained on all rows."""
    if isinstance(result, CandidateResult):
        return _manifest(plan, result, {result.name: result.model_key}, _ALONE)
    assert isinstance(result, CombinedResult)
    members = {member.name: member.model_key for member in result.members}
    return _manifest(plan, result, members, result.combination)


def best_iteration_manifest(plan: Plan, best: BestIteration) -> dict[str, Any]:
    return _manifest(plan, best.result, {best.result.name: best.model_key}, _ALONE)
