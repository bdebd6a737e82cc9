"""The one way in which objects are deleted: rows and records first, and then the files."""

from collections.abc import Sequence

from sqlalchemy import delete, select, update

from scintra.store.audit_records import Event, Subject
from scintra.store.catalog.deliveries import note_shared_uid
from scintra.store.catalog.object_rows import delete_file_later
from scintra.store.catalog.reading import connect
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.schema import deliveries, objects, pending_deletes
from scintra.store.catalog.transaction import Transaction
from scintra.store.store import Store

_BATCH_SIZE = 500


def delete_objects(
    transaction: Transaction, rows: Sequence[ObjectRow], event: Event, **details: object
) -> None:
    connection = transaction._connection
    for row in rows:
        if not row.source_id:
            note_shared_uid(connection, row.id, row.sop_uid)
        connection.execute(update(objects).filter_by(duplicate_of=row.id).values(duplicate_of=None))
        connection.execute(delete(deliveries).filter_by(object_id=row.id))
        connection.execute(delete(objects).filter_by(id=row.id))
        delete_file_later(transaction, row.file)
        transaction.audit(event, Subject.of(row), object=row.id, sha256=row.sha256, **details)


def delete_pending_files(store: Store) -> None:
    while keys := _pending_files(store):
        for key in keys:
            store.files.delete(key)
        forget = delete(pending_deletes).where(pending_deletes.c.file.in_(keys))
        store.commit(lambda t: t._connection.execute(forget).close())  # noqa: B023


def _pending_files(store: Store) -> Sequence[str]:
    with connect(store) as connection:
        return connection.scalars(select(pending_deletes.c.file).limit(_BATCH_SIZE)).all()
