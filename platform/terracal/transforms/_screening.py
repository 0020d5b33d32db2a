"""Keep the bands or variables that correlate with the target."""

import numpy as np

from terracal.arrays import Floats
from terracal.evaluation import correlation_p, correlations
from terracal.transforms._base import Transform


class Screening(Transform):
    """Keep the `top` columns by absolute Pearson correlation, or those significant at `p`.

    Where no column is significant the best one is kept. For classes, a column counts by its
    strongest correlation with membership of any one class.
    """

    def __init__(self, p: float = 0.05, top: int | None = None) -> None:
        self.p = p
        self.top = top

    def _learn(self, X: Floats, y: np.ndarray | None) -> None:
        if y is None:
            raise ValueError("screening needs the target")
        y = np.asarray(y)
        targets = [y] if y.dtype.kind == "f" else [y == label for label in np.unique(y)]
        strength = np.max([np.abs(correlations(X, target)) for target in targets], axis=0)
        kept = self.top or max(1, int((correlation_p(strength, len(X)) < self.p).sum()))
        self.columns_ = np.sort(np.argsort(-strength.round(12), kind="stable")[:kept])

    def _apply(self, X: Floats) -> Floats:
        return X[:, self.columns_]
