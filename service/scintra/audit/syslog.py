"""Copy the audit trail to a repository. The trail itself is the queue, so no object waits."""

import ssl
import time
from contextlib import suppress
from typing import cast

from scintra.audit.messages import syslog_frame
from scintra.config.connections import NetworkError, connect
from scintra.config.model import AuditRepository, Config
from scintra.config.tls import describe_network_fault
from scintra.store.catalog import audit_rows
from scintra.store.store import Store

_BATCH_SIZE = 1000
_WAIT_FOR_CLOSE_SECONDS = 0.25  # long enough for a receiver's close, or its reset, to reach us
_CLOSED_FIRST = "it closed the connection before it had read all records; they will be sent again"


def send_audit_records(config: Config, store: Store) -> bool:
    """Send the next batch, and return whether there may be more."""
    if not ((repository := config.audit_repository) and store.locks.take("audit repository")):
        return False
    with store.snapshot() as snapshot:
        records = audit_rows.unsent(snapshot, _BATCH_SIZE)
        last_of_a_study = audit_rows.last_of_each_purged_study(snapshot, records)
    if not records:
        return False
    frames = (
        syslog_frame(record, config, ends_study=record.number in last_of_a_study)
        for record in records
    )
    _send(config, repository, b"".join(frames))
    store.commit(lambda t: audit_rows.mark_sent(t, records[-1].number))
    return len(records) == _BATCH_SIZE


def connection_fault(config: Config, repository: AuditRepository) -> str | None:
    """Connect and close as for a batch, but send no record."""
    try:
        _send(config, repository, b"")
    except NetworkError as error:
        return str(error)
    return None


def _send(config: Config, repository: AuditRepository, frames: bytes) -> None:
    with connect(config, repository.host, repository.port, tls=True) as tls_socket:
        try:
            tls_socket.sendall(frames)
            _close_and_confirm(cast(ssl.SSLSocket, tls_socket))
        except OSError as error:
            raise NetworkError(describe_network_fault(error)) from None


def _close_and_confirm(connection: ssl.SSLSocket) -> None:
    """Raise unless the receiver closes in answer to our close_notify (RFC 5425 section 4.4).

    Syslog has no acknowledgement. But to see our close_notify, it must read all that came before.
    """
    timeout = connection.gettimeout()
    connection.settimeout(_WAIT_FOR_CLOSE_SECONDS)
    with suppress(TimeoutError):
        if not connection.recv(4096):
            raise NetworkError(_CLOSED_FIRST)
    connection.settimeout(timeout)
    # Some receivers answer by closing the socket, without a close_notify of their own.
    with suppress(ssl.SSLEOFError, ssl.SSLZeroReturnError):
        connection.unwrap()
    # Both ends may have closed at once. If it left anything unread, it resets the connection.
    time.sleep(_WAIT_FOR_CLOSE_SECONDS)
    try:
        connection.getpeername()
    except OSError:
        raise NetworkError(_CLOSED_FIRST) from None
