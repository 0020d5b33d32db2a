import json
import signal
import subprocess
import sys
from datetime import datetime
from itertools import islice

import pytest
from click.testing import CliRunner

from terracal.cli import main
from terracal.serving.retraining.schedule import Timetable, run_on

EVERY_SECOND = "* * * * * *"


def firings(cron, zone, start, count):
    times = Timetable(cron, zone).after(datetime.fromisoformat(start).timestamp())
    return [due.isoformat() for due in islice(times, count)]


def test_weekday_1_is_monday_in_the_stated_zone():
    expected = ["2027-01-11T02:00:00+08:00"]
    assert firings("0 2 * * 1", "Asia/Shanghai", "2027-01-03T19:00Z", 1) == expected


def test_a_daily_job_fires_once_when_the_clocks_change():
    back = ["2026-10-25T02:30:00+02:00", "2026-10-26T02:30:00+01:00"]
    assert firings("30 2 * * *", "Europe/Berlin", "2026-10-24T12:00Z", 2) == back
    assert firings("30 2 * * *", "Europe/Berlin", "2026-10-25T02:10+01:00", 1) == back[1:]
    forward = ["2027-03-28T03:00:00+02:00"]
    assert firings("30 2 * * *", "Europe/Berlin", "2027-03-27T12:00Z", 1) == forward


def test_the_loop_outlives_a_failure_and_skips_firings_during_a_run():
    script = "import sys, time; time.sleep(1.1); print(time.time()); sys.exit(3)"
    first, second = islice(run_on(Timetable(EVERY_SECOND), [sys.executable, "-c", script]), 2)
    assert first.failure == second.failure == "it exited with status 3"
    assert second.due.timestamp() > float(first.output)


def test_a_hung_run_is_stopped():
    command = [sys.executable, "-c", "import time; time.sleep(600)"]
    assert "stopped" in next(run_on(Timetable(EVERY_SECOND), command, timeout=0.1)).failure


@pytest.fixture
def campaign(tmp_path):
    path = tmp_path / "campaign.yaml"
    path.write_text("data: {path: absent.csv, targets: [y]}")
    return str(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cron", "0 25 * * *"], "Bad hour"),
        (["--cron", "0 0 30 2 *"], "Bad day-of-month"),
        (["--cron", "daily"], "Wrong number of fields"),
        (["--cron", "0 2 * * *", "--timezone", "Asia/Shanghi"], "Asia/Shanghai"),
        (["--cron", "0 2 * * *", "--wokers", "2"], "--workers"),
        (["--cron", "0 2 * * *", "--force"], "at every firing"),
    ],
)
def test_mistakes_are_refused_before_the_first_firing(campaign, options, message):
    result = CliRunner().invoke(main, ["schedule", campaign, *options])
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_dry_run_lists_the_firings(campaign):
    options = ["--cron", "0 2 * * *", "--timezone", "Asia/Tokyo", "--dry-run", "--json"]
    result = CliRunner().invoke(main, ["schedule", campaign, *options])
    assert [due[10:] for due in json.loads(result.stdout)["next"]] == ["T02:00:00+09:00"] * 5


@pytest.mark.slow
def test_the_command_goes_on_after_failures_until_it_is_terminated(campaign):
    command = [sys.executable, "-m", "terracal", "schedule", campaign, "--cron", EVERY_SECOND]
    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as loop:
        try:
            errors = [json.loads(loop.stdout.readline())["error"] for _ in range(2)]
        finally:
            loop.send_signal(signal.SIGTERM)
    assert (errors, loop.returncode) == (["it exited with status 2"] * 2, 0)
