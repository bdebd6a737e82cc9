import os

import pytest

from tests.support.dcmtk import storescu
from tests.support.node import HALF, RunningNode
from tests.support.objects import as_bytes, halved, read_all, save, scan, source_of
from tests.support.peers import ScriptedPacs, send
from tests.support.tools import ROOT

# Each step, and whether the object is in the catalog by then.
STEPS = {
    "after scintra.store.files.new_file.NewFile.write": False,
    "after scintra.store.files.new_file.NewFile.finish": False,
    "after scintra.intake.receive._accept": False,
    "after scintra.intake.receive.Intake._keep": True,
    "after scintra.dimse.exchange.Exchange.answer": True,
    "before scintra.processing.jobs.apply_recipe": True,
    "after scintra.store.files.local.ObjectFiles.put": True,
    "after scintra.processing.attempts.record_job_result": True,
    "before scintra.processing.after_commit.AfterCommit._finish_job": True,
    "before scintra.dimse.scu.storage.StorageLink.store": True,
    "after scintra.dimse.scu.storage.StorageLink.store": True,
    "after scintra.store.catalog.deliveries.record_attempt": True,
}


def start_to_crash(node, **variables):
    launcher = [ROOT / "tests" / "support" / "crashing.py"]
    return node.start(launcher, env=os.environ | variables, start_new_session=True)


@pytest.mark.parametrize(("step", "is_stored"), STEPS.items())
def test_a_crash_at_any_step_loses_nothing_that_was_acknowledged(tmp_path, step, is_stored):
    rules = [HALF | {"send_to": ["pacs"], "send_original_to": ["share"]}]
    peers, file = {"share": {"folder": "share"}}, save(scan(), tmp_path / "scan")
    with ScriptedPacs() as pacs:
        node = RunningNode(tmp_path / "node", pacs.port, rules=rules, peers=peers)
        output = storescu(start_to_crash(node, CRASH_AT=step).port, "-v", file).stderr
        assert node.process.wait(60) == -9
        assert is_stored or "Response (Success)" not in output
        with node:
            if not is_stored:
                assert (node.states(), node.files()) == ([], [])
                assert storescu(node.port, file).returncode == 0
            node.wait_until_idle()
    assert (node.states(), node.delivery_states(), len(node.files())) == (
        ["done"],
        ["delivered"] * 2,
        2,
    )
    assert [result.PixelData for result in pacs.offered[:1]] == [halved(scan()).PixelData]
    assert len(set(map(as_bytes, pacs.offered))) == 1
    assert read_all(node.folder / "share") == [scan()]
    assert node.command("verify").returncode == 0


def test_an_object_that_kills_its_worker_is_set_aside_and_the_rest_are_processed(tmp_path, pacs):
    node = RunningNode(tmp_path / "node", pacs[0])
    step = "before scintra.processing.jobs.describe"  # its result has just been written
    start_to_crash(node, CRASH_AT=step, CRASH_ON=scan(1).PatientID)
    try:
        send(node.port, *map(scan, range(4)))
        node.wait_until_idle()
    finally:
        node.stop()
    assert node.states() == ["done", "failed", "done", "done"]
    assert len(node.files()) == 4 + 3  # no result of the one that failed
    assert "died (Killed)" in node.status()["object_problems"][0]["reason"]
    node.command("retry")
    with node:
        node.wait_until_idle()
    assert set(map(source_of, read_all(pacs[1]))) == {scan(n).SOPInstanceUID for n in range(4)}


@pytest.mark.long
def test_a_worker_that_is_killed_while_it_repairs_a_file_leaves_no_copy(tmp_path):
    node, step = RunningNode(tmp_path), "before scintra.processing.comparing.describe"
    with start_to_crash(node, CRASH_AT=step, CRASH_ON=scan().PatientID):
        send(node.port, scan(), called="SCINTRA")
        (stored,) = node.files()
        stored.write_bytes(b"damaged")
        send(node.port, scan(), called="SCINTRA")
        node.wait_until_idle()
    assert (node.states(), len(node.files())) == (["unrouted", "failed"], 2)
