"""Writing a model's folder, and listing its files."""

import functools
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import terracal
from terracal.errors import InputError
from terracal.files import read_json, replacing, to_json
from terracal.serving.manifest import DATA_FOLDER, Manifest, named_predictors
from terracal.serving.members import member_files, member_path, rows_key
from terracal.tracking.packaging.carried import carried_code

if TYPE_CHECKING:
    from terracal.store.results import Store

_LOADER = "terracal_model_loader"
_FILES = (
    *("MLmodel", "conda.yaml", "python_env.yaml", "requirements.txt"),
    *(f"code/{_LOADER}.py", "code/terracal.zip", DATA_FOLDER / "model.json"),
)
_REQUIRED = (
    *("mlflow", "numba", "numpy", "pandas", "pyarrow", "pydantic"),
    *("scikit-learn", "scipy", "skops"),
)


@functools.cache
def _requirements(plugins: tuple[str, ...]) -> list[str]:
    """Pinned to what is installed. MLflow would infer them by loading the model, in seconds."""
    names = set(_REQUIRED)
    if modules := {path.partition(".")[0] for path in plugins} - {"sklearn", "terracal"}:
        providers = metadata.packages_distributions()
        names |= {name for module in modules for name in providers.get(module, ())}
    return [f"{name}=={metadata.version(name)}" for name in sorted(names)]


def _description(manifest: Manifest) -> Any:
    """The signature has outputs only.

    Given an input schema, MLflow drops the id and every band of another grid, and refuses integers,
    before the model sees them. The model checks its own input, and the metadata describe it.
    """
    from mlflow.models import Model, ModelSignature
    from mlflow.types import ColSpec, Schema

    outputs = {
        "id": "string",
        "prediction": "string" if manifest["classes"] else "double",
        "lower": "double",
        "upper": "double",
        "out_of_domain": "boolean",
        "reason": "string",
    }
    if manifest["classes"]:
        outputs |= {"probability": "double", "plausible": "string"}
    bands, names = manifest["wavelengths"], named_predictors(manifest)
    inputs: Any = names
    if bands is not None:
        inputs = ", ".join([f"{len(bands)} bands from {bands[0]:g} to {bands[-1]:g}", *names])
    return Model(
        signature=ModelSignature(outputs=Schema([ColSpec(v, name) for name, v in outputs.items()])),
        metadata={"target": manifest["target"], "inputs": inputs, "terracal": terracal.__version__},
    )


def save(manifest: Manifest, member: Callable[[str], bytes], destination: Path) -> None:
    """Write a model folder, all or nothing. `member` gives the saved bytes for a member's key."""
    import mlflow.pyfunc

    with replacing(destination) as draft, tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (data := scratch / DATA_FOLDER.name).mkdir()
        (data / "model.json").write_text(to_json(manifest, indent=None), encoding="utf-8")
        for key, content in member_files((each["key"] for each in manifest["members"]), member):
            member_path(data, key).write_bytes(content)
        code = {
            scratch / f"{_LOADER}.py": Path(__file__).with_name("_loader.py").read_bytes(),
            scratch / "terracal.zip": carried_code(),
        }
        for path, content in code.items():
            path.write_bytes(content)
        mlflow.pyfunc.save_model(
            draft,
            loader_module=_LOADER,
            data_path=data,
            code_paths=list(map(str, code)),
            mlflow_model=_description(manifest),
            pip_requirements=_requirements(tuple(manifest["plugins"])),
            uv_project_path=scratch,  # or MLflow copies in the working directory's project
        )


def model_files(folder: Path) -> list[Path]:
    """The files that `save` wrote, if `folder` is a terracal model."""
    try:
        members = read_json(folder / DATA_FOLDER / "model.json")["members"]
        paths = [member_path(folder / DATA_FOLDER, member["key"]) for member in members]
    except (OSError, ValueError, KeyError, TypeError):
        return []
    for member in list(paths):
        with suppress(OSError, InputError):
            if key := rows_key(member.read_bytes()):
                paths.append(member_path(member.parent, key))
    paths = list(dict.fromkeys(paths))
    return [file for file in (*paths, *(folder / name for name in _FILES)) if file.is_file()]


def package(manifest_path: Path, store: "Store", destination: Path) -> None:
    """Write the model of a run's `model.json`, whose members are in the result store."""
    save(read_json(manifest_path), store.saved, destination)
