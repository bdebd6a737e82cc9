"""End a connection from a thread other than the one that uses it."""

import socket
from contextlib import suppress


def shut_down(connection: socket.socket) -> None:
    with suppress(OSError):
        # Not SSLSocket's own method, which would let a write under way go out unencrypted.
        socket.socket.shutdown(connection, socket.SHUT_RDWR)
