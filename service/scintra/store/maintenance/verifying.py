"""Check every file against the catalog, and the audit trail against itself."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from sqlalchemy import select

from scintra.store.catalog import audit_rows, object_rows
from scintra.store.catalog.reading import CatalogConnection, connect, reads
from scintra.store.catalog.rows import FileRow
from scintra.store.catalog.schema import objects
from scintra.store.catalog.selecting import columns_for, rows_from
from scintra.store.store import Store
from scintra.system.progress import ShowProgress

FILES = select(*columns_for(FileRow, objects)).order_by(objects.c.id)


@dataclass(frozen=True)
class VerifyResult:
    objects: int
    faults: dict[int, str]  # by object
    unlisted_files: list[str]  # from a crash, or on their way in; none was acknowledged
    audit_fault: str | None


def verify_store(store: Store, watch: ShowProgress) -> VerifyResult:
    present = set(store.files.keys())
    with connect(store) as connection:
        rows = rows_from(FileRow, connection.execute(FILES))
    faults = faults_among(rows, lambda row: store.files.fault_in(row.file, row.sha256), watch)
    with connect(store) as connection:
        present -= {*(row.file for row in rows), *connection.scalars(select(objects.c.file))}
        _, audit_fault = audit_rows.verify(connection)
    return VerifyResult(len(rows), still_listed(store, faults), sorted(present), audit_fault)


def faults_among(
    rows: Sequence[FileRow], check: Callable[[FileRow], str | None], watch: ShowProgress
) -> dict[int, str]:
    with ThreadPoolExecutor(4) as threads:
        batches = (rows[start : start + 256] for start in range(0, len(rows), 256))
        found = watch(
            (fault for batch in batches for fault in threads.map(check, batch)), len(rows)
        )
        return {row.id: fault for row, fault in zip(rows, found, strict=True) if fault}


@reads
def still_listed(connection: CatalogConnection, faults: dict[int, str]) -> dict[int, str]:
    return {n: fault for n, fault in faults.items() if object_rows.get_object(connection, n)}
