"""Keeps MLflow in step with a running campaign, which never depends on it."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from terracal.campaign.ledger import Entry
from terracal.campaign.store import Store
from terracal.tracking import location
from terracal.tracking.mirror import Mirror

# A server that refuses is tried again at the next step. One that hangs costs a time-out at each
# try, so it is left alone for longer than a campaign takes to finish up.
_HANGING_SECONDS, _PAUSE_SECONDS = 25, 120

Step = Callable[[Mirror], None]


class Follower:
    """Steps run in order on one thread. After a failure, the next step catches up first."""

    def __init__(self, entry: Entry, store: Store, say: Callable[[str], None]) -> None:
        self._entry, self._store, self._say = entry, store, say
        self.mirror = Mirror(entry.folder, store)
        self.trouble: str | None = None
        self._next_try, self._abandoned = 0.0, False
        self._steps: SimpleQueue[tuple[Step, Future[None]] | None] = SimpleQueue()
        # A daemon, so that a server that hangs cannot keep the process from ending.
        self._thread = threading.Thread(target=self._work, name="mlflow-mirror", daemon=True)
        self._thread.start()
        self.submit(Mirror.sync_parent)

    def submit(self, step: Step) -> "Future[None]":
        """The future ends when the step has been tried; `trouble` tells whether it worked."""
        tried: Future[None] = Future()
        self._steps.put((step, tried))
        return tried

    def add(self, folder: Path) -> None:
        def unless_abandoned(mirror: Mirror) -> None:
            if not self._abandoned:
                mirror.sync_child(folder)

        self.submit(unless_abandoned)

    def abandon(self, seconds: float) -> None:
        """Skip the children that wait, and give the parent's status a moment to get through."""
        self._abandoned = True
        with suppress(TimeoutError):
            self.submit(Mirror.sync_parent).result(seconds)

    def close(self) -> None:
        self._steps.put(None)

    def _work(self) -> None:
        for step, tried in iter(self._steps.get, None):
            try:
                if time.monotonic() >= self._next_try:
                    self._try(step)
            finally:
                tried.set_result(None)

    def _try(self, step: Step) -> None:
        started = time.monotonic()
        try:
            with self._entry.lock("mirror"):
                if self.trouble is not None:
                    self.mirror = Mirror(self._entry.folder, self._store)
                    if not self._abandoned:
                        self.mirror.sync_children()
                    self.mirror.sync_parent()
                step(self.mirror)
        except Exception as error:
            if time.monotonic() - started > _HANGING_SECONDS:
                self._next_try = time.monotonic() + _PAUSE_SECONDS
            first, self.trouble = self.trouble is None, location.explain(error)
            if first:
                self._say(f"MLflow cannot be updated; the campaign goes on. {self.trouble}")
        else:
            if self.trouble is not None:
                self._say("MLflow answers again, and has caught up.")
            self.trouble = None
