"""MLflow's own UI over the campaigns."""

import os
import sys
from collections.abc import Callable

from terracal.tracking import location

_NO_GENAI = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}


def runs_link(experiment_id: str, run_id: str) -> str:
    """The address of a campaign's runs table."""
    return f"http://127.0.0.1:5000/#/experiments/{experiment_id}/runs?workflowType=machine_learning"


def serve(port: int, announce: Callable[[str], None]) -> None:
    """Become MLflow's server, on loopback. A tracking server has a UI of its own."""
    uri = location.tracking_uri()
    if uri.startswith(("http:", "https:")):
        announce("MLFLOW_TRACKING_URI names a server; open that address.")
        return
    location.client()
    announce(f"http://127.0.0.1:{port}")
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--workers", "1", "--no-serve-artifacts"]
    settings = {
        "MLFLOW_BACKEND_STORE_URI": uri,
        "MLFLOW_DEFAULT_ARTIFACT_ROOT": str(location.artifact_root()),
    }
    os.execve(sys.executable, command, os.environ | _NO_GENAI | settings)
