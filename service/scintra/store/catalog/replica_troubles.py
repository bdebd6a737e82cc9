"""Rows in which replicas tell each other of their troubles."""

from collections.abc import Iterator, Sequence

from sqlalchemy import delete, insert, select

from scintra.store.catalog.reading import CatalogConnection
from scintra.store.catalog.schema import troubles
from scintra.store.catalog.times import ago
from scintra.store.catalog.transaction import Transaction
from scintra.system.troubles import Trouble

_REPLICA_SILENT_SECONDS = 60  # after this, a replica counts as stopped, and its rows are ignored


def share_troubles(node: str, current: Sequence[Trouble], transaction: Transaction) -> None:
    """Replace a node's rows. It writes even if there are none, and so tests the catalog."""
    connection, seen = transaction._connection, {"node": node, "last_seen": transaction.time}
    long_gone = (troubles.c.last_seen < ago(days=1)) & (troubles.c.node != "")
    connection.execute(delete(troubles).where((troubles.c.node == node) | long_gone))
    rows = [
        seen | {"subject": one.subject, "reason": one.reason, "since": one.since}
        for one in (Trouble("", "", ""), *current)
    ]
    connection.execute(insert(troubles), rows)
    connection.execute(delete(troubles).filter_by(node=node, subject=""))


def of_other_replicas(connection: CatalogConnection, node: str) -> Iterator[Trouble]:
    """None is vital here: one replica's trouble does not stop another from storing objects."""
    recent = troubles.c.last_seen > ago(seconds=_REPLICA_SILENT_SECONDS)
    for row in connection.execute(
        select(troubles).where(recent, troubles.c.node.not_in([node, ""]))
    ):
        yield Trouble(f"{row.subject} (replica {row.node})", row.reason, row.since)
