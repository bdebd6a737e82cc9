"""Format 2: corrections, expired objects, peers that are renamed, and the node's health."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _add_columns()
    _add_tables()


def _add_columns() -> None:
    for table, column in (
        ("objects", sa.Column("replaced_by", ID)),
        ("objects", _flag("deidentified")),
        ("objects", sa.Column("relation", TEXT)),
        ("objects", _flag("uids_by_patient")),
        ("deliveries", sa.Column("lane_key", sa.Integer(), nullable=False, server_default="0")),
        ("deliveries", sa.Column("wanted_by", ID)),
        ("commitment_requests", sa.Column("calling_ae", TEXT, nullable=False, server_default="")),
        ("commitment_requests", sa.Column("address", TEXT, nullable=False, server_default="")),
    ):
        op.add_column(table, column)


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())


def _add_tables() -> None:
    like_objects = (
        sa.Column(
            column.name,
            TEXT if isinstance(column.type, sa.Text) else column.type,
            nullable=column.nullable,
            server_default=column.server_default and column.server_default.arg,
        )
        for column in _table("objects").c
        if column.name != "id"
    )
    op.create_table(
        "expired_objects",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        *like_objects,
        sa.Column("expired", TEXT, nullable=False),
        sa.Column("deliveries", TEXT, nullable=False),
    )
    for name in ("source_id", "twin_id", "study_uid", "patient_id", "name_key"):
        op.create_index(f"expired_objects_by_{name}", "expired_objects", [name])
    op.create_table(
        "troubles",
        sa.Column("node", TEXT, primary_key=True),
        sa.Column("subject", TEXT, primary_key=True),
        sa.Column("since", TEXT, nullable=False),
        sa.Column("last_seen", TEXT, nullable=False),
        sa.Column("reason", TEXT, nullable=False),
    )
    op.create_table(
        "known_peers",
        sa.Column("name", TEXT, primary_key=True),
        sa.Column("ae_title", TEXT, nullable=False),
        sa.Column("address", TEXT, nullable=False),
        sa.Column("mount_point", TEXT),
    )


def _table(name: str) -> Any:
    return sa.Table(name, sa.MetaData(), autoload_with=op.get_bind())
