"""Runs jobs on Dask, a bounded number at a time, and stores what they return."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from terracal.campaign.cluster import Cluster
from terracal.campaign.store import Store
from terracal.campaign.work import Results, Workload, perform
from terracal.errors import CampaignError

_JOBS_A_THREAD, _FEWEST_IN_FLIGHT, _MOST_IN_FLIGHT = 4, 32, 5000


@dataclass(frozen=True, eq=False)
class Job:
    """`work(workload, keys, *args)` gives the result of each target in `keys`."""

    work: Callable[..., Results]
    keys: dict[str, str]
    args: tuple[Any, ...]


def _held(workload: Workload) -> Workload:
    return workload


@dataclass
class Runner:
    """Connects to the cluster only once a result turns out to be missing from the store."""

    workload: Workload
    store: Store
    cluster: Cluster
    failures: dict[str, str] = field(default_factory=dict)  # by key; never stored, so retried
    computed: int = 0
    _connection: ExitStack = field(default_factory=ExitStack)
    _client: Any = None
    _data: Any = None

    def close(self) -> None:
        self._connection.close()

    def _connect(self, jobs: int) -> Any:
        if self._client is None:
            held = self.cluster.held
            self._client = (
                held.client()
                if held
                else self._connection.enter_context(self.cluster.connect(jobs))
            )
            # As a task the data stays with the scheduler; scattered, it would die with its worker.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._data = self._client.submit(_held, self.workload, key=f"data-{uuid4().hex}")
        return self._client

    def _keep(self, future: Any, keys: dict[str, str]) -> None:
        from distributed import KilledWorker

        try:
            results = future.result()
        except KilledWorker:
            results = dict.fromkeys(
                keys.values(), "its worker died each time, perhaps out of memory"
            )
        except Exception as error:
            message = f"The cluster failed: {error}. Run the same command again to resume."
            raise CampaignError(message) from error
        self.computed += 1
        for key, result in results.items():
            if isinstance(result, str):
                self.failures[key] = result
            else:
                self.store.write(key, result)

    def run(
        self, jobs: Sequence[Job], wanted: Callable[[Job, str], bool] = lambda job, target: True
    ) -> Iterator[Job]:
        """Yield each job once it is stored, has failed, or is not `wanted` when its turn comes."""
        running: dict[Any, tuple[Job, dict[str, str]]] = {}
        finished, limit = None, 0

        def wait() -> Job:
            future = next(finished)  # type: ignore[call-overload]
            job, keys = running.pop(future)
            self._keep(future, keys)
            return job

        for position, job in enumerate(jobs):
            keys = {
                t: key for t, key in job.keys.items() if wanted(job, t) and key not in self.store
            }
            if not keys:
                yield job
                continue
            client = self._connect(len(jobs) - position)
            if finished is None:
                from distributed import as_completed

                finished = as_completed(loop=client.loop)
            if position % _FEWEST_IN_FLIGHT == 0 or not limit:  # workers come and go
                threads = client.scheduler_info(n_workers=0)["total_threads"]
                limit = min(_MOST_IN_FLIGHT, max(_FEWEST_IN_FLIGHT, _JOBS_A_THREAD * threads))
            name = f"{job.work.__name__}-{uuid4().hex}"
            future = client.submit(
                perform, job.work, self._data, keys, *job.args, key=name, priority=-position
            )
            running[future] = job, keys
            finished.add(future)
            while len(running) >= limit:
                yield wait()
        while running:
            yield wait()
