"""A home that was moved, copied or restored, and one whose path looks like an address."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.request import urlopen

import pytest
from released_homes import ARCHIVES, CHAMPION, assert_predicts_as_released, command, unpack
from samples import simulated_spectra
from served import free_port, served_ui

import terracal
from terracal.store.places import folder_at, place_of
from terracal.tracking import location

AWKWARD = "my%20soils? #1 [土壤] 100%"


@pytest.fixture
def enter(monkeypatch):
    monkeypatch.setattr("terracal.workflows.run.write_report", lambda *given: None)

    def enter(project):
        monkeypatch.setenv("TERRACAL_HOME", "home")
        monkeypatch.chdir(project)
        return Path(project)

    return enter


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def project(request, tmp_path):
    return unpack(request.param, tmp_path / "first")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def mentions(project, text):
    """The rows of MLflow's database that hold `text`, other than the data's source."""
    with closing(sqlite3.connect(project / "home/mlflow.db")) as database:
        return [row for row in database.iterdump() if text in row and '"datasets"' not in row]


def assert_has_its_files():
    client = location.client()
    runs = client.search_runs([client.get_experiment_by_name("released").experiment_id])
    assert len(runs) >= 7
    assert all(client.list_artifacts(run.info.run_id) for run in runs)


def promote(rows=160):
    simulated_spectra(160, 20)[:rows].to_csv("soils.csv", index=False)
    outcome = command("retrain", "campaign.yaml", "--out", "out", "--force")["targets"]["y"]
    assert outcome["decision"] == "promoted"


@pytest.mark.parametrize("name", ["first/within", AWKWARD])
def test_a_moved_home_has_its_models_and_files(project, enter, name):
    import mlflow

    assert mentions(project, f"{project.as_uri()}/home")
    aside = project.rename(project.with_name("aside"))
    (moved := project.parent / name).parent.mkdir(exist_ok=True)
    enter(aside.rename(moved))
    assert_predicts_as_released(CHAMPION)
    assert_has_its_files()
    assert not mentions(moved, f"{project.as_uri()}/home")
    assert not (project / "home").exists()
    address = location.client().get_model_version_download_uri("released-y", "1")
    assert_predicts_as_released(mlflow.artifacts.download_artifacts(address))


@pytest.mark.slow
def test_a_copy_retrains_and_rolls_back_and_leaves_the_original_alone(project, enter):
    enter(project)
    command("sync")
    assert command("retrain", "campaign.yaml", "--out", "out")["decision"] == "unchanged"
    before = contents(project)
    copy = enter(shutil.copytree(project, project.with_name("copy"), copy_function=shutil.copy))
    assert command("sync")["campaigns"][0]["outcome"] == "complete"
    promote()

    moved = enter(copy.rename(copy.with_name(AWKWARD)))
    assert command("status")["campaigns"][0]["out"].startswith(str(moved))
    undone = command("rollback", "campaign.yaml")["targets"]["y"]
    assert undone["folders"] == [str(moved / "out/models/y")]
    assert_predicts_as_released("out/models/y")
    assert_has_its_files()
    assert not copy.exists()
    assert contents(project) == before


def test_sync_writes_the_files_that_a_restored_home_lacks(project, enter):
    enter(project)
    command("sync")
    for folder in [*Path("home/artifacts").glob("*/artifacts"), Path("home/artifacts/models")]:
        if not (folder / "decision.json").exists():  # evidence has no other copy in the home
            shutil.rmtree(folder)
    assert command("sync")["campaigns"][0]["runs_written"] == 6
    assert command("sync")["campaigns"][0]["outcome"] == "complete"
    assert_predicts_as_released(CHAMPION)
    assert_has_its_files()


def test_files_that_a_release_wrote_to_the_former_place_are_brought_home(project, enter):
    moved = project.rename(project.with_name("moved"))
    (project / "home/artifacts").mkdir(parents=True)
    (moved / "home/artifacts/models").rename(project / "home/artifacts/models")
    enter(moved)
    location.client()
    shutil.rmtree(project)
    assert_predicts_as_released(CHAMPION)


def test_an_experiment_with_a_place_of_its_own_stays_there(project, enter, tmp_path):
    enter(project)
    elsewhere = (tmp_path / "disk/artifacts").as_uri()
    run = location.client().create_run(location.client().create_experiment("mine", elsewhere))
    location.client().log_text(run.info.run_id, "mine", "note.txt")
    enter(project.rename(project.with_name("moved")))
    assert location.client().get_run(run.info.run_id).info.artifact_uri.startswith(elsewhere)


def test_a_link_to_the_home_is_no_move(project, enter):
    before = contents(project / "home")
    (link := project.with_name("link")).mkdir()
    (link / "home").symlink_to(project / "home")
    enter(link)
    assert (
        location.client().get_model_version("released-y", "1").source.startswith(project.as_uri())
    )
    assert contents(project / "home") == before


def test_the_homes_database_follows_a_move_also_where_the_user_names_it(
    project, enter, monkeypatch
):
    enter(project.rename(project.with_name("moved")))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///home/mlflow.db")
    assert_predicts_as_released(CHAMPION)


def test_a_damaged_database_is_named(project, enter):
    (enter(project) / "home/mlflow.db").write_text("half a backup")
    with pytest.raises(terracal.InputError, match=r"mlflow\.db: file is not a database"):
        terracal.load_model(CHAMPION)


def test_a_folder_is_found_beside_the_home_or_where_it_stayed(tmp_path, enter):
    for name in ("a/home", "a/out", "live", "deeper"):
        (tmp_path / name).mkdir(parents=True)
    enter(tmp_path / "a")
    out, live = place_of(tmp_path / "a/out"), place_of(tmp_path / "live")
    copy = enter(shutil.copytree(tmp_path / "a", tmp_path / "deeper/copy"))
    assert (folder_at(out), folder_at(live)) == (copy / "out", None)
    shutil.rmtree(tmp_path / "a")
    assert (folder_at(out), folder_at(live)) == (copy / "out", tmp_path / "live")


@pytest.mark.slow
def test_a_new_home_may_have_any_path(tmp_path, enter, monkeypatch):
    name = f"{AWKWARD}/below/.."
    (tmp_path / name).mkdir(parents=True, exist_ok=True)
    project = enter(tmp_path / name).resolve()
    monkeypatch.setenv("TERRACAL_HOME", str(tmp_path / name / "home"))
    Path("campaign.yaml").write_text(
        "{name: released, data: {path: soils.csv, targets: [y]}, models: [pls], transforms: [raw], "
        "resampling: none}"
    )
    promote(40)
    assert len(terracal.load_model(CHAMPION).predict("soils.csv")) == 40
    assert command("sync")["campaigns"][0]["outcome"] == "complete"
    assert len([*Path("home/artifacts/models").glob("*/artifacts/MLmodel")]) == 2
    run_id = command("status")["campaigns"][0]["run_id"]
    with served_ui("--port", free_port()) as link:
        address = f"{link.partition('#')[0]}get-artifact?path=leaderboard.csv&run_uuid={run_id}"
        with urlopen(address, timeout=120) as answer:
            assert answer.read() == Path("out/leaderboard.csv").read_bytes()
    assert [*tmp_path.iterdir()] == [project]


def test_a_home_may_be_deleted_or_restored_while_python_runs(project, enter):
    home = enter(project) / "home"
    shutil.copytree(home, project / "backup")

    def registered():
        return [model.name for model in location.client().search_registered_models()]

    before = registered()
    shutil.rmtree(home)
    location.client().create_experiment("after")
    assert (bool(before), registered()) == (True, [])
    shutil.rmtree(home)
    shutil.copytree(project / "backup", home)
    assert (location.client().get_experiment_by_name("after"), registered()) == (None, before)
