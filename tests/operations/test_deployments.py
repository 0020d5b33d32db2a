"""The files in deploy/: run where that needs no Docker, and otherwise validated."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from ipaddress import ip_address
from pathlib import Path

import pandas as pd
import psutil
import pytest
from ruamel.yaml import YAML

import terracal
from terracal.cli import main
from terracal.tracking import location

pytestmark = pytest.mark.slow

DEPLOY = Path(__file__).parents[2] / "deploy"
FIRST_PORT = 21000  # below the range from which the system hands out ports
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])


def need(*programs):
    if missing := [name for name in programs if not shutil.which(name, path=PATH)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{missing}: see .ci/services")


def call(*command, **env):
    done = subprocess.run(
        command, env=os.environ | {"PATH": PATH} | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


class Stack:
    def __init__(self, folder):
        self.folder, self.secrets = folder, folder / "secrets"
        self.options = ["--scheduler", f"tls://127.0.0.1:{FIRST_PORT + 1}", "--tls", self.secrets]

    def __call__(self, action, *services):
        script = DEPLOY / "local-stack.sh"
        call(script, action, self.folder, *services, FIRST_PORT=str(FIRST_PORT), WORKERS="1")

    def objects(self):
        import boto3

        s3 = boto3.client(
            "s3",
            region_name="us-east-1",
            endpoint_url=f"http://127.0.0.1:{FIRST_PORT + 3}",
            aws_access_key_id=(self.secrets / "s3-access-key").read_text(),
            aws_secret_access_key=(self.secrets / "s3-secret-key").read_text(),
        )
        return [each["Key"] for each in s3.list_objects_v2(Bucket="mlflow")["Contents"]]

    def processes(self, service="*"):
        files = self.folder.glob(f"run/{service}.pid")
        leaders = [psutil.Process(int(file.read_text())) for file in files]
        return [each for leader in leaders for each in (leader, *leader.children(recursive=True))]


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
            yield stack
        finally:
            stack("down")


def test_campaign_on_the_stack_outlives_each_service(stack, lab, assert_whole):
    campaign = lab.campaign("stack", assessment={"folds": 80}, importance=False)
    driver = lab.start("run", campaign, "--out", "out", *stack.options)
    lab.until(lambda: lab.results() and any(lab.home.glob("campaigns/*/mirrored.json")), driver)
    for service in ("worker", "mlflow"):
        for process in stack.processes(service):
            process.kill()
    stored = lab.results()
    lab.until(lambda: "no workers" in driver.output(), driver)
    stack("down", "scheduler")
    stack("up", "scheduler", "worker")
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
    assert sum(name.endswith("/MLmodel") for name in stack.objects()) == 3

    runs = client.search_runs([client.get_experiment_by_name("stack").experiment_id])
    written += [told.encode(), repr(runs).encode()]
    written += [log.read_bytes() for log in stack.folder.glob("run/*.log")]
    written += [" ".join(process.cmdline()).encode() for process in stack.processes()]
    for secret in (*stack.secrets.glob("*-password"), *stack.secrets.glob("*-key")):
        if secret.name != "s3-access-key":  # the name of the account, which SeaweedFS logs
            assert not any(secret.read_bytes() in text for text in written), secret.name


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


def test_campaign_on_slurm(lab, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)  # the stack may still be up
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
    told = lab.finish(
        lab.spawn(*alone, "bash", script, DEPLOY / "slurm/campaign.sbatch", PATH=PATH)
    )
    assert "Slurm refuses the job" in told
    summary = json.loads((lab.folder / "out/summary.json").read_text())
    assert summary["targets"]["y"]["assessment"]["r2"] > 0.5
    jobs = (lab.folder / "jobs.log").read_text().splitlines()
    assert sum(" Name=terracal " in job for job in jobs) == 2
    assert "Registered to: tls://" in " ".join(
        word for log in lab.home.glob("slurm/*.err") for word in log.read_text().split()
    )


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
    assert published == [("mlflow", "127.0.0.1")]
    assert_accepted(services["retraining"]["command"][1:], tmp_path)
    call(DEPLOY / "make-secrets.sh", tmp_path / "secrets")
    assert set(compose["secrets"]) == {file.name for file in (tmp_path / "secrets").iterdir()}


def test_kubernetes_file(tmp_path):
    need("kubernetes-validate")
    objects = list(YAML().load_all(DEPLOY / "kubernetes.yaml"))
    told = call("kubernetes-validate", "--strict", DEPLOY / "kubernetes.yaml")
    assert told.count("passed for resource") == len(objects)
    (job,) = [each["spec"]["jobTemplate"] for each in objects if each["kind"] == "CronJob"]
    assert_accepted(job["spec"]["template"]["spec"]["containers"][0]["args"][1:], tmp_path)


def test_systemd_units(tmp_path):
    need("systemd-analyze")
    for unit in (DEPLOY / "systemd").iterdir():
        text = unit.read_text().replace("/opt/terracal/bin", str(Path(sys.executable).parent))
        (tmp_path / unit.name).write_text(text)
    assert "terracal-retrain" not in call("systemd-analyze", "verify", *tmp_path.iterdir())
    service = (tmp_path / "terracal-retrain.service").read_text()
    assert_accepted(shlex.split(service.split("ExecStart=")[1].splitlines()[0])[1:], tmp_path)
