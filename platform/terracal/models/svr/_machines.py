"""Support vector machines on more rows than one kernel matrix should hold."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from terracal.arrays import Floats, Indices
from terracal.models._regressor import NumbersOrClasses
from terracal.models._target import ClassCoder, predict_numbers
from terracal.models.solvers.experts import Experts, needs_experts
from terracal.space import Params

# Experts would bend a linear model. It is fitted to a sample of this many times an expert's rows.
LINEAR_GAIN = 4


class ExpertMachines(NumbersOrClasses):
    """A copy of an SVR or an SVC for each of the `experts`, which are fitted already."""

    def __init__(self, machine: Any, experts: Experts, classify: bool) -> None:
        self.machine = machine
        self.experts = experts
        self.classify = classify

    def _learn_outputs(self, X: Floats, y: np.ndarray, outputs: int, weights: Floats) -> None:
        self.coder_ = ClassCoder(outputs)
        self.machines_ = []
        for rows in self.experts.members_:
            single_class = self.classify and not np.ptp(y[rows])
            machine = DummyClassifier() if single_class else clone(self.machine)
            self.machines_.append(machine.fit(X[rows], y[rows], sample_weight=weights[rows]))

    def outputs(self, X: Floats) -> Floats:
        def predict(expert: int, rows: Indices) -> Floats:
            if self.classify:
                return self.coder_.predict(self.machines_[expert], X[rows])
            return predict_numbers(self.machines_[expert], X[rows])[:, None]

        return self.experts.blend(X, predict, self.coder_.classes)


def experts_for(params: Params, X: Floats) -> Experts | None:
    needed = params["kernel"] != "linear" and needs_experts(len(X), params["rows"])
    return Experts(params["rows"]).fit(X) if needed else None


def most_rows(params: Params) -> int | None:
    return LINEAR_GAIN * params["rows"] if params["kernel"] == "linear" else None
