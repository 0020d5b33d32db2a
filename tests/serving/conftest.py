import tarfile
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from terracal import load_model
from terracal.cli import main


@pytest.fixture(scope="session")
def archives(tmp_path_factory):
    """A folder for each archive of saved models; `saved/make.py` says what they hold."""
    root = tmp_path_factory.mktemp("saved")
    for path in Path(__file__).with_name("saved").glob("*.tar.xz"):
        with tarfile.open(path) as archive:
            archive.extractall(root / path.name.removesuffix(".tar.xz"), filter="data")
    return root


@pytest.fixture(scope="session")
def saved(archives):
    return archives / "format-1"


@pytest.fixture(scope="session")
def pls(saved):
    return load_model(saved / "pls")


@pytest.fixture
def unseen(saved):
    """Twenty spectra that the saved models have not seen: id, y, kind, then 40 bands."""
    return pd.read_csv(saved / "pls.input.csv")


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs the command line in an empty folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, exit_code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    return run
