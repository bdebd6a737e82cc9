"""An administrator's commands, on a running node."""

import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from pynetdicom import build_context

from tests.support.node import HALF, RunningNode, peer
from tests.support.objects import halved, read_all, scan, source_of
from tests.support.peers import association, send
from tests.support.tools import scintra, wait_for


@pytest.fixture
def node_on_each_backend(tmp_path, pacs, backend):
    with RunningNode(tmp_path / "node", pacs[0], node=backend) as running:
        yield running


def test_a_paused_destination_gets_nothing_and_later_all_but_what_was_cancelled(
    node_on_each_backend, pacs
):
    node = node_on_each_backend
    assert node.command("pause", "pacs").returncode == 0
    send(node.port, scan(0), scan(1))
    wait_for(lambda: node.delivery_states() == ["waiting"] * 2)
    first = node.column("object_id FROM deliveries ORDER BY id")[0]
    assert "1 delivery" in node.command("cancel", first).stdout
    assert (node.status()["destinations"]["pacs"]["paused"], read_all(pacs[1])) == (True, [])
    node.command("resume", "pacs")
    node.wait_until_idle()
    assert list(map(source_of, read_all(pacs[1]))) == [scan(1).SOPInstanceUID]
    assert "0 deliveries" in node.command("retry").stdout
    node.command("retry", first)
    wait_for(lambda: node.delivery_states() == ["delivered"] * 2)


def test_a_conflict_is_settled_either_way_and_no_file_is_deleted(node, pacs):
    uid = scan(0).SOPInstanceUID
    send(node.port, *(scan(n, SOPInstanceUID=uid) for n in range(3)))
    node.wait_until_idle()
    second, third = node.column("id FROM objects WHERE fate = 'conflict' ORDER BY id")
    assert "settle" in node.command("route", second).stderr
    assert node.command("settle", second, "--keep", "first").returncode == 0
    assert node.command("settle", third, "--keep", "both").returncode == 0
    assert node.command("settle", third, "--keep", "both").returncode == 2
    node.wait_until_idle()
    assert (node.states(), len(node.files())) == (["done", "refused", "done"], 5)
    assert {d.PatientID for d in read_all(pacs[1])} == {scan(0).PatientID, scan(2).PatientID}


def test_a_reload_brings_new_rules_and_an_unrouted_object_can_be_routed_by_them(node, pacs):
    send(node.port, scan(), called="SCINTRA")
    assert node.command("route", 1).returncode == 1
    node.settings["peers"]["share"] = {"folder": "share"}
    node.settings["rules"] = [{"name": "all", "thin": {"fractions": [0.5]}, "send_to": ["share"]}]
    node.write_config()
    assert node.reload()["event"] == "reloaded"
    assert node.command("route", 1).stdout == "Object 1 matches all.\n"
    node.wait_until_idle()
    assert read_all(node.folder / "share") == [halved(scan())]


def test_a_bad_file_leaves_the_old_config_running_and_says_why(node):
    node.config.write_text(node.config.read_text().replace("fractions", "fraction"))
    assert "did you mean 'fractions'" in node.reload()["reason"]
    node.settings["node"]["port"] += 1
    node.write_config()
    assert "restart" in node.reload()["reason"]
    assert send(node.port, scan()) == [0]
    wait_for(lambda: node.delivery_states() == ["delivered"])


def test_accepted_work_keeps_its_recipe_over_a_reload(node, pacs):
    send(node.port, scan())
    node.wait_until_idle()
    node.sql("DELETE FROM deliveries")
    node.settings["rules"] = [HALF | {"thin": {"fractions": [0.1]}, "send_to": ["pacs"]}]
    node.write_config()
    node.reload()
    node.sql("UPDATE objects SET fate = 'waiting' WHERE id = 1")  # as if no worker had processed it
    node.wait_until_idle()
    assert node.column("label FROM objects JOIN deliveries ON object_id = objects.id") == [
        "SIM 50%"
    ]


def test_a_right_that_a_reload_withdraws_ends_for_open_associations(node):
    with association(
        node.port, [build_context(scan().SOPClassUID, "1.2.840.10008.1.2.1")]
    ) as assoc:
        del node.settings["peers"]["camera"]
        node.write_config()
        node.reload()
        assert assoc.send_c_store(scan()).Status == 0x0124


def test_the_node_deletes_what_retention_allows_and_audits_it(tmp_path, pacs):
    peers = {"archive": peer("ARCHIVE", keeps_copy=True)}
    soon = {"results_days": 1e-6, "originals_days": 1e-6}
    with RunningNode(tmp_path / "node", pacs[0], peers=peers, retention=soon) as node:
        send(node.port, scan(0))
        send(node.port, scan(1), calling="ARCHIVE")
        wait_for(lambda: len(read_all(pacs[1])) == 2 and len(node.files()) == 1)
        assert node.column("patient_id FROM objects") == [scan(0).PatientID]
        assert len(node.audit("--event", "expired")) == 3
        done = node.command("purge", "--patient", scan(0).PatientID, "--yes")
        assert "delivered to pacs" in done.stdout  # though the result that went there has expired
        assert node.audit("--event", "purged")[0]["details"]["address"] == socket.gethostname()


def test_purge_asks_first_then_erases_one_patient_and_their_results(node_on_each_backend):
    node, wrong = node_on_each_backend, scan(0, SeriesDescription="Left no trace")
    other = scan(1, SOPInstanceUID=wrong.SOPInstanceUID, StudyInstanceUID=wrong.StudyInstanceUID)
    send(node.port, wrong, wrong, other, scan(2))
    node.wait_until_idle()
    assert node.command("purge", "--patient", wrong.PatientID, input="n\n").returncode == 1
    assert len(node.states()) == 4
    done = node.command("purge", "--patient", wrong.PatientID, input="y\n")
    assert "Erased 3 objects" in done.stdout
    assert "delivered to pacs" in done.stdout
    assert node.states() == ["conflict", "done"]
    assert not [f for f in node.data.rglob("*") if f.is_file() and b"no trace" in f.read_bytes()]
    assert "Erased 2" in node.command("purge", "--study", scan(2).StudyInstanceUID, "--yes").stdout
    report = json.loads(node.command("verify", "--json").stdout)
    assert report == {"objects": 1, "faults": {}, "unlisted_files": [], "audit_fault": None}
    assert len(node.audit("--event", "purged")) == 5


@pytest.mark.long
def test_a_backup_made_under_load_restores_whole_and_continues_its_queue(
    node_on_each_backend, tmp_path, pacs
):
    node, restored = node_on_each_backend, RunningNode(tmp_path / "restored", pacs[0])
    node.command("pause", "pacs")
    send(node.port, *map(scan, range(10)))
    with ThreadPoolExecutor() as threads:
        backup = threads.submit(node.command, "backup", tmp_path / "backup")
        sent = 10
        while not backup.done():
            send(node.port, scan(sent))
            sent += 1
    assert backup.result().returncode == 0
    assert "not empty" in node.command("backup", tmp_path / "backup").stderr
    node.stop()
    shutil.copytree(tmp_path / "backup", restored.data)
    assert restored.command("verify").returncode == 0
    with restored:
        restored.command("resume", "pacs")
        restored.wait_until_idle()
        held = len(restored.states())
    assert 10 <= held <= sent
    assert set(map(source_of, read_all(pacs[1]))) == {scan(n).SOPInstanceUID for n in range(held)}


def test_verify_and_backup_name_a_missing_and_a_changed_file(node, tmp_path):
    send(node.port, scan())
    node.wait_until_idle()
    first, second = (
        node.data / "objects" / key for key in node.column("file FROM objects ORDER BY id")
    )
    first.unlink()
    second.write_bytes(second.read_bytes()[:-1] + b"!")
    for done in (node.command("verify"), node.command("backup", tmp_path / "backup")):
        assert done.returncode == 1
        assert "Object 1: its file can't be read" in done.stdout
        assert "Object 2: its file has changed" in done.stdout


@pytest.mark.long
def test_an_embedded_store_moves_to_postgresql_and_s3(node, tmp_path, pacs, postgres, s3):
    backend = {"catalog_url": postgres.new_database(), **s3.new_folder()}
    moved = RunningNode(tmp_path / "moved", pacs[0], node=backend)
    node.command("pause", "pacs")
    send(node.port, scan(0), scan(1))
    assert "stop the node" in node.command("move", "--to", moved.config).stderr
    node.stop()
    assert scintra("move", "-c", node.config, "--to", moved.config).returncode == 0
    assert moved.audit() == node.audit()
    with moved:
        moved.command("resume", "pacs")
        assert send(moved.port, scan(1), scan(2)) == [0, 0]
        moved.wait_until_idle()
    assert len(read_all(pacs[1])) == 3
    assert moved.command("verify").returncode == 0
