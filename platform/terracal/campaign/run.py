"""Running a campaign from end to end."""

import errno
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from terracal.campaign import output, study, tables
from terracal.campaign.cluster import Cluster
from terracal.campaign.ledger import Entry
from terracal.campaign.plan import Plan, Task, make_plan
from terracal.campaign.progress import Progress
from terracal.campaign.record import Record
from terracal.campaign.runner import Runner
from terracal.campaign.store import Store
from terracal.campaign.study import Failure, TargetResult
from terracal.campaign.work import Workload
from terracal.campaign.writer import Writer
from terracal.credentials import redact
from terracal.data import Table, write_table
from terracal.errors import CampaignError
from terracal.files import file_name, home, read_json, remove_leftovers, to_json, write_json
from terracal.report import write_report
from terracal.tracking.follower import Follower
from terracal.tracking.mirror import Mirror
from terracal.tracking.packaging import package
from terracal.tracking.ui import runs_link

_SECONDS_BETWEEN_NOTES, _SECONDS_TO_REPORT_FAILURE = 2.0, 10.0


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


def _headline(summary: dict[str, Any]) -> dict[str, float]:
    """The parent run's metrics: those of its target, if it has just one."""
    (first, *others) = summary["targets"].values()
    figures = {} if others else first["assessment"]
    return {name: value for name, value in figures.items() if isinstance(value, float)}


class _Driver:
    """One run of a campaign whose lock is held."""

    def __init__(self, record: Record, cluster: Cluster, out: Path, progress: Progress) -> None:
        self.plan, self.record, self.out, self.progress = record.plan, record, out, progress
        self.entry, self.store = Entry(record.folder), Store()
        workload = Workload(self.plan.dataset.X, self.plan.dataset.wavelengths, self.plan.cohorts)
        self.runner = Runner(workload, self.store, cluster, progress.say)
        self._noted = 0.0

    def run(self) -> CampaignResult:
        before = self.entry.read("campaign").get("status")
        if before == "RUNNING":  # so it was killed, perhaps in the middle of a write
            remove_leftovers(home(), depth=3)
        remove_leftovers(self.entry.folder, depth=3)
        # A finished campaign stays finished, whatever becomes of a run that repeats it.
        if before != "FINISHED":
            self.record.write_parent("RUNNING")
        self.entry.note_results(key for task in self.plan.tasks for key in task.keys.values())
        self._note_progress()
        with closing(Follower(self.entry, self.store, self.progress.say)) as follower:
            try:
                with closing(self.runner), closing(Writer(follower.add)) as writer:
                    return self._carry_out(writer, follower)
            except BaseException as error:
                if before != "FINISHED":
                    status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
                    with suppress(OSError):  # on a full disk; the first error is the one to show
                        self.record.write_parent(status)
                follower.abandon(_SECONDS_TO_REPORT_FAILURE)
                raise

    def _note_progress(self) -> None:
        self.entry.note_progress(self.progress.done, len(self.plan.tasks), self.out)
        self._noted = time.monotonic()

    def _study(self, writer: Writer) -> tuple[list[TargetResult], list[str]]:
        plan, record = self.plan, self.record

        def advance(task: Task) -> None:
            writer.check()
            self.progress.advance(task)
            if time.monotonic() - self._noted > _SECONDS_BETWEEN_NOTES:
                self._note_progress()

        finished = []
        for each in study.tune_candidates(plan, self.runner, advance):
            finished.append(each)
            writer.add(
                record.add_failure if isinstance(each, Failure) else record.add_candidate, each
            )
        self._note_progress()
        self.progress.stage("Ensembles and importance")
        results = [study.combine(plan, target, finished) for target in plan.dataset.targets]
        for result in results:
            for ensemble in result.ensembles:
                writer.add(record.add_ensemble, ensemble)
            for candidate in result.candidates:
                writer.add(record.add_trials, candidate)
        notes = plan.notes + study.follow_up(plan, self.runner, results)
        self.entry.note_results(self.runner.keys)
        return results, notes

    def _record_models(self, writer: Writer, results: list[TargetResult]) -> dict[Path, Path]:
        """For each model folder in the output, the recorded run that it comes from."""
        runs: dict[Path, Future[Any]] = {}
        for result in results:
            name = file_name(result.target.name)
            runs[self.out / "models" / name] = writer.add(self.record.add_champion, result)
            runs[self.out / "optimistic" / name] = writer.add(
                self.record.add_best_iteration, result
            )
        writer.check(wait=True)
        return {place: folder for place, run in runs.items() if (folder := run.result())}

    def _link(self, summary: dict[str, Any], models: dict[Path, Path], mirror: Mirror) -> None:
        if run_id := mirror.run_id:
            summary |= {"run_id": run_id, "ui_link": runs_link(mirror.experiment_id, run_id)}
        for name, target in summary["targets"].items():
            local = self.out / "models" / file_name(name)
            target["model_uri"] = mirror.model_uris.get(models[local], str(local))

    def _report(self, results: list[TargetResult], summary: dict[str, Any], folder: Path) -> None:
        """Drawing takes seconds, so it is skipped where the stored summary is still the same."""
        stored = folder / "summary.json"
        drawn = stored.exists() and (folder / "report.html").exists()
        if drawn and to_json(read_json(stored)) == to_json(summary):
            return
        stored.unlink(missing_ok=True)
        write_report(self.plan, results, summary, folder)
        write_json(summary, stored)

    def _carry_out(self, writer: Writer, follower: Follower) -> CampaignResult:
        results, notes = self._study(writer)
        self.progress.stage("Saving")
        with ThreadPoolExecutor(1) as meanwhile:
            meanwhile.submit(self.runner.close)  # a cluster takes a second to stop
            return self._save(writer, follower, results, notes)

    def _save(
        self, writer: Writer, follower: Follower, results: list[TargetResult], notes: list[str]
    ) -> CampaignResult:
        plan, out, artifacts = self.plan, self.out, self.record.folder / "artifacts"
        models = self._record_models(writer, results)
        summary = tables.summary(plan, results, notes)
        summary["data"]["source"] = redact(summary["data"]["source"])
        leaderboard = tables.leaderboard(plan, results)
        predictions = pd.concat(
            [tables.assessed_predictions(plan, each.champion) for each in results],
            ignore_index=True,
        )
        write_table(leaderboard, artifacts / "leaderboard.csv")
        write_table(predictions, artifacts / "predictions.csv")
        follower.submit(Mirror.sync_children).result()
        self._link(summary, models, follower.mirror)
        self._report(results, summary, artifacts)
        for destination, folder in models.items():
            package(folder / "model.json", self.store, destination)
        # These notes concern this run alone, so they stay out of the campaign's record.
        summary["notes"] = notes + output.set_aside(out, models)
        output.publish(artifacts, out)
        self.record.write_parent("FINISHED", _headline(summary))
        follower.submit(Mirror.sync_parent).result()
        self._link(summary, models, follower.mirror)
        if follower.trouble:
            summary["notes"].append(
                "MLflow was not fully updated, but nothing is lost: `terracal sync` fills it in. "
                + follower.trouble
            )
        write_json(summary, out / "summary.json")
        saved = read_json(out / "summary.json")
        return CampaignResult(
            saved, leaderboard, predictions, out, plan, results, self.runner.computed
        )


def run_plan(
    plan: Plan, cluster: Cluster, out: str | Path | None = None, *, progress: bool = True
) -> CampaignResult:
    record = Record(plan)
    out = record.folder / "out" if out is None else Path(out).absolute()
    try:
        output.prepare(plan, out)
        with ExitStack() as stack:
            bar = stack.enter_context(Progress(plan, progress))
            stack.enter_context(Entry(record.folder).claimed(bar.say))
            stack.enter_context(threadpool_limits(1))
            return _Driver(record, cluster, out, bar).run()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise CampaignError(
            f"The disk is full ({error.filename or home()}). Free some space, as with "
            "`terracal clean`, and run the same command again: finished tasks are kept."
        ) from error


def run(
    campaign: str | Path | Mapping[str, Any],
    *,
    data: pd.DataFrame | Table | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    tls: str | Path | None = None,
    slurm: str | Path | None = None,
    progress: bool = True,
) -> CampaignResult:
    """Run a campaign, given as the path of its file or as a mapping with the same content.

    `data` stands in for the file at `data.path`. Work that the result store already holds is not
    done again. Bad input raises `InputError` before any work starts.
    """
    cluster = Cluster(
        workers, scheduler, Path(tls) if tls else None, Path(slurm) if slurm else None
    )
    return run_plan(make_plan(campaign, data=data), cluster, out, progress=progress)
