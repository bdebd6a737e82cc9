"""Who gets a commitment report, and what a report means."""

import json
from contextlib import contextmanager
from queue import Queue
from threading import Event

import pytest
from pynetdicom import AE, build_context, build_role, evt
from pynetdicom.sop_class import NuclearMedicineImageStorage
from pynetdicom.sop_class import StorageCommitmentPushModel as Commitment

from tests.dimse.test_commitment import request_commitment, request_for
from tests.support.node import RunningNode, peer
from tests.support.objects import changed, scan
from tests.support.peers import association, no_delay, send
from tests.support.tools import free_port, wait_for


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    peers = {
        "cameras": peer("*"),
        "archive": peer("ARCHIVE", free_port(), may=[], commitment=True),
    }
    rules = [{"name": "keep", "when": {"called_ae": "KEEP"}, "send_original_to": ["archive"]}]
    with RunningNode(tmp_path_factory.mktemp("node"), peers=peers, rules=rules) as running:
        yield running


@contextmanager
def camera(node, ae_title, answer=lambda report: 0):
    """Gives a function that asks for commitment, and a queue of the reports that come."""
    reports = Queue()

    def take(event):
        reports.put(event.event_information)
        return answer(event.event_information), None

    def ask_for(transaction, dataset):
        request = request_for((dataset.SOPClassUID, dataset.SOPInstanceUID))
        assert request_commitment(assoc, changed(request, TransactionUID=transaction)) == 0

    contexts, handlers = [build_context(Commitment)], [(evt.EVT_N_EVENT_REPORT, take)]
    with association(node.port, contexts, "SCINTRA", ae_title, handlers) as assoc:
        yield ask_for, reports


def is_open(node, transaction):
    return transaction in node.column("uid FROM commitment_requests")


def test_a_report_waits_for_the_ae_that_asked_and_delays_no_other(node):
    with camera(node, "B") as (ask_for, reports):
        with camera(node, "A", lambda report: 0x0213) as (ask_as_a, _):
            ask_as_a("1.1", scan())
        ask_for("1.2", scan())
        assert reports.get(timeout=60).TransactionUID == "1.2"
        wait_for(lambda: not is_open(node, "1.2"))
    with camera(node, "A") as (_, reports):
        assert reports.get(timeout=60).TransactionUID == "1.1"
        wait_for(lambda: not is_open(node, "1.1"))


def test_a_report_that_is_refused_is_sent_again_and_does_not_block_the_next(node):
    answers = {"2.1": [0, 0x0213], "2.2": [0]}
    with camera(node, "C", lambda r: answers[r.TransactionUID].pop()) as (ask_for, reports):
        ask_for("2.1", scan())
        ask_for("2.2", scan())
        came = [reports.get(timeout=20).TransactionUID for _ in range(3)]
        wait_for(lambda: not is_open(node, "2.1"))
    assert sorted(came) == ["2.1", "2.1", "2.2"]


def test_an_ae_that_hangs_on_its_report_delays_no_other(node):
    may_answer = Event()
    with camera(node, "D", lambda report: 0 * may_answer.wait(90)) as (ask_as_d, stuck):
        ask_as_d("3.1", scan())
        stuck.get(timeout=60)
        try:
            with camera(node, "E") as (ask_for, reports):
                ask_for("3.2", scan())
                assert reports.get(timeout=20).TransactionUID == "3.2"
                wait_for(lambda: not is_open(node, "3.2"))
        finally:
            may_answer.set()
        wait_for(lambda: not is_open(node, "3.1"))


def test_a_request_from_an_older_catalog_is_reported_to_the_ae_that_sent_its_objects(node):
    dataset = scan(4)
    assert send(node.port, dataset, called="SCINTRA", calling="F") == [0]
    for transaction, sop_uid in (("5.1", dataset.SOPInstanceUID), ("5.2", "1.2.404")):
        node.sql(
            "INSERT INTO commitment_requests (created, peer, called_ae, uid, refs)"
            " VALUES ('2026', 'cameras', 'SCINTRA', ?, ?)",
            transaction,
            json.dumps([[dataset.SOPClassUID, sop_uid]]),
        )
    wait_for(lambda: not is_open(node, "5.2"))  # nobody can be told
    with camera(node, "F") as (_, reports):
        assert reports.get(timeout=60).TransactionUID == "5.1"
        wait_for(lambda: not is_open(node, "5.1"))


def test_the_sender_of_a_conflict_gets_no_commitment_for_another_patients_object(node):
    anna, bert = scan(1), scan(2, SOPInstanceUID=scan(1).SOPInstanceUID)
    failure_reasons = {}
    for number, (ae_title, dataset) in enumerate([("ANNA", anna), ("BERT", bert), ("AGAIN", anna)]):
        assert send(node.port, dataset, called="SCINTRA", calling=ae_title) == [0]
        with camera(node, ae_title) as (ask_for, reports):
            ask_for(f"4.{number}", dataset)
            failed = reports.get(timeout=60).get("FailedSOPSequence", [])
            wait_for(lambda number=number: not is_open(node, f"4.{number}"))
        failure_reasons[ae_title] = [entry.FailureReason for entry in failed]
    assert failure_reasons == {"ANNA": [], "BERT": [0x0110], "AGAIN": []}


def test_a_destinations_report_counts_only_for_what_it_had_when_it_was_asked(node):
    requests, archive = Queue(), AE("ARCHIVE")
    for sop_class in (NuclearMedicineImageStorage, Commitment):
        archive.add_supported_context(sop_class)
    handlers = [
        (evt.EVT_CONN_OPEN, no_delay),
        (evt.EVT_C_STORE, lambda event: 0),
        (evt.EVT_N_ACTION, lambda event: (requests.put(event.action_information) or 0, None)),
    ]

    def report(request):
        contexts, roles = [build_context(Commitment)], [build_role(Commitment, scp_role=True)]
        with association(node.port, contexts, "SCINTRA", "ARCHIVE", ext_neg=roles) as assoc:
            answer, _ = assoc.send_n_event_report(request, 1, Commitment, "1.2.840.10008.1.20.1.1")
        assert answer.Status == 0
        return node.column("commitment FROM deliveries")

    address = "127.0.0.1", node.settings["peers"]["archive"]["port"]
    archive.start_server(address, block=False, evt_handlers=handlers)
    try:
        send(node.port, scan(3), called="KEEP")
        early = requests.get(timeout=60)
        wait_for(lambda: node.column("asked FROM deliveries")[0])
        node.sql("UPDATE deliveries SET state = 'waiting'")  # so that it is sent again
        late = requests.get(timeout=60)
        assert report(early) == ["awaited"]
        assert report(late) == ["given"]
    finally:
        archive.shutdown()
