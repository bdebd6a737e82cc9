"""Check every file against the catalog, and the audit trail against itself."""

from dataclasses import dataclass

from sqlalchemy import select

from scintra.store.catalog import audit_rows
from scintra.store.catalog.reading import connect
from scintra.store.catalog.rows import (
    FileRow,
)
from scintra.store.catalog.schema import objects
from scintra.store.catalog.selecting import (
    rows_from,
)
from scintra.store.maintenance.copying import FILES, faults_among, still_listed
from scintra.store.store import Store
from scintra.system.progress import ShowProgress


@dataclass(frozen=True)
class Verdict:
    objects: int
    faults: dict[int, str]  # by object
    unlisted_files: list[str]  # from a crash, or on their way in; none was acknowledged
    audit_fault: str | None


def verify_store(store: Store, watch: ShowProgress) -> Verdict:
    present = set(store.files.keys())
    with connect(store) as connection:
        rows = rows_from(FileRow, connection.execute(FILES))
    faults = faults_among(rows, lambda row: store.files.fault_in(row.file, row.sha256), watch)
    with connect(store) as connection:
        present -= {*(row.file for row in rows), *connection.scalars(select(objects.c.file))}
        _, audit_fault = audit_rows.verify(connection)
    return Verdict(len(rows), still_listed(store, faults), sorted(present), audit_fault)
