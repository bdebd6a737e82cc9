"""Scripted peers must get the same outcome from our tuned pynetdicom as from the stock one.

Where they don't, the test says so, and gives both outcomes.
"""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from pydicom import Dataset, FileMetaDataset
from pynetdicom import AE, build_context, evt

from scintra.delivery.destination import UnreachableError
from scintra.dimse.scu.storage import StorageLink
from tests.support import wire
from tests.support.endpoints import (
    EXPLICIT,
    MATCHES,
    NM,
    Acceptor,
    client_of,
    match,
    scripted_acceptor,
)
from tests.support.peers import no_delay
from tests.support.timing import timed
from tests.support.tools import wait_for
from tests.support.wire import C_ECHO, C_FIND, C_STORE, RELEASE, RELEASED, data_pdu, response

LONG = 60  # the timeout in seconds, for cases that are not about time
PENDING = 0xFF00
_NAMES = {5: "release", 6: "released", 7: "abort", None: "closed"}


def on_both(stock, ours, *arguments):
    with ThreadPoolExecutor(2) as threads:
        runs = [threads.submit(run, *arguments) for run in (stock, ours)]
        return [run.result() for run in runs]


def next_from(connection):
    message = wire.read_message(connection)
    return message.get(wire.STATUS, "request") if isinstance(message, dict) else _NAMES[message]


# Scripted requestors


@contextmanager
def stock_acceptor(timeout):
    entity = AE("HALF")
    entity.acse_timeout = entity.dimse_timeout = entity.network_timeout = timeout
    for uid in (wire.NM_STORAGE, wire.VERIFICATION, wire.FIND):
        entity.add_supported_context(uid.decode(), EXPLICIT)
    handlers = [
        (evt.EVT_CONN_OPEN, no_delay),
        (evt.EVT_C_STORE, lambda event: 0),
        (evt.EVT_C_FIND, lambda event: iter([(PENDING, match())] * MATCHES)),
    ]
    server = entity.make_server(("127.0.0.1", 0), evt_handlers=handlers)
    server.timeout = LONG
    threading.Thread(target=server.handle_request).start()
    with server:
        yield server.server_address[1]


def call(port, timeout, steps, associate):
    """Bytes are sent, a number is a pause as a share of the timeout, and `...` reads."""
    received = []
    more = (wire.VERIFICATION, wire.FIND)
    with wire.associate(port, more=more) if associate else wire.connect(port) as connection:
        for step in steps:
            if step is ...:
                received.append(next_from(connection))
            elif step is DISCONNECT:
                connection.shutdown(socket.SHUT_WR)
            elif isinstance(step, float):
                time.sleep(step * timeout)
            else:
                connection.sendall(step)
    return received


def calling_stock(timeout, *script):
    with stock_acceptor(timeout) as port:
        return call(port, timeout, *script)


def calling_ours(timeout, *script):
    with Acceptor(timeout_seconds=timeout) as acceptor:
        received = call(acceptor.port, timeout, *script)
        wait_for(lambda: not acceptor.unfinished)
        return received


DISCONNECT = object()
ECHO = wire.request(C_ECHO, wire.VERIFICATION, context=3)
COMMAND, PART, END = wire.store_command("1.2"), data_pdu(0, bytes(8)), data_pdu(2, bytes(8))
QUERY = wire.request(C_FIND, wire.FIND, context=5) + data_pdu(2, b"\10\0\x52\0CS\6\0STUDY ", 5)
CANCEL = data_pdu(3, wire.command_set({0x100: wire.C_CANCEL, 0x120: 9, 0x800: 0x101}), 5)
FOUND = [PENDING] * MATCHES + [0]

CALLS = {
    "an echo": ([ECHO, ..., RELEASE, ...], [0, "released"]),
    "an object in parts": ([COMMAND, PART, PART, END, ...], [0]),
    "a query": ([QUERY, *[...] * len(FOUND)], FOUND),
    "an unexpected response": ([response(C_STORE, 1), COMMAND, END, ...], [0]),
    "many unexpected responses": ([response(C_STORE, 7) * 40, ECHO, ...], [0]),
    "an unexpected response with a dataset": (
        [response(C_FIND, 1, PENDING, bytes(8)), ECHO, ...],
        [0],
    ),
    "an unexpected cancel": ([CANCEL, QUERY, *[...] * len(FOUND)], FOUND),
    "objects that don't wait for answers": ([(COMMAND + END) * 40, *[...] * 40], [0] * 40),
    "a disconnection in mid-object": ([COMMAND, PART, DISCONNECT, ...], ["closed"]),
    "a disconnection in mid-PDU": ([COMMAND, PART[:9], DISCONNECT, ...], ["closed"]),
    "an abort in mid-object": ([COMMAND, PART, wire.ABORT, ...], ["closed"]),
    "a release in mid-object": ([COMMAND, PART, RELEASE, ...], ["released"]),
    "a release reply that nobody asked for": ([RELEASED, ...], ["abort"]),
    "a second association request": ([wire.association_request(), ...], ["abort"]),
    "a context that was not agreed": (
        [wire.request(C_ECHO, wire.VERIFICATION, 1, 99), ...],
        ["abort"],
    ),
    "a dataset with no command": ([END, ...], ["abort"]),
    "an unknown kind of PDU": ([wire.pdu(9, b""), ...], ["abort"]),
}
TIMED_CALLS = {
    "silence": ([...], ["abort"]),
    "silence in mid-object": ([COMMAND, PART, ...], ["abort"]),
    "a slow object": ([COMMAND, *[PART, 0.05] * 35, END, ...], [0]),
}
CALLS_WITHOUT_ASSOCIATING = {
    "silence": ([...], ["closed"]),
    "a disconnection": ([DISCONNECT, ...], ["closed"]),
    "a disconnection in mid-request": (
        [wire.association_request()[:40], DISCONNECT, ...],
        ["closed"],
    ),
    "an echo": ([ECHO, ...], ["abort"]),
}


@pytest.mark.parametrize("case", [*CALLS, *TIMED_CALLS])
@timed
def test_a_caller_gets_the_same_outcome(case, timeout):
    steps, received = (CALLS | TIMED_CALLS)[case]
    timeout = timeout if case in TIMED_CALLS else LONG
    assert on_both(calling_stock, calling_ours, timeout, steps, True) == [received, received]


@pytest.mark.parametrize("case", CALLS_WITHOUT_ASSOCIATING)
@timed
def test_a_caller_that_does_not_associate_gets_the_same_outcome(case, timeout):
    steps, received = CALLS_WITHOUT_ASSOCIATING[case]
    timeout = timeout if case == "silence" else LONG
    assert on_both(calling_stock, calling_ours, timeout, steps, False) == [received, received]


# Scripted acceptors


def answering(*replies):
    """Gives each C-STORE the next reply, then agrees to a release. Returns how it all ended."""

    def script(connection):
        for reply in replies:
            number = wire.read_message(connection)[wire.MESSAGE_ID]
            if (data := reply(number)) is DISCONNECT:
                return "disconnected"
            connection.sendall(data)
        if (ending := next_from(connection)) == "release":
            connection.sendall(RELEASED)
        return ending

    return script


def with_status(status):
    return lambda number: response(C_STORE, number, status)


def after_one_object(*steps):
    def script(connection):
        connection.sendall(response(C_STORE, wire.read_message(connection)[wire.MESSAGE_ID]))
        received = []
        for step in steps:
            received.append(next_from(connection)) if step is ... else connection.sendall(step)
        return received

    return script


def send_by_stock(timeout, script, objects, acceptance=None):
    entity, dataset, statuses = AE("SCINTRA"), Dataset(), []
    entity.acse_timeout = entity.dimse_timeout = timeout
    dataset.SOPClassUID, dataset.SOPInstanceUID, dataset.file_meta = NM, "1.2", FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = EXPLICIT
    with scripted_acceptor(script, acceptance) as (port, ending):
        handlers = [(evt.EVT_CONN_OPEN, no_delay)]
        assoc = entity.associate(
            "127.0.0.1", port, [build_context(NM, EXPLICIT)], evt_handlers=handlers
        )
        for _ in range(objects * assoc.is_established):
            pause(assoc)
            statuses.append(assoc.send_c_store(dataset).get("Status"))
        if None not in statuses:
            assoc.release()
        return statuses, ending.result()


def pause(assoc):
    """pynetdicom's loop can take a quick response before the sender does, until it has paused."""
    assoc._reactor_checkpoint.clear()
    wait_for(lambda: assoc._reactor_checkpoint._cond._waiters, every=0.001)


def send_by_ours(timeout, script, objects, acceptance=None):
    statuses = []
    with scripted_acceptor(script, acceptance) as (port, ending):
        client = client_of(port, timeout)
        with suppress(UnreachableError):
            link = StorageLink(client.open([build_context(NM, EXPLICIT)]))
            for _ in range(objects):
                outcome = link.store(NM, "1.2", EXPLICIT, iter([bytes(8)]))
                answer = (outcome.reason or "it answered 0000").removeprefix("it answered ")[:4]
                statuses.append(None if link.is_broken else int(answer, 16))
        client.release()
        return statuses, ending.result()


ANSWERS = {
    "success": (answering(with_status(0), with_status(0)), [0, 0], "release"),
    "a refusal": (answering(with_status(0xA700), with_status(0)), [0xA700, 0], "release"),
    "a response with no status": (answering(with_status(None)), [None], "abort"),
    "an abort": (answering(lambda _: wire.ABORT), [None], "closed"),
    "a disconnection": (answering(lambda _: DISCONNECT), [None], "disconnected"),
    "a release collision": (
        after_one_object(..., RELEASE, ..., RELEASED, ...),
        [0],
        ["release", "released", "closed"],
    ),
    "an abort in place of a release": (
        after_one_object(..., wire.ABORT, ...),
        [0],
        ["release", "closed"],
    ),
    "an unexpected response while releasing": (
        after_one_object(..., response(C_STORE, 1), RELEASED, ...),
        [0],
        ["release", "closed"],
    ),
}
TIMED_ANSWERS = {
    "an unknown kind of PDU": (answering(lambda _: wire.pdu(9, b"")), [None], "abort"),
    "silence": (answering(lambda _: b""), [None], "abort"),
    "silence in place of a release": (after_one_object(..., ...), [0], ["release", "abort"]),
}


@pytest.mark.parametrize("case", [*ANSWERS, *TIMED_ANSWERS])
@timed
def test_a_destination_gets_the_same_outcome(case, timeout):
    script, statuses, ending = (ANSWERS | TIMED_ANSWERS)[case]
    timeout = timeout if case in TIMED_ANSWERS else LONG
    outcomes = on_both(send_by_stock, send_by_ours, timeout, script, len(statuses))
    assert outcomes == [(statuses, ending)] * 2


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        (wire.pdu(3, b"\0\1\1\1"), "closed"),
        (wire.ABORT, "closed"),
        (RELEASED, "abort"),
        (b"", "abort"),
    ],
    ids=["a rejection", "an abort", "a release reply", "silence"],
)
@timed
def test_a_destination_that_does_not_accept_gets_the_same_outcome(answer, ending, timeout):
    timeout = LONG if answer else timeout
    assert on_both(send_by_stock, send_by_ours, timeout, next_from, 1, answer) == [([], ending)] * 2


@pytest.mark.parametrize(
    "reply",
    [
        lambda number: response(C_STORE, number + 1),
        lambda number: response(C_STORE, number + 1) + response(C_STORE, number, 0xA700),
        lambda number: response(C_ECHO, number),
    ],
    ids=["another message ID", "another message ID and then a refusal", "another service"],
)
def test_where_stock_takes_the_wrong_response_for_success_we_abort(reply):
    stock, ours = on_both(send_by_stock, send_by_ours, LONG, answering(reply), 1)
    assert stock[0] == [0]
    assert ours == ([None], "abort")


def test_a_destination_that_talks_but_never_answers_is_aborted():
    def script(connection):
        wire.read_message(connection)
        for _ in range(100):
            connection.sendall(wire.request(C_ECHO, wire.VERIFICATION))
            if (received := next_from(connection)) != 0:
                return received
        return "still waiting"

    assert on_both(send_by_stock, send_by_ours, LONG, script, 1) == [([None], "abort")] * 2
