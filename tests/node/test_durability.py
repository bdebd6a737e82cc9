import shutil
import signal
import subprocess

import psutil
import pytest

from tests.support.dcmtk import QUICK, storescp
from tests.support.node import RunningNode
from tests.support.objects import read_all, save, scan, source_of
from tests.support.peers import send
from tests.support.tools import program, wait_for


def kill_under_load(node, files):
    """Kill the node once it has taken some of the files; return those that it acknowledged."""
    command = [program("storescu"), "-v", "-R", "-aet", "CAM1", "-aec", "HALF", "127.0.0.1"]
    sender = subprocess.Popen(
        [*command, str(node.port), *files],
        env=QUICK,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    acknowledged, children = 0, []
    for line in sender.stdout:
        acknowledged += "Received Store Response (Success)" in line
        if acknowledged == 40 and node.process.poll() is None:
            children = psutil.Process(node.process.pid).children()
            node.stop(signal.SIGKILL)
    sender.wait()
    assert 40 <= acknowledged < len(files)
    wait_for(lambda: all(map(has_ended, children)))
    return files[:acknowledged]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.long
def test_killed_three_times_under_load_it_delivers_all_that_it_acknowledged(tmp_path):
    scans = {
        save(s, tmp_path / "in" / s.PatientID): s.SOPInstanceUID for s in map(scan, range(450))
    }
    files, node = list(scans), RunningNode(tmp_path / "node")
    acknowledged = kill_under_load(node.start(), files[:150])  # the destination is down
    assert node.status()["running"] is False
    with storescp(node.pacs_port, tmp_path / "pacs"):
        acknowledged += kill_under_load(node.start(), files[150:300])
        acknowledged += kill_under_load(node.start(), files[300:])
        with node:
            node.wait_until_idle()
            status = node.status()
    arrived = read_all(tmp_path / "pacs")
    assert {scans[file] for file in acknowledged} <= set(map(source_of, arrived))
    assert status["objects"]["done"] == status["deliveries"]["delivered"] == len(arrived)
    assert len(node.files()) == 2 * len(arrived)
    assert node.command("audit", "--verify").returncode == 0


def test_sigterm_ends_cleanly_and_logs_the_audit_head(node):
    node.stop()
    node.start(cold=True)
    send(node.port, *map(scan, range(20)))
    children = psutil.Process(node.process.pid).children()
    assert node.stop() == 0
    wait_for(lambda: all(map(has_ended, children)))
    head = node.logged("audit head")[-1]["head"]
    assert head in node.command("audit", "--head", head).stdout
    node.sql("DELETE FROM audit WHERE number = (SELECT max(number) FROM audit)")
    assert node.command("audit", "--head", head).returncode == 1
    node.start().wait_until_idle()
    assert node.delivery_states() == ["delivered"] * 20


def test_two_nodes_cannot_share_a_data_folder(node):
    second = node.command("serve")
    assert second.returncode == 2
    assert "another Scintra node" in second.stderr
    assert node.status()["running"]


def test_at_the_minimum_free_space_new_objects_get_a700_and_deliveries_continue(tmp_path):
    node = RunningNode(
        tmp_path / "node",
        rules=[{"name": "all", "when": {"called_ae": "HALF"}, "send_original_to": ["pacs"]}],
    )
    with node:
        assert send(node.port, scan(0)) == [0]
    node.settings["node"]["min_free_mb"] = 2 * shutil.disk_usage(tmp_path).total >> 20
    node.write_config()
    with storescp(node.pacs_port, tmp_path / "pacs"), node:
        assert send(node.port, scan(1)) == [0xA700]
        node.wait_until_idle()
        assert (node.delivery_states(), len(node.files())) == (["delivered"], 1)
        assert "floor" in node.audit("--event", "not-stored")[0]["details"]["reason"]


def test_a_store_that_cannot_be_written_answers_a700_and_recovers_by_itself(node):
    objects = node.data / "objects"
    objects.rmdir()
    objects.write_text("a file where a folder should be")
    assert send(node.port, scan()) == [0xA700]
    objects.unlink()
    assert send(node.port, scan()) == [0]
    node.wait_until_idle()
    assert node.delivery_states() == ["delivered"]
