"""Running a campaign from end to end."""

import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from terracal.campaign.candidates import plugins
from terracal.campaign.plan import Plan, Task, make_plan
from terracal.cluster import Cluster
from terracal.data import Table, write_table
from terracal.engine import explanation, study, tables
from terracal.engine.limits import keep_within_limits
from terracal.engine.needs import Needs
from terracal.engine.progress import Progress, seconds
from terracal.engine.recording import Recorder
from terracal.engine.runner import Runner
from terracal.engine.saving import store_shared_rows
from terracal.engine.study import Failure, TargetResult
from terracal.engine.tasks import Workload
from terracal.engine.writer import Writer
from terracal.files import file_name, home, remove_leftovers, write_json
from terracal.ownership import OutputFolder
from terracal.report.page import write_report
from terracal.report.predictions import run_figure
from terracal.store.results import Store
from terracal.store.runs import RunFolder, Status
from terracal.store.summary import Summary
from terracal.tracking.follower import Follower, Links
from terracal.tracking.live import LiveProgress
from terracal.tracking.mirror import Mirror
from terracal.tracking.ui import link_line
from terracal.workflows import output
from terracal.workflows.output import Output

_SECONDS_BETWEEN_NOTES, _SECONDS_TO_REPORT_FAILURE = 2.0, 10.0
# Local workers take about half as long to start, so below this two of them gain nothing.
_SECONDS_WORTH_A_CLUSTER = 9.0


@dataclass(frozen=True, repr=False)
class CampaignResult(Output):
    """What `--out` holds, and in `targets` the detail behind it."""

    predictions: pd.DataFrame
    plan: Plan
    targets: list[TargetResult]
    tasks_run: int  # 0 when everything came from the result store
    mlflow_trouble: str | None = None  # why MLflow lacks some of it, if it does

    def __repr__(self) -> str:
        champions = ", ".join(f"{each.target.name}: {each.champion_name}" for each in self.targets)
        return f"<CampaignResult {champions}; files in {self.out}>"


def _has_plugins(plan: Plan) -> bool:
    return any(plugins(candidates) for candidates in plan.candidates.values())


def runs_in_driver(plan: Plan, cluster: Cluster) -> bool:
    """Never a plug-in, whose time is unknown and which might crash its process."""
    quick = sum(map(seconds, plan.tasks)) < _SECONDS_WORTH_A_CLUSTER
    return quick and cluster.is_local and cluster.held is None and not _has_plugins(plan)


def _headline(summary: Summary) -> dict[str, float]:
    """The parent run's metrics: those of its target, if it has just one."""
    (first, *others) = summary["targets"].values()
    figures = {} if others else first["assessment"]
    return {name: value for name, value in figures.items() if isinstance(value, float)}


class _Driver:
    """One run of a campaign whose lock is held."""

    def __init__(
        self, recorder: Recorder, cluster: Cluster, folder: OutputFolder, progress: Progress
    ) -> None:
        self.plan, self.recorder, self.progress = recorder.plan, recorder, progress
        self.campaign_folder, self.folder, self.out = recorder.folder, folder, folder.path
        workload = Workload.of(self.plan)
        # The estimate may be far too low, as for a full grid; workers then take the rest.
        alone = 2 * _SECONDS_WORTH_A_CLUSTER if runs_in_driver(self.plan, cluster) else 0
        self.runner = Runner(workload, Store(), cluster, progress.notify, seconds_alone=alone)
        self._noted = 0.0

    def run(self) -> CampaignResult:
        before = self.campaign_folder.status
        if before == "RUNNING":  # so it was killed, perhaps in the middle of a write
            remove_leftovers(home(), depth=3)
        remove_leftovers(self.campaign_folder.path, depth=3)
        # A finished campaign stays finished, whatever becomes of a run that repeats it.
        if before != "FINISHED":
            self.recorder.write_parent("RUNNING")
        self.campaign_folder.note_results(
            {key for task in self.plan.tasks for key in task.keys.values()}
            | store_shared_rows(self.plan, Store())
        )
        self._note_progress()
        follower = Follower(
            self.campaign_folder,
            self.progress.notify,
            announce=lambda link: self.progress.inform(link_line(link)),
        )
        with closing(follower):
            if before != "FINISHED":
                follower.watch(self._live_progress)
            follower.submit(Mirror.open if before == "FINISHED" else Mirror.sync_parent)
            try:
                with closing(self.runner), closing(Writer(follower.add)) as writer:
                    return self._carry_out(writer, follower)
            except BaseException as error:
                if before != "FINISHED":
                    status: Status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
                    with suppress(OSError):  # on a full disk; the first error is the one to show
                        self.recorder.write_parent(status)
                follower.abandon(_SECONDS_TO_REPORT_FAILURE)
                raise

    def _live_progress(self) -> LiveProgress:
        bar, tasks = self.progress, len(self.plan.tasks)
        return LiveProgress(
            done=bar.done, tasks=tasks, percent=bar.percent, stage=bar.current_stage
        )

    def _note_progress(self) -> None:
        self.campaign_folder.note_progress(self.progress.done, len(self.plan.tasks), self.out)
        self._noted = time.monotonic()

    def _study(self, writer: Writer) -> tuple[list[TargetResult], list[str]]:
        plan, recorder = self.plan, self.recorder

        def advance(task: Task) -> None:
            writer.check()
            self.progress.advance(task)
            if time.monotonic() - self._noted > _SECONDS_BETWEEN_NOTES:
                self._note_progress()

        finished = []
        for each in study.tune_candidates(plan, self.runner, advance):
            finished.append(each)
            writer.add(
                recorder.add_failure if isinstance(each, Failure) else recorder.add_candidate, each
            )
        self._note_progress()
        self.progress.stage("Ensembles and importance")
        results = [study.combine(plan, target, finished) for target in plan.dataset.targets]
        keep_within_limits(plan, {result.target.name: result.champion for result in results})
        for result in results:
            for ensemble in result.ensembles:
                writer.add(recorder.add_ensemble, ensemble)
            for candidate in result.candidates:
                writer.add(recorder.add_trials, candidate)
        notes = plan.notes + explanation.follow_up_and_explain(plan, self.runner, results)
        notes += recorder.write_outliers()
        self.campaign_folder.note_results(self.runner.keys)
        return results, notes

    def _record_models(self, writer: Writer, results: list[TargetResult]) -> dict[str, RunFolder]:
        """For each model folder in the output, the recorded run that it comes from."""
        runs: dict[str, Future[Any]] = {}
        for result in results:
            name = file_name(result.target.name)
            runs[f"models/{name}"] = writer.add(self.recorder.add_champion, result)
            runs[f"optimistic/{name}"] = writer.add(self.recorder.add_best_iteration, result)
        writer.check(wait=True)
        return {place: folder for place, run in runs.items() if (folder := run.result())}

    def _link(self, summary: Summary, models: dict[str, RunFolder], links: Links) -> None:
        summary["run_id"], summary["ui_link"] = links.run_id, links.ui_link
        for name, target in summary["targets"].items():
            local = f"models/{file_name(name)}"
            target["model_uri"] = links.model_uris.get(models[local], str(self.out / local))

    def _carry_out(self, writer: Writer, follower: Follower) -> CampaignResult:
        results, notes = self._study(writer)
        self.progress.stage("Saving")
        plan, out, artifacts = self.plan, self.out, self.campaign_folder.parent.artifacts
        with ThreadPoolExecutor(2) as meanwhile:
            meanwhile.submit(self.runner.close)  # a cluster takes a second to stop
            models = self._record_models(writer, results)
            mirrored = follower.submit(Mirror.sync_children)
            summary = tables.summary(plan, results, notes)
            leaderboard = tables.leaderboard(plan, results)
            predictions = pd.concat(
                [tables.assessed_predictions(plan, each.champion) for each in results],
                ignore_index=True,
            )
            write_table(leaderboard, artifacts / "leaderboard.csv")
            write_table(predictions, artifacts / "predictions.csv")
            for name, table in explanation.files(plan, results).items():
                write_table(table, artifacts / name)
            drawn = meanwhile.submit(write_report, plan, results, summary, artifacts)
            mirrored.result()
            drawn.result()
        done = self._publish(follower, Output(summary, leaderboard, out), models)
        computed, trouble = self.runner.computed, follower.trouble
        return CampaignResult(
            done.summary, leaderboard, out, predictions, plan, results, computed, trouble
        )

    def _publish(self, follower: Follower, made: Output, models: dict[str, RunFolder]) -> Output:
        summary, artifacts = made.summary, self.campaign_folder.parent.artifacts
        self._link(summary, models, follower.links)
        write_json(summary, artifacts / "summary.json")
        # These notes concern this run alone, so they stay out of the campaign's record.
        notes = output.publish(artifacts, models, self.folder)
        self.recorder.write_parent("FINISHED", _headline(summary))
        follower.submit(Mirror.sync_parent).result()
        self._link(summary, models, follower.links)
        if follower.trouble:
            notes.append(
                "MLflow was not fully updated, but nothing is lost: `terracal sync` fills it in. "
                + follower.trouble
            )
        summary["notes"] += notes
        return output.finish(summary, made.leaderboard, self.folder)


def run_plan(
    plan: Plan,
    cluster: Cluster,
    out: str | Path | None = None,
    *,
    progress: bool = True,
) -> CampaignResult:
    """The one way to start a campaign: for commands, Python, retraining and imputation."""
    needs = Needs.of(plan)
    needs.check_disk()
    if any(needs.missing) and not runs_in_driver(plan, cluster):
        cluster = needs.within_memory(cluster)
    recorder = Recorder(plan, run_figure)
    campaign_folder = recorder.folder
    folder = output.checked(plan, campaign_folder.out(out))
    with output.explaining_full_disk():
        folder.path.mkdir(parents=True, exist_ok=True)
        remove_leftovers(folder.path, depth=2)
        with (
            Progress(plan, progress) as bar,
            campaign_folder.claimed(bar.notify),
            threadpool_limits(1),
        ):
            return _Driver(recorder, cluster, folder, bar).run()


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
    """Run a campaign. Work that the result store already holds is not done again.

    Parameters
    ----------
    campaign : str, Path or mapping
        The campaign's file, or a mapping with the same content, which may hold estimators.
    data : DataFrame or Table, optional
        The samples, in place of the file at `data.path`.
    out : str or Path, optional
        The folder for the results. By default one under `$TERRACAL_HOME`.
    workers : int, optional
        The number of worker processes. By default one a core.
    scheduler : str, optional
        The address or the scheduler file of an existing Dask cluster.
    tls : str or Path, optional
        A folder with that cluster's `ca.pem`, `cert.pem` and `key.pem`.
    slurm : str or Path, optional
        A YAML file of job settings, with which the workers start as Slurm jobs.
    progress : bool, default=True
        Whether to show progress on standard error.

    Returns
    -------
    CampaignResult
        With the `summary`, the `leaderboard`, the assessment's `predictions` and the folder `out`.

    Raises
    ------
    InputError
        For bad input, before any work starts.
    CampaignError
        If the campaign cannot finish. Its finished tasks are kept.
    """
    cluster = Cluster(
        workers, scheduler, Path(tls) if tls else None, Path(slurm) if slurm else None
    )
    return run_plan(make_plan(campaign, data=data), cluster, out, progress=progress)
