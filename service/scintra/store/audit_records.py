"""The audit trail's plain values. Each record's hash covers it and the hash before it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, NamedTuple

from scintra.store.catalog.rows import DeliveryRow, Description

IN_A_LIST = {"listed": True}  # in the details of a view, for each patient that a list showed
_FOR_PROGRAMS = (
    "sha256",
    "uid",
    "recipe",
    "sop_class",
    "syntax",
    "encoded_query",
    "dry_run",
    "ticket",
)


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
    DISMISSED = "dismissed"
    BULK_STARTED = "bulk-started"
    BULK_FINISHED = "bulk-finished"
    SETTLED = "settled"
    PAUSED = "paused"
    RESUMED = "resumed"
    EXPIRED = "expired"
    PURGED = "purged"
    COPIED = "copied"
    EXPORTED = "exported"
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
    RULES_TESTED = "rules-tested"


class Subject(NamedTuple):
    """Whom and what a record is about."""

    patient_id: str = ""
    patient_name: str = ""
    study_uid: str = ""
    sop_uid: str = ""

    @classmethod
    def of(cls, row: Description | DeliveryRow) -> Subject:
        return cls(row.patient_id, row.patient_name, row.study_uid, row.sop_uid)


class Head(NamedTuple):
    """The number and hash of the newest record."""

    number: int = 0
    hash: str = "0" * 64

    def __str__(self) -> str:
        return f"{self.number}:{self.hash}"


@dataclass(frozen=True)
class Entry:
    """A record that is still to be numbered and written."""

    event: Event
    subject: Subject = field(default_factory=Subject)
    peer: str = ""
    details: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class AuditRecord:
    number: int
    time: str
    event: str  # not an Event, so that a trail which was altered can still be read
    peer: str
    patient_id: str
    patient_name: str
    study_uid: str
    sop_uid: str
    details: Mapping[str, Any]
    hash: str


COLUMNS = [column.name for column in fields(AuditRecord)]
_HASHED = [name for name in COLUMNS if name != "hash"]


def chained_hash(previous: Head, row: Mapping[str, object]) -> str:
    """`row` has the values as they are stored, with the details as JSON text."""
    content = json.dumps([previous.hash, *(row[name] for name in _HASHED)])
    return hashlib.sha256(content.encode()).hexdigest()


def in_brief(record: AuditRecord) -> str:
    """A record's details, without those that only a program would read."""
    return " ".join(
        f"{key}={json.dumps(value, ensure_ascii=False)}"
        for key, value in record.details.items()
        if not key.endswith(_FOR_PROGRAMS)
    )
