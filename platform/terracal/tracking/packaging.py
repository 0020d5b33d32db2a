"""A recorded model as an MLflow model folder."""

import shutil
import tempfile
from pathlib import Path

from terracal.campaign.store import Store
from terracal.files import read_json, replacing


def package(manifest_path: Path, store: Store, destination: Path) -> None:
    """Write the model of a run's `model.json` to `destination`, all or nothing."""
    import mlflow.pyfunc
    from mlflow.models import Model, ModelSignature
    from mlflow.types import ColSpec, Schema

    manifest = read_json(manifest_path)
    names = manifest["features"] or [f"{band:g}" for band in manifest["wavelengths"]]
    signature = ModelSignature(
        Schema([ColSpec("double", name) for name in names]),
        Schema([ColSpec("string" if manifest["classes"] else "double", "prediction")]),
    )
    with replacing(destination) as draft, tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "model")
        data.mkdir()
        shutil.copy(manifest_path, data / "model.json")
        for member in manifest["members"]:
            (data / f"{member['key']}.skops").write_bytes(next(store.rows(member["key"]))["model"])
        mlflow.pyfunc.save_model(
            draft,
            loader_module="terracal.serving.model",
            data_path=data,
            mlflow_model=Model(signature=signature),
            pip_requirements=["numpy"],
        )
