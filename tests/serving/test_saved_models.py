import io
import json
import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.base import BaseEstimator

import terracal.models
import terracal.transforms
from terracal import InputError, load_model
from terracal.serving.members import TRUSTED, member_path
from terracal.transforms.chains.steps import Steps

NAMES = "pls snv transforms families stack classes table sensor transferred"
LATER_NAMES = "steps shared_rows boosted_classes place whole own_solvers own_classifiers"


@pytest.mark.parametrize("name", [*NAMES.split(), *LATER_NAMES.split()])
def test_models_of_earlier_releases_predict_what_they_did(archives, name):
    folders = list(archives.glob(f"*/{name}"))
    assert folders
    for folder in folders:
        expected = pd.read_csv(folder.with_suffix(".expected.csv")).assign(reason="")
        predicted = load_model(folder).predict(folder.with_suffix(".input.csv"))
        pd.testing.assert_frame_equal(predicted, expected, check_dtype=False, rtol=1e-7)


def test_every_built_in_class_is_trusted_and_in_a_saved_model(archives):
    exported = [getattr(p, n) for p in (terracal.models, terracal.transforms) for n in p.__all__]
    names = {
        f"{each.__module__}.{each.__name__}"
        for each in exported
        if isinstance(each, type) and issubclass(each, BaseEstimator)
    }
    in_archives = {
        name
        for path in archives.rglob("*.skops")
        for name in skops.io.get_untrusted_types(file=path)
    }
    assert len(names) > 10
    # A campaign saves the steps of a chain, and a Chain only within a user's own pipeline.
    assert names - in_archives == {"terracal.transforms._chain.Chain"}
    assert in_archives - names == set(TRUSTED)


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copytree(saved / "pls", tmp_path / "model")


def test_a_plug_in_loads_only_when_it_is_named(copy, unseen, tmp_path, monkeypatch):
    (tmp_path / "own_models.py").write_text(
        "class Seven:\n    def predict(self, X):\n        return X[:, 0] * 0 + 7\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    from own_models import Seven

    skops.io.dump(Seven(), next(copy.rglob("*.skops")))
    del sys.modules["own_models"]
    with pytest.raises(InputError, match=r"not trusted: own_models\.Seven\..*--trust"):
        load_model(copy)
    assert "own_models" not in sys.modules
    assert set(load_model(copy, ["own_models.Seven"]).predict(unseen)["prediction"]) == {7}
    monkeypatch.setenv("TERRACAL_TRUST", "other.Name, own_models.Seven")
    assert set(load_model(copy).predict(unseen)["prediction"]) == {7}


def test_being_part_of_terracal_does_not_make_a_type_trusted(copy):
    skops.io.dump(Steps(), next(copy.rglob("*.skops")))
    with pytest.raises(
        InputError, match=r"not trusted: terracal\.transforms\.chains\.steps\.Steps"
    ):
        load_model(copy)


def test_damaged_and_newer_models_are_refused(copy):
    path, member = copy / "data/model/model.json", next(copy.rglob("*.skops"))
    manifest = json.loads(path.read_text())
    for text, message in [
        (json.dumps(manifest | {"format": 99}), "newer terracal"),
        ('{"format": 1}', "damaged"),
        ('{"format"', "damaged"),
    ]:
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            load_model(copy)
    path.write_text(json.dumps(manifest))
    member.write_bytes(member.read_bytes()[:500])
    with pytest.raises(InputError, match=r"skops is damaged"):
        load_model(copy)
    with pytest.raises(InputError, match="is no terracal model"):
        load_model(copy / "code")


def _edited_schema(member, old, new):
    """As another version of a library would have saved it."""
    with zipfile.ZipFile(member) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["schema.json"] = parts["schema.json"].replace(old, new)
    with zipfile.ZipFile(member, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"__loader__": "NdArrayNode"', b'"__loader__": "LaterNode"'),  # fails to load
        (b'"coef_"', b'"coefficients_"'),  # loads, and fails to predict
        (b"terracal.models.pls", b"sklearn.moved"),
    ],
)
def test_a_model_from_other_library_versions_names_them(copy, unseen, old, new):
    (copy / "requirements.txt").write_text("mlflow==1.0\nscikit-learn==0.1\nnot-installed==1\n")
    assert load_model(copy).predict(unseen)["prediction"].notna().all()
    _edited_schema(next(copy.rglob("*.skops")), old, new)
    with pytest.raises(
        InputError, match=r"saved with scikit-learn 0\.1 \(here [^,]*\)\."
    ) as refusal:
        load_model(copy)
    assert "damaged" not in str(refusal.value)


def test_a_folder_loads_without_mlflow_or_its_own_code(copy, saved):
    (copy / "code/terracal_model_loader.py").write_text("raise SystemExit(3)")
    script = (
        "import sys, terracal; terracal.load_model(sys.argv[1]).predict(sys.argv[2]); "
        "print(*{'mlflow', 'optuna', 'numba', 'distributed'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, copy, saved / "pls.input.csv"]
    assert subprocess.run(command, check=True, capture_output=True).stdout.split() == []


@pytest.fixture
def repackaged(archives, tmp_path):
    """A saved model with today's code, which is the code that has to be complete."""
    from terracal.tracking.packaging import save

    def package(name, **changes):
        (data,) = archives.glob(f"*/{name}/data/model")
        manifest = json.loads((data / "model.json").read_text(encoding="utf-8")) | changes
        save(manifest, lambda key: member_path(data, key).read_bytes(), tmp_path / name)
        return tmp_path / name

    return package


WITHOUT_TERRACAL = """
import importlib.machinery, importlib.util, pathlib, sys
find = importlib.machinery.PathFinder.find_spec
def holds_terracal(folder):
    return pathlib.Path(folder, "terracal/__init__.py").exists()
def hiding(name, path=None, target=None):
    if name == "terracal":
        path = [each for each in sys.path if not holds_terracal(each)]
    return find(name, path, target)
importlib.machinery.PathFinder.find_spec = hiding
assert importlib.util.find_spec("terracal").origin is None  # only the folder that is no package
import mlflow.pyfunc, pandas
frames = [
    mlflow.pyfunc.load_model(folder).predict(pandas.read_csv(samples))
    for folder, samples in zip(sys.argv[1::2], sys.argv[2::2])
]
assert "terracal.zip" in sys.modules["terracal"].__file__
print(pandas.concat(frames).to_csv())
"""


@pytest.mark.slow
def test_a_model_carries_all_the_code_it_needs(archives, repackaged, tmp_path, monkeypatch):
    names = ["transforms", "families", "sensor", "transferred", *LATER_NAMES.split()]
    inputs = [next(archives.glob(f"*/{name}.input.csv")) for name in names]
    pairs = [path for pair in zip(map(repackaged, names), inputs, strict=True) for path in pair]
    (tmp_path / "terracal").mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)  # so Numba has nowhere to write
    command = [sys.executable, "-c", WITHOUT_TERRACAL, *pairs]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected = pd.concat(pd.read_csv(next(archives.glob(f"*/{n}.expected.csv"))) for n in names)
    np.testing.assert_allclose(pd.read_csv(io.StringIO(done.stdout))["upper"], expected["upper"])


def test_a_package_is_small_pinned_and_shadows_nothing(repackaged, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("uv.lock", "pyproject.toml"):
        (tmp_path / name).write_text("# the user's own project")
    folder = repackaged("pls", plugins=["chemotools.baseline.AirPls"])
    requirements = (folder / "requirements.txt").read_text().split()
    assert f"numpy=={np.__version__}" in requirements
    assert any(line.startswith("chemotools==") for line in requirements)
    assert all("==" in line and "terracal" not in line for line in requirements)
    assert not (folder / "uv.lock").exists()
    assert {path.name for path in (folder / "code").iterdir()} == {
        "terracal.zip",
        "terracal_model_loader.py",
    }
    carried = zipfile.ZipFile(folder / "code/terracal.zip").namelist()
    assert not any("campaign" in name or not name.endswith(".py") for name in carried)
    assert not any("instruments" in name or "geo/" in name for name in carried)
    assert sum(path.stat().st_size for path in folder.rglob("*.*")) < 250_000
