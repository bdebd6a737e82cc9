"""The catalog's tables. A change here needs a migration, and a test checks that they agree."""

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
    TextClause,
    UniqueConstraint,
    false,
    text,
)

from scintra.store.catalog import keys
from scintra.store.catalog.states import Audience, Commitment, DeliveryState, ObjectState, Relation

FORMAT_VERSION = "4"  # the newest migration

Id = BigInteger().with_variant(Integer, "sqlite")  # SQLite numbers only INTEGER keys by itself
# Compared byte by byte, as SQLite does, so that times sort and prefixes can use an index.
OrderedText = Text().with_variant(Text(collation="C"), "postgresql")


metadata = MetaData()

_SEARCHED_BY = ("study_uid", "patient_id", "name_key", "other_names", "study_date", "accession")
_NO_PATIENT_ID = text("patient_id = ''")
# A query must repeat one of these to use the index by origin.
NOT_PASSING_THROUGH = text("fate NOT IN ('waiting', 'done')")
NOT_DELIVERED = text("state != 'delivered'")


def _origin(table: str, rows: TextClause, *list_columns: str) -> list[Any]:
    """The columns and the index that origins.py fills."""
    return [
        *(Column(n, OrderedText, nullable=False, server_default="") for n in ("origin", "arrived")),
        Index(
            f"{table}_by_origin",
            *("origin", *list_columns, "arrived", "id"),
            sqlite_where=rows,
            postgresql_where=rows,
        ),
    ]


def _default_of(column: str) -> str | None:
    return "" if column in keys.LATER_COLUMNS else None


def _object_columns() -> list[Column[Any]]:
    return [
        Column("created", OrderedText, nullable=False),
        Column("file", OrderedText, nullable=False),
        Column("size", BigInteger, nullable=False),
        Column("sha256", OrderedText, nullable=False),
        Column("checksum", OrderedText, nullable=False, server_default=""),
        Column("syntax", OrderedText, nullable=False),
        *(
            Column(name, OrderedText, nullable=False, server_default=_default_of(name))
            for name in keys.COLUMNS
        ),
        # Set on only one of the rows that share a SOP Instance UID.
        Column("audience", OrderedText, info={"enum": Audience}),
        Column("committed", Boolean, nullable=False, server_default=false()),
        Column("replaced_by", Id),  # the later object with this UID that took its place
        # Results only.
        Column("source_id", Id),  # in objects or in expired_objects; no id is used twice
        Column("source_study_uid", OrderedText),
        Column("label", OrderedText),
        Column("deidentified", Boolean, nullable=False, server_default=false()),
        # Received objects only. The column "fate" holds the state; waiting rows are the work queue.
        Column("peer", OrderedText),
        Column("calling_ae", OrderedText),
        Column("called_ae", OrderedText),
        Column("plan", OrderedText),  # JSON: the actions of the rules that matched
        Column("fate", OrderedText, info={"enum": ObjectState}),
        Column("reason", OrderedText),
        Column("attempts", Integer, nullable=False, server_default="0"),
        # To duplicate_of. The first object with its SOP Instance UID has none.
        Column("relation", OrderedText, info={"enum": Relation}),
        # Another patient has used its UIDs, so its results' UIDs also depend on the patient.
        Column("uids_by_patient", Boolean, nullable=False, server_default=false()),
    ]


# One row for each file: an object as it was received, or a result.
objects = Table(
    "objects",
    metadata,
    Column("id", Id, primary_key=True),
    *_object_columns(),
    # An earlier row with this SOP Instance UID.
    Column("duplicate_of", Id, ForeignKey("objects.id")),
    # Another peer has repaired its file with other bytes, which its sender may not have.
    Column("repaired_by_other", Boolean, nullable=False, server_default=false()),
    *(
        Index(f"objects_by_{name}", name)
        for name in ("sop_uid", "series_uid", "created", *_SEARCHED_BY)
    ),
    *(
        Index(f"objects_by_{name}", name, sqlite_where=text(f"{name} IS NOT NULL"))
        for name in ("source_id", "source_study_uid", "duplicate_of")
    ),
    Index("objects_by_fate", "fate", "id"),
    *_origin("objects", NOT_PASSING_THROUGH, "fate"),
    sqlite_autoincrement=True,
)

# What retention has deleted, for as long as its source or one of its results is still stored.
expired_objects = Table(
    "expired_objects",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    *_object_columns(),
    Column("duplicate_of", Id),
    Column("expired", OrderedText, nullable=False),
    Column("deliveries", OrderedText, nullable=False),  # JSON: its rows from the deliveries table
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
    Column("destination", OrderedText, nullable=False),
    Column("created", OrderedText, nullable=False),
    Column("state", OrderedText, nullable=False, info={"enum": DeliveryState}),
    Column("reason", OrderedText),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("last_attempt", OrderedText),
    Column("commitment", OrderedText, info={"enum": Commitment}),  # none unless it is asked for
    Column("asked", OrderedText),
    # From the SOP Instance UID, so that a correction is never sent before what it corrects.
    Column("lane_key", Integer, nullable=False, server_default="0"),
    Column("wanted_by", Id),  # the received object whose plan asked for it; none if several did
    Index("deliveries_by_commitment", "commitment", "destination"),
    UniqueConstraint("object_id", "destination", name="one_delivery_each"),
    Index("deliveries_by_state", "state", "destination", "id"),
    *_origin("deliveries", NOT_DELIVERED, "state", "destination"),
    sqlite_autoincrement=True,
)

# A row while a destination can't be reached.
outages = Table(
    "outages",
    metadata,
    Column("destination", OrderedText, primary_key=True),
    Column("since", OrderedText, nullable=False),
    Column("reason", OrderedText, nullable=False),
)

# A row while something is wrong in a running node, for commands and other replicas to read.
troubles = Table(
    "troubles",
    metadata,
    Column("node", OrderedText, primary_key=True),
    Column("subject", OrderedText, primary_key=True),
    Column("since", OrderedText, nullable=False),
    Column("last_seen", OrderedText, nullable=False),
    Column("reason", OrderedText, nullable=False),
)

# The system behind each name that a config has had, so that its queue can follow a new name.
known_peers = Table(
    "known_peers",
    metadata,
    Column("name", OrderedText, primary_key=True),
    Column("ae_title", OrderedText, nullable=False),  # empty for a folder
    Column("address", OrderedText, nullable=False),  # host and port, or a folder's path
    Column("in_use", Boolean, nullable=False),  # by the config that was loaded last
    Column("mount_point", OrderedText),  # of the file system on which a folder was found
)

# A row while an administrator has paused a destination's deliveries.
pauses = Table(
    "pauses",
    metadata,
    Column("destination", OrderedText, primary_key=True),
    Column("since", OrderedText, nullable=False),
)

# Files whose rows are gone. Listed with that change, so that a crash can't leave them behind.
pending_deletes = Table("pending_deletes", metadata, Column("file", OrderedText, primary_key=True))

users = Table(
    "users",
    metadata,
    Column("name", OrderedText, primary_key=True),
    Column("role", OrderedText, nullable=False),
    Column("password_hash", OrderedText, nullable=False),
)

sessions = Table(
    "sessions",
    metadata,
    Column("token_hash", OrderedText, primary_key=True),
    Column("user_name", OrderedText, ForeignKey("users.name"), nullable=False),
    Column("created", OrderedText, nullable=False),
    Column("last_seen", OrderedText, nullable=False),
)

# Recent sign-ins that have not succeeded.
attempts = Table(
    "attempts",
    metadata,
    Column("id", Id, primary_key=True),
    Column("time", OrderedText, nullable=False),
    Column("name_hash", OrderedText, nullable=False),
    Column("address", OrderedText, nullable=False),
)

# Requests for commitment that the node has accepted and not yet reported on.
commitment_requests = Table(
    "commitment_requests",
    metadata,
    Column("id", Id, primary_key=True),
    Column("created", OrderedText, nullable=False),
    Column("peer", OrderedText, nullable=False),
    Column("called_ae", OrderedText, nullable=False),
    Column("uid", OrderedText, nullable=False),
    Column("refs", OrderedText, nullable=False),  # JSON: pairs of SOP class and instance
    # Who asked, since one peer entry can stand for many. Empty in requests from format 1.
    Column("calling_ae", OrderedText, nullable=False, server_default=""),
    Column("address", OrderedText, nullable=False, server_default=""),
)

fetches = Table(
    "fetches",
    metadata,
    Column("study_uid", OrderedText, primary_key=True),
    Column("peer", OrderedText, primary_key=True),
    Column("rule", OrderedText, primary_key=True),
    Column("action", OrderedText, nullable=False),  # JSON: the rule as it was
    Column("done", Boolean, nullable=False),
    Column("changed", OrderedText, nullable=False),
)

# One row: the number of the last audit record that the repository has.
audit_sent = Table(
    "audit_sent", metadata, Column("number", Id, primary_key=True, autoincrement=False)
)

audit = Table(
    "audit",
    metadata,
    Column("number", Id, primary_key=True, autoincrement=False),
    Column("time", OrderedText, nullable=False),
    Column("event", OrderedText, nullable=False),
    Column("peer", OrderedText, nullable=False),
    Column("patient_id", OrderedText, nullable=False),
    Column("patient_name", OrderedText, nullable=False),
    Column("study_uid", OrderedText, nullable=False),
    Column("sop_uid", OrderedText, nullable=False),
    Column("details", OrderedText, nullable=False),  # JSON
    Column("hash", OrderedText, nullable=False),
    Index("audit_by_patient", "patient_id", "number"),
    Index("audit_by_event", "event", "number"),
    Index(
        "audit_without_id",
        *("patient_id", "patient_name", "study_uid"),
        sqlite_where=_NO_PATIENT_ID,
        postgresql_where=_NO_PATIENT_ID,
    ),
)


def _text_columns(*names: str) -> list[Column[Any]]:
    return [Column(name, OrderedText, nullable=False) for name in names]


def _terms_table(name: str) -> Table:
    return Table(
        name,
        metadata,
        Column("block", Id, primary_key=True, autoincrement=False),
        Column("term", OrderedText, primary_key=True),
        Column("entry_id", Id, primary_key=True, autoincrement=False),
        Column("pairs", Id, primary_key=True, autoincrement=False),  # in the key, to be indexed
        sqlite_with_rowid=False,
    )


# The search index of the console, which maintenance/indexing.py derives from the tables above.
# One row for each patient's study that has an object, stored or expired.
studies = Table(
    "studies",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),  # new each time that it gets an object
    Column("last_object", Id, nullable=False),
    *_text_columns("received", "study_uid", "person", "patient_id", "patient_name"),
    *_text_columns("study_date", "accession", "study_description", "names", "ids"),
    Index("studies_by_uid", "study_uid"),
    Index("studies_by_date", "study_date", "id"),
)
study_terms = _terms_table("study_terms")

# One row for each patient's study in the audit trail, unless it has been purged.
trail_patients = Table(
    "trail_patients",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    *_text_columns("study_uid", "patient_id", "patient_name", "names", "ids"),
    Index("trail_patients_by_study", "study_uid"),
)
trail_patient_terms = _terms_table("trail_patient_terms")

# For each of those two, the last object or record that it has taken in.
indexed_up_to = Table(
    "indexed_up_to",
    metadata,
    Column("name", OrderedText, primary_key=True),
    Column("number", Id, nullable=False),
)
