"""What an audit message says (PS3.15 A.5), and when it counts as sent (RFC 5425)."""

import re
import select
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from scintra.audit.messages import audit_message
from scintra.audit.syslog import send_audit_records
from scintra.config.connections import NetworkError
from scintra.config.model import Config
from scintra.store.audit_records import AuditRecord, Event, Subject
from scintra.store.catalog import audit_rows
from scintra.store.catalog.times import timestamp
from scintra.store.store import Store
from tests.support.certificates import Authority

ORIGIN = {"calling_ae": "CAM1", "address": "10.0.0.1"}


def message(event, **details):
    about = {"patient_id": "P1", "patient_name": "Anna", "study_uid": "1.2", "sop_uid": "1.2.3"}
    record = {
        "event": event,
        "number": 1,
        "hash": "0",
        "time": timestamp(),
        "peer": "pacs",
    }
    return audit_message(AuditRecord(**record, **about, details=details), Config())


@pytest.mark.parametrize(
    ("event", "details", "outcome"),
    [
        ("not-stored", ORIGIN, "8"),
        ("failed", {}, "8"),
        ("refused", {}, "8"),
        ("conflict", {}, "4"),
        ("delivery-postponed", {}, "4"),
        ("destination-down", {}, "4"),
        ("forbidden", {"user": "ann"}, "4"),
        ("echoed", {"fault": "timed out"}, "4"),
        ("echoed", {"fault": None}, "0"),
        ("retrieved", {"to": "pacs", "failed": 2}, "4"),
        ("retrieved", {"to": "pacs"}, "0"),
        ("commitment-reported", {"failed": {"1.2.3": "0112"}}, "4"),
        ("commitment-reported", {"failed": {}}, "0"),
    ],
)
def test_a_failure_never_has_the_outcome_of_success(event, details, outcome):
    identification = message(event, **details).find("EventIdentification")
    assert identification.get("EventOutcomeIndicator") == outcome


def test_a_purge_is_a_study_deleted():
    purge = message("purged", user="ann").find("EventIdentification")
    assert (purge.find("EventID").get("csd-code"), purge.get("EventActionCode")) == ("110105", "D")


def test_a_refused_caller_is_not_the_requestor():
    caller = message("association-refused", **ORIGIN).find("ActiveParticipant[@UserID='CAM1']")
    assert caller.get("UserIsRequestor") == "false"


@pytest.mark.parametrize(
    ("address", "kind"), [("fe80::1", "2"), ("10.0.0.1", "2"), ("3west.example.org", "1")]
)
def test_an_address_and_a_host_name_have_different_type_codes(address, kind):
    caller = message("received", **ORIGIN | {"address": address}).find("ActiveParticipant")
    assert caller.get("NetworkAccessPointTypeCode") == kind


def read_all_and_answer(connection):
    while connection.recv(4096):
        pass
    connection.unwrap()


def read_all_and_close(connection):
    while connection.recv(4096):
        pass


def send_close_notify_first(connection):
    """It sends its close_notify, and then discards what comes."""
    with socket.fromfd(connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as raw:
        connection.setblocking(False)
        with suppress(OSError):
            connection.unwrap()
        while select.select([raw], [], [], 60)[0] and raw.recv(4096):
            pass


def close_first(connection):
    connection.shutdown(socket.SHUT_WR)
    while connection.recv(4096):
        pass


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("ca"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*reversed(authority.issue("repository")))
    return authority.path, context


def count_sent(folder, authority, receiver, change):
    """Make audit records, offer them to the receiver, and return how many count as sent."""
    trusted, context = authority

    def receive():
        with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
            receiver(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:
        listener.settimeout(60)
        repository = {"host": "127.0.0.1", "port": listener.getsockname()[1]}
        config = Config.model_validate(
            {
                "node": {"data_dir": folder},
                "tls": {"trusted": trusted},
                "audit_repository": repository,
            }
        )
        with Store(config.node, as_node=True) as store:
            store.commit(change)
            threads.submit(receive)
            with suppress(NetworkError):
                send_audit_records(config, store)
            return audit_rows.last_sent(store)


@pytest.mark.parametrize(
    ("receiver", "sent"),
    [
        (read_all_and_answer, 1),
        (read_all_and_close, 1),
        (send_close_notify_first, 0),
        (close_first, 0),
    ],
)
def test_records_count_as_sent_only_if_the_receiver_closes_last(
    tmp_path, authority, receiver, sent
):
    assert count_sent(tmp_path, authority, receiver, lambda t: t.audit(Event.RELOADED)) == sent


def test_a_purge_says_once_of_each_study_that_it_was_deleted(tmp_path, authority):
    def purge(transaction):
        for study in ("1.1", "1.2", "1.1", "1.1"):
            transaction.audit(Event.PURGED, Subject("P1", "Anna", study), user="ann")

    def keep(connection):
        received.extend(iter(lambda: connection.recv(4096), b""))

    received = []
    assert count_sent(tmp_path, authority, keep, purge) == 4
    events = re.findall(rb'ActionCode="D".*?<EventID csd-code="(\d+)"', b"".join(received))
    assert events == [b"110103", b"110105", b"110103", b"110105"]
