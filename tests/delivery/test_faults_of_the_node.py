"""A fault of the node, which is not the object's or the destination's, fails no delivery."""

import errno
import os
from contextlib import nullcontext
from io import BytesIO

import pytest
from pydicom import dcmread, uid

from scintra.config.loading import load_config
from scintra.delivery import retries
from scintra.delivery import worker as delivery_worker
from scintra.delivery.content import ContentReader
from scintra.delivery.destination import Outcome
from scintra.errors import OverSizeLimitError, WorkerDiedError, WorkerHungError
from scintra.node import Node
from scintra.system import troubles
from scintra.system.worker import Worker
from tests.delivery.test_delivery import ROUTE, number_of
from tests.intake.test_receive import IntakeAlone
from tests.support.node import RunningNode
from tests.support.objects import as_bytes, scan
from tests.support.peers import ScriptedPacs, send
from tests.support.tools import wait_for


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EMFILE, errno.EAGAIN, errno.EFBIG])
def test_a_delivery_waits_out_a_limit_of_the_system(number):
    outcome = Outcome.of_error(OSError(number, os.strerror(number)))
    assert (outcome.state, outcome.is_fault_of_node) == ("waiting", True)


def test_a_delivery_waits_out_a_lack_of_threads():
    outcome = Outcome.of_error(RuntimeError("can't start new thread"))
    assert outcome.state == "waiting"
    assert outcome.reason == "can't be sent: the system has no processes or threads to spare"


def test_a_delivery_does_not_wait_out_scintras_own_limit():
    assert Outcome.of_error(OverSizeLimitError(errno.EFBIG, "over the limit")).state == "failed"


@pytest.mark.long
def test_objects_with_no_room_to_be_converted_wait_while_others_pass(tmp_path, monkeypatch):
    large, file, attempts = [scan(0), scan(1)], ContentReader.file, []

    def with_little_room(reader, row, *rest):
        attempts.append(row.sop_uid in [one.SOPInstanceUID for one in large])
        if attempts[-1]:
            raise OSError(errno.ENOSPC, "No space left on device")
        return file(reader, row, *rest)

    monkeypatch.setattr(retries, "MAX_FAILURES_WHILE_OTHERS_SUCCEED", 1)
    monkeypatch.setattr(delivery_worker, "pause_after", lambda _: 600)  # of the whole queue
    monkeypatch.setattr(ContentReader, "file", with_little_room)
    with ScriptedPacs(lambda _: 0) as pacs:
        folder = RunningNode(tmp_path, pacs.port, rules=ROUTE)  # for its config and its catalog
        with Node(load_config(folder.config)) as node:
            send(node.port, *large)
            send(node.port, scan(2))
            wait_for(lambda: False in attempts and any(attempts[attempts.index(False) :]))
            monkeypatch.undo()
            wait_for(lambda: "waiting" not in folder.delivery_states())
    troubles.clear_all()
    first, *later = map(number_of, pacs.offered)
    assert (first, sorted(later)) == (2, [0, 1])


@pytest.mark.parametrize(
    ("fault", "times", "is_converted"),
    [(WorkerDiedError, 2, True), (WorkerDiedError, 3, False), (WorkerHungError, 1, False)],
)
def test_a_conversion_has_three_attempts_unless_it_hangs(
    tmp_path, monkeypatch, fault, times, is_converted
):
    faults = [fault()] * times

    def call(_, job):
        if faults:
            raise faults.pop()
        job()

    monkeypatch.setattr(Worker, "call", call)
    alone, sent = IntakeAlone(tmp_path), scan()
    alone.store.scratch.mkdir()
    with alone.store, nullcontext() if is_converted else pytest.raises(WorkerDiedError):
        row = alone.receive(as_bytes(sent, uid.ExplicitVRLittleEndian)).description
        with ContentReader(alone.store).file(row, uid.ImplicitVRLittleEndian, "PACS") as file:
            assert dcmread(BytesIO(b"".join(file.chunks()))).PixelData == sent.PixelData
