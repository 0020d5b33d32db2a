"""Copies a campaign's record into MLflow. Doing so again, or after a crash, adds nothing twice."""

import hashlib
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from terracal.credentials import redact
from terracal.files import share_content, to_json
from terracal.store.campaigns import CampaignFolder, MirrorRecord
from terracal.store.results import Store
from terracal.store.runs import RunFolder, RunRecord, now
from terracal.tracking import live, location
from terracal.tracking.access import Access
from terracal.tracking.logged_models import LoggedModels
from terracal.tracking.runs import Run
from terracal.tracking.ui import descriptions
from terracal.tracking.ui.views import saved_view

KEY_TAG, SYNCED_TAG, MODEL_TAG = "terracal.key", "terracal.synced", "terracal.model_uri"
PARENT_TAG = "mlflow.parentRunId"
_SHARED_BYTES = 10_000
_MOST_STEPS = 1000  # of a metric; the run's artifacts hold every iteration


def _steps(folder: RunFolder) -> Iterator[tuple[str, float, int]]:
    if folder.steps.exists():
        steps = pd.read_parquet(folder.steps)
        for name, column in steps.iloc[:: (len(steps) - 1) // _MOST_STEPS + 1].items():
            yield from ((name, value, step) for step, value in column.dropna().items())


class Mirror:
    """Use from one thread, and make a new one after an error.

    A run is found by its key. A child is complete once it has ended, which is the last step.
    """

    def __init__(self, folder: CampaignFolder, store: Store) -> None:
        self._folder, self._store = folder, store
        self._children: dict[str, Any] = {}
        self._complete: dict[RunFolder, RunRecord] = {}
        self._progress: live.LiveProgress | None = None
        self._ranked = 0  # the children that the live leaderboard was made from
        self.run_id: str | None = None
        self.model_uris: dict[RunFolder, str] = {}
        self.runs_written = 0
        self._finished_elsewhere = False

    @cached_property
    def _client(self) -> Any:
        return location.client()

    @cached_property
    def _models(self) -> LoggedModels:
        return LoggedModels(self._client, self._store)

    @cached_property
    def _earlier(self) -> MirrorRecord | None:
        """The last copy's record, if it still tells the experiment, which may have a new name."""
        from mlflow.exceptions import MlflowException

        mirrored, named = self._folder.mirrored(), location.named_experiment()
        if mirrored is None or named not in (None, mirrored.get("named_experiment")):
            return None
        if named and self._client.get_experiment_by_name(named):
            return None
        try:
            experiment = self._client.get_run(mirrored["run_id"]).info.experiment_id
            active = self._client.get_experiment(experiment).lifecycle_stage == "active"
        except MlflowException as error:  # another MLflow does not know the run
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "PERMISSION_DENIED"):
                raise
            return None
        return mirrored if active else None

    @cached_property
    def experiment_id(self) -> str:
        if self._earlier:
            return self._earlier["experiment_id"]
        return location.experiment_id(self._client, self._folder.title)

    @cached_property
    def _dataset(self) -> Any:
        from mlflow.entities import Dataset

        run = self._folder.parent.record()
        path = redact(run["source"])
        source = to_json({"uri": path}, indent=None)
        return Dataset(Path(path).name, run["params"]["data_digest"], "local", source)

    def _find(self, tag: str, value: str) -> dict[str, Any]:
        """Runs by key. A request that timed out can leave a second run, which is removed."""
        found: dict[str, Any] = {}
        runs = location.runs_tagged(self._client, [self.experiment_id], tag, value)
        for run in sorted(runs, key=lambda run: (run.info.status == "RUNNING", run.info.run_id)):
            if (key := run.data.tags.get(KEY_TAG)) is None:
                continue
            if found.setdefault(key, run) is not run and not run.data.params:
                self._client.delete_run(run.info.run_id)
        return found

    def _adopt(self, run_id: str, campaign: str) -> None:
        """Deleting a campaign's own run in the UI leaves its children, which the new one takes."""
        search = partial(
            self._client.search_runs,
            [self.experiment_id],
            f"params.campaign = '{campaign}' and tags.`{PARENT_TAG}` != '{run_id}'",
        )
        for run in list(location.every(search)):
            if (key := run.data.tags.get(KEY_TAG)) and key not in self._children:
                self._client.set_tag(run.info.run_id, PARENT_TAG, run_id)
                self._children[key] = run

    def _create(self, record: RunRecord, folder: RunFolder, tags: dict[str, str]) -> Run:
        """The description is written only now, since users may edit it."""
        tags = tags | {KEY_TAG: record["key"]}
        if description := descriptions.of_run(record, folder):
            tags[descriptions.DESCRIPTION_TAG] = description
        return Run.create(self._client, self.experiment_id, record["name"], tags, record["started"])

    def _log(
        self, run: Run, record: RunRecord, folder: RunFolder, when: int, model_id: str | None = None
    ) -> None:
        from mlflow.entities import DatasetInput, InputTag

        dataset, figures = self._dataset, record["metrics"].items()
        run.describe(record["params"], record["tags"])
        run.log_metrics(
            ((name, value, 0) for name, value in figures if value is not None),
            when,
            model_id=model_id,
            dataset_name=dataset.name,
            dataset_digest=dataset.digest,
        )
        run.log_metrics(_steps(folder), when)
        self._client.log_inputs(
            run.id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])]
        )
        # Those of a running campaign are still being written.
        if record["status"] != "RUNNING" and folder.artifacts.exists():
            self._log_files(run, folder)
        run.set_status(record["status"], max(record["started"], folder.ended))
        self.runs_written += 1

    def _log_files(self, run: Run, folder: RunFolder) -> None:
        """The embedded MLflow shares the record's files, rather than hold them again."""
        copies = {}
        if location.is_embedded():
            logged = location.artifacts() / run.id / "artifacts"
            large = (f for f in folder.artifacts.rglob("*.*") if f.stat().st_size > _SHARED_BYTES)
            copies = {file: logged / file.relative_to(folder.artifacts) for file in large}
        for copy in copies.values():
            copy.unlink(missing_ok=True)  # or a second attempt would copy a file onto itself
        run.log_folder(folder.artifacts)
        for file, copy in copies.items():
            if copy.exists():  # not if the user gave the experiment a place of its own
                share_content(file, copy)

    def _lacks_files(self, run: Any, folder: RunFolder) -> bool:
        """As in a home that was restored without MLflow's files."""
        logged = run.info.status != "RUNNING" and folder.artifacts.exists()
        return logged and location.lacks_files(run.info.artifact_uri)

    def _is_whole(self, run: Any, record: RunRecord, folder: RunFolder) -> bool:
        if run.info.status != record["status"] or self._lacks_files(run, folder):
            return False
        return MODEL_TAG not in run.data.tags or self._models.is_whole(run.data.tags[MODEL_TAG])

    def open(self) -> str:
        """Find or create the parent run."""
        if self.run_id is None:
            Access(self._client, self.experiment_id).check()
            run = self._folder.parent.record()
            if parent := self._find(KEY_TAG, run["key"]).get(run["key"]):
                run_id = parent.info.run_id
                self._children = self._find(PARENT_TAG, run_id)
            else:
                run_id = self._create(run, self._folder.parent, {}).id
            self._adopt(run_id, run["params"]["campaign"])
            tag, view = saved_view(run_id, run)
            if tag not in self._client.get_experiment(self.experiment_id).tags:  # users may edit it
                self._client.set_experiment_tag(self.experiment_id, tag, view)
            self.run_id = run_id
        return self.run_id

    def sync_parent(self) -> None:
        run, folder = Run(self._client, self.open()), self._folder.parent
        record, current = folder.record(), self._client.get_run(run.id)
        content = hashlib.sha256(to_json(record).encode())
        if record["status"] != "RUNNING":
            for file in sorted(folder.artifacts.glob("[!.]*.*")):
                content.update(file.read_bytes())
        # Another home may have finished the same campaign, and nothing here undoes that.
        self._finished_elsewhere = current.info.status == "FINISHED" != record["status"]
        mark = content.hexdigest()
        stale = current.data.tags.get(SYNCED_TAG) != mark or self._lacks_files(current, folder)
        if stale and not self._finished_elsewhere:
            # Unlike a child's, its figures can change: a failed candidate may succeed next time.
            logged = current.data.metrics
            record["metrics"] = {k: v for k, v in record["metrics"].items() if logged.get(k) != v}
            self._log(run, record, folder, now())
            self._client.set_tag(run.id, SYNCED_TAG, mark)
        earlier = self._earlier
        named = earlier.get("named_experiment") if earlier else location.named_experiment()
        self._folder.note_mirrored(
            MirrorRecord(
                uri=location.identity(),
                experiment_id=self.experiment_id,
                named_experiment=named,
                run_id=run.id,
                status=record["status"],
            )
        )

    def sync_progress(self, progress: live.LiveProgress) -> None:
        if self._finished_elsewhere:
            return
        run = Run(self._client, self.open())
        live.log_progress(run, progress, self._progress)
        self._progress = progress
        # Once the campaign has ended, its own leaderboard is there.
        if len(self._complete) > self._ranked and self._folder.status == "RUNNING":
            if len(table := live.leaderboard(self._complete.values())):
                live.log_leaderboard(run, table)
            self._ranked = len(self._complete)

    def sync_child(self, folder: RunFolder) -> None:
        if folder in self._complete:
            return
        parent, record = self.open(), folder.record()
        found = self._children.get(record["key"])
        if found is not None and self._is_whole(found, record, folder):
            record["tags"] = found.data.tags
        else:
            run = (
                Run(self._client, found.info.run_id)
                if found
                else self._create(record, folder, {PARENT_TAG: parent})
            )
            model_id = None
            if folder.manifest.exists():
                model_id = self._models.log(
                    self.experiment_id, run.id, record, folder, resumed=found is not None
                )
                record["tags"][MODEL_TAG] = f"models:/{model_id}"
            self._log(run, record, folder, record["started"], model_id)
        self._complete[folder] = record
        if MODEL_TAG in record["tags"]:
            self.model_uris[folder] = record["tags"][MODEL_TAG]

    def sync_children(self) -> None:
        for folder in self._folder.children():
            self.sync_child(folder)
