"""Where state lives, and writes that either finish or leave the earlier file intact."""

import itertools
import json
import math
import os
import re
import shutil
import socket
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from terracal import windows

SCRATCH = ".partial-"
_THIS_MACHINE = f"{SCRATCH}{zlib.crc32(socket.gethostname().encode()):08x}-"
_LONGEST_WRITE_SECONDS = 7 * 86400
_scratch_numbers = itertools.count()


def _flush(path: Path) -> None:
    """Without this, a power cut can leave the new name on a file that has no content yet."""
    for file in filter(Path.is_file, path.rglob("*") if path.is_dir() else [path]):
        access = os.O_RDWR if windows.IS_WINDOWS else os.O_RDONLY
        descriptor = windows.patiently(partial(os.open, file, access), file)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """A temporary folder that `leftovers` finds if its process is killed.

    One from `tempfile` is private, and on Windows its files stay so when they are moved out.
    """
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        scratch = folder / f"{_THIS_MACHINE}{os.getpid()}-{next(_scratch_numbers) % 0x10000:x}"
        with suppress(FileExistsError):  # left by an earlier process with this id
            scratch.mkdir()
            break
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)  # Windows keeps a file that is in use


@contextmanager
def replacing(destination: Path, draft_name: str | None = None) -> Iterator[Path]:
    """Yield a path at which to build a file or folder that replaces `destination` on success."""
    if any(part.startswith(SCRATCH) for part in destination.parts) and not destination.exists():
        # It is part of a draft already, and Windows has no room for the paths of drafts in drafts.
        destination.parent.mkdir(parents=True, exist_ok=True)
        yield destination
        return
    with scratch_in(destination.parent) as scratch:
        yield (draft := scratch / (draft_name or destination.name))
        _flush(draft)
        earlier = scratch / f"{draft.name}.old"
        if draft.is_dir() and destination.is_dir():
            # A rename cannot overwrite a folder that has contents.
            windows.patiently(partial(destination.rename, earlier), destination)
        try:
            windows.patiently(partial(draft.replace, destination), destination)
        except BaseException:
            if earlier.exists() and not destination.exists():
                earlier.rename(destination)
            raise


def share_content(original: Path, copy: Path) -> None:
    """Make `copy` another name of `original`, where the file system has hard links."""
    # Not beside `copy`, which lies too deep for the draft of a killed process to be found.
    with suppress(OSError), scratch_in(home()) as scratch:
        (draft := scratch / "link").hardlink_to(original)
        draft.replace(copy)


def _is_abandoned(scratch: Path) -> bool:
    import psutil

    if owner := re.match(rf"{re.escape(_THIS_MACHINE)}(\d+)-", scratch.name):
        try:
            # An orphan stays a zombie in a container whose first process collects none.
            if psutil.Process(int(owner[1])).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.Error as error:
            return isinstance(error, psutil.NoSuchProcess)
    with suppress(FileNotFoundError):
        return time.time() - scratch.stat().st_mtime > _LONGEST_WRITE_SECONDS
    return False


def leftovers(folder: Path, depth: int) -> list[Path]:
    """The drafts of killed processes, down to `depth` levels of `folder`."""
    drafts = (folder.glob(f"{'[!.]*/' * level}{SCRATCH}*/") for level in range(depth))
    return [scratch for level in drafts for scratch in level if _is_abandoned(scratch)]


def remove_leftovers(folder: Path, depth: int) -> None:
    for scratch in leftovers(folder, depth):
        shutil.rmtree(scratch, ignore_errors=True)


def bytes_in(*paths: Path) -> int:
    """The size of files, and of the files in folders. One with several names counts once."""
    within = (Path(at, name) for path in paths for at, _, names in os.walk(path) for name in names)
    sizes = {}
    for file in (*paths, *within):
        with suppress(FileNotFoundError):  # a running campaign's drafts come and go
            state = file.lstat()
            sizes[state.st_dev, state.st_ino] = 0 if file.is_dir() else state.st_size
    return sum(sizes.values())


def home() -> Path:
    """The folder that holds the result store and, by default, MLflow's database."""
    named = Path(os.environ.get("TERRACAL_HOME") or "terracal-runs").expanduser().absolute()
    return named.resolve() if ".." in named.parts else named  # MLflow refuses such an address


def file_name(text: str) -> str:
    """Users' text as the name of one file or folder, on any system."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f]|^[. ]|[. ]$', "_", text[:60]) or "_"
    return windows.DEVICE.sub(r"\1_", name)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(value: Any, indent: int | None = 2, *, escaped: bool = True) -> str:
    """Strict JSON: arrays become lists, and NaN null.

    Escaped, it is ASCII, and so stays the same JSON on a console with any code page.
    """
    return json.dumps(_plain(value), indent=indent, ensure_ascii=escaped, default=str)


def write_json(value: Any, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(to_json(value, escaped=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(windows.patiently(path.read_bytes, path))
