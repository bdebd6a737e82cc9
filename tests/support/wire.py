"""A peer written byte by byte, for what no toolkit will do wrong."""

import socket
import struct

NM_STORAGE = b"1.2.840.10008.5.1.4.1.1.20"
EXPLICIT = b"1.2.840.10008.1.2.1"
VERIFICATION = b"1.2.840.10008.1.1"
FIND, MOVE, GET = (b"1.2.840.10008.5.1.4.1.2.2.%d" % n for n in (1, 2, 3))
C_STORE, C_GET, C_FIND, C_MOVE, C_ECHO, C_CANCEL = 0x01, 0x10, 0x20, 0x21, 0x30, 0xFFF
FIELD, MESSAGE_ID, ANSWERED_ID, DATASET_TYPE, STATUS = 0x100, 0x110, 0x120, 0x800, 0x900
NO_DATASET = 0x101


def pdu(kind, body):
    return struct.pack(">BxI", kind, len(body)) + body


def _item(kind, body):
    return struct.pack(">BxH", kind, len(body)) + body


RELEASE, RELEASED, ABORT = (pdu(kind, bytes(4)) for kind in (5, 6, 7))


def data_pdu(flags, payload, context=1):
    return pdu(4, struct.pack(">IBB", len(payload) + 2, context, flags) + payload)


def command_set(fields):
    """`fields` maps element numbers to bytes, or to numbers of 16 bits."""

    def element(number, value):
        value = value.to_bytes(2, "little") if isinstance(value, int) else value
        value += b"\0" * (len(value) % 2)
        return struct.pack("<HHI", 0, number, len(value)) + value

    body = b"".join(element(*field) for field in sorted(fields.items()))
    return element(0, struct.pack("<I", len(body))) + body


def request_fields(field, sop_class, message_id=1, sop_uid=b"1.2"):
    fields = {2: sop_class, FIELD: field, MESSAGE_ID: message_id}
    if field == C_ECHO:
        return fields | {DATASET_TYPE: NO_DATASET}
    more = {C_STORE: {0x1000: sop_uid}, C_MOVE: {0x600: b"PACS"}}.get(field, {})
    return fields | {0x700: 0, DATASET_TYPE: 1} | more


def request(field, sop_class, message_id=1, context=1):
    return data_pdu(3, command_set(request_fields(field, sop_class, message_id)), context)


def response_fields(field, message_id, status=0):
    fields = {FIELD: field | 0x8000, ANSWERED_ID: message_id, DATASET_TYPE: NO_DATASET}
    return fields if status is None else fields | {STATUS: status}


def response(field, message_id, status=0, dataset=None, context=1):
    fields = response_fields(field, message_id, status)
    if dataset is None:
        return data_pdu(3, command_set(fields), context)
    command = data_pdu(3, command_set(fields | {DATASET_TYPE: 1}), context)
    return command + data_pdu(2, dataset, context)


def store_command(sop_uid):
    return data_pdu(3, command_set(request_fields(C_STORE, NM_STORAGE, 1, sop_uid.encode())))


def numbers_in(command):
    """The elements of a command set that hold numbers of 16 bits."""
    numbers = {}
    while command:
        number, size = struct.unpack_from("<2xHI", command)
        if size == 2:
            numbers[number] = int.from_bytes(command[8:10], "little")
        command = command[8 + size :]
    return numbers


def read_message(connection, after_pdu=lambda: None):
    """A command's numbers, once its dataset has come too; or the kind of any other PDU; or None.

    Both stacks under test put one value in a PDU.
    """
    command = b""
    while True:
        kind, body = read_pdu(connection)
        if kind != 4 or len(body) < 6:
            return None if kind == 4 else kind
        command += body[6:] if body[5] & 1 else b""
        if body[5] == 2 or (body[5] == 3 and numbers_in(command)[DATASET_TYPE] == NO_DATASET):
            return numbers_in(command)
        after_pdu()


def _read(connection, size):
    data = b""
    while len(data) < size and (more := connection.recv(size - len(data))):
        data += more
    return data


def read_pdu(connection):
    """(kind, body), or (None, b"") once the connection has ended."""
    try:
        head = _read(connection, 6)
        size = int.from_bytes(head[2:])
        return (head[0], _read(connection, size)) if head else (None, b"")
    except ConnectionResetError:
        return None, b""


def connect(port):
    connection = socket.create_connection(("127.0.0.1", port), 120)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _negotiation(kind, titles, contexts, more=b""):
    user = _item(0x51, struct.pack(">I", 16384)) + _item(0x52, b"1.2.3") + more
    items = _item(0x10, b"1.2.840.10008.3.1.1.1") + b"".join(contexts) + _item(0x50, user)
    return pdu(kind, b"\0\1\0\0" + titles + bytes(32) + items)


def association_request(
    called=b"HALF", calling=b"CAM1", padding=b" ", abstract=NM_STORAGE, syntax=EXPLICIT, more=()
):
    """The classes in `more` get contexts 3, 5 and so on. With C-GET, the caller takes objects."""
    contexts = [
        _item(0x20, bytes([2 * n + 1, 0, 0, 0]) + _item(0x30, uid) + _item(0x40, syntax))
        for n, uid in enumerate([abstract, *more])
    ]
    role = _item(0x54, struct.pack(">H", len(abstract)) + abstract + b"\1\1")
    titles = called.ljust(16, padding) + calling.ljust(16, padding)
    return _negotiation(1, titles, contexts, role if GET in more else b"")


def acceptance(contexts=1):
    accepted = [
        _item(0x21, bytes([2 * n + 1, 0, 0, 0]) + _item(0x40, EXPLICIT)) for n in range(contexts)
    ]
    return _negotiation(2, b"PACS".ljust(16) + b"SCINTRA".ljust(16), accepted)


def associate(port, *arguments, **options):
    connection = connect(port)
    connection.sendall(association_request(*arguments, **options))
    assert read_pdu(connection)[0] == 2
    return connection


def dataset_bytes(file):
    return file[144 + int.from_bytes(file[140:144], "little") :]


def store(connection, sop_uid, dataset):
    """`dataset` is bytes, or chunks of under a MiB."""
    connection.sendall(store_command(sop_uid))
    if isinstance(dataset, bytes):
        dataset = [dataset[start : start + 2**19] for start in range(0, len(dataset), 2**19)]
    for chunk in dataset:
        connection.sendall(data_pdu(0, chunk))
    connection.sendall(data_pdu(2, b""))
    body = read_pdu(connection)[1]
    at = body.index(struct.pack("<HHI", 0, 0x900, 2)) + 8
    return int.from_bytes(body[at : at + 2], "little")
