"""The calls in flight on one Dask scheduler."""

import time
import warnings
from asyncio import run_coroutine_threadsafe
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from enum import Enum, auto
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4

import cloudpickle

from terracal.cluster import remote
from terracal.cluster.remote import Call
from terracal.credentials import redact
from terracal.errors import CampaignError, InputError

_SECONDS_BETWEEN_LOOKS, _SECONDS_TO_ANSWER, _SECONDS_TO_SETTLE = 2.0, 60, 1.0
RESUME = "Finished tasks are kept: run the same command again to resume."


class Missing(Enum):
    """Why a call has no result."""

    SKIPPED = auto()
    DIED = auto()  # every worker that took it


class SchedulerLost(Exception):
    pass


def check_workers(client: Any) -> None:
    """Refuse a cluster on which a worker would compute otherwise than this process."""

    def versions() -> dict[str, str]:  # local, so that a worker of any release can load it
        from terracal.provenance import installed

        return installed()

    for worker, found in client.run(versions, on_error="return").items():
        if isinstance(found, ImportError):
            raise InputError(
                f"The worker {worker} has no terracal, or an earlier version ({found}). "
                "Install the same versions on every machine."
            )
        if isinstance(found, dict):  # otherwise it is leaving
            remote.check_versions(remote.installed(), found, worker)


class Session:
    """The calls in flight on one scheduler, each known by its position in the caller's list."""

    def __init__(self, client: Any, common: Any, notify: Callable[[str], None]) -> None:
        self._client, self._common, self._notify = client, common, notify
        self._data: Any = None
        self._finished: SimpleQueue[Any] = SimpleQueue()
        self._fetching: Future[dict[Any, Any]] | None = None
        self._scheduler: str | None = None
        self._looked, self._idle_looks = 0.0, 0
        self.running: dict[Any, int] = {}
        self.threads, self.checked = 0, False

    def check_workers(self) -> None:
        check_workers(self._client)
        self._look()
        self.checked = True

    def _look(self) -> None:
        """Workers come and go; and a client is not always told that its scheduler has gone."""
        if self._client.status != "running":
            raise SchedulerLost
        state = self._client.sync(
            self._client.scheduler.identity, n_workers=0, callback_timeout=_SECONDS_TO_ANSWER
        )
        if self._scheduler not in (None, state["id"]):
            raise SchedulerLost
        self._scheduler, self._looked = state["id"], time.monotonic()
        self.threads = state["total_threads"]
        self._idle_looks = 0 if self.threads else self._idle_looks + 1
        if self._idle_looks == 3:
            self._notify("The cluster has no workers. Waiting for one to join.")

    def _sent(self) -> Any:
        if isinstance(self._common, remote.Shared):
            return self._common
        # As a task the data stays with the scheduler; scattered, it would die with its worker.
        if self._data is None or self._data.status == "error":
            pickled, name = cloudpickle.dumps(self._common), f"data-{uuid4().hex}"
            self._data = self._client.submit(remote.load, remote.installed(), pickled, key=name)
        return self._data

    def submit(self, calls: dict[int, Call]) -> None:
        if self._client.status != "running":
            raise SchedulerLost
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = self._client.map(
                remote.carry_out,
                [cloudpickle.dumps(call) for call in calls.values()],
                key=[f"{call.name}-{uuid4().hex}" for call in calls.values()],
                priority=-min(calls),
                common=self._sent(),
                versions=remote.installed(),
            )
        for future, position in zip(futures, calls, strict=True):
            self.running[future] = position
            future.add_done_callback(self._finished.put)

    def _fetch(self, first: Any) -> None:
        """In the background, since a result that went with its worker must be computed again."""
        from distributed import KilledWorker

        futures = [first, *(self._finished.get() for _ in range(self._finished.qsize()))]
        for error in (future.exception() for future in futures if future.status == "error"):
            if isinstance(error, InputError):
                raise error
            if not isinstance(error, KilledWorker):
                message = f"A worker failed: {type(error).__name__}: {error}. {RESUME}"
                raise CampaignError(redact(message)) from error
        done = [future for future in futures if future.status != "error"]

        async def fetched() -> dict[Any, Any]:
            results: dict[Any, Any] = dict.fromkeys(futures, Missing.DIED)
            with suppress(KilledWorker):
                values = await self._client.gather(done, asynchronous=True)
                results |= zip(done, values, strict=True)
            return results

        self._fetching = run_coroutine_threadsafe(fetched(), self._client.loop.asyncio_loop)

    def collect(self) -> dict[int, Any]:
        """All that has finished, after a short wait for it."""
        if time.monotonic() - self._looked > _SECONDS_BETWEEN_LOOKS:
            self._look()
        if self._fetching is None:
            with suppress(Empty):
                self._fetch(self._finished.get(timeout=_SECONDS_BETWEEN_LOOKS))
        if self._fetching is None or not wait([self._fetching], _SECONDS_BETWEEN_LOOKS).done:
            return {}
        results, self._fetching = self._fetching.result(), None
        return {self.running.pop(future): result for future, result in results.items()}

    def unmap(self) -> None:
        """Have local workers, which live on, let go of the shared files."""
        with suppress(OSError, RuntimeError):  # the cluster is gone, and its maps with it
            self._client.run(remote.unmap, on_error="ignore", callback_timeout=_SECONDS_TO_ANSWER)

    def close(self) -> None:
        """A cluster that lives on must not go on working for nobody."""
        if self._fetching is not None:
            # Dask logs a traceback for each result that is released as its fetching begins.
            wait([self._fetching], _SECONDS_TO_SETTLE)
            self._fetching.cancel()
        for future in self.running:
            future.release()
