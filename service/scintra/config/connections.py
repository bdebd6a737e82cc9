"""Open a TCP connection, or a TLS one, with the config's time limit and certificates."""

import socket

from scintra.config.model import Config
from scintra.config.tls import describe_network_fault, tls_context
from scintra.errors import ScintraError

_CONNECT_SECONDS = 10


class NetworkError(ScintraError):
    """A connection could not be made, or ended too early."""


def connect(config: Config, host: str, port: int, *, tls: bool) -> socket.socket:
    context = tls_context(config.tls, server=False) if tls else None
    try:
        timeout = min(config.node.timeout_seconds, _CONNECT_SECONDS)
        connection = socket.create_connection((host, port), timeout)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return context.wrap_socket(connection, server_hostname=host) if context else connection
    except OSError as error:
        cause = describe_network_fault(error)
        raise NetworkError(f"can't connect to {host}:{port}: {cause}") from None
