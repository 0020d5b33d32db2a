"""Computes the results that the store lacks. No other rule lets work be skipped."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from terracal.cluster import Call, Cluster, Dispatcher, Missing
from terracal.credentials import redact
from terracal.engine.runner.searches import long_tasks
from terracal.engine.tasks import Results, Workload, perform, tune
from terracal.store.results import Store

_WRITERS = 8  # a write mostly waits for the disk
_PRELOADED = ("numba", "optuna", "skops.io", Workload.__module__)
_DIED = "its worker died each time, perhaps out of memory"


@dataclass(frozen=True, eq=False)
class Job:
    """`work(workload, keys, *args)` gives the result of each target in `keys`."""

    work: Callable[..., Results]
    keys: dict[str, str]
    args: tuple[Any, ...]


class Runner:
    def __init__(
        self,
        workload: Workload,
        store: Store,
        cluster: Cluster,
        notify: Callable[[str], None] = lambda message: None,
        seconds_alone: float = 0,
    ) -> None:
        self.store = store
        self.dispatcher = Dispatcher(
            workload, cluster, notify, seconds_alone, store.folder, _PRELOADED
        )
        self.failures: dict[str, str] = {}  # by key; never stored, so tried again
        self.keys: set[str] = set()  # of every job that it was given
        self.computed = 0
        self._writers = ThreadPoolExecutor(_WRITERS)

    def close(self) -> None:
        self._writers.shutdown()
        self.dispatcher.close()

    def _keep(self, finished: list[Results]) -> None:
        contents = {}
        for results in finished:
            for key, result in results.items():
                if isinstance(result, str):
                    self.failures[key] = redact(result)
                else:
                    contents[key] = result
        list(self._writers.map(self.store.write, contents, contents.values()))

    def run(
        self, jobs: Sequence[Job], wanted: Callable[[Job, str], bool] = lambda job, target: True
    ) -> Iterator[Job]:
        """Yield each job once it is stored, has failed, or is not `wanted` when its turn comes."""
        self.keys.update(key for job in jobs for key in job.keys.values())

        def missing(job: Job) -> dict[str, str]:
            return {
                t: key for t, key in job.keys.items() if wanted(job, t) and key not in self.store
            }

        # A job's first call is at a multiple of `stride`. Those of its search follow it in turn.
        tasks = [job.args[0] if job.work is tune else None for job in jobs]
        long = long_tasks(tasks, lambda: self.dispatcher.threads)
        stride = max((each.most_calls for each in long.values()), default=1)
        waiting, further = list(range(0, len(jobs) * stride, stride)), dict[int, Call]()
        added, ended_calls, worked = Counter[int](), Counter[int](), set[int]()

        def prepare(position: int) -> Call | None:
            job = jobs[at := position // stride]
            keys = missing(job)
            if position in further:
                return further[position] if set(keys.values()) - self.failures.keys() else None
            if keys and at in long:
                return long[at].begin(keys)
            return Call(job.work.__name__, perform, (job.work, keys, *job.args)) if keys else None

        def take(at: int, returned: Results) -> Results:
            worked.add(at)
            finished, calls = long[at].take(returned) if at in long else (returned, [])
            for call in calls:
                added[at] += 1
                further[position := at * stride + added[at]] = call
                heapq.heappush(waiting, position)
            return finished

        for ended in self.dispatcher.work_off(waiting, prepare, len(long) * stride):
            returned = {at: each for at, each in ended.items() if not isinstance(each, Missing)}
            self._keep([take(position // stride, each) for position, each in returned.items()])
            for position, result in ended.items():
                further.pop(position, None)
                ended_calls[at := position // stride] += 1
                if result is Missing.DIED:
                    self.failures |= dict.fromkeys(missing(jobs[at]).values(), _DIED)
                if ended_calls[at] > added[at]:
                    self.computed += at in worked
                    yield jobs[at]
