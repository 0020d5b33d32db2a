"""A model's fitted members, saved without pickle unless by consent, and loaded only if trusted."""

import io
import json
import os
import pickle
import re
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import numpy as np

from terracal.errors import InputError
from terracal.serving.manifest import DATA_FOLDER, band_count, named_predictors, read_manifest

TRUST_VARIABLE = "TERRACAL_TRUST"
PICKLE = "pickle"  # the trust name that lets a pickled member be loaded
ROWS_ENDING = "-rows"  # of the key of training rows that members share
_ROWS_ENTRY = "rows.json"  # in such a member's file: their `key`, and the `positions` of its own
# A model needs these too, but nothing of theirs is saved in it.
_NOT_SAVED = {"mlflow", "numba", "pandas", "pyarrow", "pydantic"}

# Besides the library's public estimators, and what skops trusts itself: scikit-learn's, and arrays.
TRUSTED = (
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "numpy.dtype",
    "terracal.models._target.ClassCoder",
    "terracal.models._target.NumberCoder",
    "terracal.models.forest.Forest",
    "terracal.models.network.Network",
    "terracal.models.solvers.experts.Experts",
    "terracal.models.svr._machines.ExpertMachines",
    "terracal.models.tuning.covariates.CovariateCoder",
    "terracal.models.relevance._blocks.Blocks",
    "terracal.models.relevance._process.Process",
)
_CONTAINERS = ("collections.OrderedDict",)  # they hold data and run nothing


class UnsafeModelError(ValueError):
    """A plug-in can be saved only as a pickle."""


def dump_member(member: Any, rows: dict[str, Any] | None = None) -> bytes:
    """The file of a built-in member. `rows` says where those are that it was emptied of."""
    import skops.io as skops  # slow, and a rerun needs none of it

    content = io.BytesIO(skops.dumps(member, compression=zipfile.ZIP_DEFLATED, compresslevel=1))
    if rows:
        with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(_ROWS_ENTRY, json.dumps(rows))
    return content.getvalue()


def dump_plugin_member(member: Any, allow_pickle: bool) -> bytes:
    """The file of a member that holds a plug-in, which is read back to prove that it can be."""
    import skops.io as skops

    try:
        content = skops.dumps(member)
        names = skops.get_untrusted_types(data=content)
        if any(name.endswith("<lambda>") for name in names):
            raise TypeError("it holds a lambda, which has no name to be saved by")
        # What a notebook defines loads there, though not in this process.
        if not any(name.startswith("__main__.") for name in names):
            skops.loads(content, trusted=names)
        elif allow_pickle:
            raise TypeError("its code is in no module")
        return content
    except Exception as error:  # a plug-in can fail in any way
        if not allow_pickle:
            raise UnsafeModelError(
                f"it cannot be saved in the safe format ({error}). To keep it as a pickle, which "
                "can run any code when it is loaded, set `allow_pickle: true`."
            ) from None
    import cloudpickle

    return skops.dumps({PICKLE: cloudpickle.dumps(member)})


def member_path(data_folder: Path, key: str) -> Path:
    return data_folder / f"{key}.{'npy' if key.endswith(ROWS_ENDING) else 'skops'}"


def _rows_entry(file: Path | io.BytesIO) -> dict[str, Any] | None:
    try:
        with zipfile.ZipFile(file) as archive:
            if _ROWS_ENTRY not in archive.namelist():
                return None
            entry = json.loads(archive.read(_ROWS_ENTRY))
        if not re.fullmatch(f"[0-9a-f]+{ROWS_ENDING}", entry["key"]):
            raise ValueError(f"{entry['key']!r} is no key")
    except Exception as error:  # a damaged archive fails in many ways
        raise InputError(f"A member of the model is damaged ({error}). Copy it again.") from None
    return entry


def rows_key(content: bytes) -> str | None:
    """The key of the training rows that a member was saved without, if it was."""
    return entry["key"] if (entry := _rows_entry(io.BytesIO(content))) else None


def member_files(keys: Iterable[str], read: Callable[[str], bytes]) -> Iterator[tuple[str, bytes]]:
    """The key and the content of each member, and of the rows that they share."""
    shared = set()
    for key in keys:
        yield key, (content := read(key))
        shared.add(rows_key(content))
    yield from ((key, read(key)) for key in sorted(filter(None, shared)))


def _refill(member: Any, path: Path) -> None:
    if (entry := _rows_entry(path)) is None:
        return
    from terracal.serving.shared_rows import refill

    file = member_path(path.parent, entry["key"])
    try:
        rows = np.load(file, allow_pickle=False)[entry["positions"]]
    except (OSError, ValueError, EOFError, IndexError) as error:
        raise InputError(f"{file} is damaged ({error}). Copy the model again.") from None
    refill(member, rows)


def _other_versions(data_folder: Path) -> str:
    """Advice, if the libraries here are not those that the model was saved with."""
    requirements, pins, differences = data_folder.parent.with_name("requirements.txt"), [], []
    with suppress(OSError, ValueError):
        pins = [line.partition("==") for line in requirements.read_text("utf-8").split()]
    for name, _, saved in pins:
        with suppress(metadata.PackageNotFoundError):
            if saved and name not in _NOT_SAVED and (here := metadata.version(name)) != saved:
                differences.append(f"{name} {saved} (here {here})")
    if not differences:
        return ""
    return (
        f" It was saved with {', '.join(differences)}. Install the versions in the model's "
        "requirements.txt, or train it again."
    )


def _is_whole(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except Exception:  # a damaged archive fails in many ways
        return False


def _try_predicting(member: Any, data_folder: Path) -> None:
    """An estimator of another version often loads, and then lacks an attribute."""
    manifest = read_manifest(data_folder)
    width = band_count(manifest) + len(named_predictors(manifest))
    with suppress(ValueError), np.errstate(all="ignore"):  # it may well refuse this made-up row
        member.predict(0.4 + 0.1 * np.sin(np.linspace(0, 9, width))[None])


def _library_types() -> set[str]:
    """terracal's own estimators and transformers, which a user's pipeline may hold too."""
    from sklearn.base import BaseEstimator

    from terracal import models, transforms
    from terracal.models.plugin import ConsecutiveClasses
    from terracal.transforms.chains.kinds import KINDS

    found = [getattr(package, name) for package in (models, transforms) for name in package.__all__]
    found += [ConsecutiveClasses, *(kind.transformer for kind in KINDS.values())]
    return {
        f"{each.__module__}.{each.__name__}"
        for each in found
        if isinstance(each, type) and issubclass(each, BaseEstimator)
    }


def trusted_types() -> list[str]:
    """All that a model may hold without the user's word."""
    return [*TRUSTED, *_CONTAINERS, *_library_types()]


def _package(name: str) -> str:
    return name.partition(".")[0]


def _covered(untrusted: list[str], trust: list[str]) -> list[str]:
    """The classes among these that belong to the package of an estimator which the user named.

    Only what the user named is imported, and the model's own names are looked up in that.
    """
    from sklearn.base import BaseEstimator

    packages = set()
    for path in trust:
        module, _, name = path.rpartition(".")
        if module and _package(path) in set(map(_package, untrusted)) - {"terracal"}:
            named = getattr(import_module(module), name, None)
            if isinstance(named, type) and issubclass(named, BaseEstimator):
                packages.add(_package(path))

    def belongs(path: str) -> bool:
        module, _, name = path.rpartition(".")
        found = vars(sys.modules[module]).get(name) if sys.modules.get(module) else None
        return isinstance(found, type) and found.__module__ == module

    return [path for path in untrusted if _package(path) in packages and belongs(path)]


def _load(path: Path, trust: list[str], versions: str) -> Any:
    import skops.io as skops

    trusted = [*trusted_types(), *trust]
    how = f"--trust, `trust=` or {TRUST_VARIABLE}"
    try:
        member = skops.load(path, trusted=trusted)
    except skops.exceptions.UntrustedTypesFoundException:
        names = [name for name in skops.get_untrusted_types(file=path) if name not in trusted]
        trusted += _covered(names, trust)
        if names := [name for name in names if name not in trusted]:
            raise InputError(
                f"The model holds types that are not trusted: {', '.join(names)}. Loading them "
                f"runs their code. If you know it, name them with {how}. An estimator's name "
                f"covers the other classes of its package.{versions}"
            ) from None
        member = skops.load(path, trusted=trusted)
    if not isinstance(member, dict):
        return member
    if PICKLE not in trust:
        raise InputError(
            "The model was saved as a pickle, and loading it can run any code. If you know where "
            f"it comes from, give the name {PICKLE} with {how}."
        )
    return pickle.loads(member[PICKLE])


def load_member(path: Path, trust: Iterable[str] = ()) -> Any:
    """The model's own word on what to trust is never taken."""
    versions = _other_versions(path.absolute().parent)
    trust = [*trust, *os.environ.get(TRUST_VARIABLE, "").replace(",", " ").split()]
    try:
        member = _load(path, trust, versions)
        _refill(member, path)
        if versions:
            _try_predicting(member, path.parent)
    except InputError:
        raise
    except Exception as error:
        if not _is_whole(path):
            message = f"{path} is damaged ({error}). Copy the model again."
        elif isinstance(error, ImportError):
            message = f"The model needs a package that is not installed: {error}.{versions}"
        else:
            advice = versions or " Install the versions that saved it, or train it again."
            message = f"The model does not work with the installed libraries ({error}).{advice}"
        raise InputError(message) from None
    return member


def restored_members(
    keys: Sequence[str], files: Mapping[str, bytes], trust: Iterable[str] = ()
) -> list[Any]:
    """Members from their `member_files`."""
    with tempfile.TemporaryDirectory() as scratch:
        (folder := scratch / DATA_FOLDER).mkdir(parents=True)
        for key, content in files.items():
            member_path(folder, key).write_bytes(content)
        return [load_member(member_path(folder, key), trust) for key in keys]
