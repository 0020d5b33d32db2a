"""Copied into each model as the module through which MLflow loads it.

MLflow puts this folder first on the import path. The copy of terracal beside this file is in an
archive, so that it is used only where terracal is not installed.
"""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def _load_pyfunc(data_path: str) -> Any:
    spec = find_spec("terracal")
    # Any folder named terracal in the working directory is found too, but has no origin.
    if spec is None or spec.origin is None:
        sys.path.append(str(Path(__file__).with_name("terracal.zip")))

    from terracal.serving.pyfunc import load

    return load(data_path)
