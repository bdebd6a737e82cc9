"""Rows for objects, and the work that waits on them."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Row, bindparam, exists, func, insert, select, update

from scintra.dicom.io.reading import DicomObject
from scintra.errors import UsageError
from scintra.store.catalog.keys import key_columns
from scintra.store.catalog.schema import ObjectState, expired_objects, objects
from scintra.store.catalog.writer import Transaction
from scintra.store.files.local import StoredFile

ObjectRow = Row[*tuple[Any, ...]]

PAGE = 64

_ADD = insert(objects)
_HAS_UID = objects.c.sop_uid == bindparam("uid")
_EARLIER_WITH_UID = select(
    select(func.min(objects.c.id)).where(_HAS_UID).scalar_subquery(),
    exists().where(expired_objects.c.sop_uid == bindparam("uid")),
)
_RESULT_WITH_UID = select(objects).where(
    _HAS_UID, objects.c.source_id.is_not(None), objects.c.replaced_by.is_(None)
)
_BY_ID = select(objects).where(objects.c.id == bindparam("id"))
_WAITING = (
    select(objects)
    .where(objects.c.fate == ObjectState.WAITING, objects.c.id > bindparam("after"))
    .where(objects.c.size <= bindparam("largest"))
    .order_by(objects.c.id)
    .limit(PAGE)
)
_CHANGE = update(objects).where(objects.c.id == bindparam("row"))
_CHANGE_WAITING = _CHANGE.where(objects.c.fate == ObjectState.WAITING)
_COUNT_ATTEMPT = _CHANGE_WAITING.values(attempts=objects.c.attempts + 1).returning(objects)
_CONCLUDE = _CHANGE_WAITING.where(
    objects.c.plan == bindparam("known_plan"), objects.c.file == bindparam("known_file")
)


class Description(dict[str, Any]):
    """The columns that come from an object and its file, read as a row's would be."""

    @classmethod
    def of(cls, source: DicomObject, file: StoredFile) -> "Description":
        found = {
            "file": file.key,
            "size": file.size,
            "sha256": file.sha256,
            "syntax": source.syntax,
        }
        return cls(found | key_columns(source.dataset))

    def __getattr__(self, column: str) -> Any:
        if column not in self:
            raise AttributeError(column)
        return self[column]


def add_object(transaction: Transaction, description: Description, **columns: object) -> int:
    values = description | columns | {"created": transaction.time}
    key = transaction.connection.execute(_ADD, values).inserted_primary_key
    assert key is not None
    return int(key[0])


def earlier_with_uid(connection: Connection, sop_uid: str) -> tuple[int | None, bool]:
    """The first stored object with a UID, and whether there is any, stored or expired."""
    first, has_expired = connection.execute(_EARLIER_WITH_UID, {"uid": sop_uid}).one()
    return first, bool(first or has_expired)


def result_with_uid(connection: Connection, sop_uid: str) -> ObjectRow | None:
    return connection.execute(_RESULT_WITH_UID, {"uid": sop_uid}).first()


def results_of(connection: Connection, source_ids: Collection[int]) -> list[ObjectRow]:
    return list(connection.execute(select(objects).where(objects.c.source_id.in_(source_ids))))


def get_object(connection: Connection, object_id: int) -> ObjectRow | None:
    return connection.execute(_BY_ID, {"id": object_id}).first()


def named_object(connection: Connection, object_id: int) -> ObjectRow:
    if row := get_object(connection, object_id):
        return row
    raise UsageError(f"there is no object {object_id}; it may have been deleted")


def source_or_itself(connection: Connection, row: ObjectRow) -> ObjectRow:
    """A result's source, for as long as that is kept."""
    return (get_object(connection, row.source_id) if row.source_id else None) or row


def waiting_objects(connection: Connection, after: int, largest: int = 2**62) -> list[ObjectRow]:
    return list(connection.execute(_WAITING, {"after": after, "largest": largest}))


def change_object(transaction: Transaction, object_id: int, **columns: object) -> None:
    transaction.connection.execute(_CHANGE, {"row": object_id, **columns})


def count_attempt(object_id: int, transaction: Transaction) -> ObjectRow | None:
    """Note that work starts, in case it kills the node. Gives the row, if it is still waiting."""
    return transaction.connection.execute(_COUNT_ATTEMPT, {"row": object_id}).first()


def conclude(
    transaction: Transaction,
    row: ObjectRow,
    fate: ObjectState,
    reason: str | None,
    attempts: int = 0,
) -> bool:
    """Set a waiting object's fate. False if it no longer waits, or has another plan or file."""
    reason = reason and reason.replace("\0", " ")
    values = {"row": row.id, "fate": fate.value, "reason": reason, "attempts": attempts}
    known = {"known_plan": row.plan, "known_file": row.file}
    return bool(transaction.connection.execute(_CONCLUDE, values | known).rowcount)


def set_waiting(transaction: Transaction, object_id: int, **columns: object) -> None:
    change_object(
        transaction, object_id, fate=ObjectState.WAITING, reason=None, attempts=0, **columns
    )


def failed_objects(connection: Connection, ids: Collection[int]) -> list[ObjectRow]:
    """Those with the given ids or, with none given, all."""
    query = select(objects).where(objects.c.fate == ObjectState.FAILED)
    return list(connection.execute(query.where(objects.c.id.in_(ids)) if ids else query))
