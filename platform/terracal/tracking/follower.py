"""Keeps MLflow in step with a running campaign, which never depends on it."""

import itertools
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from operator import methodcaller
from queue import Empty, SimpleQueue

from terracal.store.campaigns import CampaignFolder
from terracal.store.results import Store
from terracal.store.runs import RunFolder
from terracal.tracking import helper, location
from terracal.tracking.live import LiveProgress
from terracal.tracking.mirror import Mirror
from terracal.tracking.ui import runs_link

# A server that refuses is tried again at the next step. One that hangs costs a time-out at each
# try, so it is left alone for longer than a campaign takes to finish up.
_HANGING_SECONDS, _PAUSE_SECONDS = 25, 120
_SECONDS_BETWEEN_UPDATES, _SECONDS_BETWEEN_HEARTBEATS = 2.0, 60.0

Step = Callable[[Mirror], object]


@dataclass(frozen=True)
class Links:
    """Where MLflow has a campaign."""

    run_id: str | None = None
    ui_link: str | None = None
    model_uris: dict[RunFolder, str] = field(default_factory=dict)


# By their follower's number, in whichever process carries out the steps.
_mirrors: dict[int, Mirror] = {}
_numbers = itertools.count()


def _carry_out(number: int, campaign: CampaignFolder, steps: list[Step]) -> Links | str:
    """Gives the campaign's links, or why MLflow failed. A mirror that has failed is dropped."""
    mirror = _mirrors.pop(number, None) or Mirror(campaign, Store())
    try:
        with campaign.lock("mirror"):
            for step in steps:
                step(mirror)
            run_id = mirror.open()
            links = Links(run_id, runs_link(mirror.experiment_id, run_id), dict(mirror.model_uris))
    except Exception as error:
        return location.explain(error)
    _mirrors[number] = mirror
    return links


class Follower:
    """Steps run in order, from one thread. After a failure, the next step catches up first.

    `announce` gets the campaign's link as soon as MLflow has its run.
    """

    def __init__(
        self,
        campaign: CampaignFolder,
        notify: Callable[[str], None],
        announce: Callable[[str], None] = lambda link: None,
    ) -> None:
        self._campaign, self._notify, self._announce = campaign, notify, announce
        self._progress: Callable[[], LiveProgress] | None = None
        self._shown: tuple[LiveProgress | None, int] = None, 0
        self._shown_at, self._steps_done = -math.inf, 0
        self._number, self.links = next(_numbers), Links()
        self.trouble: str | None = None
        self._next_try, self._abandoned = 0.0, False
        self._crash: BaseException | None = None
        self._steps: SimpleQueue[tuple[list[Step], Future[None] | None] | None] = SimpleQueue()
        # A daemon, so that a server that hangs cannot keep the process from ending.
        self._thread = threading.Thread(target=self._work, name="mlflow-mirror", daemon=True)
        self._thread.start()

    def submit(self, *steps: Step) -> "Future[None]":
        """The future ends when the steps have been tried; `trouble` tells whether they worked.

        It fails if the follower itself has met an error that is not MLflow's.
        """
        tried: Future[None] = Future()
        self._steps.put(([*steps], tried))
        return tried

    def add(self, folder: RunFolder) -> None:
        self._steps.put(([methodcaller("sync_child", folder)], None))

    def watch(self, progress: Callable[[], LiveProgress]) -> None:
        """From now on, MLflow gets the progress and the leaderboard within seconds of a change."""
        self._progress = progress

    def abandon(self, seconds: float) -> None:
        """Skip the children that wait, and give the parent's status a moment to get through."""
        self._abandoned = True
        with suppress(Exception):  # the campaign's own error is the one to show
            self.submit(Mirror.sync_parent).result(seconds)

    def close(self) -> None:
        self._next_try = math.inf
        self._steps.put(None)

    def _next(self) -> "tuple[list[Step], Future[None] | None] | None":
        try:
            return self._steps.get(timeout=_SECONDS_BETWEEN_UPDATES)
        except Empty:
            return [], None

    def _update(self, awaited: bool) -> list[Step]:
        """The step that shows the progress, if that is due. What is `awaited` brings it along."""
        if self._progress is None or self.links.run_id is None:
            return []
        state, waited = (self._progress(), self._steps_done), time.monotonic() - self._shown_at
        news = state != self._shown and not self.trouble
        due = waited >= (_SECONDS_BETWEEN_UPDATES if news else _SECONDS_BETWEEN_HEARTBEATS)
        if not (due or (news and awaited)):
            return []
        self._shown, self._shown_at = state, time.monotonic()
        return [methodcaller("sync_progress", state[0])]

    def _work(self) -> None:
        for steps, tried in iter(self._next, None):
            self._steps_done += bool(steps)
            try:
                wanted = time.monotonic() >= self._next_try and (tried or not self._abandoned)
                if wanted and (steps := [*steps, *self._update(bool(tried))]):
                    self._try(steps)
            except BaseException as error:
                self._crash = self._crash or error
            if tried and self._crash:
                tried.set_exception(self._crash)
            elif tried:
                tried.set_result(None)
        _mirrors.pop(self._number, None)

    def _try(self, steps: list[Step]) -> None:
        started, before = time.monotonic(), self.trouble
        if before is not None:
            children = [] if self._abandoned else [Mirror.sync_children]
            steps = [*children, Mirror.sync_parent, *steps]
        links = helper.call(_carry_out, self._number, self._campaign, steps)
        if isinstance(links, str):
            self.trouble = links
        else:
            known, self.links, self.trouble = self.links.ui_link, links, None
            if links.ui_link and not known:
                self._announce(links.ui_link)
        if self.trouble and time.monotonic() - started > _HANGING_SECONDS:
            self._next_try = time.monotonic() + _PAUSE_SECONDS
        if self.trouble and not before and not self._abandoned:
            self._notify(f"MLflow cannot be updated; the campaign goes on. {self.trouble}")
        elif before and not self.trouble:
            self._notify("MLflow answers again, and has caught up.")
