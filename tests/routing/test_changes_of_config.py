"""Rules and peers that change while there is a backlog."""

import signal
import threading

import psutil
import pytest
from pydicom import uid

from tests.support.node import HALF, RunningNode, peer
from tests.support.objects import read_all, scan, screenshot
from tests.support.peers import ScriptedPacs, send
from tests.support.tools import wait_for


@pytest.fixture
def anonymous(tmp_path):
    (tmp_path / "secret").write_text("0123456789abcdef" * 2)
    return HALF | {"send_to": ["pacs"], "deidentify": {"secret_file": str(tmp_path / "secret")}}


def reload(node, **sections):
    node.settings |= sections
    node.write_config()
    assert node.reload()["event"] == "reloaded"


def is_anonymous(dataset):
    return dataset.PatientID.startswith("ANON")


def test_a_result_is_recorded_only_under_the_plan_that_is_current(node, pacs, anonymous):
    send(node.port, scan(0))
    node.wait_until_idle()
    workers = psutil.Process(node.process.pid).children()
    for worker in workers:
        worker.send_signal(signal.SIGSTOP)
    try:
        send(node.port, scan(1), scan(2))  # one is being worked on, and one waits
        numbers = node.column("id FROM objects WHERE fate = 'waiting'")
        node.command("cancel", *numbers)
        reload(node, rules=[anonymous])
        assert node.command("route", *numbers).returncode == 0
    finally:
        for worker in workers:
            worker.send_signal(signal.SIGCONT)
    node.wait_until_idle()
    assert sorted(map(is_anonymous, read_all(pacs[1]))) == [False, True, True]


def test_no_identified_result_is_sent_once_the_rule_deidentifies(node, pacs, anonymous):
    node.command("pause", "pacs")
    send(node.port, scan(0), scan(1), scan(2))
    wait_for(lambda: node.delivery_states() == ["waiting"] * 3)
    cancelled, routed, _ = node.column("id FROM objects WHERE source_id IS NULL ORDER BY id")
    assert "1 delivery" in node.command("cancel", cancelled).stdout
    reload(node, rules=[anonymous])
    node.command("route", cancelled, routed)
    send(node.port, scan(2, PatientWeight=81))
    wait_for(lambda: node.states() == ["done"] * 4)
    assert "0 deliveries" in node.command("retry", "--cancelled").stdout
    assert "only de-identified" in node.command("resend", routed, "--destination", "pacs").stderr
    node.command("resume", "pacs")
    node.wait_until_idle()
    assert list(map(is_anonymous, read_all(pacs[1]))) == [True] * 3


def test_all_that_was_cancelled_can_be_queued_again_together(node, pacs):
    node.command("pause", "pacs")
    send(node.port, scan(0), scan(1))
    wait_for(lambda: node.delivery_states() == ["waiting"] * 2)
    node.command("cancel", "--destination", "pacs")
    node.command("resume", "pacs")
    assert "2 deliveries" in node.command("retry", "--cancelled").stdout
    node.wait_until_idle()
    assert len(read_all(pacs[1])) == 2


def test_purge_finds_deidentified_results_whose_original_has_expired(tmp_path, anonymous, backend):
    peers, retention = {"camera": peer("CAM1", keeps_copy=True)}, {"originals_days": 1e-6}
    with RunningNode(
        tmp_path / "node", node=backend, peers=peers, rules=[anonymous], retention=retention
    ) as node:
        send(node.port, scan(0), scan(1))
        wait_for(lambda: node.states() == [] and node.delivery_states() == ["waiting"] * 2)
        assert "Erased 1" in node.command("purge", "--patient", scan(0).PatientID, "--yes").stdout
        assert node.delivery_states() == ["waiting"]
        assert node.column("patient_id FROM expired_objects") == [scan(1).PatientID]


@pytest.mark.parametrize("by", ["reload", "restart"])
@pytest.mark.long
def test_a_backlog_and_the_loop_prevention_follow_a_renamed_peer(tmp_path, backend, by):
    def rename(old, new):
        node.settings["peers"][new] = node.settings["peers"].pop(old)
        node.settings["rules"] = [HALF | {"send_to": [new], "send_original_to": [new]}]
        node.write_config()
        node.reload() if by == "reload" else (node.stop(), node.start())

    with RunningNode(tmp_path, node=backend) as node:
        node.command("pause", "pacs")
        send(node.port, scan(0), screenshot(1), calling="PACS")
        wait_for(lambda: node.states() == ["done"] * 2)
        rename("pacs", "archive")
        if by == "reload":
            rename("archive", "pacs")
            rename("pacs", "archive")
        (name, queue), *others = node.status()["destinations"].items()
        assert (name, queue["waiting"], queue["paused"], others) == ("archive", 1, True, [])
        node.command("route", *node.column("id FROM objects WHERE source_id IS NULL"))
        node.command("resume", "archive")
        with ScriptedPacs(port=node.pacs_port) as pacs:
            node.wait_until_idle()
    assert [dataset.SeriesDescription for dataset in pacs.offered] == ["SIM 50% Bone thorax"]


@pytest.mark.long
def test_a_reload_that_edits_a_busy_peer_sends_nothing_twice(tmp_path):
    reloaded = threading.Event()
    with (
        ScriptedPacs(lambda event: int(not reloaded.wait(60))) as pacs,
        RunningNode(tmp_path, pacs.port) as node,
    ):
        send(node.port, *map(scan, range(4)))
        wait_for(lambda: pacs.offered)
        node.settings["peers"]["pacs"]["keeps_copy"] = True
        reload(node)
        reloaded.set()
        node.wait_until_idle()
    assert len(pacs.offered) == len({dataset.SOPInstanceUID for dataset in pacs.offered}) == 4


@pytest.mark.long
def test_a_new_archive_that_is_given_the_old_ones_name_keeps_its_backlog(tmp_path, pacs, backend):
    with ScriptedPacs() as new:
        rules, peers = [HALF | {"send_to": ["pacs", "new"]}], {"new": peer("NEW", new.port)}
        with RunningNode(tmp_path / "n", pacs[0], node=backend, peers=peers, rules=rules) as node:
            node.command("pause", "new")
            send(node.port, scan())
            wait_for(lambda: node.delivery_states() == ["delivered", "waiting"])
            reload(node, peers={"pacs": peers["new"]}, rules=[HALF | {"send_to": ["pacs"]}])
            node.command("resume", "pacs")
            node.wait_until_idle()
    assert len(new.offered) == 1


def test_a_backlog_does_not_go_to_another_host_that_has_the_same_ae_title(node):
    node.command("pause", "pacs")
    send(node.port, scan())
    wait_for(lambda: node.delivery_states())
    vendor = peer("PACS", node.pacs_port, host="127.0.0.2")
    reload(node, peers={"vendor": vendor}, rules=[HALF | {"send_to": ["vendor"]}])
    assert node.column("destination FROM deliveries") == ["pacs"]
    assert any("pacs" in trouble["subject"] for trouble in node.status()["troubles"])


def test_routing_an_unrouted_scan_also_clears_its_repeats(node):
    send(node.port, scan(), scan(), called="SCINTRA")
    wait_for(lambda: node.states() == ["unrouted"] * 2)
    reload(node, rules=[HALF | {"when": {"called_ae": "SCINTRA"}, "send_to": ["pacs"]}])
    node.command("route", 1)
    node.wait_until_idle()
    assert node.states() == ["done"] * 2


def test_repairing_a_scan_drops_no_result_whose_rule_has_gone(node, pacs):
    node.command("pause", "pacs")
    send(node.port, source := scan())
    wait_for(lambda: node.delivery_states())
    (node.data / "objects" / node.column("file FROM objects WHERE id = 1")[0]).unlink()
    reload(node, rules=[HALF])
    source.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    send(node.port, source)
    wait_for(lambda: node.states() == ["done"] * 2)
    node.command("resume", "pacs")
    node.wait_until_idle()
    assert len(read_all(pacs[1])) == 1
