"""Intake as any protocol uses it: from a file and its origin to a receipt or an error."""

import errno
import os

import pytest

from scintra import limits
from scintra.config.loading import load_config
from scintra.intake.errors import TryAgainLaterError, UnacceptableObjectError
from scintra.intake.origin import Origin
from scintra.intake.receive import Intake
from scintra.store.catalog import object_rows
from scintra.store.catalog.schema import ObjectState
from scintra.store.store import Store
from scintra.system.wakeups import Wakeups
from tests.support.node import RunningNode
from tests.support.objects import as_bytes, scan

CAMERA = Origin("CAM1", "HALF", "127.0.0.1", ("camera",))


class IntakeAlone:
    def __init__(self, folder, **settings):
        self.node = RunningNode(folder, node=settings)  # for its config; it is never started
        config = load_config(self.node.config)
        self.store, self.wakeups = Store(config.node, create=True), Wakeups()
        self.intake = Intake(lambda: config, self.store, self.wakeups)

    def receive(self, data):
        file = self.intake.new_file()
        file.write(data)
        return self.intake.receive(file, CAMERA)


def test_a_receipt_means_stored_and_workers_wake_only_when_it_is_announced(tmp_path):
    alone, data = IntakeAlone(tmp_path), as_bytes(scan())
    with alone.store as store:
        receipt = alone.receive(data)
        row = object_rows.get_object(store, receipt.object_id)
        assert (row.state, row.peer, row.called_ae) == (ObjectState.WAITING, "camera", "HALF")
        assert store.files.path(row.file).read_bytes() == data
        assert receipt.description.sop_uid == scan().SOPInstanceUID
        assert not alone.wakeups.work.is_set()
        alone.intake.announce(receipt)
        assert alone.wakeups.work.is_set()


def test_a_limit_that_the_system_sets_on_a_files_size_is_a_reason_to_try_again(
    tmp_path, monkeypatch
):
    def over_the_limit(*_):
        raise OSError(errno.EFBIG, "File too large")

    alone = IntakeAlone(tmp_path)
    monkeypatch.setattr(os, "pwritev", over_the_limit)
    with alone.store, pytest.raises(TryAgainLaterError, match="File too large"):
        alone.receive(as_bytes(scan()))


@pytest.mark.parametrize("fault", ["unreadable", "too large", "full disk"])
def test_a_failure_says_whether_to_try_again_and_is_audited(tmp_path, monkeypatch, fault):
    alone = IntakeAlone(tmp_path, min_free_mb=2**40 if fault == "full disk" else 1)
    if fault == "too large":
        monkeypatch.setattr(limits, "OBJECT_BYTES", 100)
    expected = TryAgainLaterError if fault == "full disk" else UnacceptableObjectError
    with alone.store, pytest.raises(expected) as raised:
        alone.receive(b"not DICOM" if fault == "unreadable" else as_bytes(scan()))
    (record,) = alone.node.audit("--event", "not-stored")
    assert record["details"] == CAMERA.audit_details | {"reason": str(raised.value)}
    assert alone.node.files() == []
