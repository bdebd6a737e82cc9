"""The files in docker/ and deploy/, before the validators of the tools that read them."""

import os
import sys
from pathlib import Path

import pytest
import yaml

from scintra.config.loading import load_config
from tests.support.tools import ROOT, program, run


@pytest.mark.parametrize(
    "name", ["docker/scintra.yaml", "docker/trial.yaml", "deploy/kubernetes/scintra.yaml"]
)
def test_each_config_loads_and_keeps_its_data_in_the_volume(name):
    assert load_config(ROOT / name).node.data_dir.is_relative_to("/var/lib/scintra")


def test_the_trial_needs_a_password_and_publishes_only_on_loopback():
    command = program("docker-compose"), "-f", ROOT / "docker" / "compose.yaml", "config"
    assert "choose a password" in run(*command).stderr
    done = run(*command, env=os.environ | {"ORTHANC_PASSWORD": "trial"})
    services = yaml.safe_load(done.stdout)["services"].values()
    assert [port["host_ip"] for s in services for port in s["ports"]] == ["127.0.0.1"] * 3


def test_systemd_accepts_the_unit_and_finds_it_confined(tmp_path):
    written = (ROOT / "deploy" / "scintra.service").read_text()
    unit = tmp_path / "scintra.service"
    unit.write_text(written.replace("/opt/scintra/bin", str(Path(sys.executable).parent)))
    verified = run(program("systemd-analyze"), "verify", unit)
    assert (verified.returncode, verified.stderr) == (0, "")
    scored = run(program("systemd-analyze"), "security", "--offline=true", "--threshold=20", unit)
    assert scored.returncode == 0, scored.stdout


def test_the_manifests_build_and_fit_together():
    built = run(program("kustomize"), "build", ROOT / "deploy" / "kubernetes").stdout
    kinds = {document["kind"]: document for document in yaml.safe_load_all(built)}
    pod = kinds["Deployment"]["spec"]["template"]
    assert kinds["Service"]["spec"]["selector"] == pod["metadata"]["labels"]
    assert pod["spec"]["volumes"][0]["configMap"]["name"] == kinds["ConfigMap"]["metadata"]["name"]


def test_prometheus_accepts_the_alert_rules():
    assert (
        "SUCCESS" in run(program("promtool"), "check", "rules", ROOT / "deploy/alerts.yaml").stdout
    )
