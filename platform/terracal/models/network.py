"""A neural network with one hidden layer, on principal components."""

from types import MappingProxyType
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.neural_network import MLPClassifier, MLPRegressor

from terracal.arrays import Floats, generator
from terracal.models._regressor import NumbersOrClasses
from terracal.models.tuning.family import Family, FitContext
from terracal.space import Choice, Params, count, declared, one_of, positive
from terracal.transforms import Whitening

_SEARCH_ROWS = 8000
_ACTIVATIONS: dict[str, Any] = {
    "tanh": np.tanh,
    "logistic": expit,
    "relu": lambda sums: np.maximum(sums, 0),
}


class Network(NumbersOrClasses):
    """The model and the loss of scikit-learn's MLP, fitted by a compiled L-BFGS.

    Each row of `hidden_` and `output_` holds a unit's weights, and then its bias.
    """

    def __init__(
        self,
        hidden: int,
        activation: str,
        penalty: float,
        epochs: int,
        tolerance: float,
        seed: int = 0,
        classify: bool = False,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.penalty = penalty
        self.epochs = epochs
        self.tolerance = tolerance
        self.seed = seed
        self.classify = classify

    def _learn_outputs(self, X: Floats, y: np.ndarray, outputs: int, weights: Floats) -> None:
        from terracal.models.solvers.network_fit import minimise  # Numba is slow to import

        random, start, penalised = generator(self.seed, "network"), [], []
        for units, inputs in ((self.hidden, X.shape[1]), (outputs, self.hidden)):
            # Glorot and Bengio's (2010) range.
            bound = np.sqrt((2 if self.activation == "logistic" else 6) / (units + inputs))
            start.append(random.uniform(-bound, bound, units * (inputs + 1)))
            penalised.append(np.tile(np.arange(inputs + 1) < inputs, units))
        problem = (
            np.ascontiguousarray(np.c_[X, np.ones(len(X))].T),
            np.array(np.arange(outputs)[:, None] == y if self.classify else [y], float),
            weights / weights.sum(),
            np.concatenate(penalised) * self.penalty / weights.sum(),
            self.hidden,
            self.activation,
        )
        packed = minimise(np.concatenate(start), problem, self.epochs, float(self.tolerance))
        hidden, output = np.split(packed, [len(start[0])])
        self.hidden_, self.output_ = hidden.reshape(self.hidden, -1), output.reshape(outputs, -1)

    def outputs(self, X: Floats) -> Floats:
        units = _ACTIVATIONS[self.activation](X @ self.hidden_[:, :-1].T + self.hidden_[:, -1])
        sums = units @ self.output_[:, :-1].T + self.output_[:, -1]
        return softmax(sums, axis=1) if self.classify else sums


class NeuralNetwork(Family):
    parameters = declared(
        hidden=count((4, 24), most=2000, log=True),
        penalty=positive((0.003, 3.0)),
        activation=one_of(Choice(tuple(_ACTIVATIONS))),
        optimiser=one_of("lbfgs", "adam", "sgd"),
        learning_rate=positive(0.01),
        epochs=count(80),
        tolerance=positive(1e-4),
        components=count(30),
    )
    trials = 6
    first_trial = MappingProxyType({"hidden": 12, "penalty": 0.2})
    search_rows = _SEARCH_ROWS
    classes = True

    def estimator(self, params: Params, context: FitContext) -> Any:
        if params["optimiser"] == "lbfgs":
            own = ("hidden", "activation", "penalty", "epochs", "tolerance")
            options = {name: params[name] for name in own}
            return Network(**options, seed=context.seed, classify=context.classify)
        return (MLPClassifier if context.classify else MLPRegressor)(
            hidden_layer_sizes=(params["hidden"],),
            activation=params["activation"],
            solver=params["optimiser"],
            alpha=params["penalty"],
            learning_rate_init=params["learning_rate"],
            max_iter=params["epochs"],
            tol=params["tolerance"],
            random_state=context.seed,
        )

    def preprocessor(self, params: Params, spectral: bool) -> Whitening:
        return Whitening(0.5 * spectral, not spectral, params["components"])

    def seconds(self, rows: int, columns: int, trials: int) -> float:
        return trials * (0.02 + 8e-5 * min(rows, _SEARCH_ROWS)) + 8e-5 * rows
