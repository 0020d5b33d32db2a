"""Campaigns as real processes, which are killed, robbed of their cluster or out of disk.

TERRACAL_TEST_KILLS sets how many times the driver is killed at a random moment.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from ipaddress import ip_address

import psutil
import pytest

import terracal
from terracal.cluster import Cluster
from terracal.store.campaigns import campaign_folders
from terracal.tracking import location
from terracal.workflows.run import runs_in_driver

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("TERRACAL_TEST_KILLS", "4"))
LONGER = {
    "transforms": ["raw", "snv", "msc", "fd"],
    "assessment": {"folds": 80},
    "resampling": {"iterations": 20},
    "importance": False,
}
CHILDREN = 6  # four candidates, the champion and the best iteration

# Every Python process notes each address that it uses, and is stopped short of any but loopback.
WATCH = """
import os, sys

def watch(event, args):
    if event in ("socket.bind", "socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    else:
        return
    with open(os.environ["ADDRESSES"], "a") as log:
        print(os.getpid(), host or "0.0.0.0", file=log)
    if host not in ("127.0.0.1", "::1", "localhost"):
        raise PermissionError(host)

sys.addaudithook(watch)
"""


@pytest.fixture
def expected(lab, scheduler, session_home, monkeypatch, tables):
    """The results of the campaign `faults` when nothing goes wrong, from another home."""
    with monkeypatch.context() as patch:
        patch.setenv("TERRACAL_HOME", str(session_home))
        result = terracal.run(lab.campaign("faults", **LONGER), scheduler=scheduler, progress=False)
    assert not runs_in_driver(result.plan, Cluster())
    return tables(result.out)


def start(lab, *options, **env):
    return lab.start("run", "faults.yaml", "--out", "out", *(options or ("--workers", 2)), **env)


def family(driver):
    return psutil.Process(driver.pid).children(recursive=True)


def children(driver, module):
    found = []
    for child in psutil.Process(driver.pid).children():
        with suppress(psutil.NoSuchProcess):
            found += [child] * any(module in word for word in child.cmdline())
    return found


def workers(driver):
    """The driver starts a host, which starts a fork server, which forks the workers."""
    (host,) = children(driver, "_local_host")
    return [worker for server in host.children() for worker in server.children()]


def gone(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def advance(lab, driver):
    """Wait until one more result is stored."""
    count = len(lab.results())
    lab.until(lambda: len(lab.results()) > count, driver)


def test_killed_driver_resumes(lab, expected, tables, assert_whole, scheduler):
    chance, stored = random.Random(0), {}

    def written(pattern):
        with suppress(FileNotFoundError):
            return {(path, path.stat().st_ino) for path in lab.home.glob(pattern)}
        return set()

    # Each kill falls soon after something is written, so that every stage is hit on any machine.
    later = ["results/*/*.arrow", "campaigns/*/mirrored.json", "artifacts/models/*"]
    stages = [".partial-*/mlflow.db", *(later[3 * at // (KILLS - 1)] for at in range(KILLS - 1))]
    for kill, stage in enumerate(stages):
        before = written(stage)
        driver = start(lab, *(("--workers", 1) if kill == 1 else ("--scheduler", scheduler)))
        lab.until(lambda s=stage, b=before, d=driver: written(s) - b or d.poll() is not None)
        time.sleep(chance.uniform(0, 0.3) if kill else 0)
        assert driver.poll() in (None, 0), driver.output()
        others = family(driver) if driver.poll() is None else []
        driver.kill()
        print(f"kill {kill} after {stage}: exit {driver.wait()}, {len(lab.results())} results")
        lab.until(lambda others=others: gone(others))
        if kill == 0:
            assert [entry.state for entry in campaign_folders()] == ["interrupted"]
            shutil.rmtree(lab.home / "results", ignore_errors=True)  # leaves work for later kills
        assert stored.items() <= lab.results().items()
        stored = lab.results()
    lab.finish(start(lab, "--scheduler", scheduler))
    assert stored.items() <= lab.results().items()
    assert tables(lab.folder / "out") == expected
    assert_whole("faults", CHILDREN)
    assert not list(lab.folder.rglob(".partial-*"))


def test_interrupt_then_lost_workers_and_scheduler(lab, expected, tables, assert_whole):
    client = location.client()
    for stop in (signal.SIGINT, signal.SIGTERM):
        advance(lab, driver := start(lab))
        others, paused = family(driver), workers(driver)
        for worker in paused:  # or they might finish before MLflow has heard of the campaign
            worker.suspend()
        lab.until(
            lambda: (campaign_folders()[0].mirrored() or {}).get("status") == "RUNNING", driver
        )
        driver.send_signal(stop)
        for worker in paused:
            worker.resume()
        told = lab.finish(driver, 130)
        assert "resume" in told
        assert "Traceback" not in told
        lab.until(lambda others=others: gone(others))
        (run,) = client.search_runs([client.get_experiment_by_name("faults").experiment_id])
        assert run.info.status == "KILLED"

    stored, driver = lab.results(), start(lab)
    for victims in (
        lambda: workers(driver)[:1],
        lambda: workers(driver),
        # The scheduler's process, and MLflow's.
        lambda: children(driver, "_local_host") + children(driver, "spawn_main"),
    ):
        advance(lab, driver)
        for process in lab.until(victims, driver):
            process.kill()
    told = lab.finish(driver)
    assert "scheduler was lost" in told
    assert "Traceback" not in told
    assert stored.items() <= lab.results().items()
    assert tables(lab.folder / "out") == expected
    assert_whole("faults", CHILDREN)


def test_full_disk(lab, expected, tables, assert_whole, scheduler):
    lab.home.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=30m", "tmpfs", lab.home]).returncode:
        pytest.skip("a small disk cannot be mounted by this user")
    try:
        advance(lab, driver := start(lab, "--scheduler", scheduler))
        with (lab.home / "filler").open("wb", buffering=0) as filler:
            while driver.poll() is None:  # it takes whatever the campaign frees, too
                with suppress(OSError):
                    filler.write(bytes(30_000_000))
                time.sleep(0.01)
        told = lab.finish(driver, 1)
        assert "The disk is full" in told
        assert "Traceback" not in told
        (lab.home / "filler").unlink()
        stored = lab.results()
        lab.finish(start(lab, "--scheduler", scheduler))
        assert stored.items() <= lab.results().items()
        assert tables(lab.folder / "out") == expected
        assert_whole("faults", CHILDREN)
    finally:
        subprocess.run(["umount", "--lazy", lab.home], check=True)


def test_two_campaigns_share_a_new_home_and_stay_on_loopback(lab, expected, tables, assert_whole):
    (lab.folder / "sitecustomize.py").write_text(WATCH)
    paths = os.pathsep.join([str(lab.folder), *sys.path])
    watched = {"PYTHONPATH": paths, "ADDRESSES": str(lab.folder / "addresses")}
    other = lab.start(
        "run", lab.campaign("other", **LONGER), "--workers", 1, "--out", "o", **watched
    )
    for driver in (start(lab, "--workers", 1, **watched), other):
        assert "MLflow cannot" not in lab.finish(driver)
    assert tables(lab.folder / "out") == tables(lab.folder / "o") == expected
    for name in ("faults", "other"):
        assert_whole(name, CHILDREN)
    states = json.loads(lab.run("status", "--json"))["campaigns"]
    assert [(each["state"], each["mlflow"]) for each in states] == [("finished", "complete")] * 2

    used = [line.split() for line in (lab.folder / "addresses").read_text().splitlines()]
    assert len({pid for pid, _ in used}) >= 6  # two drivers, schedulers and workers
    assert all(host == "localhost" or ip_address(host).is_loopback for _, host in used), used


def test_the_driver_takes_over_from_mlflows_process(lab, assert_whole):
    (lab.folder / "pickle.py").write_text("raise SystemExit('a file of the user was imported')")
    command = [sys.executable, "-P", "-m", "terracal", "run", lab.campaign("helped")]
    driver = lab.spawn(*command)
    lab.until(lambda: "MLflow (start it" in driver.output(), driver)
    (helper,) = children(driver, "spawn_main")
    helper.kill()
    assert "MLflow was not" not in lab.finish(driver)
    assert_whole("helped", 3)
