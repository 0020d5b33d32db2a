"""Running a campaign from end to end."""

import shutil
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock
from threadpoolctl import threadpool_limits

from terracal.campaign import study, tables
from terracal.campaign.cluster import Cluster
from terracal.campaign.plan import Plan, make_plan
from terracal.campaign.progress import Progress
from terracal.campaign.record import Record
from terracal.campaign.runner import Runner
from terracal.campaign.store import Store
from terracal.campaign.study import Failure, TargetResult
from terracal.campaign.work import Workload
from terracal.data import Table, write_table
from terracal.errors import InputError
from terracal.files import file_name, home, read_json, replacing, write_json
from terracal.report import write_report
from terracal.tracking.mirror import Mirror
from terracal.tracking.packaging import package
from terracal.tracking.ui import runs_link


@dataclass(frozen=True, repr=False)
class CampaignResult:
    """What `--out` holds, and in `targets` the detail behind it."""

    summary: dict[str, Any]
    leaderboard: pd.DataFrame
    predictions: pd.DataFrame
    out: Path
    plan: Plan
    targets: list[TargetResult]
    tasks_run: int  # 0 when everything came from the result store

    def __repr__(self) -> str:
        champions = ", ".join(f"{each.target.name}: {each.champion_name}" for each in self.targets)
        return f"<CampaignResult {champions}; files in {self.out}>"


class _Writer:
    """Records runs and mirrors them on one thread, while the driver keeps the workers busy."""

    def __init__(self, record: Record, store: Store) -> None:
        self.mirror = Mirror(record.folder, store)
        self.trouble: str | None = None
        self._thread = ThreadPoolExecutor(1)
        self._thread.submit(self.mirrored, self.mirror.open)

    def mirrored(self, step: Callable[..., None], *args: Any) -> None:
        """MLflow is only a mirror: if it fails, the campaign goes on and says so."""
        try:
            if self.trouble is None:
                step(*args)
        except Exception as error:
            self.trouble = f"{type(error).__name__}: {error}"

    def add(self, write: Callable[[Any], Path | None], result: Any) -> "Future[Path | None]":
        def both() -> Path | None:
            if (folder := write(result)) is not None:
                self.mirrored(self.mirror.sync_child, folder)
            return folder

        return self._thread.submit(both)

    def add_each(self, write: Callable[[Any], list[Path]], result: Any) -> "Future[None]":
        def both() -> None:
            for folder in write(result):
                self.mirrored(self.mirror.sync_child, folder)

        return self._thread.submit(both)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)


def _headline(summary: dict[str, Any]) -> dict[str, float]:
    """The parent run's metrics: those of its target, if it has just one."""
    (first, *others) = summary["targets"].values()
    figures = {} if others else first["assessment"]
    return {name: value for name, value in figures.items() if isinstance(value, float)}


def _carry_out(
    plan: Plan, runner: Runner, record: Record, writer: _Writer, progress: Progress, out: Path
) -> CampaignResult:
    finished = []
    written: list[Future] = []
    for each in study.tune_candidates(plan, runner, progress.advance):
        finished.append(each)
        written.append(
            writer.add(
                record.add_failure if isinstance(each, Failure) else record.add_candidate, each
            )
        )
    progress.stage("Ensembles and importance")
    results = [study.combine(plan, target, finished) for target in plan.dataset.targets]
    written += [
        writer.add(record.add_ensemble, each) for result in results for each in result.ensembles
    ]
    written += [
        writer.add_each(record.add_trials, each) for result in results for each in result.candidates
    ]
    notes = plan.notes + study.follow_up(plan, runner, results)
    models = {}
    for result in results:
        name = file_name(result.target.name)
        models[out / "models" / name] = writer.add(record.add_champion, result)
        models[out / "optimistic" / name] = writer.add(record.add_best_iteration, result)
    progress.stage("Saving")
    runner.close()
    summary, leaderboard = tables.summary(plan, results, notes), tables.leaderboard(plan, results)
    predictions = pd.concat(
        [tables.assessed_predictions(plan, each.champion) for each in results], ignore_index=True
    )
    for future in written:
        future.result()
    for destination, future in models.items():
        if (folder := future.result()) is not None:
            package(folder / "model.json", runner.store, destination)

    if run_id := writer.mirror.run_id:
        summary |= {"run_id": run_id, "ui_link": runs_link(writer.mirror.experiment_id, run_id)}
    for name, target in summary["targets"].items():
        local = out / "models" / file_name(name)
        target["model_uri"] = writer.mirror.model_uris.get(
            models[local].result() or local, str(local)
        )
    artifacts = record.folder / "artifacts"
    write_table(leaderboard, artifacts / "leaderboard.csv")
    write_table(predictions, artifacts / "predictions.csv")
    write_json(summary, artifacts / "summary.json")
    write_report(plan, results, summary, artifacts)
    record.write_parent("FINISHED", _headline(summary))
    writer.mirrored(writer.mirror.sync_parent)
    for file in artifacts.iterdir():
        with replacing(out / file.name) as draft:
            (shutil.copytree if file.is_dir() else shutil.copy)(file, draft)
    if writer.trouble:
        notes.append(f"MLflow was not fully updated, but nothing is lost. {writer.trouble}")
        write_json(summary, out / "summary.json")
    saved = read_json(out / "summary.json")
    return CampaignResult(saved, leaderboard, predictions, out, plan, results, runner.computed)


def _check_out(plan: Plan, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    data = plan.campaign.data
    for path in filter(None, (data.path, data.labels)):
        if path.resolve() in {
            out.resolve() / name for name in ("leaderboard.csv", "predictions.csv")
        }:
            raise InputError(f"The results would overwrite {path}. Choose another output folder.")


def run_plan(
    plan: Plan, cluster: Cluster, out: str | Path | None = None, *, progress: bool = True
) -> CampaignResult:
    record, store = Record(plan), Store(home() / "results")
    out = record.folder / "out" if out is None else Path(out).absolute()
    _check_out(plan, out)
    record.folder.mkdir(parents=True, exist_ok=True)
    workload = Workload(plan.dataset.X, plan.dataset.wavelengths, plan.cohorts)
    # A second start of the same campaign waits for the first, and then finds its results.
    with FileLock(record.folder / "lock"), threadpool_limits(1):
        record.write_parent("RUNNING")
        writer = _Writer(record, store)
        try:
            with (
                closing(Runner(workload, store, cluster)) as runner,
                Progress(plan, progress) as bar,
            ):
                return _carry_out(plan, runner, record, writer, bar, out)
        except BaseException as error:
            writer.close()
            record.write_parent("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            writer.mirrored(writer.mirror.sync_parent)
            raise
        finally:
            writer.close()


def run(
    campaign: str | Path | Mapping[str, Any],
    *,
    data: pd.DataFrame | Table | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> CampaignResult:
    """Run a campaign, given as the path of its file or as a mapping with the same content.

    `data` stands in for the file at `data.path`. Work that the result store already holds is not
    done again. Bad input raises `InputError` before any work starts.
    """
    cluster = Cluster(workers, scheduler)
    return run_plan(make_plan(campaign, data=data), cluster, out, progress=progress)
