"""Damaged PDUs and command sets, for our own acceptor and requestor on loopback.

Each seed gives one conversation. Whatever it holds, the association must end, leave nothing
behind, and raise no error but a foreseen one.
"""

import random
import socket
import struct
import threading
from contextlib import contextmanager, suppress

from pynetdicom import build_context
from structlog.testing import capture_logs

from scintra.delivery.destination import UnreachableError
from scintra.dimse.scu.storage import StorageLink
from tests.support import wire
from tests.support.endpoints import EXPLICIT, NM, Acceptor, client_of, match, scripted_acceptor
from tests.support.tools import wait_for

_QUIET_SECONDS = 0.03  # then a damaged length is taken to be waiting for bytes that won't come
_SERVICES = (wire.VERIFICATION, wire.FIND, wire.GET)
_NUMBERS = (0, 1, 2, 6, 0x7F, 0xFF, 0x101, 0xFFF, 0x8001, 0xFF00, 0xFFFF, 2**20, 2**31, 2**32 - 1)
_VALUES = (b"", b"\0", b"\1\0\1\0", b"1.2\\3.4", b"9" * 65, b"\xff\xfe", b"../x", b" " * 16)
_ELEMENTS = (2, 3, 0x100, 0x110, 0x120, 0x600, 0x700, 0x800, 0x900, 0x901, 0x902, 0x1000, 0x1001)
_FIELDS = (1, 0x10, 0x20, 0x21, 0x30, 0x100, 0x110, 0x120, 0x130, 0x140, 0x150, 0xFFF)


def _damaged(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 5))):
        at, size = rng.randrange(len(data) + 1), rng.choice((1, 2, 4))
        number = (rng.choice(_NUMBERS) % 256**size).to_bytes(size, rng.choice(("big", "little")))
        start = rng.randrange(len(data) + 1)
        replaced, new = rng.choice(
            (
                (size, number),
                (size, number),
                (size, rng.randbytes(size)),
                (rng.randrange(40), b""),
                (0, data[start : start + rng.randrange(80)]),
            )
        )
        data[at : at + replaced] = new
    return bytes(data)


def _sometimes_damaged(rng, data, chance):
    """Most often within the PDU, so that its length stays true and the damage is parsed."""
    if rng.random() > chance:
        return data
    return wire.pdu(data[0], _damaged(rng, data[6:])) if rng.random() < 0.8 else _damaged(rng, data)


def _message(rng, fields, context):
    """The PDUs of a message that may be damaged in its values, its encoding or its fragments."""
    has_dataset = fields[wire.DATASET_TYPE] != wire.NO_DATASET
    while rng.random() < 0.3:
        fields[rng.choice(_ELEMENTS)] = rng.choice((*_VALUES, *_SERVICES, *_NUMBERS[:11]))
    if rng.random() < 0.15:
        fields[wire.FIELD] = rng.choice(_FIELDS) | rng.choice((0, 0, 0x8000))
        fields |= {3: wire.NM_STORAGE, 0x1001: b"1.2", 0x1002: 1, 0x1008: 1}
    if rng.random() < 0.1:
        del fields[rng.choice(list(fields))]
    command = wire.command_set(fields)
    parts = [(1, _damaged(rng, command) if rng.random() < 0.15 else command)]
    values = []
    for kind, data in parts + [(0, rng.randbytes(rng.randrange(64)))] * has_dataset:
        cut = rng.randrange(len(data) + 1)
        pieces = [(kind, data[:cut]), (kind | 2, data[cut:])]
        for flags, piece in pieces if rng.random() < 0.3 else [(kind | 2, data)]:
            head = [n if rng.random() > 0.02 else rng.randrange(8) for n in (context, flags)]
            values.append(struct.pack(">IBB", len(piece) + 2, *head) + piece)
    groups = [b"".join(values)] if rng.random() < 0.3 else values
    return [_sometimes_damaged(rng, wire.pdu(4, group), 0.05) for group in groups]


def _stream(rng, messages):
    pdus = []
    for fields, context in messages:
        pdus += _message(rng, fields, context) * rng.choice((1,) * 20 + (2, 30))
    while rng.random() < 0.15:
        others = (wire.RELEASE, wire.RELEASED, wire.ABORT, wire.acceptance(), rng.choice(pdus))
        pdus.insert(rng.randrange(len(pdus) + 1), _sometimes_damaged(rng, rng.choice(others), 0.3))
    return b"".join(pdus)


def _disconnect(connection):
    """Read until the other end is quiet, and then until it has closed. A hang is an error."""
    with suppress(ConnectionError, TimeoutError):
        connection.settimeout(_QUIET_SECONDS)
        while data := connection.recv(2**16):
            if data == wire.RELEASE:
                connection.sendall(wire.RELEASED)
    with suppress(OSError):
        connection.shutdown(socket.SHUT_WR)
    connection.settimeout(50)
    with suppress(ConnectionError):
        while connection.recv(2**16):
            pass


def _call(rng, port):
    choices = [
        (wire.request_fields(wire.C_STORE, wire.NM_STORAGE), 1),
        (wire.request_fields(wire.C_STORE, wire.NM_STORAGE), 1),
        (wire.request_fields(wire.C_ECHO, wire.VERIFICATION), 3),
        (wire.request_fields(wire.C_FIND, wire.FIND), 5),
        (wire.request_fields(wire.C_GET, wire.GET), 7),
        (wire.response_fields(wire.C_STORE, 1), 1),
        (wire.response_fields(wire.C_CANCEL, 1, None) | {wire.FIELD: wire.C_CANCEL}, 5),
    ]
    messages = [(dict(f), context) for f, context in rng.choices(choices, k=rng.randint(1, 4))]
    request = wire.association_request(more=_SERVICES)
    opening = _sometimes_damaged(rng, request, 0.25)
    with wire.connect(port) as connection:
        with suppress(ConnectionError, TimeoutError):
            connection.settimeout(50 if opening == request else _QUIET_SECONDS)
            connection.sendall(opening)
            if wire.read_pdu(connection)[0] == 2:
                connection.sendall(_stream(rng, messages) + wire.RELEASE)
        _disconnect(connection)


def _answer(rng):
    field = rng.choice((wire.C_STORE, wire.C_STORE, wire.C_FIND))
    answered = rng.choice((1, 1, 1, 2))
    statuses = rng.choices((0, 0, 0xA700, 0xB000, 0xFF00), k=rng.randint(1, 3))
    replies = _stream(rng, [(wire.response_fields(field, answered, s), 1) for s in statuses])

    def script(connection):
        with suppress(TimeoutError):
            connection.settimeout(0.2)
            wire.read_message(connection)
        connection.sendall(replies)
        _disconnect(connection)

    with scripted_acceptor(script, _sometimes_damaged(rng, wire.acceptance(), 0.25)) as (port, _):
        client = client_of(port, timeout_seconds=600)
        try:
            if field == wire.C_FIND:
                with client.using("C-FIND", [build_context(wire.FIND.decode(), EXPLICIT)]) as assoc:
                    if assoc.is_established:
                        list(assoc.send_c_find(match(), wire.FIND.decode()))
            elif (link := StorageLink(client.open([build_context(NM, EXPLICIT)]))).accepted:
                link.store(NM, "1.2", next(iter(link.accepted))[1], iter([bytes(2)]))
        except UnreachableError:
            pass
        finally:
            client.release()


@contextmanager
def fuzzer():
    """Yields a function that plays the conversation of one seed, and checks what it left."""
    with Acceptor(timeout_seconds=600) as acceptor, capture_logs() as logs:
        threads = set(threading.enumerate())
        hook, threading.excepthook = threading.excepthook, (escaped := []).append

        def play(seed):
            rng = random.Random(seed)
            if seed % 3:
                _call(rng, acceptor.port)
            else:
                _answer(rng)
            wait_for(lambda: set(threading.enumerate()) <= threads, 50, every=0.001)
            faults = [e for e in logs if e["log_level"] == "error" or "MemoryError" in str(e)]
            logs.clear()
            acceptor.refusals.clear()
            assert (faults, escaped, acceptor.unfinished) == ([], [], set())

        try:
            yield play
            with wire.associate(acceptor.port) as connection:
                assert wire.store(connection, "1.2", bytes(2)) == 0
        finally:
            threading.excepthook = hook
