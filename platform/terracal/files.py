"""Where state lives, and writes that either finish or leave the earlier file intact."""

import json
import math
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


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


def home() -> Path:
    """The folder that holds the result store and, by default, MLflow's database."""
    return Path(os.environ.get("TERRACAL_HOME") or "terracal-runs").expanduser().absolute()


def file_name(text: str) -> str:
    """Users' text as the name of one file or folder, on any system."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]|^[. ]|[. ]$', "_", text[:60]) or "_"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(value: Any, indent: int | None = 2) -> str:
    """Strict JSON: arrays become lists, and NaN null."""
    return json.dumps(_plain(value), indent=indent, ensure_ascii=False, default=str)


def write_json(value: Any, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(to_json(value) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
