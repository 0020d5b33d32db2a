"""A second process for a command's calls to MLflow.

Importing MLflow, creating its database and writing runs are seconds of plain Python. In the driver
they would take turns with the campaign. A notebook pays for the import once, and has no helper.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import Any, TypeVar

from terracal.windows import STOPPING_SIGNALS

T = TypeVar("T")
_SLOW_IMPORTS = ("terracal.tracking.follower", "mlflow.store.tracking.sqlalchemy_store")
_executors: list[ProcessPoolExecutor] = []


def _end_with_driver() -> None:
    if driver := multiprocessing.parent_process():
        driver.join()
    os._exit(0)


def _begin() -> None:
    """A signal is for the driver, which then has this process record that it was stopped."""
    for each in (signal.SIGINT, *STOPPING_SIGNALS):
        signal.signal(each, signal.SIG_IGN)
    threading.Thread(target=_end_with_driver, daemon=True).start()
    for module in _SLOW_IMPORTS:
        import_module(module)


@contextmanager
def _safe_path() -> Iterator[None]:
    """Or a new Python would import a user's `random.py` from the working directory as it starts."""
    stated = "PYTHONSAFEPATH" in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    try:
        yield
    finally:
        if not stated:
            del os.environ["PYTHONSAFEPATH"]


def _start(ending: ExitStack) -> None:
    others = set(multiprocessing.active_children())
    executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _begin)
    ending.callback(executor.shutdown, cancel_futures=True)
    executor.submit(int)  # the first call starts the process
    for process in set(multiprocessing.active_children()) - others:
        ending.callback(process.kill)  # its calls have been waited for, unless a server hangs
    _executors.append(executor)
    ending.callback(_executors.clear)


@contextmanager
def running() -> Iterator[None]:
    """Within the block, `call` uses a helper, unless MLflow is imported already."""
    with ExitStack() as ending:
        if "mlflow" not in sys.modules:
            # A system without shared memory has no executor.
            with suppress(OSError, NotImplementedError), _safe_path():
                _start(ending)
        yield


def call(function: Callable[..., T], *arguments: Any) -> T:
    """In the helper if there is one. If it dies, the call is made again here."""
    for executor in _executors:
        with suppress(BrokenExecutor):
            return executor.submit(function, *arguments).result()
    return function(*arguments)
