"""A command that is told to stop ends as on Ctrl-C, which closes its run in MLflow."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from terracal.windows import STOPPING_SIGNALS


def _stop(*_: object) -> None:
    # A closing terminal and its shell each send one, and the second would cut the ending short.
    for each in STOPPING_SIGNALS[1:]:
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt


@contextmanager
def advising(advice: str) -> Iterator[None]:
    """What to tell a user who stops the command within this block."""
    try:
        yield
    except KeyboardInterrupt as stop:
        raise KeyboardInterrupt(*stop.args or [advice]) from None


@contextmanager
def stoppable() -> Iterator[None]:
    """A signal that is ignored, as under `nohup`, stays ignored."""
    handled = STOPPING_SIGNALS if threading.current_thread() is threading.main_thread() else []
    before = {each: signal.getsignal(each) for each in handled}
    for each in handled:
        if before[each] != signal.SIG_IGN:
            signal.signal(each, _stop)
    try:
        yield
    except KeyboardInterrupt as stop:
        with suppress(OSError):  # the terminal may be gone
            click.echo(" ".join(["\nStopped.", *stop.args]), err=True)
        raise click.exceptions.Exit(130) from None
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
