"""The catalog's tables. A change here needs a migration, and a test holds the two together."""

from enum import StrEnum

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
)

from scintra.store import keys

FORMAT_VERSION = "1"  # the newest migration

Id = BigInteger().with_variant(Integer, "sqlite")  # SQLite numbers only INTEGER keys by itself


class Fate(StrEnum):
    WAITING = "waiting"
    DONE = "done"
    REFUSED = "refused"
    UNROUTED = "unrouted"
    CONFLICT = "conflict"
    FAILED = "failed"


class DeliveryState(StrEnum):
    WAITING = "waiting"
    DELIVERED = "delivered"
    FAILED = "failed"


class Audience(StrEnum):
    """Which peers may find and retrieve an object."""

    ALL = "all"
    ORIGINALS = "originals"


class Commitment(StrEnum):
    AWAITED = "awaited"
    GIVEN = "given"


metadata = MetaData()

# One row for each file: an object as it was received, or a result.
objects = Table(
    "objects",
    metadata,
    Column("id", Id, primary_key=True),
    Column("created", Text, nullable=False),
    Column("file", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("syntax", Text, nullable=False),
    *(Column(name, Text, nullable=False) for name in keys.COLUMNS),
    Column("audience", Text),  # none for repeats and conflicts
    Column("committed", Boolean, nullable=False, server_default=false()),
    # Results only.
    Column("source_id", Id, ForeignKey("objects.id")),
    Column("label", Text),
    # Received objects only. A row whose fate is "waiting" is the work queue's entry.
    Column("peer", Text),
    Column("calling_ae", Text),
    Column("called_ae", Text),
    Column("plan", Text),  # JSON: the actions of the rules that matched
    Column("fate", Text),
    Column("reason", Text),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("twin_id", Id, ForeignKey("objects.id")),  # the first row with this SOP Instance UID
    *(
        Index(f"objects_by_{name}", name)
        for name in (
            "sop_uid",
            "series_uid",
            "study_uid",
            "patient_id",
            "name_key",
            "other_names",
            "study_date",
            "accession",
        )
    ),
    Index("objects_by_fate", "fate", "id"),
    sqlite_autoincrement=True,
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Id, primary_key=True),
    Column("object_id", Id, ForeignKey("objects.id"), nullable=False),
    Column("destination", Text, nullable=False),
    Column("created", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("last_attempt", Text),
    Column("commitment", Text),  # none unless the destination is asked for it
    Column("asked", Text),
    Index("deliveries_by_commitment", "commitment", "destination"),
    UniqueConstraint("object_id", "destination", name="one_delivery_each"),
    Index("deliveries_by_state", "state", "destination", "id"),
    sqlite_autoincrement=True,
)

# A row while a destination can't be reached.
outages = Table(
    "outages",
    metadata,
    Column("destination", Text, primary_key=True),
    Column("since", Text, nullable=False),
    Column("reason", Text, nullable=False),
)

# Requests for commitment that the node has accepted and not yet reported on.
commitment_requests = Table(
    "commitment_requests",
    metadata,
    Column("id", Id, primary_key=True),
    Column("created", Text, nullable=False),
    Column("peer", Text, nullable=False),
    Column("called_ae", Text, nullable=False),
    Column("uid", Text, nullable=False),
    Column("refs", Text, nullable=False),  # JSON: pairs of SOP class and instance
)

fetches = Table(
    "fetches",
    metadata,
    Column("study_uid", Text, primary_key=True),
    Column("peer", Text, primary_key=True),
    Column("rule", Text, primary_key=True),
    Column("action", Text, nullable=False),  # JSON: the rule as it stood
    Column("done", Boolean, nullable=False),
    Column("changed", Text, nullable=False),
)

# One row: the number of the last audit record that the repository has.
audit_sent = Table(
    "audit_sent", metadata, Column("number", Id, primary_key=True, autoincrement=False)
)

audit = Table(
    "audit",
    metadata,
    Column("number", Id, primary_key=True, autoincrement=False),
    Column("time", Text, nullable=False),
    Column("event", Text, nullable=False),
    Column("peer", Text, nullable=False),
    Column("patient_id", Text, nullable=False),
    Column("patient_name", Text, nullable=False),
    Column("study_uid", Text, nullable=False),
    Column("sop_uid", Text, nullable=False),
    Column("details", Text, nullable=False),  # JSON
    Column("hash", Text, nullable=False),
)
