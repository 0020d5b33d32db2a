"""How campaigns scale. Run it on an idle machine.

python experiments/benchmarks/scaling.py speedup   # two workers against one, on the searches
python experiments/benchmarks/scaling.py driver    # the driver's CPU time for one task
python experiments/benchmarks/scaling.py large     # memory and queue length for 100,000 splits
"""

import os
import resource
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import psutil

from terracal.campaign import study, work
from terracal.campaign.cluster import Cluster
from terracal.campaign.plan import Plan, make_plan
from terracal.campaign.run import run_plan
from terracal.campaign.runner import MOST_IN_FLIGHT, Job, Runner
from terracal.campaign.store import Store
from terracal.data.examples import SOIL_SPECTRA

SOIL = {"path": SOIL_SPECTRA, "targets": ["Clay"], "signal": "reflectance"}


def runner_for(plan: Plan, cluster: Cluster, folder: str) -> closing[Runner]:
    workload = work.Workload(plan.dataset.X, plan.dataset.wavelengths, plan.cohorts)
    return closing(Runner(workload, Store(Path(folder)), cluster))


def search_seconds(plan: Plan, cluster: Cluster) -> float:
    with tempfile.TemporaryDirectory() as folder, runner_for(plan, cluster, folder) as runner:
        started = time.perf_counter()
        list(study.tune_candidates(plan, runner, lambda task: None))
        assert runner.computed == len(plan.tasks)
        assert not runner.failures
        return time.perf_counter() - started


def on_scheduler(cluster: Cluster) -> Callable[[Callable[..., Any]], Any]:
    assert cluster.held is not None
    return cluster.held.client().run_on_scheduler


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--repeats", default=3, show_default=True)
@click.option("--trials", default=20, show_default=True)
def speedup(repeats: int, trials: int) -> None:
    """From the first task sent to the last result stored, on clusters that have started."""
    families = ("svr", "rf", "ann")

    def searches(trials: int, folds: int) -> Plan:
        return make_plan(
            {
                "data": SOIL,
                "transforms": ["snv", "sg+fd"],
                "models": {name: {"trials": trials} for name in families},
                "resampling": "none",
                "assessment": {"folds": folds},
            }
        )

    plan, ratios = searches(trials, 5), []
    with Cluster(1).shared() as one, Cluster(2).shared() as two:
        for cluster in (one, two):
            search_seconds(searches(2, 2), cluster)  # compiles, and loads what workers need
        for _ in range(repeats):
            alone, together = search_seconds(plan, one), search_seconds(plan, two)
            ratios.append(alone / together)
            print(f"{len(plan.tasks)} tasks: one worker {alone:.1f} s, two {together:.1f} s")
    print(f"Two workers are {statistics.median(ratios):.2f} times as fast as one (median).")


@main.command()
@click.option("--tasks", default=3000, show_default=True)
@click.option("--workers", default=200, show_default=True, help="Keep enough in flight for these.")
def driver(tasks: int, workers: int) -> None:
    """Real results from workers that take no time over them, so that the driver sets the pace."""
    plan = make_plan({"data": SOIL, "transforms": ["snv"], "models": ["pls"], "resampling": "none"})
    task = plan.tasks[0]
    workload = work.Workload(plan.dataset.X, plan.dataset.wavelengths, plan.cohorts)
    (result,) = work.tune(workload, task.keys, task).values()
    size = len(result)

    def ready(workload: work.Workload, keys: dict[str, str], task: object) -> work.Results:
        return dict.fromkeys(keys.values(), os.urandom(size))

    jobs = [Job(ready, {"Clay": os.urandom(16).hex()}, (task,)) for _ in range(tasks + 1)]
    with (
        Cluster(1).shared() as cluster,
        tempfile.TemporaryDirectory(dir=".") as folder,
        runner_for(plan, cluster, folder) as runner,
    ):
        runner.fewest_in_flight = min(MOST_IN_FLIGHT, 4 * workers)
        list(runner.run([jobs.pop()]))
        clocks = (time.process_time, lambda: on_scheduler(cluster)(lambda: time.process_time()))
        before = [clock() for clock in clocks]
        list(runner.run(jobs))
        costs = [(clock() - start) / tasks for clock, start in zip(clocks, before, strict=True)]
    for name, cost in zip(("driver", "scheduler"), costs, strict=True):
        print(
            f"The {name} takes {1000 * cost:.2f} ms of CPU a task ({size / 1000:.0f} kB results). "
            f"It keeps {0.5 / cost:.0f} workers busy on tasks of 0.5 s, {2 / cost:.0f} on 2 s."
        )


@main.command()
@click.option("--splits", default=100_000, show_default=True)
def large(splits: int) -> None:
    """A whole campaign, with its record, MLflow and report: PLS on 65 rows by 200 bands."""
    random = np.random.default_rng(0)
    spectra = 0.5 + random.normal(0, 0.005, (65, 200)).cumsum(axis=1)
    frame = pd.DataFrame(spectra, columns=[str(400 + 10 * band) for band in range(200)])
    frame["y"] = spectra[:, 50] - spectra[:, 150] + random.normal(0, 0.005, 65)
    campaign = {"data": {"targets": ["y"]}, "transforms": ["snv"], "models": ["pls"]}
    most, done = 0, threading.Event()
    with tempfile.TemporaryDirectory() as home, Cluster().shared() as cluster:
        os.environ["TERRACAL_HOME"] = home
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        ask = on_scheduler(cluster)

        def watch() -> None:
            nonlocal most
            while not done.wait(0.2):
                most = max(most, ask(lambda dask_scheduler: len(dask_scheduler.tasks)))

        (watcher := threading.Thread(target=watch, daemon=True)).start()
        started = time.perf_counter()
        plan = make_plan(campaign | {"resampling": {"iterations": splits}}, data=frame)
        result = run_plan(plan, cluster)
        seconds = time.perf_counter() - started
        done.set()
        watcher.join()
    assert len(result.targets[0].candidates[0].resampling) == splits
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024)
    print(
        f"{splits:,} splits in {len(plan.tasks):,} tasks took {seconds:.0f} s, "
        f"and {time.process_time():.0f} s of the driver's CPU. The driver peaked at "
        f"{peak / 1e6:.0f} MB, and the scheduler at {most} tasks."
    )


if __name__ == "__main__":
    main()
