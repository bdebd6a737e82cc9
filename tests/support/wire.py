"""A sender written byte by byte, for what no toolkit will do wrong."""

import socket
import struct

NM_STORAGE = b"1.2.840.10008.5.1.4.1.1.20"
EXPLICIT = b"1.2.840.10008.1.2.1"


def pdu(kind, body):
    return struct.pack(">BxI", kind, len(body)) + body


def _item(kind, body):
    return struct.pack(">BxH", kind, len(body)) + body


def data_pdu(flags, payload):
    return pdu(4, struct.pack(">IBB", len(payload) + 2, 1, flags) + payload)


def store_command(sop_uid):
    def element(number, value):
        value += b"\0" * (len(value) % 2)
        return struct.pack("<HHI", 0, number, len(value)) + value

    fields = [(2, NM_STORAGE), (0x100, b"\1\0"), (0x110, b"\1\0"), (0x700, b"\0\0")]
    body = b"".join(element(*f) for f in [*fields, (0x800, b"\1\0"), (0x1000, sop_uid.encode())])
    return data_pdu(3, element(0, struct.pack("<I", len(body))) + body)


def read_pdu(connection):
    """(kind, body), or (None, b"") once the connection has ended."""
    try:
        head = connection.recv(6, socket.MSG_WAITALL)
        size = int.from_bytes(head[2:])
        return (head[0], connection.recv(size, socket.MSG_WAITALL)) if head else (None, b"")
    except ConnectionResetError:
        return None, b""


def connect(port):
    connection = socket.create_connection(("127.0.0.1", port), 120)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def associate(
    port, called=b"HALF", calling=b"CAM1", padding=b" ", abstract=NM_STORAGE, syntax=EXPLICIT
):
    connection = connect(port)
    context = b"\1\0\0\0" + _item(0x30, abstract) + _item(0x40, syntax)
    user = _item(0x51, struct.pack(">I", 16384)) + _item(0x52, b"1.2.3")
    items = _item(0x10, b"1.2.840.10008.3.1.1.1") + _item(0x20, context) + _item(0x50, user)
    titles = called.ljust(16, padding) + calling.ljust(16, padding)
    connection.sendall(pdu(1, b"\0\1\0\0" + titles + bytes(32) + items))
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
