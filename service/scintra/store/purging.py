"""Erase a patient or a study that should never have been sent, with all that was made from it."""

from collections.abc import Collection

from sqlalchemy import Connection, delete, or_, select, update

from scintra.store.audit import Event
from scintra.store.catalog import ObjectRow
from scintra.store.database import is_sqlite
from scintra.store.deletion import delete_objects, sweep_files
from scintra.store.schema import SETTLED, Fate, fetches, objects
from scintra.store.store import Store
from scintra.store.writer import Transaction


def concerned(
    connection: Connection, patient_id: str | None, study_uid: str | None
) -> list[ObjectRow]:
    named = [objects.c.patient_id == patient_id] if patient_id else []
    if study_uid:
        named.append(or_(objects.c.study_uid == study_uid, objects.c.source_study_uid == study_uid))
    if not named:
        return []
    chosen = select(objects.c.id).where(*named)
    family = chosen.union(select(objects.c.id).where(objects.c.source_id.in_(chosen)))
    # What shares only a UID with these, or has yet to be compared, may be another patient's.
    repeats = objects.c.twin_id.in_(family) & objects.c.fate.in_(SETTLED)
    query = select(objects).where(objects.c.id.in_(family) | repeats).order_by(objects.c.id)
    return list(connection.execute(query))


def purge(store: Store, user: str, patient_id: str | None, study_uid: str | None) -> int:
    def change(transaction: Transaction) -> int:
        rows = concerned(transaction.connection, patient_id, study_uid)
        _detach(transaction.connection, rows)
        delete_objects(transaction, rows, Event.PURGED, user=user)
        return len(rows)

    purged = store.writer.commit(change)
    sweep_files(store)
    with store.engine.connect() as connection:
        if is_sqlite(connection):  # its log holds earlier forms of the pages
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    return purged


def _detach(connection: Connection, rows: Collection[ObjectRow]) -> None:
    for row in rows:
        reason = f"it has the SOP Instance UID of object {row.id}, which was purged"
        orphans = update(objects).filter_by(twin_id=row.id)
        connection.execute(orphans.values(twin_id=None, fate=Fate.CONFLICT, reason=reason))
        connection.execute(delete(fetches).filter_by(study_uid=row.study_uid))
