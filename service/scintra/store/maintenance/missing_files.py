"""Notice files that have gone from the data folder, before a delivery or a retrieval needs them."""

from sqlalchemy import Select

from scintra.store.catalog.reading import connect
from scintra.store.catalog.rows import FileRow
from scintra.store.catalog.schema import objects
from scintra.store.catalog.selecting import rows_from
from scintra.store.maintenance.verifying import FILES
from scintra.store.store import Store

_AT_ONCE = 200


class MissingFiles:
    """Goes round the store, a few objects at a time, and remembers those without a file."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._missing: list[int] = []
        self._after = 0

    def look(self) -> list[int]:
        """The numbers of the objects known to have no file. The newest is always looked at."""
        turn = self._rows(FILES.where(objects.c.id > self._after).limit(_AT_ONCE))
        self._after = turn[-1].id if len(turn) == _AT_ONCE else 0
        newest = self._rows(FILES.order_by(None).order_by(objects.c.id.desc()).limit(1))
        if suspects := [*self._missing, *self._without_file([*turn, *newest])]:
            # Read again, since an object may just have been deleted or repaired.
            again = self._rows(FILES.where(objects.c.id.in_(suspects)))
            self._missing = self._without_file(again)[:_AT_ONCE]
        return self._missing

    def _rows(self, query: Select[*tuple[object, ...]]) -> list[FileRow]:
        with connect(self._store) as connection:
            return rows_from(FileRow, connection.execute(query))

    def _without_file(self, rows: list[FileRow]) -> list[int]:
        return [row.id for row in rows if not self._store.files.path(row.file).exists()]
