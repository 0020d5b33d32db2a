"""Writes that either finish or leave the earlier file intact."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(destination: Path) -> Iterator[Path]:
    """Yield a path at which to build a file or folder that replaces `destination` on success."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".partial-") as scratch:
        draft = Path(scratch, destination.name)
        yield draft
        if draft.is_dir() and destination.is_dir():
            # A rename cannot overwrite a folder that has contents.
            destination.rename(Path(scratch, f"{destination.name}.old"))
        draft.replace(destination)
