"""A campaign on a real Slurm of one node."""

import json
import os
from pathlib import Path

import pytest
from operations.stack import DEPLOY, PATH, need
from ruamel.yaml import YAML

pytestmark = pytest.mark.slow


def test_campaign_on_slurm(lab, tables):
    need("slurmctld", "slurmd", "munged", "unshare", "ip")
    if os.geteuid():
        pytest.skip("Slurm's daemons need root")
    settings = YAML().load(DEPLOY / "slurm/workers.yaml") | {"cores": 1, "interface": "lo"}
    (lab.folder / "workers.yaml").write_text(json.dumps(settings))
    (lab.folder / "refused.yaml").write_text(json.dumps(settings | {"queue": "nowhere"}))
    lab.campaign("slurm")
    # In namespaces of its own, Slurm meets no network, and ends with the script.
    alone = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
    script = Path(__file__).with_name("one_node_slurm.sh")
    told = lab.finish(lab.spawn(*alone, "bash", script, DEPLOY, PATH=PATH))
    assert "Slurm refuses the job" in told
    summary = json.loads((lab.folder / "out/summary.json").read_text())
    assert summary["targets"]["y"]["assessment"]["r2"] > 0.5
    assert tables(lab.folder / "fetched") == tables(lab.folder / "out")
    jobs = (lab.folder / "jobs.log").read_text().splitlines()
    assert sum(" Name=terracal " in job for job in jobs) == 2
    assert "Registered to: tls://" in " ".join(
        word for log in lab.home.glob("slurm/*.err") for word in log.read_text().split()
    )
