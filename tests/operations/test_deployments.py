"""The services of deploy/, run without Docker, and a team that shares them."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import urllib.error
import urllib.request
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from operations.stack import DEPLOY, FIRST_PORT, PUBLIC, Stack, call, need

import terracal
from terracal.cli import main
from terracal.cluster import Cluster
from terracal.tracking import location

pytestmark = pytest.mark.slow

SLEEPER = "operations.sleeper.Sleeper"


@pytest.fixture(scope="module")
def stack():
    need("pg_config", "weed", "openssl", "curl")
    # PostgreSQL's own user must get through, which pytest's folders do not allow.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        Path(folder).chmod(0o711)
        stack = Stack(Path(folder))
        try:
            stack("up")
            patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{FIRST_PORT}")
            patch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
            patch.setenv(
                "MLFLOW_TRACKING_PASSWORD", (stack.secrets / "mlflow-password").read_text()
            )
            with stack.proxied():
                yield stack
        finally:
            stack("down")


def test_campaign_on_the_stack_outlives_each_service(stack, lab, assert_whole):
    campaign = lab.campaign("stack", assessment={"folds": 80}, importance=False)
    driver = lab.start("run", campaign, "--out", "out", *stack.options)
    lab.until(lambda: lab.results() and any(lab.home.glob("campaigns/*/mirrored.json")), driver)
    stack.kill("worker", "driver", "mlflow")
    stored = lab.results()
    lab.until(lambda: "no workers" in driver.output(), driver)
    stack("down", "scheduler")
    stack("up", "scheduler", "worker", "driver")
    told = lab.finish(driver)
    for words in ("scheduler was lost", "the campaign goes on", "`terracal sync`"):
        assert words in told
    assert stored.items() <= lab.results().items()

    stack("up", "mlflow")
    told += lab.run("sync") + lab.run("sync")
    assert "runs written" in told
    assert "complete already" in told
    assert_whole("stack", children=3)
    told += lab.run("run", campaign, "--out", "out", *stack.options)
    assert "View run" not in told  # MLflow's own lines would spoil --json
    assert_whole("stack", children=3)

    summary, client = json.loads((lab.folder / "out/summary.json").read_text()), location.client()
    client.create_registered_model("clay")
    uri = summary["targets"]["y"]["model_uri"]
    version = client.create_model_version("clay", uri, model_id=uri.split("/")[1]).version
    client.set_registered_model_alias("clay", "champion", version)
    frame = pd.read_csv(lab.folder / "spectra.csv")
    expected = terracal.load_model(lab.folder / "out/models/y").predict(frame)["prediction"]
    assert "clay version 1" in lab.run("clean", "stack")
    written = [file.read_bytes() for file in lab.folder.rglob("*") if file.is_file()]
    shutil.rmtree(lab.home)
    lab.run(
        "predict", "models:/clay@champion", "spectra.csv", "--out", "p.csv", TERRACAL_HOME="new"
    )
    assert pd.read_csv(lab.folder / "p.csv")["prediction"].tolist() == pytest.approx(expected)
    experiment = client.get_experiment_by_name("stack").experiment_id
    own = [name for name in stack.objects() if name.startswith(f"{experiment}/")]
    assert sum(name.endswith("/MLmodel") for name in own) == 3

    runs = client.search_runs([experiment])
    written += [told.encode(), repr(runs).encode()]
    written += [log.read_bytes() for log in stack.folder.glob("run/*.log")]
    written += [" ".join(process.cmdline()).encode() for process in stack.processes()]
    for secret in (*stack.secrets.glob("*-password"), *stack.secrets.glob("*-key")):
        if secret.name != "s3-access-key":  # the name of the account, which SeaweedFS logs
            assert not any(secret.read_bytes() in text for text in written), secret.name


class Colleague:
    """An account with a home of its own. Commands run in this process, to spare their imports."""

    def __init__(self, stack, name, folder):
        self.home = folder / name
        self.env = stack.add_account(name) | {"TERRACAL_HOME": str(self.home)}

    def __call__(self, *arguments, status=0):
        words = list(map(str, arguments))
        done = CliRunner().invoke(main, words, env=self.env, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout) if "--json" in words and not status else done.output

    def sees(self, run):
        return self("status", run, "--json")["submissions"][0]


@pytest.fixture(scope="module")
def team(stack, tmp_path_factory):
    stack("up")
    return [Colleague(stack, name, tmp_path_factory.mktemp("team")) for name in ("ann", "bob")]


def content(folder):
    """Each file of an output folder but the summary, which names its MLflow."""
    files = (file for file in folder.rglob("[!.]*") if file.is_file())
    found = {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
    del found["summary.json"]
    # These hold the time, and the addresses that objects had in memory. Predictions test them.
    return {name: name.endswith(("MLmodel", ".skops")) or data for name, data in found.items()}


def open_in_browser(colleague, link, model):
    from playwright.sync_api import sync_playwright

    need("chromium")
    account = {
        name: colleague.env[f"MLFLOW_TRACKING_{name.upper()}"] for name in ("username", "password")
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(
            ignore_https_errors=True,
            http_credentials=account,
            viewport={"width": 1366, "height": 900},
        )
        page.set_default_timeout(120_000)
        own = (PUBLIC, "blob:", "data:")
        page.route(lambda url: not url.startswith(own), lambda route: route.abort())
        searches = []
        page.on("response", lambda got: "/search" in got.url and searches.append(got.status))
        page.goto(link)
        page.get_by_role("link", name="y: snv/pls", exact=True).first.click()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("predicted.svg").first.click()
        figure = page.get_by_alt_text("predicted.svg")
        assert figure.evaluate("image => image.decode().then(() => image.naturalWidth)") > 250
        page.goto(f"{PUBLIC}/#/models/{model}?workflowType=machine_learning")
        page.get_by_role("row").filter(has_text="Version 1").get_by_text(
            "champion"
        ).first.wait_for()
        assert set(searches) == {200}


def test_one_submits_and_leaves_and_the_other_carries_on(stack, team, lab, session_home):
    ann, bob = team
    frame = pd.read_csv(lab.folder / "spectra.csv")
    (inputs := lab.folder / "inputs").mkdir()
    frame.drop(columns="y").to_csv(inputs / "scans.csv", index=False)
    frame[["id", "y"]][:70].to_csv(inputs / "lab.csv", index=False)
    data = {"path": "inputs/scans.csv", "labels": "inputs/lab.csv", "targets": ["y"]}
    settings = {"assessment": {"folds": 35}, "resampling": {"iterations": 3}, "importance": False}
    campaign = lab.campaign("soils", data=data, **settings)

    # Ann's laptop goes, with her files; then the driver's worker, in the middle of the work.
    laptop = lab.start("submit", campaign, "--wait", **ann.env)
    run = lab.until(lambda: re.search("as run ([0-9a-f]{32})", laptop.output()), laptop)[1]
    laptop.kill()
    inputs.rename(lab.folder / "away")
    stored = lab.until(lambda: {f: f.stat().st_ino for f in stack.home.glob("results/*/*.arrow")})
    stack.kill("driver")
    assert bob.sees("soils")["state"] == "running"
    assert "is running" in bob("fetch", run, "--out", lab.folder / "early", status=1)
    stack("up", "driver")
    (ended,) = bob("status", run[:8], "--wait", "--json")["submissions"]
    assert [ended[name] for name in ("state", "user", "restarts")] == ["finished", "ann", 1]
    assert ended["tasks_run"] > 0
    assert all(file.stat().st_ino == inode for file, inode in stored.items())
    assert "snv/pls" in bob("status", "soils")

    fetched = bob("fetch", run, "--out", lab.folder / "fetched", "--json")
    (lab.folder / "away").rename(inputs)
    alone = {"MLFLOW_TRACKING_URI": None, "TERRACAL_HOME": str(session_home)}
    words = ["run", str(campaign), "--out", str(lab.folder / "local"), "--json", "--workers", "1"]
    local = json.loads(CliRunner().invoke(main, words, env=alone).stdout)
    assert content(lab.folder / "fetched") == content(lab.folder / "local")
    assert "optimistic/y/MLmodel" in content(lab.folder / "fetched")
    assert (fetched.pop("run_id"), fetched["ui_link"]) == (run, ended["ui_link"])
    for summary in (fetched, local):
        del summary["ui_link"], summary["targets"]["y"]["model_uri"]
    assert fetched | {"run_id": local["run_id"]} == local

    # The same work is not done again, whether under the same name or another.
    same = bob("submit", campaign, "--json")
    assert (same["run_id"], same["new"], same["state"]) == (run, False, "finished")
    renamed = bob("submit", lab.campaign("bob's", data=data, **settings), "--wait", "--json")
    assert (renamed["new"], renamed["state"], renamed["tasks_run"]) == (True, "finished", 0)

    # The driver is let into a model that was registered without it.
    own = ("retrain", lab.folder / "bob's.yaml", "--json", *stack.options)
    bob(*own)
    assert bob(*own, "--force", "--submit")["targets"]["y"]["champion_version"] == 2

    timetable = ("--cron", "* * * * * *", "--runs", 1, "--json")
    first = ann("schedule", campaign, *timetable, "--submit", *stack.options)
    assert (first["decision"], first["run_id"]) == ("promoted", run)
    assert first["targets"]["y"]["ui_link"].startswith(PUBLIC)
    assert not list(ann.home.glob("campaigns/*"))

    # Bob is told why he may not, before any work. Then Ann lets him.
    frame[["id", "y"]].to_csv(inputs / "lab.csv", index=False)
    retrain = ("retrain", campaign, "--force", "--workers", 1, "--json")
    denied = "the MLflow account 'bob' may not change the experiment 'soils'"
    assert denied in bob(*retrain, status=2)
    assert denied in bob("submit", campaign, status=2)
    assert not list(bob.home.glob("campaigns/soils*"))
    assert denied in bob("run", campaign, "--workers", 1)
    assert denied in bob("sync", status=1)
    assert "may not share" in bob("share", campaign, "--with", "bob", "--without", "ann", status=2)
    assert "has no account 'bobb'" in ann("share", campaign, "--with", "bobb", status=2)
    shared = ann("share", campaign, "--with", "bob", "--json")
    assert (shared["team"], shared["models"]) == (["ann", "bob", "terracal-driver"], ["soils-y"])
    assert "runs written" in bob("sync")
    assert bob(*retrain)["targets"]["y"]["champion_version"] == 2
    submitted = ("--submit", *stack.options, "--out", lab.folder / "live")
    third = bob("retrain", campaign, "--force", "--json", *submitted)["targets"]["y"]
    assert (third["champion_version"], Path(third["files"], "decision.json").exists()) == (3, True)
    ann("share", "soils", "--without", "bob")
    assert "may not change the model soils-y" in bob("rollback", campaign, status=2)
    ann("share", "soils", "--with", "bob")
    assert bob("rollback", campaign, "--to", 1, "--json")["targets"]["y"]["champion_version"] == 1

    expected = terracal.load_model(lab.folder / "local").predict(frame)["prediction"].tolist()
    folders = [lab.folder / name / "models/y" for name in ("fetched", "live")]
    for model in ("models:/soils-y@champion", *folders):
        bob("predict", model, lab.folder / "spectra.csv", "--out", lab.folder / "p.csv")
        assert pd.read_csv(lab.folder / "p.csv")["prediction"].tolist() == pytest.approx(expected)
    open_in_browser(bob, ended["ui_link"], "soils-y")


def test_cancel_and_failure_reach_whoever_follows(stack, team, lab, monkeypatch):
    ann, bob = team

    def drivers(processes):
        found = []
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                found += [process] * any(word.endswith(".driving") for word in process.cmdline())
        return found

    models = {SLEEPER: {"seconds": 0.1, "alpha": 1.0}}
    slow = lab.campaign("slow", models=models, assessment={"folds": 80}, importance=False)
    run = ann("submit", slow, "--json")["run_id"]
    assert ann("submit", slow, "--json")["new"] is False
    lab.until(lambda: ann.sees(run)["tasks_done"])
    (driver,) = drivers(stack.processes("driver"))
    driver.parent().kill()  # as a task that crashes its worker would
    done = ann.sees(run)["tasks_done"]
    lab.until(lambda: drivers(stack.processes("driver")) and ann.sees(run)["tasks_done"] > done + 1)
    assert (drivers([driver]), ann.sees(run)["restarts"]) == ([driver], 0)
    assert "may not change" in bob("cancel", run, status=2)
    assert "Cancelled slow" in ann("cancel", run)
    lab.until(lambda: not drivers([driver, *stack.processes("driver")]))
    assert location.client().get_run(run).info.status == "KILLED"
    assert "was cancelled" in bob("status", run, "--wait", status=1)
    assert "has ended already" in ann("cancel", run)

    # No worker can import this one.
    shutil.copy(Path(__file__).with_name("sleeper.py"), lab.folder / "only_on_the_laptop.py")
    monkeypatch.syspath_prepend(lab.folder)
    failing = lab.campaign("failing", models={"only_on_the_laptop.Sleeper": {"alpha": 1.0}})
    assert "only_on_the_laptop" in ann("submit", failing, "--wait", status=1).splitlines()[-1]
    assert bob.sees("failing")["state"] == "failed"
    assert {"slow", "failing"} <= {each["name"] for each in bob("status", "--json")["submissions"]}


def test_wrong_account_or_mlflow_is_named(stack, team, lab, session_home):
    def refusal(**env):
        words = ["submit", str(lab.campaign("astray"))]
        done = CliRunner().invoke(main, words, env=team[0].env | env)
        assert done.exit_code == 2, done.output
        return done.stderr

    assert "does not accept the account" in refusal(MLFLOW_TRACKING_PASSWORD="a wrong password")
    assert "another MLflow" in refusal(MLFLOW_TRACKING_URI=None, TERRACAL_HOME=str(session_home))


def test_large_uploads_pass_through_the_server(stack, team, tmp_path, monkeypatch):
    for name, value in (team[0].env | {"MLFLOW_MULTIPART_UPLOAD_MINIMUM_FILE_SIZE": "1"}).items():
        monkeypatch.setenv(name, value)
    (tmp_path / "large").write_bytes(os.urandom(size := 6_000_000))
    client, before = location.client(), stack.bytes_uploaded
    run = client.create_run(location.experiment_id(client, "uploads"))
    client.log_artifact(run.info.run_id, str(tmp_path / "large"))
    assert stack.bytes_uploaded - before > size


def test_a_worker_may_use_all_the_memory_of_its_container(stack):
    from distributed.system import MEMORY_LIMIT

    stack("up")
    with Cluster(scheduler=stack.options[1], tls=stack.secrets).connect(None, 10, ()) as client:
        client.wait_for_workers(2, timeout=120)
        workers = client.scheduler_info()["workers"].values()
    assert [each["memory_limit"] for each in workers] == [MEMORY_LIMIT] * 2


def test_stack_stays_on_loopback_and_wants_credentials(stack, tmp_path):
    from distributed import Client, Security

    stack("up")  # whatever an earlier test left stopped
    sockets = [each for process in stack.processes() for each in process.net_connections()]
    assert sum(each.status == "LISTEN" for each in sockets) >= 11
    ends = {end.ip for each in sockets for end in (each.laddr, each.raddr) if end}
    assert all(ip_address(end).is_loopback for end in ends), ends

    def status(port, path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            return direct.open(f"http://127.0.0.1:{port}{path}", timeout=20).status
        except urllib.error.HTTPError as error:
            return error.code

    assert status(FIRST_PORT, "/api/2.0/mlflow/experiments/get?experiment_id=0") == 401
    assert status(FIRST_PORT + 3, "/mlflow") == 403
    assert status(FIRST_PORT + 4, "/dir/assign") in (401, 403, 404)
    assert status(FIRST_PORT + 8, "/buckets/") in (401, 403, 404)
    psql = ["psql", "-w", "-h", "127.0.0.1", "-p", str(FIRST_PORT + 2), "-U", "mlflow", "-c", ""]
    assert "no password supplied" in subprocess.run(psql, capture_output=True, text=True).stderr

    call(DEPLOY / "make-secrets.sh", tmp_path)
    stranger = Security(
        tls_ca_file=str(stack.secrets / "ca.pem"),
        tls_client_cert=str(tmp_path / "cert.pem"),
        tls_client_key=str(tmp_path / "key.pem"),
    )
    with pytest.raises(OSError):
        Client(stack.options[1], security=stranger, timeout=2, set_as_default=False)
