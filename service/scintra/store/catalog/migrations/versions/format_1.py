"""Format 1: objects, deliveries, the audit trail and the console's users."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "attempts",
        sa.Column("id", ID, primary_key=True),
        sa.Column("time", TEXT, nullable=False),
        sa.Column("name_hash", TEXT, nullable=False),
        sa.Column("address", TEXT, nullable=False),
    )
    op.create_table(
        "audit",
        sa.Column("number", ID, primary_key=True, autoincrement=False),
        sa.Column("time", TEXT, nullable=False),
        sa.Column("event", TEXT, nullable=False),
        sa.Column("peer", TEXT, nullable=False),
        sa.Column("patient_id", TEXT, nullable=False),
        sa.Column("patient_name", TEXT, nullable=False),
        sa.Column("study_uid", TEXT, nullable=False),
        sa.Column("sop_uid", TEXT, nullable=False),
        sa.Column("details", TEXT, nullable=False),
        sa.Column("hash", TEXT, nullable=False),
    )
    op.create_index("audit_by_event", "audit", ["event", "number"])
    op.create_index("audit_by_patient", "audit", ["patient_id", "number"])
    op.create_table(
        "audit_sent",
        sa.Column("number", ID, primary_key=True, autoincrement=False),
    )
    op.create_table(
        "commitment_requests",
        sa.Column("id", ID, primary_key=True),
        sa.Column("created", TEXT, nullable=False),
        sa.Column("peer", TEXT, nullable=False),
        sa.Column("called_ae", TEXT, nullable=False),
        sa.Column("uid", TEXT, nullable=False),
        sa.Column("refs", TEXT, nullable=False),
    )
    op.create_table(
        "doomed_files",
        sa.Column("file", TEXT, primary_key=True),
    )
    op.create_table(
        "fetches",
        sa.Column("study_uid", TEXT, primary_key=True),
        sa.Column("peer", TEXT, primary_key=True),
        sa.Column("rule", TEXT, primary_key=True),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("done", sa.Boolean(), nullable=False),
        sa.Column("changed", TEXT, nullable=False),
    )
    op.create_table(
        "objects",
        sa.Column("id", ID, primary_key=True),
        sa.Column("created", TEXT, nullable=False),
        sa.Column("file", TEXT, nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("sha256", TEXT, nullable=False),
        sa.Column("syntax", TEXT, nullable=False),
        sa.Column("patient_id", TEXT, nullable=False),
        sa.Column("patient_name", TEXT, nullable=False),
        sa.Column("birth_date", TEXT, nullable=False),
        sa.Column("sex", TEXT, nullable=False),
        sa.Column("study_uid", TEXT, nullable=False),
        sa.Column("study_date", TEXT, nullable=False),
        sa.Column("study_time", TEXT, nullable=False),
        sa.Column("accession", TEXT, nullable=False),
        sa.Column("study_id", TEXT, nullable=False),
        sa.Column("study_description", TEXT, nullable=False),
        sa.Column("referrer", TEXT, nullable=False),
        sa.Column("series_uid", TEXT, nullable=False),
        sa.Column("modality", TEXT, nullable=False),
        sa.Column("series_number", TEXT, nullable=False),
        sa.Column("series_description", TEXT, nullable=False),
        sa.Column("series_date", TEXT, nullable=False),
        sa.Column("series_time", TEXT, nullable=False),
        sa.Column("body_part", TEXT, nullable=False),
        sa.Column("sop_uid", TEXT, nullable=False),
        sa.Column("sop_class", TEXT, nullable=False),
        sa.Column("instance_number", TEXT, nullable=False),
        sa.Column("image_type", TEXT, nullable=False),
        sa.Column("image_id", TEXT, nullable=False),
        sa.Column("frames", TEXT, nullable=False),
        sa.Column("name_key", TEXT, nullable=False),
        sa.Column("other_names", TEXT, nullable=False),
        sa.Column("referrer_key", TEXT, nullable=False),
        sa.Column("audience", TEXT),
        sa.Column("committed", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("source_id", ID),
        sa.Column("source_study_uid", TEXT),
        sa.Column("label", TEXT),
        sa.Column("peer", TEXT),
        sa.Column("calling_ae", TEXT),
        sa.Column("called_ae", TEXT),
        sa.Column("plan", TEXT),
        sa.Column("fate", TEXT),
        sa.Column("reason", TEXT),
        sa.Column("attempts", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("twin_id", ID, sa.ForeignKey("objects.id")),
        sqlite_autoincrement=True,
    )
    op.create_index("objects_by_accession", "objects", ["accession"])
    op.create_index("objects_by_created", "objects", ["created"])
    op.create_index("objects_by_fate", "objects", ["fate", "id"])
    op.create_index("objects_by_name_key", "objects", ["name_key"])
    op.create_index("objects_by_other_names", "objects", ["other_names"])
    op.create_index("objects_by_patient_id", "objects", ["patient_id"])
    op.create_index("objects_by_series_uid", "objects", ["series_uid"])
    op.create_index("objects_by_sop_uid", "objects", ["sop_uid"])
    op.create_index(
        "objects_by_source_id",
        "objects",
        ["source_id"],
        sqlite_where=sa.text("source_id IS NOT NULL"),
    )
    op.create_index(
        "objects_by_source_study_uid",
        "objects",
        ["source_study_uid"],
        sqlite_where=sa.text("source_study_uid IS NOT NULL"),
    )
    op.create_index("objects_by_study_date", "objects", ["study_date"])
    op.create_index("objects_by_study_uid", "objects", ["study_uid"])
    op.create_index(
        "objects_by_twin_id", "objects", ["twin_id"], sqlite_where=sa.text("twin_id IS NOT NULL")
    )
    op.create_table(
        "outages",
        sa.Column("destination", TEXT, primary_key=True),
        sa.Column("since", TEXT, nullable=False),
        sa.Column("reason", TEXT, nullable=False),
    )
    op.create_table(
        "pauses",
        sa.Column("destination", TEXT, primary_key=True),
        sa.Column("since", TEXT, nullable=False),
    )
    op.create_table(
        "users",
        sa.Column("name", TEXT, primary_key=True),
        sa.Column("role", TEXT, nullable=False),
        sa.Column("password_hash", TEXT, nullable=False),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", ID, primary_key=True),
        sa.Column("object_id", ID, sa.ForeignKey("objects.id"), nullable=False),
        sa.Column("destination", TEXT, nullable=False),
        sa.Column("created", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("reason", TEXT),
        sa.Column("attempts", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("last_attempt", TEXT),
        sa.Column("commitment", TEXT),
        sa.Column("asked", TEXT),
        sa.UniqueConstraint("object_id", "destination", name="one_delivery_each"),
        sqlite_autoincrement=True,
    )
    op.create_index("deliveries_by_commitment", "deliveries", ["commitment", "destination"])
    op.create_index("deliveries_by_state", "deliveries", ["state", "destination", "id"])
    op.create_table(
        "sessions",
        sa.Column("token_hash", TEXT, primary_key=True),
        sa.Column("user_name", TEXT, sa.ForeignKey("users.name"), nullable=False),
        sa.Column("created", TEXT, nullable=False),
        sa.Column("last_seen", TEXT, nullable=False),
    )
