"""The audit trail: records in which each hash covers the record and the hash before it."""

import hashlib
import json
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import RowMapping, delete, exists, func, insert, or_, select

from scintra.store.catalog.patient_records import Condition, with_id
from scintra.store.catalog.pseudonym_records import Pseudonyms, pseudonyms_in, under
from scintra.store.catalog.reading import CatalogConnection, Reader, connect, reads
from scintra.store.catalog.schema import audit, audit_sent

COLUMNS = [column.name for column in audit.c]

IN_A_LIST = {"listed": True}  # in the details of a view, for each patient that a list showed

_HASHED = [name for name in COLUMNS if name != "hash"]
_LAST = select(audit.c.number, audit.c.hash).order_by(audit.c.number.desc()).limit(1)
_APPEND = insert(audit)
_IN_ORDER = select(audit).order_by(audit.c.number).execution_options(yield_per=1000)


class Event(StrEnum):
    NODE_STARTED = "node-started"
    NODE_STOPPED = "node-stopped"
    ASSOCIATION_REFUSED = "association-refused"
    RECEIVED = "received"
    NOT_STORED = "not-stored"
    RULE_DECISION = "rule-decision"
    REPEAT = "repeat"
    CORRECTED = "corrected"
    MENDED = "mended"
    CONFLICT = "conflict"
    REFUSED = "refused"
    FAILED = "failed"
    DERIVED = "derived"
    DELIVERED = "delivered"
    DELIVERY_POSTPONED = "delivery-postponed"
    DELIVERY_FAILED = "delivery-failed"
    DESTINATION_DOWN = "destination-down"
    DELIVERY_COMMITTED = "delivery-committed"
    QUERY = "query"
    RETRIEVAL_STARTED = "retrieval-started"
    RETRIEVED = "retrieved"
    COMMITMENT_ASKED = "commitment-asked"
    COMMITTED = "committed"
    COMMITMENT_REPORTED = "commitment-reported"
    RETRIED = "retried"
    RESENT = "resent"
    CANCELLED = "cancelled"
    ROUTED_AGAIN = "routed-again"
    SETTLED = "settled"
    PAUSED = "paused"
    RESUMED = "resumed"
    EXPIRED = "expired"
    PURGED = "purged"
    COPIED = "copied"
    RELOADED = "reloaded"
    PEER_RENAMED = "peer-renamed"
    USER_CHANGED = "user-changed"
    SIGNED_IN = "signed-in"
    SIGNED_OUT = "signed-out"
    SIGN_IN_FAILED = "sign-in-failed"
    FORBIDDEN = "forbidden"
    SEARCHED = "searched"
    VIEWED = "viewed"
    ECHOED = "echoed"


class Subject(NamedTuple):
    """Whom and what a record is about."""

    patient_id: str = ""
    patient_name: str = ""
    study_uid: str = ""
    sop_uid: str = ""

    @classmethod
    def of(cls, row: Any) -> "Subject":
        return cls(row.patient_id, row.patient_name, row.study_uid, row.sop_uid)


class Head(NamedTuple):
    number: int = 0
    hash: str = "0" * 64

    def __str__(self) -> str:
        return f"{self.number}:{self.hash}"


@dataclass(frozen=True)
class Entry:
    event: Event
    subject: Subject = field(default_factory=Subject)
    peer: str = ""
    details: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Search:
    patient: str | None = None  # an ID or, if no patient has that ID, part of a name
    uid: str | None = None
    events: Sequence[str] = ()
    peer: str | None = None
    since: datetime | None = None
    before: datetime | None = None
    name: str | None = None  # part of one


def timestamp(moment: datetime | None = None) -> str:
    """UTC, in a form that sorts as text."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="milliseconds")


def ago(**span: float) -> str:
    return timestamp(datetime.now(UTC) - timedelta(**span))


@reads
def read_head(connection: CatalogConnection) -> Head:
    return Head(*(connection.execute(_LAST).first() or ()))


def append(connection: CatalogConnection, entries: Sequence[Entry], time: str) -> Head:
    """Add records. The caller's transaction holds the write lock."""
    head, rows = read_head(connection), []
    for entry in entries:
        row = {
            "number": head.number + 1,
            "time": time,
            "event": entry.event.value,
            "peer": entry.peer,
            **entry.subject._asdict(),
            "details": json.dumps(entry.details),
        }
        head = Head(head.number + 1, _hash(head, row))
        rows.append(row | {"hash": head.hash})
    connection.execute(_APPEND, rows)
    return head


@reads
def verify(connection: CatalogConnection, logged: Head | None = None) -> tuple[Head, str | None]:
    """The last sound record, and the first fault after it if there is one.

    A chain whose tail was cut, or that was rewritten whole, is sound in itself. Only a head that
    was `logged` elsewhere shows that.
    """
    head = Head()
    for row in connection.execute(_IN_ORDER).mappings():
        if row["number"] != head.number + 1:
            return head, f"record {head.number + 1} is missing"
        if row["hash"] != _hash(head, dict(row)):
            return head, f"record {row['number']} was altered"
        if logged and logged.number == row["number"] and logged.hash != row["hash"]:
            return head, f"record {logged.number} differs from the logged head: it was rewritten"
        head = Head(row["number"], row["hash"])
    if logged and logged.number > head.number:
        return head, f"the trail ends at record {head.number}, but {logged.number} was logged"
    return head, None


def search(reader: Reader, wanted: Search) -> Iterator[dict[str, Any]]:
    """Oldest first. It holds a connection until it is read to the end, closed or dropped."""
    with connect(reader) as connection:
        yield from _search(connection, wanted)


def _search(connection: CatalogConnection, wanted: Search) -> Iterator[dict[str, Any]]:
    query = _IN_ORDER
    if wanted.uid:
        mentioned = audit.c.details.contains(json.dumps(wanted.uid), autoescape=True)
        query = query.where(
            or_(audit.c.sop_uid == wanted.uid, audit.c.study_uid == wanted.uid, mentioned)
        )
    if wanted.events:
        query = query.where(audit.c.event.in_(wanted.events))
    if wanted.peer:
        query = query.where(audit.c.peer == wanted.peer)
    if wanted.since:
        query = query.where(audit.c.time >= timestamp(wanted.since))
    if wanted.before:
        query = query.where(audit.c.time < timestamp(wanted.before))
    patient, its_id = wanted.patient, None
    if patient and _has_objects(connection, by_id := with_id(connection, patient)):
        its_id, patient = by_id, None  # or the ID "P1" would find the name "P10"

    def is_named(row: RowMapping) -> bool:
        """Matched here, because SQLite ignores letter case only in ASCII."""
        return (patient is None or _is_patient(patient, row)) and (
            wanted.name is None or _is_part_of_name(wanted.name, row)
        )

    pseudonyms: Pseudonyms = {}
    if wanted.patient or wanted.name:
        pseudonyms = pseudonyms_of(connection, its_id, is_named)
    if its_id is not None:
        query = query.where(its_id | under(pseudonyms))
    with connection.execute(query) as answer:  # an open cursor would keep SQLite's read lock
        for row in answer.mappings():
            if is_named(row) or row["study_uid"] in pseudonyms.get(row["patient_id"], ()):
                yield _record(row)


@reads
def pseudonyms_of(
    connection: CatalogConnection,
    about: Condition | None,
    keep: Callable[[RowMapping], bool] = bool,
) -> Pseudonyms:
    """Of the patients whose own records meet the condition, and are kept."""
    rows = connection.execute(_IN_ORDER.where(_has_event(Event.DERIVED, about))).mappings()
    return pseudonyms_in(connection, map(_record, filter(keep, rows)))


@reads
def newest(
    connection: CatalogConnection,
    most: int,
    before: int | None,
    event: str,
    about: Condition | None,
) -> list[dict[str, Any]]:
    """With no filter it skips the patients that lists showed, as reading it would add a page."""
    query = select(audit).order_by(audit.c.number.desc()).limit(most)
    if event:
        query = query.where(_has_event(event, about))
    elif about is not None:
        query = query.where(about)
    else:
        query = query.where(~audit.c.details.contains(json.dumps(IN_A_LIST).strip("{}")))
    if before:
        query = query.where(audit.c.number < before)
    return list(map(_record, connection.execute(query).mappings()))


@reads
def numbered(connection: CatalogConnection, number: int) -> dict[str, Any] | None:
    row = connection.execute(select(audit).filter_by(number=number)).mappings().first()
    return _record(row) if row else None


def in_brief(record: Mapping[str, Any]) -> str:
    """A record's details, without those that only a program would read."""
    return " ".join(
        f"{key}={json.dumps(value, ensure_ascii=False)}"
        for key, value in record["details"].items()
        if not key.endswith(("sha256", "uid", "recipe", "sop_class", "syntax", "encoded_query"))
    )


@reads
def last_time_of(connection: CatalogConnection, events: Sequence[Event]) -> str:
    """Empty if the trail has none of these events."""
    latest = select(audit.c.time).order_by(audit.c.number.desc()).limit(1)
    return max(connection.scalar(latest.filter_by(event=event)) or "" for event in events)


@reads
def last_sent(connection: CatalogConnection) -> int:
    return connection.scalar(select(func.max(audit_sent.c.number))) or 0


@reads
def unsent(connection: CatalogConnection, most: int) -> list[dict[str, Any]]:
    query = select(audit).where(audit.c.number > last_sent(connection)).order_by(audit.c.number)
    return list(map(_record, connection.execute(query.limit(most)).mappings()))


@reads
def last_of_each_purged_study(
    connection: CatalogConnection, records: Sequence[Mapping[str, Any]]
) -> set[int]:
    """For the purges that these records are part of. All records of a purge have one time."""
    if not (times := {record["time"] for record in records if record["event"] == Event.PURGED}):
        return set()
    query = select(func.max(audit.c.number)).where(
        audit.c.event == Event.PURGED,
        audit.c.number >= records[0]["number"],
        audit.c.time.in_(times),
    )
    study = audit.c["time", "patient_id", "patient_name", "study_uid"]
    return set(connection.scalars(query.group_by(*study)))


def mark_sent(transaction: Reader, number: int) -> None:
    with connect(transaction) as connection:
        connection.execute(delete(audit_sent))
        connection.execute(insert(audit_sent), {"number": number})


def _record(row: RowMapping) -> dict[str, Any]:
    return {**row, "details": json.loads(row["details"])}


def _has_event(event: str, about: Condition | None) -> Condition:
    """A patient has fewer records than an event, so then the event's index is not used."""
    return audit.c.event == event if about is None else about & (audit.c.event + "" == event)


def _has_objects(connection: CatalogConnection, patient: Condition) -> bool:
    """A query's record does not count: its ID is only what someone typed."""
    return bool(connection.scalar(select(exists().where(patient, audit.c.sop_uid > ""))))


def _is_patient(wanted: str, row: RowMapping) -> bool:
    has_the_id = bool(wanted) and wanted.casefold() == row["patient_id"].casefold()
    return has_the_id or _is_part_of_name(wanted, row)


def _is_part_of_name(wanted: str, row: RowMapping) -> bool:
    typed, name = (
        unicodedata.normalize("NFKC", t).casefold() for t in (wanted, row["patient_name"])
    )
    words = typed.replace("^", " ").replace(",", " ").split()
    return bool(words) and all(word in name for word in words)


def _hash(previous: Head, row: Mapping[str, object]) -> str:
    content = json.dumps([previous.hash, *(row[name] for name in _HASHED)])
    return hashlib.sha256(content.encode()).hexdigest()
