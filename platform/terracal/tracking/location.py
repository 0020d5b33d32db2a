"""Which MLflow store is used, and the safe creation of the embedded one."""

import logging
import os
from typing import TYPE_CHECKING

from filelock import FileLock

from terracal.files import home, replacing

if TYPE_CHECKING:
    from mlflow import MlflowClient


def is_embedded() -> bool:
    return not os.environ.get("MLFLOW_TRACKING_URI")


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{(home() / 'mlflow.db').as_posix()}"


def artifact_root() -> str | None:
    """Where artifacts go, unless a server decides. MLflow would use the working directory."""
    return (
        None
        if tracking_uri().startswith(("http:", "https:", "databricks"))
        else (home() / "artifacts").as_uri()
    )


def create_embedded() -> None:
    """Create the database under a lock and another name: half of one cannot be opened or mended."""
    database = home() / "mlflow.db"
    if not is_embedded() or database.exists():
        return
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    home().mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "mlflow.lock"):
        if database.exists():
            return
        with replacing(database) as draft:
            SqlAlchemyStore(f"sqlite:///{draft.as_posix()}", str(artifact_root())).engine.dispose()


def client() -> "MlflowClient":
    from mlflow import MlflowClient

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.WARNING)
    create_embedded()
    return MlflowClient(tracking_uri(), registry_uri=tracking_uri())
