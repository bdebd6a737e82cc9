"""Faults in which nothing raises an error, and work that only looks old."""

import shutil

import pytest

from scintra.config.loading import load_config
from scintra.store.catalog.times import ago
from scintra.store.maintenance import missing_files
from scintra.store.store import Store
from tests.health.test_health import WITH_CONSOLE, readiness, signed_in, subjects
from tests.support.dcmtk import query
from tests.support.node import RunningNode, peer
from tests.support.objects import scan
from tests.support.peers import ScriptedPacs, send
from tests.support.tools import wait_for


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with ScriptedPacs() as pacs:
        peers = {"station": peer("VIEW", may=["query"]), "cameras": peer("*", host="127.0.0.9")}
        folder = tmp_path_factory.mktemp("node")
        with RunningNode(folder, pacs.port, peers=peers, **WITH_CONSOLE) as running:
            assert send(running.port, scan()) == [0]
            running.wait_until_idle()
            yield running


def test_a_commitment_that_never_comes_is_a_trouble_while_it_is_asked_for(node):
    def ask_for_commitment(asked):
        node.settings["peers"]["pacs"]["commitment"] = asked
        node.write_config()
        node.reload()

    node.sql("UPDATE deliveries SET commitment = 'awaited', asked = '9999'")
    ask_for_commitment(True)
    assert subjects(node) == set()
    node.sql("UPDATE deliveries SET last_attempt = ?", ago(hours=7))
    assert subjects(node) == {"commitment from pacs"}
    ask_for_commitment(False)
    assert subjects(node) == set()


def test_a_report_that_cannot_be_sent_to_its_camera_is_a_trouble_for_a_week(node):
    columns = "created, peer, called_ae, uid, refs, calling_ae, address"
    row = ago(minutes=1), "cameras", "SCINTRA", "1.1", "[]", "CAM9", "127.0.0.9"
    node.sql(f"INSERT INTO commitment_requests ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
    for hours, expected in ((0, set()), (2, {"commitment reports for cameras"}), (200, set())):
        node.sql("UPDATE commitment_requests SET created = ?", ago(hours=hours))
        assert subjects(node) == expected


def test_an_old_object_that_has_just_been_queued_again_is_no_trouble(node, tmp_path):
    """On a copy of the store, in which no worker takes the object."""
    copy = RunningNode(tmp_path, node.pacs_port, **WITH_CONSOLE)
    node.command("backup", copy.data)
    for table in ("objects", "deliveries"):
        copy.sql(f"UPDATE {table} SET created = ?", ago(days=2))
    for command in ("resend", "route"):
        assert copy.command(command, "1").returncode == 0
    copy.sql("UPDATE objects SET fate = 'waiting'")

    def found():
        return {trouble["subject"] for trouble in copy.status()["troubles"] if not trouble["vital"]}

    assert found() == set()
    copy.sql("UPDATE audit SET time = ?", ago(hours=2))
    copy.sql("UPDATE deliveries SET created = ?", ago(hours=2))
    assert found() == {"waiting objects", "waiting deliveries to pacs"}


@pytest.mark.parametrize("is_replaced", [False, True])
def test_nothing_is_accepted_into_a_catalog_whose_file_has_gone(node, tmp_path, is_replaced):
    catalog, aside = node.data / "catalog.sqlite", tmp_path / "aside"
    catalog.rename(aside)
    try:
        if is_replaced:  # as when a backup is restored under a running node
            shutil.copy(aside, catalog)
        assert send(node.port, scan(1 + is_replaced)) == [0xA700]
        status, reason = readiness(node)
        assert (status, "deleted or replaced" in reason) == (503, True)
    finally:
        aside.replace(catalog)
    assert send(node.port, scan(1 + is_replaced)) == [0]
    wait_for(lambda: not subjects(node))


@pytest.mark.long
def test_files_that_were_moved_away_are_a_trouble_until_they_are_back(tmp_path):
    node = RunningNode(tmp_path, rules=[], console={"port": 0})
    objects, aside = node.data / "objects", tmp_path / "aside"

    def reasons():
        return {trouble["subject"]: trouble["reason"] for trouble in node.status()["troubles"]}

    with node.start_with({"health.monitor._CHECK_SECONDS": 0.1}):
        assert send(node.port, scan(1), called="SCINTRA") == [0]
        objects.rename(aside)
        assert send(node.port, scan(2), called="SCINTRA") == [0]  # into a new objects/
        wait_for(lambda: "missing files" in subjects(node))
        assert "at least 1 object, such as object 1;" in reasons()["missing files"]
        wait_for(lambda: readiness(node)[0] == 200)
        shutil.copytree(aside, objects, dirs_exist_ok=True)
        wait_for(lambda: "missing files" not in subjects(node))
    shutil.rmtree(objects)
    assert "at least 2 objects" in reasons()["missing files"]


def test_a_missing_file_is_found_in_its_turn_and_is_remembered(node, tmp_path, monkeypatch):
    assert send(node.port, *map(scan, range(10, 15))) == [0] * 5
    copy = RunningNode(tmp_path, node.pacs_port)
    node.command("backup", copy.data)
    [(key,)] = copy.sql("SELECT file FROM objects WHERE id = 3")
    (copy.data / "objects" / key).unlink()
    monkeypatch.setattr(missing_files, "_AT_ONCE", 2)
    with Store(load_config(copy.config).node) as store:
        files = missing_files.MissingFiles(store)
        assert [files.look() for _ in range(3)] == [[], [3], [3]]
        copy.sql("DELETE FROM objects WHERE id = 3")
        assert files.look() == []


def test_a_station_that_may_not_retrieve_is_on_the_problems_page_with_the_right_it_lacks(node):
    query("getscu", node.port, StudyInstanceUID="1.2")
    page = wait_for(lambda: subjects(node)) and signed_in(node).get("problems").text
    assert "lacks <code>may: [retrieve]</code>" in page
    assert "There are no problems here" not in page
    said = wait_for(lambda: "peers:" in (text := node.command("status").stdout) and text)
    assert "add the lines to it. Then reload the node.\n\nObjects:" in said


def test_a_fault_in_the_config_file_does_not_hide_the_running_nodes_health(node):
    wait_for(lambda: node.command("ready").returncode == 0)
    node.config.write_text(node.config.read_text().replace("send_original_to", "sned_original_to"))
    try:
        assert node.command("ready").returncode == 0
        status = node.status()
        reasons = {trouble["subject"]: trouble["reason"] for trouble in status["troubles"]}
        assert "sned_original_to: unknown key" in reasons["the config file"]
        assert status["destinations"]["pacs"]["problem"] is None
        assert node.command("retry").returncode == 2
    finally:
        node.write_config()
