"""Erase a patient or a study that should never have been sent, with all that was made from it."""

import json
from collections.abc import Collection, Iterator

from sqlalchemy import ColumnElement, Table, delete, or_, select, union_all, update

from scintra.store.audit_records import Event
from scintra.store.catalog import deliveries, expired, trail_index, versions
from scintra.store.catalog.database import is_sqlite
from scintra.store.catalog.reading import CatalogConnection, connect, reads
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.schema import expired_objects, fetches, objects
from scintra.store.catalog.selecting import OBJECTS, rows_from
from scintra.store.catalog.states import DeliveryState, ObjectState, Relation
from scintra.store.catalog.transaction import Transaction
from scintra.store.maintenance.deletion import delete_objects, delete_pending_files
from scintra.store.store import Store


@reads
def objects_to_purge(
    connection: CatalogConnection, patient_id: str | None, study_uid: str | None
) -> list[ObjectRow]:
    """An expired original still leads to its results, which may no longer name the patient."""
    if not (patient_id or study_uid):
        return []

    def named(table: Table) -> Iterator[ColumnElement[bool]]:
        if patient_id:
            yield table.c.patient_id == patient_id
        if study_uid:
            yield or_(table.c.study_uid == study_uid, table.c.source_study_uid == study_uid)

    tables = objects, expired_objects
    chosen = select(union_all(*(select(t.c.id).where(*named(t)) for t in tables)).cte())
    # By UID, so as to find a result that a destination has sent back, too.
    results = union_all(
        *(select(*t.c["sop_uid", "patient_id"]).where(t.c.source_id.in_(chosen)) for t in tables)
    ).subquery()
    ids = select(objects.c.id)
    is_result = objects.c.sop_uid == results.c.sop_uid, objects.c.patient_id == results.c.patient_id
    family = select(union_all(ids.where(objects.c.id.in_(chosen)), ids.where(*is_result)).cte())
    # What shares only a UID with these, or has yet to be compared, may be another patient's.
    repeats = ids.where(objects.c.duplicate_of.in_(family), objects.c.relation == Relation.REPEAT)
    query = OBJECTS.where(objects.c.id.in_(union_all(family, repeats))).order_by(objects.c.id)
    return rows_from(ObjectRow, connection.execute(query))


@reads
def destinations_with_copies(
    connection: CatalogConnection, rows: Collection[ObjectRow]
) -> set[str]:
    """Where these objects were delivered, and the originals and results of theirs that expired."""
    sent = [
        (d.destination, d.state) for r in rows for d in deliveries.of_objects(connection, [r.id])
    ]
    for source in {row.source_id or row.id for row in rows}:
        related = (expired_objects.c.id == source) | (expired_objects.c.source_id == source)
        for kept in connection.scalars(select(expired_objects.c.deliveries).where(related)):
            sent += [(d["destination"], d["state"]) for d in json.loads(kept)]
    return {destination for destination, state in sent if state == DeliveryState.DELIVERED}


def purge(
    store: Store, user: str, patient_id: str | None, study_uid: str | None, **details: str
) -> int:
    def change(transaction: Transaction) -> int:
        rows = objects_to_purge(transaction, patient_id, study_uid)
        _detach(transaction._connection, rows)
        delete_objects(transaction, rows, Event.PURGED, user=user, **details)
        expired.forget_finished(transaction._connection, rows)
        trail_index.forget(transaction._connection, rows, patient_id, study_uid)
        for sop_uid in {row.sop_uid for row in rows}:
            versions.keep_one_visible(transaction, sop_uid)
        return len(rows)

    purged = store.commit(change)
    delete_pending_files(store)
    with connect(store) as connection:
        if is_sqlite(connection.raw):  # its log holds earlier forms of the pages
            connection.raw.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    return purged


def _detach(connection: CatalogConnection, rows: Collection[ObjectRow]) -> None:
    for row in rows:
        reason = f"it has the SOP Instance UID of object {row.id}, which was purged"
        left_behind = update(objects).where(
            objects.c.duplicate_of == row.id,
            objects.c.relation.in_((Relation.UNCHECKED, Relation.CONFLICT)),
        )
        in_conflict = {
            "relation": Relation.CONFLICT,
            "fate": ObjectState.CONFLICT,
            "reason": reason,
        }
        connection.execute(left_behind.values(in_conflict))
        connection.execute(delete(fetches).filter_by(study_uid=row.study_uid))
