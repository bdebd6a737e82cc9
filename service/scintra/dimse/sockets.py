"""What plain and encrypted connections must do in different ways."""

import socket
import ssl
from contextlib import suppress

from scintra.system.files import Pieces, after_first

_MOST_PIECES = 1024  # in one system call


def send_some(connection: socket.socket, pieces: Pieces) -> Pieces:
    """Send what fits without waiting, and return the rest."""
    if not isinstance(connection, ssl.SSLSocket) and len(pieces) <= _MOST_PIECES:
        return after_first(connection.sendmsg(pieces), pieces)
    whole = b"".join(pieces) if len(pieces) > 1 else pieces[0]
    return after_first(connection.send(whole), [whole])


def shut_down(connection: socket.socket) -> None:
    """End a connection from a thread other than the one that uses it."""
    with suppress(OSError):
        # Not SSLSocket's own method, which would let a write under way go out unencrypted.
        socket.socket.shutdown(connection, socket.SHUT_RDWR)
