"""Rows for objects, and the work that waits on them."""

from collections.abc import Collection, Mapping
from typing import TypedDict, Unpack

from sqlalchemy import bindparam, exists, func, insert, select, update

from scintra.dicom.io.reading import DicomObject
from scintra.errors import UsageError
from scintra.store.catalog.keys import key_columns
from scintra.store.catalog.prepared import Prepared
from scintra.store.catalog.reading import CatalogConnection, reads
from scintra.store.catalog.rows import Description, ObjectRow, WaitingRow
from scintra.store.catalog.schema import expired_objects, objects, pending_deletes
from scintra.store.catalog.selecting import (
    OBJECTS,
    columns_for,
    first_from,
    object_columns,
    rows_from,
)
from scintra.store.catalog.states import Audience, ObjectState, Relation
from scintra.store.catalog.transaction import Transaction
from scintra.store.files.digests import StoredFile

PAGE = 64

_SET_WHEN_ADDED = [column for column in objects.c if column.name not in ("id", "origin", "arrived")]
_ADD = Prepared(insert(objects), (column.name for column in _SET_WHEN_ADDED))
_DEFAULTS = {c.name: None if c.nullable else c.type.python_type() for c in _SET_WHEN_ADDED}
_HAS_UID = objects.c.sop_uid == bindparam("uid")
_EARLIER_WITH_UID = Prepared(
    select(
        select(func.min(objects.c.id)).where(_HAS_UID).scalar_subquery(),
        exists().where(expired_objects.c.sop_uid == bindparam("uid")),
    )
)
_RESULT_WITH_UID = Prepared(
    OBJECTS.where(_HAS_UID, objects.c.source_id.is_not(None), objects.c.replaced_by.is_(None))
)
_BY_ID = OBJECTS.where(objects.c.id == bindparam("id"))
_WAITING = Prepared(
    select(*columns_for(WaitingRow, objects))
    .where(objects.c.fate == ObjectState.WAITING, objects.c.id > bindparam("after"))
    .where(objects.c.size <= bindparam("largest"))
    .order_by(objects.c.id)
    .limit(PAGE)
)
_CHANGE = update(objects).where(objects.c.id == bindparam("row"))
_CHANGE_WAITING = _CHANGE.where(objects.c.fate == ObjectState.WAITING)
_COUNT_ATTEMPT = Prepared(
    _CHANGE_WAITING.values(attempts=objects.c.attempts + 1).returning(*object_columns(objects))
)
_RECORD_OUTCOME = Prepared(
    _CHANGE_WAITING.where(
        objects.c.plan == bindparam("known_plan"), objects.c.file == bindparam("known_file")
    ),
    ("fate", "reason", "attempts"),
)


class ObjectValues(TypedDict, total=False):
    """The columns that are set as an object is worked on."""

    plan: str | None
    state: ObjectState
    reason: str | None
    attempts: int
    relation: Relation | None
    duplicate_of: int | None
    replaced_by: int | None
    audience: Audience | None
    committed: bool
    uids_by_patient: bool
    repaired_by_other: bool
    source_id: int


class NewObjectValues(ObjectValues, total=False):
    """With the columns that are set only once: on a received object, or on a result."""

    peer: str
    calling_ae: str
    called_ae: str
    source_study_uid: str
    label: str
    deidentified: bool


def describe(source: DicomObject, file: StoredFile) -> Description:
    return Description(
        file.key,
        file.size,
        file.sha256,
        file.checksum,
        source.syntax,
        **key_columns(source.dataset),
    )


def as_columns(values: Mapping[str, object]) -> dict[str, object]:
    columns = dict(values)
    if "state" in columns:
        columns["fate"] = columns.pop("state")
    return columns


def add_object(
    transaction: Transaction, description: Description, **values: Unpack[NewObjectValues]
) -> int:
    columns = _DEFAULTS | vars(description) | as_columns(values) | {"created": transaction.time}
    return _ADD.insert(transaction._connection, columns)


@reads
def earlier_with_uid(connection: CatalogConnection, sop_uid: str) -> tuple[int | None, bool]:
    """The first stored object with a UID, and whether there is any, stored or expired."""
    ((first, has_expired),) = _EARLIER_WITH_UID.rows(connection, {"uid": sop_uid})
    return first, bool(first or has_expired)


@reads
def result_with_uid(connection: CatalogConnection, sop_uid: str) -> ObjectRow | None:
    return first_from(ObjectRow, _RESULT_WITH_UID.rows(connection, {"uid": sop_uid}))


@reads
def results_of(connection: CatalogConnection, source_ids: Collection[int]) -> list[ObjectRow]:
    return rows_from(
        ObjectRow, connection.execute(OBJECTS.where(objects.c.source_id.in_(source_ids)))
    )


@reads
def get_object(connection: CatalogConnection, object_id: int | None) -> ObjectRow | None:
    return first_from(ObjectRow, connection.execute(_BY_ID, {"id": object_id}))


@reads
def require_object(connection: CatalogConnection, object_id: int | None) -> ObjectRow:
    if row := get_object(connection, object_id):
        return row
    raise UsageError(f"there is no object {object_id}; it may have been deleted")


@reads
def source_or_itself(connection: CatalogConnection, row: ObjectRow) -> ObjectRow:
    """A result's source, for as long as that is kept."""
    return (get_object(connection, row.source_id) if row.source_id else None) or row


@reads
def waiting_objects(
    connection: CatalogConnection, after: int, largest: int = 2**62
) -> list[WaitingRow]:
    return rows_from(WaitingRow, _WAITING.rows(connection, {"after": after, "largest": largest}))


def change_object(transaction: Transaction, object_id: int, **values: Unpack[ObjectValues]) -> None:
    transaction._connection.execute(_CHANGE, {"row": object_id, **as_columns(values)})


def replace_file(transaction: Transaction, object_id: int, description: Description) -> None:
    transaction._connection.execute(_CHANGE, {"row": object_id, **vars(description)})


def count_attempt(transaction: Transaction, object_id: int) -> ObjectRow | None:
    """Note that work starts, in case it kills the node. Gives the row, if it is still waiting."""
    return first_from(ObjectRow, _COUNT_ATTEMPT.rows(transaction._connection, {"row": object_id}))


def record_outcome(
    transaction: Transaction,
    row: ObjectRow,
    state: ObjectState,
    reason: str | None,
    attempts: int = 0,
) -> bool:
    """Set a waiting object's state. False if it no longer waits, or has another plan or file."""
    reason = reason and reason.replace("\0", " ")
    values = {"row": row.id, "fate": state.value, "reason": reason, "attempts": attempts}
    known = {"known_plan": row.plan, "known_file": row.file}
    return bool(_RECORD_OUTCOME.change(transaction._connection, values | known))


def set_waiting(transaction: Transaction, object_id: int) -> None:
    change_object(transaction, object_id, state=ObjectState.WAITING, reason=None, attempts=0)


@reads
def failed_objects(connection: CatalogConnection, ids: Collection[int]) -> list[ObjectRow]:
    """Those with the given ids or, with none given, all."""
    query = OBJECTS.where(objects.c.fate == ObjectState.FAILED)
    return rows_from(
        ObjectRow, connection.execute(query.where(objects.c.id.in_(ids)) if ids else query)
    )


def delete_file_later(transaction: Transaction, key: str) -> None:
    transaction._connection.execute(insert(pending_deletes), {"file": key})
