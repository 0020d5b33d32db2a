"""What Windows refuses and other systems allow: some names, long paths, and files in use."""

import errno
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from terracal.errors import InputError

Result = TypeVar("Result")

IS_WINDOWS = sys.platform == "win32"
LONGEST_PATH = 259
# A device's name, also before an ending, as in `con.csv`.
DEVICE = re.compile(r"(?i)^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³])(?= *(\.|$))")
# Of `Popen`: the child does not get the terminal's Ctrl-C. Each system ignores the other's option.
OWN_GROUP: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}
# Slurm, systemd and Kubernetes send the first, and a terminal that closes the second. Windows lacks
# that one, and has the third, Ctrl-Break.
_STOPPING = ("SIGTERM", "SIGHUP", "SIGBREAK")
STOPPING_SIGNALS = [getattr(signal, name) for name in _STOPPING if hasattr(signal, name)]
_SECONDS_OF_PATIENCE = 3.0
_SHORTEN = (
    "Use a folder with a shorter path, such as C:\\work, or ask an administrator to turn on "
    "long paths (LongPathsEnabled)."
)


def _in_use(path: Path) -> str:
    return f"{path} is open in another program, such as Excel, or is read-only."


def patiently(action: Callable[[], Result], path: Path) -> Result:
    """Repeat an action on a file for the moment that a reader or a virus scanner has it open."""
    deadline = time.monotonic() + _SECONDS_OF_PATIENCE
    while True:
        try:
            return action()
        except PermissionError:
            if not IS_WINDOWS:
                raise
            if time.monotonic() > deadline:
                raise PermissionError(f"{_in_use(path)} Close it, and try again.") from None
        time.sleep(0.02)


def check_replaceable(path: Path) -> None:
    """Refuse, before any work, a file that Windows will not let be written."""
    if not IS_WINDOWS:
        return
    if device := next((part for part in path.parts if DEVICE.match(part)), None):
        raise InputError(f"Cannot write {path}: on Windows, '{device}' names a device.")
    if path.is_file():
        try:
            patiently(lambda: path.open("r+b").close(), path)
        except PermissionError as error:
            raise InputError(str(error)) from None


def _has_long_paths() -> bool:
    if sys.platform == "win32":
        import winreg

        place = r"SYSTEM\CurrentControlSet\Control\FileSystem"
        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, place) as key:
            return bool(winreg.QueryValueEx(key, "LongPathsEnabled")[0])
    return not IS_WINDOWS


def check_length(folder: Path, room: int) -> None:
    """Refuse, before any work, a folder below which paths of `room` characters would fail."""
    if (over := len(str(folder.absolute())) + room - LONGEST_PATH) > 0 and not _has_long_paths():
        raise InputError(
            f"The paths in {folder} would be {over} characters longer than the {LONGEST_PATH} that "
            f"Windows allows. {_SHORTEN}"
        )


def explained(error: BaseException) -> str:
    """An error's message. Of a path that is too long, Windows says that it does not exist."""
    if isinstance(error, OSError) and error.errno in (errno.ENOENT, errno.EINVAL):
        paths = [os.path.abspath(name) for name in (error.filename, error.filename2) if name]  # noqa: PTH100
        # A folder must leave room for a name of 12 characters.
        if (long := [p for p in paths if len(p) > LONGEST_PATH - 12]) and not _has_long_paths():
            return f"{error}. At {len(long[0])} characters, that may be too long. {_SHORTEN}"
    return str(error)


def ask_to_stop(process: "subprocess.Popen[Any]") -> None:
    """For a child in its `OWN_GROUP`. On Windows, `terminate` gives it no time to close its run."""
    if sys.platform == "win32":
        with suppress(OSError):  # there is no console, as in a service
            return process.send_signal(signal.CTRL_BREAK_EVENT)
    return process.terminate()
