"""What the store shows of the node's health: whether it can be written, and what is held up."""

import json
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import delete, func, insert, select

from scintra.store.catalog import audit_rows
from scintra.store.catalog.audit_rows import Event
from scintra.store.catalog.reading import CatalogConnection, Reader, connect
from scintra.store.catalog.schema import (
    Commitment,
    DeliveryState,
    ObjectState,
    commitment_requests,
    deliveries,
    objects,
    troubles,
)
from scintra.store.catalog.status import count_fate, read_queues
from scintra.store.catalog.writer import Transaction
from scintra.store.files.local import ObjectFiles
from scintra.system.troubles import Trouble
from scintra.system.words import counted

Destinations = dict[str, bool]  # by name: whether it is asked for commitment

_BULLETIN_BYTES = 32 * 1024
_REPLICA_SILENT_SECONDS = 60  # after this, a replica has gone, and its troubles with it
_UNROUTED_HOURS = 1
_LONGEST_WORK_MINUTES = 30
_LONGEST_DELIVERY_MINUTES = 60
_LONGEST_COMMITMENT_HOURS = 6  # some archives commit only once they have a second copy
_LONGEST_REPORT_HOURS = 1
_REPORT_SHOWN_DAYS = 7  # by then its camera has given up, or has gone
_QUEUED_AGAIN = (Event.RETRIED, Event.RESENT, Event.ROUTED_AGAIN, Event.SETTLED)


@dataclass(frozen=True)
class Backlog:
    """What the catalog holds that is not finished."""

    fates: dict[str, int]
    queues: dict[str, dict[str, Any]]
    oldest_waiting: str | None
    audit_unsent: int
    troubles: list[Trouble]


@dataclass(frozen=True)
class Bulletin:
    """A node's own troubles, left in its data folder for commands to read.

    The file is overwritten in place, which needs neither free space nor the catalog.
    """

    node: str
    written: float  # seconds since 1970
    troubles: list[Trouble]
    destinations: Destinations = field(default_factory=dict)  # in the config that it runs with

    def write(self, folder: Path) -> None:
        fields = asdict(self)
        fields["troubles"].sort(key=lambda trouble: not trouble["vital"])
        while len(text := json.dumps(fields)) > _BULLETIN_BYTES and fields["troubles"]:
            fields["troubles"].pop()
        descriptor = os.open(_bulletin_file(folder), os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, text.ljust(_BULLETIN_BYTES).encode())
        finally:
            os.close(descriptor)

    @classmethod
    def read(cls, folder: Path) -> "Bulletin | None":
        for _ in range(3):  # a read that meets a write may get part of each
            with suppress(OSError, ValueError, TypeError, KeyError):
                fields = json.loads(_bulletin_file(folder).read_bytes())
                found = [Trouble(**trouble) for trouble in fields["troubles"]]
                return cls(**fields | {"troubles": found})
            time.sleep(0.01)
        return None


def _bulletin_file(folder: Path) -> Path:
    return folder / "health.json"


def try_folder(files: ObjectFiles) -> None:
    """Raises what would stop an object from being written to the disk."""
    files.check_ready()
    with tempfile.TemporaryFile(dir=files.root, buffering=0) as file:
        file.write(bytes(4096))
        os.fsync(file.fileno())


def share_troubles(node: str, current: Sequence[Trouble], transaction: Transaction) -> None:
    """Replace a node's rows. It writes even if there are none, and so tests the catalog."""
    connection, seen = transaction.connection, {"node": node, "last_seen": transaction.time}
    long_gone = (troubles.c.last_seen < audit_rows.ago(days=1)) & (troubles.c.node != "")
    connection.execute(delete(troubles).where((troubles.c.node == node) | long_gone))
    rows = [
        seen | {"subject": one.subject, "reason": one.reason, "since": one.since}
        for one in (Trouble("", "", ""), *current)
    ]
    connection.execute(insert(troubles), rows)
    connection.execute(delete(troubles).filter_by(node=node, subject=""))


def read_backlog(reader: Reader, destinations: Destinations, node: str) -> Backlog:
    """`node` is left out of the replicas whose troubles are read."""
    with connect(reader, snapshot=True) as connection:
        return _backlog(connection, destinations, node)


def _backlog(connection: CatalogConnection, destinations: Destinations, node: str) -> Backlog:
    fates = {
        fate.value: count_fate(connection, fate)
        for fate in ObjectState
        if fate is not ObjectState.DONE
    }
    queues = read_queues(connection, destinations)
    oldest = connection.scalar(
        select(objects.c.created)
        .filter_by(fate=ObjectState.WAITING)
        .order_by(objects.c.id)
        .limit(1)
    )
    # A row keeps its first time when it is queued again, and is not late for that.
    again = audit_rows.last_time_of(connection, _QUEUED_AGAIN)
    found = [
        *_of_objects(connection, fates, oldest and max(oldest, again)),
        *(trouble for name, queue in queues.items() for trouble in _of_queue(name, queue, again)),
        *_of_commitment(connection, destinations),
        *_of_replicas(connection, node),
    ]
    unsent = audit_rows.read_head(connection).number - audit_rows.last_sent(connection)
    return Backlog(fates, queues, oldest, unsent, found)


def _of_objects(
    connection: CatalogConnection, fates: dict[str, int], oldest: str | None
) -> Iterator[Trouble]:
    def newest(fate: ObjectState, *conditions: Any) -> Any:
        columns = objects.c["id", "created", "reason", "calling_ae", "called_ae"]
        query = select(*columns).where(objects.c.fate == fate, *conditions)
        return connection.execute(query.order_by(objects.c.id.desc()).limit(1)).first()

    for fate, subject, advice in (
        (ObjectState.FAILED, "failed objects", "could not be processed; see `scintra retry`"),
        (
            ObjectState.CONFLICT,
            "objects in conflict",
            "came under a UID in use; see `scintra settle`",
        ),
    ):
        if row := newest(fate):
            yield Trouble(subject, f"{counted(fates[fate], 'object')} {advice}", row.created)
    if row := newest(ObjectState.WAITING, objects.c.reason.is_not(None)):
        yield Trouble("waiting objects", f"object {row.id} waits: {row.reason}", row.created)
    elif oldest and oldest < audit_rows.ago(minutes=_LONGEST_WORK_MINUTES):
        reason = f"one has waited for a worker for more than {_LONGEST_WORK_MINUTES} minutes"
        yield Trouble("waiting objects", reason, oldest)
    # A stray object stops counting once it is no longer new, and others have been routed since.
    if row := newest(ObjectState.UNROUTED):
        last_done = connection.scalar(
            select(func.max(objects.c.id)).filter_by(fate=ObjectState.DONE)
        )
        if row.id > (last_done or 0) or row.created > audit_rows.ago(hours=_UNROUTED_HOURS):
            reason = (
                f"no rule matches {counted(fates[ObjectState.UNROUTED], 'object')}; "
                f"{row.calling_ae} sent the latest to {row.called_ae}"
            )
            yield Trouble("unrouted objects", reason, row.created)


def _of_queue(name: str, queue: dict[str, Any], queued_again: str) -> Iterator[Trouble]:
    cause = queue["problem"] or queue["held_up"]
    since = queue["oldest"] and max(queue["oldest"], queued_again)
    if since and not cause and since < audit_rows.ago(minutes=_LONGEST_DELIVERY_MINUTES):
        cause = f"the oldest was queued more than {_LONGEST_DELIVERY_MINUTES} minutes ago"
    if cause and queue["waiting"]:
        reason = f"{queue['waiting']:,} waiting: {cause}"
        yield Trouble(f"waiting deliveries to {name}", reason, queue["oldest"])
    if queue["failed"]:
        reason = f"{queue['failed']:,} will not be tried again unasked; see `scintra retry`"
        yield Trouble(f"failed deliveries to {name}", reason, "")


def _of_commitment(connection: CatalogConnection, destinations: Destinations) -> Iterator[Trouble]:
    """A report that has no way to go raises no error at either end."""
    sent, to = deliveries.c.last_attempt, deliveries.c.destination
    unconfirmed = select(to, func.count(), func.min(sent)).where(
        deliveries.c.commitment == Commitment.AWAITED,
        deliveries.c.state + "" == DeliveryState.DELIVERED,  # not by this column's index
        to.in_(name for name, is_asked in destinations.items() if is_asked),
        sent < audit_rows.ago(hours=_LONGEST_COMMITMENT_HOURS),
    )
    for name, count, since in connection.execute(unconfirmed.group_by(to)):
        reason = (
            f"it has not reported on {counted(count, 'object')} that it took over "
            f"{_LONGEST_COMMITMENT_HOURS} hours ago; check the address that it has for this node"
        )
        yield Trouble(f"commitment from {name}", reason, since)
    came, peer = commitment_requests.c.created, commitment_requests.c.peer
    unreported = select(peer, func.count(), func.min(came)).where(
        came < audit_rows.ago(hours=_LONGEST_REPORT_HOURS),
        came > audit_rows.ago(days=_REPORT_SHOWN_DAYS),
    )
    for name, count, since in connection.execute(unreported.group_by(peer)):
        reason = (
            f"{counted(count, 'report')} could not be sent; the AE that asked needs an entry "
            "of its own, with the port on which it listens"
        )
        yield Trouble(f"commitment reports for {name}", reason, since)


def _of_replicas(connection: CatalogConnection, node: str) -> Iterator[Trouble]:
    """None is vital here: one replica's trouble does not stop another from storing objects."""
    recent = troubles.c.last_seen > audit_rows.ago(seconds=_REPLICA_SILENT_SECONDS)
    for row in connection.execute(
        select(troubles).where(recent, troubles.c.node.not_in([node, ""]))
    ):
        yield Trouble(f"{row.subject} (replica {row.node})", row.reason, row.since)
