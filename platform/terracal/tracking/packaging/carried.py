"""The part of terracal that travels with a model: what predicting from a frame imports."""

import functools
import io
import re
import zipfile
from pathlib import Path

import terracal

# The entry point, and what predicting imports only within functions.
_ROOTS = (
    "terracal.serving.pyfunc",
    "terracal.serving.shared_rows",
    "terracal.models._together",
    "terracal.models.solvers.local_paths",
    "terracal.models.solvers.trees",
    "terracal.transforms._hull",
    "terracal.transforms.chains.kinds",
)
_IMPORT = re.compile(r"^from (terracal[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_DOCSTRING = re.compile(r'(\A|:\n +)""".*?"""', re.DOTALL)


def _file(module: str) -> Path | None:
    """None for a name within a module."""
    path = Path(terracal.__file__).parent.joinpath(*module.split(".")[1:])
    # By the folder's listing, since on Windows and macOS `PLS` would be taken for pls.py.
    names = {each.name for each in path.parent.iterdir()} if path.parent.is_dir() else set()
    if f"{path.name}.py" in names:
        return path.with_suffix(".py")
    return path / "__init__.py" if path.name in names and path.is_dir() else None


def _sources() -> dict[Path, str]:
    """The roots, and every module that is imported along with them."""
    sources, seen, waiting = {}, set(), set(_ROOTS)
    while waiting:
        seen.add(module := waiting.pop())
        if file := _file(module):
            sources[file] = file.read_text(encoding="utf-8")
            waiting.add(module.rpartition(".")[0] or module)
            for package, names in _IMPORT.findall(sources[file]):
                waiting |= {package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))}
        waiting -= seen
    return sources


@functools.cache
def carried_code() -> bytes:
    """A zip to import from. Docstrings are emptied, and lines keep their numbers."""
    root, content = Path(terracal.__file__).parents[1], io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for file, source in sorted(_sources().items()):
            code = _DOCSTRING.sub(
                lambda found: found[1] + '""' + "\n" * found[0][len(found[1]) :].count("\n"), source
            )
            entry = zipfile.ZipInfo(file.relative_to(root).as_posix())
            archive.writestr(entry, code, zipfile.ZIP_DEFLATED)
    return content.getvalue()
