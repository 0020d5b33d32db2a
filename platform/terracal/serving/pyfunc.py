"""A model as `mlflow.pyfunc` and `mlflow models serve` call it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from terracal.errors import InputError
from terracal.serving.model import Model


def _frame(samples: Any) -> pd.DataFrame:
    """Named columns only. A path is refused, or a request could read the server's files."""
    if isinstance(samples, pd.DataFrame):
        return samples
    if isinstance(samples, dict):
        return pd.DataFrame({name: np.atleast_1d(cells) for name, cells in samples.items()})
    if isinstance(samples, list) and all(isinstance(row, dict) for row in samples):
        return pd.DataFrame(samples)
    raise InputError("Give a DataFrame or records: columns are matched by name, not position.")


@dataclass(frozen=True)
class Served:
    model: Model

    def predict(self, samples: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        from mlflow.exceptions import MlflowException

        try:
            frame = self.model.predict(_frame(samples))
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        # The server would write NaN, which is not JSON.
        for name in frame.columns[frame.isna().any()]:
            frame[name] = frame[name].astype("Float64" if frame[name].dtype == float else "string")
        return frame


def load(data_folder: str) -> Served:
    return Served(Model.load(Path(data_folder)))
