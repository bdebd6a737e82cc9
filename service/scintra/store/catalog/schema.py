"""The catalog's tables. A change here needs a migration, and a test holds the two together."""

from enum import StrEnum
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
    text,
)

from scintra.store.catalog import keys

FORMAT_VERSION = "2"  # the newest migration

Id = BigInteger().with_variant(Integer, "sqlite")  # SQLite numbers only INTEGER keys by itself
# Compared byte by byte, as SQLite does, so that times sort and prefixes can use an index.
Words = Text().with_variant(Text(collation="C"), "postgresql")


class ObjectState(StrEnum):
    WAITING = "waiting"
    DONE = "done"
    REFUSED = "refused"
    UNROUTED = "unrouted"
    CONFLICT = "conflict"
    FAILED = "failed"


SETTLED = (
    ObjectState.DONE,
    ObjectState.REFUSED,
    ObjectState.UNROUTED,
)  # no worker or administrator is needed


class Relation(StrEnum):
    """How an object stands to an earlier one with the same SOP Instance UID."""

    UNCHECKED = "unchecked"  # they have not been compared yet
    REPEAT = "repeat"
    CORRECTION = "correction"
    CONFLICT = "conflict"
    SET_ASIDE = "set-aside"  # a conflict that was settled against it
    KEPT = "kept"  # a conflict that was settled in its favour, or in favour of both


class DeliveryState(StrEnum):
    WAITING = "waiting"
    DELIVERED = "delivered"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Audience(StrEnum):
    """Which peers may find and retrieve an object."""

    ALL = "all"
    ORIGINALS = "originals"


class Commitment(StrEnum):
    AWAITED = "awaited"
    GIVEN = "given"


metadata = MetaData()

_SEARCHED_BY = ("study_uid", "patient_id", "name_key", "other_names", "study_date", "accession")
_NO_PATIENT_ID = text("patient_id = ''")


def _object_columns() -> list[Column[Any]]:
    return [
        Column("created", Words, nullable=False),
        Column("file", Words, nullable=False),
        Column("size", BigInteger, nullable=False),
        Column("sha256", Words, nullable=False),
        Column("syntax", Words, nullable=False),
        *(Column(name, Words, nullable=False) for name in keys.COLUMNS),
        # Set on only one of the rows that share a SOP Instance UID.
        Column("audience", Words, info={"enum": Audience}),
        Column("committed", Boolean, nullable=False, server_default=false()),
        Column("replaced_by", Id),  # the later object with this UID that took its place
        # Results only.
        Column("source_id", Id),  # in objects or in expired_objects; no id is used twice
        Column("source_study_uid", Words),
        Column("label", Words),
        Column("deidentified", Boolean, nullable=False, server_default=false()),
        # Received objects only. A row whose fate is "waiting" is the work queue's entry.
        Column("peer", Words),
        Column("calling_ae", Words),
        Column("called_ae", Words),
        Column("plan", Words),  # JSON: the actions of the rules that matched
        Column("fate", Words, info={"enum": ObjectState}),
        Column("reason", Words),
        Column("attempts", Integer, nullable=False, server_default="0"),
        # To duplicate_of. The first object with its SOP Instance UID has none.
        Column("relation", Words, info={"enum": Relation}),
        # Another patient has used its UIDs, so its results' UIDs also depend on the patient.
        Column("uids_by_patient", Boolean, nullable=False, server_default=false()),
    ]


# One row for each file: an object as it was received, or a result.
objects = Table(
    "objects",
    metadata,
    Column("id", Id, primary_key=True),
    *_object_columns(),
    Column(
        "duplicate_of", Id, ForeignKey("objects.id")
    ),  # an earlier row with this SOP Instance UID
    *(
        Index(f"objects_by_{name}", name)
        for name in ("sop_uid", "series_uid", "created", *_SEARCHED_BY)
    ),
    *(
        Index(f"objects_by_{name}", name, sqlite_where=text(f"{name} IS NOT NULL"))
        for name in ("source_id", "source_study_uid", "duplicate_of")
    ),
    Index("objects_by_fate", "fate", "id"),
    sqlite_autoincrement=True,
)

# What retention has deleted, for as long as its source or one of its results is still stored.
expired_objects = Table(
    "expired_objects",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    *_object_columns(),
    Column("duplicate_of", Id),
    Column("expired", Words, nullable=False),
    Column("deliveries", Words, nullable=False),  # JSON: its rows from the deliveries table
    *(
        Index(f"expired_objects_by_{name}", name)
        for name in ("source_id", "sop_uid", *_SEARCHED_BY)
    ),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Id, primary_key=True),
    Column("object_id", Id, ForeignKey("objects.id"), nullable=False),
    Column("destination", Words, nullable=False),
    Column("created", Words, nullable=False),
    Column("state", Words, nullable=False, info={"enum": DeliveryState}),
    Column("reason", Words),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("last_attempt", Words),
    Column("commitment", Words, info={"enum": Commitment}),  # none unless it is asked for
    Column("asked", Words),
    # From the SOP Instance UID, so that a correction can't overtake what it corrects.
    Column("lane_key", Integer, nullable=False, server_default="0"),
    Column("wanted_by", Id),  # the received object whose plan asked for it; none if several did
    Index("deliveries_by_commitment", "commitment", "destination"),
    UniqueConstraint("object_id", "destination", name="one_delivery_each"),
    Index("deliveries_by_state", "state", "destination", "id"),
    sqlite_autoincrement=True,
)

# A row while a destination can't be reached.
outages = Table(
    "outages",
    metadata,
    Column("destination", Words, primary_key=True),
    Column("since", Words, nullable=False),
    Column("reason", Words, nullable=False),
)

# A row while something is wrong in a running node, for commands and other replicas to read.
troubles = Table(
    "troubles",
    metadata,
    Column("node", Words, primary_key=True),
    Column("subject", Words, primary_key=True),
    Column("since", Words, nullable=False),
    Column("last_seen", Words, nullable=False),
    Column("reason", Words, nullable=False),
)

# The system behind each name that a config has had, so that its queue can follow a new name.
known_peers = Table(
    "known_peers",
    metadata,
    Column("name", Words, primary_key=True),
    Column("ae_title", Words, nullable=False),  # empty for a folder
    Column("address", Words, nullable=False),  # host and port, or a folder's path
    Column("in_use", Boolean, nullable=False),  # by the config that was taken up last
    Column("mount_point", Words),  # of the file system on which a folder was found
)

# A row while an administrator holds a destination's deliveries back.
pauses = Table(
    "pauses",
    metadata,
    Column("destination", Words, primary_key=True),
    Column("since", Words, nullable=False),
)

# Files whose rows are gone. Listed with that change, so that a crash can't leave them behind.
pending_deletes = Table("pending_deletes", metadata, Column("file", Words, primary_key=True))

users = Table(
    "users",
    metadata,
    Column("name", Words, primary_key=True),
    Column("role", Words, nullable=False),
    Column("password_hash", Words, nullable=False),
)

sessions = Table(
    "sessions",
    metadata,
    Column("token_hash", Words, primary_key=True),
    Column("user_name", Words, ForeignKey("users.name"), nullable=False),
    Column("created", Words, nullable=False),
    Column("last_seen", Words, nullable=False),
)

# Recent sign-ins that have not succeeded.
attempts = Table(
    "attempts",
    metadata,
    Column("id", Id, primary_key=True),
    Column("time", Words, nullable=False),
    Column("name_hash", Words, nullable=False),
    Column("address", Words, nullable=False),
)

# Requests for commitment that the node has accepted and not yet reported on.
commitment_requests = Table(
    "commitment_requests",
    metadata,
    Column("id", Id, primary_key=True),
    Column("created", Words, nullable=False),
    Column("peer", Words, nullable=False),
    Column("called_ae", Words, nullable=False),
    Column("uid", Words, nullable=False),
    Column("refs", Words, nullable=False),  # JSON: pairs of SOP class and instance
    # Who asked, since one peer entry can stand for many. Empty in requests from format 1.
    Column("calling_ae", Words, nullable=False, server_default=""),
    Column("address", Words, nullable=False, server_default=""),
)

fetches = Table(
    "fetches",
    metadata,
    Column("study_uid", Words, primary_key=True),
    Column("peer", Words, primary_key=True),
    Column("rule", Words, primary_key=True),
    Column("action", Words, nullable=False),  # JSON: the rule as it stood
    Column("done", Boolean, nullable=False),
    Column("changed", Words, nullable=False),
)

# One row: the number of the last audit record that the repository has.
audit_sent = Table(
    "audit_sent", metadata, Column("number", Id, primary_key=True, autoincrement=False)
)

audit = Table(
    "audit",
    metadata,
    Column("number", Id, primary_key=True, autoincrement=False),
    Column("time", Words, nullable=False),
    Column("event", Words, nullable=False),
    Column("peer", Words, nullable=False),
    Column("patient_id", Words, nullable=False),
    Column("patient_name", Words, nullable=False),
    Column("study_uid", Words, nullable=False),
    Column("sop_uid", Words, nullable=False),
    Column("details", Words, nullable=False),  # JSON
    Column("hash", Words, nullable=False),
    Index("audit_by_patient", "patient_id", "number"),
    Index("audit_by_event", "event", "number"),
    Index(
        "audit_without_id",
        *("patient_id", "patient_name", "study_uid"),
        sqlite_where=_NO_PATIENT_ID,
        postgresql_where=_NO_PATIENT_ID,
    ),
)
