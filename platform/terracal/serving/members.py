"""A model's fitted members, loaded without pickle and only if their types are trusted."""

import functools
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from terracal.errors import InputError

TRUST_VARIABLE = "TERRACAL_TRUST"

# Besides what skops trusts itself: scikit-learn's public estimators, and NumPy's arrays.
# Saved models hold these names, so a class that is listed here cannot move.
TRUSTED = (
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "numpy.dtype",
    "terracal.models._fitted.FittedCandidate",
    "terracal.models._target.ClassCoder",
    "terracal.models._target.NumberCoder",
    "terracal.models.kernel.KernelRidge",
    "terracal.models.local_pls.LocalPLS",
    "terracal.models.pls.PLS",
    "terracal.transforms._absorbance.Absorbance",
    "terracal.transforms._absorbance.Logarithm",
    "terracal.transforms._continuum.ContinuumRemoval",
    "terracal.transforms._filters.Derivative",
    "terracal.transforms._filters.SavitzkyGolay",
    "terracal.transforms._projection.Binning",
    "terracal.transforms._projection.Whitening",
    "terracal.transforms._scatter.MSC",
    "terracal.transforms._scatter.SNV",
    "terracal.transforms._scatter.DeviationStandardisation",
    "terracal.transforms._screening.Screening",
)


@functools.cache
def skops_io() -> Any:
    """`skops.io`, without the seconds and 500 MB that importing it costs where torch is installed.

    It lists scikit-learn's estimators by importing every subpackage, adapters to other array
    libraries included, and passes over those that cannot be imported.
    """
    adapters = {f"sklearn.externals.array_api_compat.{name}" for name in ("cupy", "dask", "torch")}
    hidden = adapters - set(sys.modules)
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import skops.io
    finally:
        for name in hidden:
            sys.modules.pop(name, None)
    return skops.io


def member_path(data_folder: Path, key: str) -> Path:
    return data_folder / f"{key}.skops"


def load_member(path: Path, trust: Iterable[str] = ()) -> Any:
    """The model's own word on what to trust is never taken."""
    skops = skops_io()
    trusted = [*TRUSTED, *trust, *os.environ.get(TRUST_VARIABLE, "").replace(",", " ").split()]
    try:
        return skops.load(path, trusted=trusted)
    except skops.exceptions.UntrustedTypesFoundException:
        names = [name for name in skops.get_untrusted_types(file=path) if name not in trusted]
        raise InputError(
            f"The model holds types that are not trusted: {', '.join(names)}. Loading them runs "
            f"their code. If you know it, name each with --trust, `trust=` or {TRUST_VARIABLE}."
        ) from None
    except ImportError as error:
        raise InputError(f"The model needs a package that is not installed: {error}.") from None
    except Exception as error:  # a damaged archive fails in many ways
        raise InputError(f"{path} is damaged ({error}). Copy the model again.") from None
