import signal
from queue import Queue

import pytest
from pynetdicom import build_context, evt
from pynetdicom.sop_class import StorageCommitmentPushModel as Commitment

from tests.support.node import RunningNode, peer
from tests.support.objects import as_bytes, item, scan
from tests.support.orthanc import orthanc
from tests.support.peers import association, send
from tests.support.tools import free_port, wait_for


def request_for(*references):
    listed = [item(ReferencedSOPClassUID=c, ReferencedSOPInstanceUID=uid) for c, uid in references]
    return item(TransactionUID="1.2.3", ReferencedSOPSequence=listed)


def request_commitment(assoc, request):
    return assoc.send_n_action(request, 1, Commitment, "1.2.840.10008.1.20.1.1")[0].Status


def test_each_instance_gets_its_own_result_on_the_same_association(tmp_path):
    reports, (good, damaged, other) = Queue(), map(scan, range(3))

    def take(event):
        reports.put((event.event_type, event.event_information))
        return 0, None

    with RunningNode(tmp_path, rules=[]) as node:
        send(node.port, good, damaged, other, called="SCINTRA")
        with (node.data / "objects" / node.column("file FROM objects WHERE id = 2")[0]).open(
            "r+b"
        ) as file:
            file.seek(5000)
            file.write(b"rot")
        nm = good.SOPClassUID
        request = request_for(
            (nm, good.SOPInstanceUID),
            (nm, "1.2.404"),
            (nm, damaged.SOPInstanceUID),
            ("1.2", other.SOPInstanceUID),
        )
        handlers = [(evt.EVT_N_EVENT_REPORT, take)]
        with association(
            node.port, [build_context(Commitment)], "SCINTRA", handlers=handlers
        ) as assoc:
            assert request_commitment(assoc, request) == 0
            kind, report = reports.get(timeout=60)
            wait_for(lambda: not node.column("id FROM commitment_requests"))
            assert request_commitment(assoc, item(TransactionUID="1.2.4")) == 0x0115
        assert node.column("committed FROM objects ORDER BY id") == [1, 0, 0]
    assert (kind, report.TransactionUID) == (2, "1.2.3")
    assert [r.ReferencedSOPInstanceUID for r in report.ReferencedSOPSequence] == [
        good.SOPInstanceUID
    ]
    assert [r.FailureReason for r in report.FailedSOPSequence] == [0x0112, 0x0110, 0x0119]


@pytest.mark.long
def test_orthanc_gets_its_report_on_a_new_association_even_after_a_crash(tmp_path):
    port = free_port()
    node = RunningNode(tmp_path / "node", free_port(), rules=[])  # at first, with the wrong port
    with orthanc(
        tmp_path / "pacs", port, DicomModalities={"node": ["SCINTRA", "127.0.0.1", node.port]}
    ) as pacs:
        stored = pacs.call("/instances", as_bytes(scan()))["ID"]
        node.start()
        asked = pacs.call(
            "/modalities/node/store", {"Resources": [stored], "StorageCommitment": True}
        )
        path = f"/storage-commitment/{asked['StorageCommitmentTransactionUID']}"
        assert node.status()["commitment_reports_due"] == 1
        node.stop(signal.SIGKILL)
        assert pacs.call(path)["Status"] == "Pending"
        node.settings["peers"]["pacs"]["port"] = port
        node.write_config()
        with node:
            wait_for(lambda: pacs.call(path)["Status"] == "Success")
            assert node.audit("--event", "committed")[0]["sop_uid"] == scan().SOPInstanceUID


@pytest.mark.long
def test_a_delivery_to_orthanc_is_safe_only_once_it_commits(tmp_path):
    port = free_port()
    node = RunningNode(
        tmp_path / "node", peers={"pacs": peer("PACS", port, may=[], commitment=True)}
    )

    def archive(reports_to):
        return orthanc(
            tmp_path / "pacs", port, DicomModalities={"node": ["SCINTRA", "127.0.0.1", reports_to]}
        )

    with archive(free_port()) as pacs, node:  # its reports go to the wrong port
        send(node.port, scan(1), scan(2))
        wait_for(lambda: len(node.column("id FROM deliveries WHERE asked IS NOT NULL")) == 2)
        assert node.status()["destinations"]["pacs"]["uncommitted"] == 2
        (lost,) = pacs.call(
            "/tools/find", {"Level": "Instance", "Query": {"PatientID": "PHANTOM0002"}}
        )
        pacs.call("/tools/bulk-delete", {"Resources": [lost]}, parse=False)
    with archive(node.port), node:
        wait_for(lambda: node.column("commitment FROM deliveries ORDER BY id") == ["given", None])
        assert "would not commit to it (0112)" in node.status()["delivery_problems"][0]["reason"]
        node.command("retry")
        wait_for(lambda: node.column("commitment FROM deliveries") == ["given"] * 2)
