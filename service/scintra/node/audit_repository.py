"""Copy the audit trail to a repository. The trail itself is the queue, so nothing waits on it."""

import ssl
from contextlib import suppress
from typing import cast

from scintra.config.model import Config
from scintra.network.client import UnreachableError, connect
from scintra.network.tls import describe_network_fault
from scintra.node.audit_messages import syslog_frame
from scintra.store import audit
from scintra.store.store import Store

_LOT = 500


def send_audit_records(config: Config, store: Store) -> bool:
    """Send the next lot, and return whether there may be more."""
    if not ((repository := config.audit_repository) and store.claims.take("audit repository")):
        return False
    with store.engine.connect() as connection:
        records = audit.unsent(connection, _LOT)
    if not records:
        return False
    with connect(config, repository.host, repository.port, tls=True) as connection_out:
        try:
            connection_out.sendall(b"".join(syslog_frame(record, config) for record in records))
            # Syslog has no acknowledgement. But a receiver answers our closing message, or hangs
            # up cleanly, only once it has read all that came before.
            with suppress(ssl.SSLEOFError, ssl.SSLZeroReturnError):
                cast(ssl.SSLSocket, connection_out).unwrap()
        except OSError as error:
            raise UnreachableError(describe_network_fault(error)) from None
    store.writer.commit(lambda t: audit.mark_sent(t.connection, records[-1]["number"]))
    return len(records) == _LOT
