"""Copy a whole store into an empty one: to back it up, to restore it, or to move it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from sqlalchemy import insert, select

from scintra.errors import UsageError
from scintra.store.catalog import audit_rows
from scintra.store.catalog import object_rows as catalog
from scintra.store.catalog.audit_rows import Event
from scintra.store.catalog.database import begin_snapshot
from scintra.store.catalog.numbers import carry_counter
from scintra.store.catalog.reading import CatalogConnection, connect
from scintra.store.catalog.rows import (
    FileRow,
)
from scintra.store.catalog.schema import attempts, metadata, objects, sessions, troubles
from scintra.store.catalog.selecting import (
    columns_for,
    rows_from,
)
from scintra.store.catalog.writer import Transaction
from scintra.store.maintenance import unfinished
from scintra.store.store import Store
from scintra.system.files import read_chunks
from scintra.system.progress import ShowProgress

FILES = select(*columns_for(FileRow, objects)).order_by(objects.c.id)


@dataclass(frozen=True)
class Checked:
    objects: int
    faults: dict[int, str]  # by object


def copy_store(source: Store, target: Store, user: str, watch: ShowProgress) -> Checked:
    """The catalog is copied last and at once, so an interrupted copy can be run again."""
    mark = unfinished.mark_file(target.folder)
    with connect(target) as connection:
        if audit_rows.read_head(connection).number:
            mark.unlink(missing_ok=True)
            raise UsageError(f"the store of {target.folder} is not empty, and was left as it is")
    target.commit(lambda t: unfinished.mark_catalog(t.connection))
    source.commit(lambda t: t.audit(Event.COPIED, into=str(target.folder), user=user))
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
    return Checked(len(rows), faults)


def faults_among(
    rows: Sequence[FileRow], check: Callable[[FileRow], str | None], watch: ShowProgress
) -> dict[int, str]:
    with ThreadPoolExecutor(4) as threads:
        lots = (rows[start : start + 256] for start in range(0, len(rows), 256))
        found = watch((fault for lot in lots for fault in threads.map(check, lot)), len(rows))
        return {row.id: fault for row, fault in zip(rows, found, strict=True) if fault}


def still_listed(store: Store, faults: dict[int, str]) -> dict[int, str]:
    with connect(store) as connection:
        return {n: fault for n, fault in faults.items() if catalog.get_object(connection, n)}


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
    target = transaction.connection
    for table in metadata.sorted_tables:
        if table in (sessions, attempts, troubles):
            continue
        query = select(table).order_by(*table.primary_key).execution_options(yield_per=1000)
        for lot in snapshot.execute(query).mappings().partitions():
            target.execute(insert(table), list(map(dict, lot)))
        carry_counter(table, snapshot.raw, target.raw)
    unfinished.unmark_catalog(target)
