"""Copies a campaign's record into MLflow. Doing so again, or after a crash, adds nothing twice."""

import hashlib
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from terracal.campaign.store import Store
from terracal.files import home, read_json, to_json
from terracal.tracking import location
from terracal.tracking.packaging import package

KEY_TAG, SYNCED_TAG, MODEL_TAG = "terracal.key", "terracal.synced", "terracal.model_uri"
_LONGEST_VALUE = 6000


class Mirror:
    """Use from one thread. A run is found by its key, and marked once it is complete."""

    def __init__(self, folder: Path, store: Store) -> None:
        self._folder, self._store = folder, store
        self._parent: Any = None
        self._children: dict[str, Any] = {}
        self.model_uris: dict[Path, str] = {}  # by run folder

    @cached_property
    def _client(self) -> Any:
        return location.client()

    @cached_property
    def experiment_id(self) -> str:
        from filelock import FileLock

        name = read_json(self._folder / "campaign.json")["name"]
        client = self._client
        with FileLock(home() / "mlflow.lock"):
            experiment = client.get_experiment_by_name(name)
            if experiment is None:
                tags = {"mlflow.experimentKind": "custom_model_development"}
                return client.create_experiment(name, location.artifact_root(), tags)
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    @cached_property
    def _dataset(self) -> Any:
        from mlflow.entities import Dataset

        run = read_json(self._folder / "campaign.json")
        source = to_json({"uri": run["source"]}, indent=None)
        return Dataset(Path(run["source"]).name, run["params"]["data_digest"], "local", source)

    @property
    def run_id(self) -> str | None:
        return self._parent and self._parent.info.run_id

    def _search(self, tag: str, value: str) -> list[Any]:
        runs, token = [], None
        while True:
            page = self._client.search_runs(
                [self.experiment_id], f"tags.`{tag}` = '{value}'", page_token=token
            )
            runs += page
            if not (token := page.token):
                return runs

    def _create(self, run: dict[str, Any], tags: dict[str, str]) -> Any:
        tags = tags | {KEY_TAG: run["key"]}
        return self._client.create_run(self.experiment_id, run["started"], tags, run["name"])

    def _log(
        self, run_id: str, run: dict[str, Any], folder: Path, model_id: str | None = None
    ) -> None:
        from mlflow.entities import DatasetInput, InputTag, Metric, Param, RunTag

        # MLflow drops a repeated metric only if its time is the same too.
        when = run["started"]
        dataset = self._dataset
        links = {
            "model_id": model_id,
            "dataset_name": dataset.name,
            "dataset_digest": dataset.digest,
        }
        metrics = [
            Metric(name, value, when, 0, **links)
            for name, value in run["metrics"].items()
            if value is not None
        ]
        if (folder / "steps.parquet").exists():
            for name, column in pd.read_parquet(folder / "steps.parquet").items():
                metrics += [Metric(name, v, when, step) for step, v in column.dropna().items()]
        params = [Param(name, str(value)[:_LONGEST_VALUE]) for name, value in run["params"].items()]
        tags = [RunTag(name, str(value)[:_LONGEST_VALUE]) for name, value in run["tags"].items()]
        self._client.log_inputs(
            run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])]
        )
        self._client.log_batch(run_id, metrics, params, tags, synchronous=True)
        if (folder / "artifacts").exists():
            self._client.log_artifacts(run_id, str(folder / "artifacts"))

    def _finish(self, run_id: str, status: str, mark: str) -> None:
        if status == "RUNNING":
            self._client.update_run(run_id, status)
        else:
            self._client.set_terminated(run_id, status)
            self._client.set_tag(run_id, SYNCED_TAG, mark)

    def open(self) -> None:
        """Find or create the parent run."""
        if self._parent is not None:
            return
        run = read_json(self._folder / "campaign.json")
        if found := self._search(KEY_TAG, run["key"]):
            children = self._search("mlflow.parentRunId", found[0].info.run_id)
            self._children = {child.data.tags.get(KEY_TAG): child for child in children}
        self._parent = found[0] if found else self._create(run, {})

    def sync_parent(self) -> None:
        self.open()
        files = [self._folder / "campaign.json", *sorted((self._folder / "artifacts").glob("*.*"))]
        mark = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
        if self._parent.data.tags.get(SYNCED_TAG) != mark:
            run, run_id = read_json(files[0]), self._parent.info.run_id
            self._log(run_id, run, self._folder)
            self._finish(run_id, run["status"], mark)

    def _log_model(self, run: dict[str, Any], run_id: str, folder: Path, *, resumed: bool) -> str:
        from mlflow.entities import LoggedModelOutput

        client = self._client
        found = resumed and client.search_logged_models(
            [self.experiment_id], f"source_run_id = '{run_id}'"
        )
        if found:
            model = found[0]
        else:
            name = run["name"].translate(str.maketrans(dict.fromkeys("/:.%\"'", " ")))
            params = {key: str(value) for key, value in run["params"].items()}
            model = client.create_logged_model(self.experiment_id, name, run_id, params=params)
        with tempfile.TemporaryDirectory() as scratch:
            package(folder / "model.json", self._store, Path(scratch, "model"))
            client.log_model_artifacts(model.model_id, str(Path(scratch, "model")))
        client.finalize_logged_model(model.model_id, "READY")
        if not (found and client.get_run(run_id).outputs.model_outputs):
            client.log_outputs(run_id, [LoggedModelOutput(model.model_id, 0)])
        return model.model_id

    def sync_child(self, folder: Path) -> None:
        self.open()
        run = read_json(folder / "run.json")
        found = self._children.get(run["key"])
        if found is None or SYNCED_TAG not in found.data.tags:
            child = found or self._create(run, {"mlflow.parentRunId": self._parent.info.run_id})
            run_id, model_id = child.info.run_id, None
            self._children[run["key"]] = child
            if (folder / "model.json").exists():
                model_id = self._log_model(run, run_id, folder, resumed=found is not None)
                run["tags"][MODEL_TAG] = f"models:/{model_id}"
            self._log(run_id, run, folder, model_id)
            self._finish(run_id, run["status"], "true")
        else:
            run["tags"] = found.data.tags
        if MODEL_TAG in run["tags"]:
            self.model_uris[folder] = run["tags"][MODEL_TAG]
