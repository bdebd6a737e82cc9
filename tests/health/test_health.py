"""Real faults, and what the Overview, `status`, `ready`, /readyz and the metrics then say."""

import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.error import HTTPError

import psycopg
import pytest
from pynetdicom import build_context
from pynetdicom.sop_class import Verification

from tests.support import services
from tests.support.disks import filled, small_disk
from tests.support.node import RunningNode, peer
from tests.support.objects import scan
from tests.support.peers import ScriptedPacs, association, send
from tests.support.tools import direct, wait_for
from tests.support.web import Web, add_user

FORWARD = [{"name": "all", "when": {"called_ae": "HALF"}, "send_original_to": ["pacs"]}]
WITH_CONSOLE = {"rules": FORWARD, "console": {"port": 0}}


def get(node, path):
    try:
        answer = direct.open(node.console + path, timeout=30)
    except HTTPError as error:
        answer = error
    with answer:
        return answer.status, answer.read().decode()


def metrics(node):
    return get(node, "metrics")[1]


def subjects(node):
    return set(re.findall(r'scintra_trouble\{subject="(.*)"\}', metrics(node)))


def readiness(node):
    return get(node, "readyz")


def is_healthy(node):
    return "scintra_troubles 0.0" in metrics(node)


def signed_in(node):
    add_user(node, "ada", "viewer")
    web = Web(node.console)
    web.sign_in("ada")
    return web


def test_a_data_disk_that_fills_is_named_everywhere_and_the_node_recovers_by_itself(tmp_path):
    with ScriptedPacs() as pacs, small_disk(tmp_path / "data") as disk:
        with RunningNode(tmp_path, pacs.port, **WITH_CONSOLE) as node:
            web = signed_in(node)
            with filled(disk):
                assert send(node.port, scan(0)) == [0xA700]  # the audit of this refusal fails too
                assert readiness(node)[0] == 503
                ready, status = node.command("ready"), node.command("status")
                reports = ready.stderr, status.stdout, web.get("").text
                assert "scintra_ready 0.0" in metrics(node)
            assert send(node.port, scan(1)) == [0]
            assert ["disk is full" in report for report in reports] == [True] * 3
            node.wait_until_idle()
            wait_for(lambda: is_healthy(node))
            assert "All is well" in web.get("").text
        assert len(pacs.offered) == 1


def test_a_full_log_disk_loses_only_log_lines(tmp_path):
    with ScriptedPacs() as pacs, small_disk(tmp_path / "logs", "64k") as disk:
        node = RunningNode(tmp_path, pacs.port, **WITH_CONSOLE)
        node.log = disk / "node.log"
        with node:
            assert node.console
            with filled(disk):
                scans = [scan(0, SOPInstanceUID=f"2.25.{number}") for number in range(40)]
                assert send(node.port, *scans) == [0] * 40
                node.wait_until_idle(30)
                assert (subjects(node), readiness(node)[0]) == ({"the log"}, 200)
            wait_for(lambda: is_healthy(node))
            assert node.logged("log lines were lost")[-1]["lines"] > 0
            assert node.stop() == 0


@pytest.fixture(scope="module")
def answers():
    return [0]


@pytest.fixture(scope="module")
def node(tmp_path_factory, answers):
    with (
        ScriptedPacs(lambda event: answers[0]) as pacs,
        RunningNode(tmp_path_factory.mktemp("node"), pacs.port, **WITH_CONSOLE) as running,
    ):
        yield running


@pytest.fixture(scope="module")
def web(node):
    return signed_in(node)


def test_a_rejected_caller_is_named_until_the_config_accepts_it(node, web):
    with association(node.port, [build_context(Verification)], calling="CAM9") as assoc:
        assert not assoc.is_established
    wait_for(lambda: "CAM9 at 127.0.0.1" in web.get("").text, 20)
    assert subjects(node) == {"refused calls from CAM9 at 127.0.0.1"}
    wait_for(lambda: "CAM9 at 127.0.0.1" in node.command("status").stdout)
    assert readiness(node)[0] == 200
    node.settings["peers"]["new"] = peer("CAM9")
    node.write_config()
    node.reload()
    assert is_healthy(node)


def test_a_pacs_that_answers_a700_is_down_but_the_node_stays_ready(node, web, answers):
    answers[0] = 0xA700
    send(node.port, scan(1))
    wait_for(lambda: 'scintra_destination_down{destination="pacs"} 1' in metrics(node), 20)
    page = web.get("").text
    assert ("A700" in page, "sending" in page, "All is well" in page) == (True, False, False)
    assert readiness(node)[0] == 200
    answers[0] = 0
    wait_for(lambda: is_healthy(node))


def test_a_reload_that_failed_is_named_until_one_succeeds(node, web):
    node.config.write_text("peers: 7")
    node.reload()
    assert "the old config goes on" in web.get("").text
    node.write_config()
    node.reload()
    wait_for(lambda: is_healthy(node))


def test_unrouted_objects_are_named_until_they_are_old_and_others_are_routed(node, web):
    send(node.port, scan(2), called="SCINTRA")
    assert "CAM1 sent the latest to SCINTRA" in web.get("").text
    node.sql("UPDATE objects SET created = '2020-01-01T00:00:00.000+00:00'")
    assert subjects(node) == {"unrouted objects"}
    send(node.port, scan(3))
    wait_for(lambda: is_healthy(node))


def test_deliveries_that_are_cancelled_or_have_no_destination_are_not_up_to_date(node, web):
    node.wait_until_idle()
    assert node.command("pause", "pacs").returncode == 0
    send(node.port, scan(4))
    node.sql("UPDATE deliveries SET destination = 'former' WHERE state = 'waiting'")
    assert "1 waiting: it is no longer in the config" in web.get("").text
    node.sql("DELETE FROM pauses")
    node.sql(
        "UPDATE deliveries SET destination = 'pacs', state = 'cancelled' WHERE state = 'waiting'"
    )
    status = node.status()
    assert [problem["state"] for problem in status["delivery_problems"]] == ["cancelled"]
    assert status["destinations"]["pacs"]["state"] == "some cancelled"
    assert "up to date" not in web.get("").text


def test_a_frozen_node_is_not_ready(node):
    node.process.send_signal(signal.SIGSTOP)
    try:
        health_file = node.data / "health.json"  # as it will be after some seconds
        health_file.write_text(
            re.sub(r'"written": [\d.]+', '"written": 1', health_file.read_text())
        )
        assert "is frozen" in node.command("ready").stderr
    finally:
        node.process.send_signal(signal.SIGCONT)


def test_silent_object_storage_gives_a700_and_does_not_block_the_liveness_check(
    tmp_path, monkeypatch
):
    for name, value in services.CREDENTIALS.items():
        monkeypatch.setenv(name, value)
    with socket.create_server(("127.0.0.1", 0), backlog=256) as silent:
        keys = {"objects_url": "s3://scintra/objects", "timeout_seconds": 6}
        keys["s3_endpoint"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with (
            ThreadPoolExecutor(45) as threads,
            RunningNode(tmp_path, node=keys, **WITH_CONSOLE) as node,
        ):
            probes = [threads.submit(readiness, node) for _ in range(45)]
            assert send(node.port, scan()) == [0xA700]
            assert get(node, "healthz")[0] == 200
            for status, text in (probe.result() for probe in probes):
                assert (status, "object storage" in text) == (503, True)


@pytest.mark.long
def test_a_locked_or_read_only_catalog_gives_a700_and_is_not_ready(tmp_path, postgres):
    url = postgres.new_database()
    database = url.rpartition("/")[2]
    with ExitStack() as stack:
        keys = {"catalog_url": url, "timeout_seconds": 6}
        pacs = stack.enter_context(ScriptedPacs())
        node = stack.enter_context(RunningNode(tmp_path, pacs.port, node=keys, **WITH_CONSOLE))
        other = stack.enter_context(psycopg.connect(url, autocommit=True))

        other.execute("SELECT pg_advisory_lock(0, 0)")
        assert send(node.port, scan(0)) == [0xA700]
        assert readiness(node)[0] == 503
        other.execute("SELECT pg_advisory_unlock(0, 0)")
        wait_for(lambda: readiness(node)[0] == 200)
        assert (node.states(), node.files()) == ([], [])  # what was refused is not stored later

        other.execute(f"ALTER DATABASE {database} SET default_transaction_read_only = on")
        other.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        wait_for(lambda: "read-only" in readiness(node)[1], 20)
        assert send(node.port, scan(1)) == [0xA700]
        other.execute(f"ALTER DATABASE {database} RESET default_transaction_read_only")
        wait_for(lambda: readiness(node)[0] == 200)
        assert send(node.port, scan(2)) == [0]
        wait_for(lambda: is_healthy(node))
