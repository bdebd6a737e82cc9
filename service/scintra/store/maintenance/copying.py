"""Copy a whole store into an empty one: to back it up, to restore it, or to move it."""

from dataclasses import dataclass
from functools import partial

from sqlalchemy import insert, select

from scintra.errors import UsageError
from scintra.store.audit_records import Event
from scintra.store.catalog import audit_rows
from scintra.store.catalog.database import begin_snapshot
from scintra.store.catalog.reading import CatalogConnection, connect
from scintra.store.catalog.rows import FileRow
from scintra.store.catalog.schema import attempts, metadata, sessions, troubles
from scintra.store.catalog.selecting import rows_from
from scintra.store.catalog.transaction import Transaction
from scintra.store.maintenance import unfinished
from scintra.store.maintenance.id_counters import copy_counter
from scintra.store.maintenance.verifying import FILES, faults_among, still_listed
from scintra.store.store import Store
from scintra.system.files import read_chunks
from scintra.system.progress import ShowProgress


@dataclass(frozen=True)
class CopyResult:
    objects: int
    faults: dict[int, str]  # by object


def copy_store(
    source: Store, target: Store, user: str, watch: ShowProgress, **details: str
) -> CopyResult:
    """The catalog is copied last and at once, so an interrupted copy can be run again."""
    mark = unfinished.mark_file(target.folder)
    if audit_rows.read_head(target).number:
        mark.unlink(missing_ok=True)
        raise UsageError(f"the store of {target.folder} is not empty, and was left as it is")
    target.commit(lambda t: unfinished.mark_catalog(t._connection))
    source.commit(lambda t: t.audit(Event.COPIED, into=str(target.folder), user=user, **details))
    copied: set[str] = set()
    with connect(source) as snapshot:
        while True:
            begin_snapshot(snapshot.raw)
            rows = rows_from(FileRow, snapshot.execute(FILES))
            pending = [row for row in rows if row.file not in copied]
            faults = faults_among(pending, partial(_copy_file, source, target), watch)
            copied.update(row.file for row in pending if row.id not in faults)
            if faults == still_listed(source, faults):  # else some were deleted as we copied
                break
        for key in copied - {row.file for row in rows}:
            target.files.delete(key)
        target.commit(partial(_copy_tables, snapshot))
    mark.unlink(missing_ok=True)
    return CopyResult(len(rows), faults)


def _copy_file(source: Store, target: Store, row: FileRow) -> str | None:
    if not target.files.fault_in(row.file, row.sha256):
        return None
    target.files.path(row.file).unlink(missing_ok=True)  # from an interrupted copy
    try:
        written = target.files.put(read_chunks(source.files.open(row.file)), row.file).sha256
    except OSError:
        if fault := source.files.fault_in(row.file, row.sha256):
            return fault
        raise
    return None if written == row.sha256 else "its file has changed since it was stored"


def _copy_tables(snapshot: CatalogConnection, transaction: Transaction) -> None:
    target = transaction._connection
    for table in metadata.sorted_tables:
        if table in (sessions, attempts, troubles):
            continue
        query = select(table).order_by(*table.primary_key).execution_options(yield_per=1000)
        for batch in snapshot.execute(query).mappings().partitions():
            target.execute(insert(table), list(map(dict, batch)))
        copy_counter(table, snapshot.raw, target.raw)
    unfinished.unmark_catalog(target)
