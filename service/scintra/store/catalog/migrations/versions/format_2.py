"""Format 2: corrections, expired objects, peers that are renamed, and the node's health."""

import json
import unicodedata
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _rename()
    _add_columns()
    _add_tables()
    _fill_relations()
    _fill_deliveries()
    _fill_from_derivations()
    _skip_used_numbers()


def _rename() -> None:
    op.rename_table("doomed_files", "pending_deletes")
    op.drop_index("objects_by_twin_id", "objects")
    op.alter_column("objects", "twin_id", new_column_name="duplicate_of")
    is_set = sa.text("duplicate_of IS NOT NULL")
    op.create_index("objects_by_duplicate_of", "objects", ["duplicate_of"], sqlite_where=is_set)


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
    for name in (
        *("source_id", "sop_uid", "study_uid", "patient_id"),
        *("name_key", "other_names", "study_date", "accession"),
    ):
        op.create_index(f"expired_objects_by_{name}", "expired_objects", [name])
    no_id = sa.text("patient_id = ''")
    op.create_index(
        "audit_without_id",
        "audit",
        ["patient_id", "patient_name", "study_uid"],
        sqlite_where=no_id,
        postgresql_where=no_id,
    )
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
        sa.Column("in_use", sa.Boolean(), nullable=False),
        sa.Column("mount_point", TEXT),
    )


def _fill_relations() -> None:
    """Format 1 compared fewer attributes, so only identical bytes prove a repeat."""
    op.execute("""
        UPDATE objects SET relation = CASE
            WHEN fate = 'conflict' THEN 'conflict'
            WHEN fate IN ('waiting', 'failed') THEN 'unchecked'
            WHEN sha256 = (SELECT sha256 FROM objects other WHERE other.id = objects.duplicate_of)
                THEN 'repeat'
            ELSE 'unchecked' END
        WHERE duplicate_of IS NOT NULL OR fate = 'conflict'
    """)
    # Settling a conflict cut the link, and only the audit trail has the decision.
    objects, connection = _table("objects"), op.get_bind()
    for record, details in _records("settled"):
        earlier = objects.c.sop_uid == record.sop_uid, objects.c.id < details["object"]
        connection.execute(
            sa.update(objects)
            .filter_by(id=details["object"], sop_uid=record.sop_uid)
            .values(
                relation="kept" if details["keep"] == "both" else "set-aside",
                duplicate_of=connection.scalar(
                    sa.select(sa.func.min(objects.c.id)).where(*earlier)
                ),
            )
        )


def _fill_deliveries() -> None:
    op.execute("""
        UPDATE deliveries SET lane_key = id % 1000000, wanted_by = (
            SELECT coalesce(source_id, id) FROM objects WHERE objects.id = deliveries.object_id
        ) WHERE state != 'delivered'
    """)


def _fill_from_derivations() -> None:
    """Mark de-identified results, and remember each expired original that has a stored result."""
    objects, expired, connection = _table("objects"), _table("expired_objects"), op.get_bind()
    results = sa.select(objects.c.id, objects.c.sha256).where(objects.c.source_id.is_not(None))
    stored = {(number, sha256) for number, sha256 in connection.execute(results)}
    known = set(connection.scalars(sa.select(objects.c.id)))
    blank = {c.name: "" for c in expired.c if isinstance(c.type, sa.Text) and not c.nullable}
    for record, details in _records("derived"):
        if (details["result"], details["result_sha256"]) not in stored:
            continue
        if details["recipe"].get("deidentify"):
            its_row = sa.update(objects).filter_by(id=details["result"])
            connection.execute(its_row.values(deidentified=True))
        if details["object"] not in known:
            known.add(details["object"])
            main_name, *other_names = _name_groups(record.patient_name)
            subject = ("patient_id", "patient_name", "study_uid", "sop_uid")
            row = blank | {name: getattr(record, name) for name in subject}
            row |= {"id": details["object"], "sha256": details["source_sha256"], "size": 0}
            row |= {"created": record.time, "expired": record.time, "deliveries": "[]"}
            row |= {"fate": "done", "name_key": main_name}
            row |= {"other_names": f"={'='.join(other_names)}=" if other_names else ""}
            connection.execute(sa.insert(expired), row)


def _name_groups(name: str) -> list[str]:
    """A copy of keys.name_groups as of this format, because a migration must never change."""
    folded = unicodedata.normalize("NFKC", name).lower()
    folded = folded.replace("ς", "\N{GREEK SMALL LETTER SIGMA}")
    return [group.rstrip("^ ") for group in folded.rstrip("^= ").split("=")]


def _skip_used_numbers() -> None:
    """A format 1 backup forgot the numbers of deleted objects, which the audit trail still has."""
    deleted = (details["object"] for _, details in _records("purged", "expired"))
    if not (highest := max(deleted, default=0)):
        return
    connection, values = op.get_bind(), {"highest": highest}
    if connection.dialect.name == "sqlite":
        its_row = "FROM sqlite_sequence WHERE name = 'objects'"
        values["highest"] = max(highest, connection.scalar(sa.text(f"SELECT seq {its_row}")) or 0)
        op.execute(f"DELETE {its_row}")
        change = "INSERT INTO sqlite_sequence VALUES ('objects', :highest)"
    else:
        sequence = "pg_get_serial_sequence('objects', 'id')"
        change = f"SELECT setval({sequence}, greatest(:highest, nextval({sequence}) - 1))"
    connection.execute(sa.text(change), values)


def _records(*events: str) -> Iterator[tuple[Any, Any]]:
    audit, after = _table("audit"), 0
    query = sa.select(audit).where(audit.c.event.in_(events)).order_by(audit.c.number).limit(5000)
    while rows := op.get_bind().execute(query.where(audit.c.number > after)).all():
        yield from ((row, json.loads(row.details)) for row in rows)
        after = rows[-1].number


def _table(name: str) -> Any:
    return sa.Table(name, sa.MetaData(), autoload_with=op.get_bind())
