"""Connections for reading the catalog."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from scintra.store.catalog.database import begin_snapshot
from scintra.store.catalog.faults import catalog_error
from scintra.store.catalog.reading import CatalogConnection

_MOST_KEPT = 4


class ReadConnections:
    """On SQLite a few stay open, since SQLAlchemy's pool takes longer than most queries do."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._kept: list[CatalogConnection] = []
        self._most_kept = _MOST_KEPT

    @contextmanager
    def one(self, *, snapshot: bool = False) -> Iterator[CatalogConnection]:
        can_be_kept = False
        try:
            try:
                connection = self._kept.pop()
            except IndexError:
                connection = CatalogConnection(self._engine.connect())
            try:
                if snapshot:
                    begin_snapshot(connection.raw)
                yield connection
                can_be_kept = connection.is_sqlite and not connection.sqlite.in_transaction
            finally:
                if can_be_kept and len(self._kept) < self._most_kept:
                    self._kept.append(connection)
                else:
                    connection.raw.close()
        except DBAPIError as error:
            raise catalog_error(error) from None

    def close(self) -> None:
        self._most_kept = 0
        while self._kept:
            self._kept.pop().raw.close()
