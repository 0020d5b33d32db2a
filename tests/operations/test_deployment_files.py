"""The files in deploy/ that need Docker, Kubernetes or systemd are validated, not run."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from operations.stack import DEPLOY, call, need
from ruamel.yaml import YAML

from terracal.cli import main

pytestmark = pytest.mark.slow


def assert_accepted(arguments, folder):
    """The command line parses, given files where the deployment has them."""
    (folder / "campaign.yaml").touch()
    name, *rest = arguments
    rest = [f"--tls={folder}" if each.startswith("--tls=") else each for each in rest]
    rest = [str(folder / "campaign.yaml") if each.endswith(".yaml") else each for each in rest]
    assert main.commands[name].make_context(name, rest).params


def test_compose_file(tmp_path):
    need("docker-compose")
    command = ["docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format", "json"]
    compose = json.loads(call(*command, CAMPAIGN_FOLDER=str(tmp_path)))
    services = compose["services"]
    published = [(n, port["host_ip"]) for n, s in services.items() for port in s.get("ports", [])]
    assert published == [("mlflow", "127.0.0.1"), ("scheduler", "127.0.0.1")]
    given = {secret["source"] for secret in services["driver"]["secrets"]}
    assert (services["driver"]["command"], "mlflow-password" in given) == (["driver"], False)
    assert_accepted(services["retraining"]["command"][1:], tmp_path)
    call(DEPLOY / "make-secrets.sh", tmp_path / "secrets")
    assert set(compose["secrets"]) == {file.name for file in (tmp_path / "secrets").iterdir()}


def test_kubernetes_file(tmp_path):
    need("kubernetes-validate")
    objects = list(YAML().load_all(DEPLOY / "kubernetes.yaml"))
    told = call("kubernetes-validate", "--strict", DEPLOY / "kubernetes.yaml")
    assert told.count("passed for resource") == len(objects)
    pods = {
        each["metadata"]["name"]: each["spec"]["template"]["spec"]["containers"][0]
        for each in objects
        if each["kind"] == "Deployment"
    }
    for name in ("worker", "driver"):
        assert (pods[name]["args"], *pods[name]["resources"]["limits"]) == ([name], "memory")
        assert "WORKER_MEMORY" in [variable["name"] for variable in pods[name]["env"]]
    (job,) = [each["spec"]["jobTemplate"] for each in objects if each["kind"] == "CronJob"]
    assert_accepted(job["spec"]["template"]["spec"]["containers"][0]["args"][1:], tmp_path)


def test_systemd_units(tmp_path):
    need("systemd-analyze")
    for unit in (DEPLOY / "systemd").iterdir():
        text = unit.read_text().replace("/opt/terracal/bin/service.sh", str(DEPLOY / "service.sh"))
        text = text.replace("/opt/terracal/bin", str(Path(sys.executable).parent))
        (tmp_path / unit.name).write_text(text)
    assert "terracal" not in call("systemd-analyze", "verify", *tmp_path.iterdir())
    service = (tmp_path / "terracal-retrain.service").read_text()
    assert_accepted(shlex.split(service.split("ExecStart=")[1].splitlines()[0])[1:], tmp_path)
