"""Saved models."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from terracal.data import Table, read_table, resample, table_from_frame
from terracal.ensembles import Combination
from terracal.files import read_json

FORMAT = 1


@dataclass
class Model:
    manifest: dict[str, Any]
    members: list[Any]

    def predict(self, samples: pd.DataFrame | Table | str | Path) -> pd.DataFrame:
        if isinstance(samples, pd.DataFrame):
            samples = table_from_frame(samples)
        table, manifest = (
            samples if isinstance(samples, Table) else read_table(samples),
            self.manifest,
        )
        if manifest["features"]:
            X = np.column_stack([table.numbers(name) for name in manifest["features"]])
        else:
            X = resample(table.spectra, table.wavelengths, np.array(manifest["wavelengths"]))
        combination = Combination(
            np.arange(len(self.members)),
            np.array(manifest["weights"]),
            np.array(manifest["intercept"]),
        )
        predicted = combination.combine(np.array([member.predict(X) for member in self.members]))
        if manifest["classes"]:
            predicted = np.array(manifest["classes"], object)[predicted.argmax(axis=1)]
        return pd.DataFrame({"id": table.ids, "prediction": predicted}).assign(
            lower=np.nan, upper=np.nan, out_of_domain=False, reason=""
        )


def _load_pyfunc(data_path: str) -> Model:
    import skops.io

    manifest = read_json(Path(data_path, "model.json"))
    members = []
    for member in manifest["members"]:
        path = Path(data_path, f"{member['key']}.skops")
        ours = ("terracal.", "sklearn.", "numpy.")
        trusted = [
            name for name in skops.io.get_untrusted_types(file=path) if name.startswith(ours)
        ]
        members.append(skops.io.load(path, trusted=trusted))
    return Model(manifest, members)


def load_model(uri: str | Path, trust: Iterable[str] = ()) -> Model:
    if not Path(uri).exists():
        from mlflow.artifacts import download_artifacts

        from terracal.tracking.location import tracking_uri

        uri = download_artifacts(str(uri), tracking_uri=tracking_uri(), registry_uri=tracking_uri())
    return _load_pyfunc(str(Path(uri, "data", "model")))
