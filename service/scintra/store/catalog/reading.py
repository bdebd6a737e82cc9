"""How a function reads the catalog, whether it is given a store, a transaction or a snapshot."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, wraps
from typing import Concatenate, cast

from sqlalchemy import Connection

from scintra.store.catalog.faults import as_catalog_errors


class Reader(ABC):
    """What the catalog can be read through: a Store, a Transaction or a Snapshot."""

    @abstractmethod
    def _connect(self, *, snapshot: bool = False) -> AbstractContextManager[CatalogConnection]:
        """With `snapshot`, all queries see the catalog as it was at one moment."""


class CatalogConnection(Reader):
    """An open connection, which never leaves store/. One read passes it on to the next."""

    def __init__(self, raw: Connection) -> None:
        self.raw, self.is_sqlite = raw, raw.dialect.name == "sqlite"
        self.execute, self.scalar, self.scalars = raw.execute, raw.scalar, raw.scalars

    @cached_property
    def sqlite(self) -> sqlite3.Connection:
        return cast(sqlite3.Connection, self.raw.connection.dbapi_connection)

    def _connect(self, *, snapshot: bool = False) -> AbstractContextManager[CatalogConnection]:
        return nullcontext(self)


class Snapshot(Reader):
    """The catalog as it was at one moment."""

    def __init__(self, connection: CatalogConnection) -> None:
        self._connection = connection

    @contextmanager
    def _connect(self, *, snapshot: bool = False) -> Iterator[CatalogConnection]:
        with as_catalog_errors():
            yield self._connection


def connect(reader: Reader, *, snapshot: bool = False) -> AbstractContextManager[CatalogConnection]:
    return reader._connect(snapshot=snapshot)


def reads[**P, R](
    function: Callable[Concatenate[CatalogConnection, P], R],
) -> Callable[Concatenate[Reader, P], R]:
    """Callers pass a Reader, and the function gets a connection for the length of the call."""

    @wraps(function)
    def with_connection(reader: Reader, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with reader._connect() as connection:
            return function(connection, *args, **kwargs)

    return with_connection
