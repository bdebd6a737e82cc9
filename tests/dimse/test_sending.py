"""Slow links, unexpected responses, and objects that can't be read to their end."""

import threading
import time

import pytest
from pynetdicom import build_context, build_role

from scintra.delivery.destination import UnreachableError
from scintra.dimse.scu.storage import StorageLink
from scintra.errors import ScintraError
from tests.support import wire
from tests.support.dcmtk import query
from tests.support.endpoints import (
    EXPLICIT,
    NM,
    Acceptor,
    client_of,
    match,
    scripted_acceptor,
    storage_link,
)
from tests.support.node import RunningNode, peer
from tests.support.objects import as_bytes, scan
from tests.support.timing import timed
from tests.support.tools import wait_for

GET = wire.GET.decode()


def slow_link(bytes_a_second):
    """A pause to make after each PDU of 16 KiB."""
    return lambda: time.sleep(16384 / bytes_a_second)


def send_slowly(connection, data, timeout):
    """Over twice the timeout, with no gap as long as it."""
    step = len(data) // 40
    for start in range(0, len(data), step):
        connection.sendall(data[start : start + step])
        time.sleep(2 * timeout * step / len(data))


def agree_to_release(connection):
    if wire.read_message(connection) == 5:
        connection.sendall(wire.RELEASED)


def accept_object(connection, after_pdu=lambda: None):
    if isinstance(request := wire.read_message(connection, after_pdu), dict):
        connection.sendall(wire.response(wire.C_STORE, request[wire.MESSAGE_ID]))


@pytest.mark.parametrize("mib", [0.25, 12], ids=["within the kernel's buffer", "beyond it"])
@timed
def test_an_object_may_take_longer_than_the_timeout_to_send(mib, timeout):
    size = int(mib * 2**20)

    def script(connection):
        accept_object(connection, slow_link(size / (2 * timeout)))
        agree_to_release(connection)

    with scripted_acceptor(script) as (port, _), storage_link(port, timeout) as link:
        assert link.store(NM, "1.2", EXPLICIT, iter([bytes(size)])).state == "delivered"


@timed
def test_an_object_may_take_longer_than_the_timeout_to_prepare(timeout):
    def script(connection):
        accept_object(connection)
        agree_to_release(connection)

    with scripted_acceptor(script) as (port, _), storage_link(port, timeout / 2) as link:
        time.sleep(1.5 * timeout)  # as a conversion does
        assert link.store(NM, "1.2", EXPLICIT, iter([bytes(2)])).state == "delivered"


@timed
def test_a_destination_that_stops_reading_times_out(timeout):
    timed_out = threading.Event()
    with scripted_acceptor(lambda _: timed_out.wait(60)) as (port, waited):
        with storage_link(port, timeout / 2) as link:
            outcome = link.store(NM, "1.2", EXPLICIT, iter([bytes(2**20)] * 32))
        timed_out.set()
    assert (outcome.state, waited.result()) == ("waiting", True)


@timed
def test_one_pdu_may_take_longer_than_the_timeout_to_arrive(timeout):
    with Acceptor(timeout_seconds=timeout) as acceptor, wire.associate(acceptor.port) as camera:
        camera.sendall(wire.store_command("1.2"))
        send_slowly(camera, wire.data_pdu(2, bytes(4000)), timeout)
        assert wire.read_message(camera)[wire.STATUS] == 0


@timed
def test_an_object_that_a_station_gets_may_take_longer_than_the_timeout(timeout):
    with (
        Acceptor(timeout_seconds=timeout) as acceptor,
        wire.associate(acceptor.port, more=[wire.GET]) as station,
    ):
        acceptor.to_get = [bytes(2**20)] * 2
        station.sendall(wire.request(wire.C_GET, wire.GET, context=3) + wire.data_pdu(2, b"", 3))
        accept_object(station, slow_link(2**20 / timeout))
        assert wire.read_message(station)[wire.STATUS] == 0


@timed
@pytest.mark.long
def test_an_object_that_a_station_moves_may_take_longer_than_the_timeout(tmp_path, timeout):
    source = scan()
    data = wire.dataset_bytes(as_bytes(source))
    padding = b"\xfc\xff\xfc\xffOB\0\0" + (2**20).to_bytes(4, "little") + bytes(2**20)

    def script(connection):
        accept_object(connection, slow_link(2**20 / (4 * timeout)))
        agree_to_release(connection)

    with scripted_acceptor(script) as (port, _):
        settings = {
            "node": {"timeout_seconds": 2 * timeout},
            "peers": {"station": peer("VIEW", port, may=["query", "retrieve", "originals"])},
        }
        with RunningNode(tmp_path / str(timeout), rules=[], **settings) as node:
            with wire.associate(node.port, called=b"SCINTRA") as camera:
                assert wire.store(camera, source.SOPInstanceUID, data + padding) == 0
            study = source.StudyInstanceUID
            moved = query("movescu", node.port, "-v", "-aem", "VIEW", StudyInstanceUID=study)
            assert "Final Move Response (Success)" in moved.stderr


@timed
def test_an_object_that_we_get_may_take_longer_than_the_timeout(timeout):
    def archive(connection):
        number = wire.read_message(connection)[wire.MESSAGE_ID]
        connection.sendall(wire.request(wire.C_STORE, wire.NM_STORAGE, context=3))
        parts = wire.data_pdu(0, bytes(94), 3) * 40 + wire.data_pdu(2, b"", 3)
        send_slowly(connection, parts, timeout)
        connection.sendall(wire.response(wire.C_GET, number))
        agree_to_release(connection)

    served = []
    options = {"roles": [build_role(NM, scp_role=True)], "serve": lambda *a: not served.append(a)}
    contexts = [build_context(GET, EXPLICIT), build_context(NM, EXPLICIT)]
    with (
        scripted_acceptor(archive, wire.acceptance(2)) as (port, _),
        client_of(port, timeout).using("C-GET", contexts, **options) as assoc,
    ):
        statuses = [status.get("Status") for status, _ in assoc.send_c_get(match(), GET)]
    assert (statuses, len(served)) == ([0], 1)


def test_an_unexpected_response_between_objects_is_not_taken_for_the_next_answer():
    was_read = threading.Event()

    def script(connection):
        connection.sendall(
            wire.response(wire.C_STORE, 1) + wire.request(wire.C_ECHO, wire.VERIFICATION)
        )
        wire.read_message(connection)
        was_read.set()
        number = wire.read_message(connection)[wire.MESSAGE_ID]
        connection.sendall(wire.response(wire.C_STORE, number, 0xA700))
        agree_to_release(connection)

    with scripted_acceptor(script) as (port, _), storage_link(port) as link:
        assert was_read.wait(60)
        assert "A700" in link.store(NM, "1.2", EXPLICIT, iter([bytes(2)])).reason


def test_a_query_takes_no_match_that_answers_another():
    def archive(connection):
        number = wire.read_message(connection)[wire.MESSAGE_ID]
        connection.sendall(wire.response(wire.C_FIND, number + 1))
        agree_to_release(connection)

    find = wire.FIND.decode()
    with (
        scripted_acceptor(archive) as (port, _),
        client_of(port).using("C-FIND", [build_context(find, EXPLICIT)]) as assoc,
    ):
        assert [status.get("Status") for status, _ in assoc.send_c_find(match(), find)] == [None]


def test_a_service_accepted_in_a_syntax_that_was_not_offered_is_not_used():
    acceptance = wire.acceptance().replace(wire.EXPLICIT, b"1.2.840.99999.1.2.1")
    with (
        scripted_acceptor(agree_to_release, acceptance) as (port, _),
        pytest.raises(UnreachableError, match="a syntax that was not offered"),
    ):
        client_of(port).echo()


def test_requests_are_read_no_faster_than_they_are_served():
    may_go_on, query = threading.Event(), wire.request(wire.C_FIND, wire.FIND)
    query += wire.data_pdu(2, bytes(2**19))
    with Acceptor() as acceptor, wire.associate(acceptor.port, abstract=wire.FIND) as station:
        acceptor.before_serving = lambda exchange: may_go_on.wait(60)
        station.settimeout(0.5)
        try:
            with pytest.raises(TimeoutError):  # noqa: PT012
                for _ in range(200):
                    station.sendall(query)
        finally:
            may_go_on.set()


@pytest.mark.parametrize("good_chunks", [0, 1, 3])
@pytest.mark.parametrize("error", [ScintraError, ConnectionResetError])
def test_an_object_that_fails_while_it_is_read_is_aborted_before_its_end(good_chunks, error):
    def chunks():
        yield from [bytes(40_000)] * good_chunks
        raise error("it can't be read")

    with scripted_acceptor(wire.read_message) as (port, received):
        client = client_of(port)
        link = StorageLink(client.open([build_context(NM, EXPLICIT)]))
        with pytest.raises(error, match="it can't be read"):
            link.store(NM, "1.2", EXPLICIT, chunks())
        assert link.is_broken
        wait_for(lambda: not client.is_open)
        client.release()
    assert received.result() == 7  # an A-ABORT came before any last fragment
