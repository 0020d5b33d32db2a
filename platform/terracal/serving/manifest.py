"""`model.json`: all that a saved model needs besides its fitted members."""

import base64
from pathlib import Path
from typing import Any

import numpy as np

from terracal.arrays import Floats
from terracal.errors import InputError
from terracal.files import read_json

FORMAT = 1
DATA_FOLDER = Path("data", "model")  # within an MLflow model folder

Manifest = dict[str, Any]


def read_manifest(data_folder: Path) -> Manifest:
    path = data_folder / "model.json"
    try:
        manifest = read_json(path)
        newer = manifest["format"] > FORMAT
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Copy the model again.") from None
    if newer:
        raise InputError(f"{path} was written by a newer terracal. Upgrade to use it.")
    return manifest


def packed(array: np.ndarray, dtype: str = "<f8") -> dict[str, Any]:
    """A large array for JSON, in a fifth of the room that its digits would take."""
    content = base64.b64encode(array.astype(dtype).tobytes()).decode()
    return {"dtype": dtype, "shape": list(array.shape), "base64": content}


def unpacked(stored: dict[str, Any]) -> Floats:
    values = np.frombuffer(base64.b64decode(stored["base64"]), stored["dtype"])
    return values.reshape(stored["shape"]).astype(float)
