"""Stop an interrupted copy from being mistaken for an empty store.

A copy gets its rows last, in one transaction. Until then it has two marks: a file, which is there
before the catalog is, and a row, which replicas with other data folders can see.
"""

from pathlib import Path

from sqlalchemy import delete, insert, select

from scintra.errors import UsageError
from scintra.store.catalog.audit_rows import read_head
from scintra.store.catalog.reading import CatalogConnection
from scintra.store.catalog.schema import objects, troubles
from scintra.store.catalog.times import timestamp
from scintra.system.files import sync_folder

_ROW = {"node": "", "subject": "unfinished copy"}


def mark_file(folder: Path) -> Path:
    return folder / "UNFINISHED-COPY"


def mark_folder(folder: Path) -> None:
    mark_file(folder).touch()
    sync_folder(folder)


def mark_catalog(connection: CatalogConnection) -> None:
    unmark_catalog(connection)
    times = dict.fromkeys(("since", "last_seen"), timestamp())
    connection.execute(insert(troubles), _ROW | times | {"reason": "it has no rows yet"})


def unmark_catalog(connection: CatalogConnection) -> None:
    connection.execute(delete(troubles).filter_by(**_ROW))


def is_unfinished(folder: Path, connection: CatalogConnection) -> bool:
    if read_head(connection).number or connection.scalar(select(objects.c.id).limit(1)):
        return False
    marked = mark_file(folder).exists() or connection.scalar(
        select(troubles.c.subject).filter_by(**_ROW)
    )
    # A node audits its start before it stores a file, so files with no trail need no mark.
    return bool(marked or any(folder.glob("objects/*/*/*.dcm")))


def unfinished_error(folder: Path) -> UsageError:
    return UsageError(
        f"the store of {folder} is an unfinished backup or move, or has lost its catalog, so it "
        "can't be used; run `scintra backup` or `scintra move` again, or restore another backup"
    )
