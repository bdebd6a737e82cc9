"""Statements that run for every object.

On SQLite, SQLAlchemy's work around a statement takes several times as long as the statement. So
these are compiled once by SQLAlchemy, and then go straight to the driver. On PostgreSQL they run
in the usual way.
"""

import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast
from weakref import WeakSet

from sqlalchemy import Dialect, Engine, Executable
from sqlalchemy.exc import DBAPIError
from sqlalchemy.sql.compiler import SQLCompiler

from scintra.store.catalog.reading import CatalogConnection

Values = Mapping[str, object]


@dataclass(frozen=True)
class _Compiled:
    sql: str
    parameter_names: Sequence[str]
    defaults: Values
    converters: Sequence[tuple[int, Callable[[Any], Any]]]  # by column of the answer

    def parameters(self, values: Values) -> list[object]:
        known = {**self.defaults, **values}
        return [known[name] for name in self.parameter_names]

    def converted(self, row: Sequence[Any]) -> Sequence[Any]:
        row = list(row)
        for index, convert in self.converters:
            row[index] = convert(row[index])
        return row


class Prepared:
    """Its parameters must be single values that the driver takes: text, numbers or None."""

    def __init__(self, statement: Executable, columns: Iterable[str] = ()) -> None:
        """Each call of an insert or an update must give exactly these `columns`."""
        self._statement, self._columns = statement, list(columns)
        self._compiled: _Compiled | None = None
        _STATEMENTS.add(self)

    def rows(self, connection: CatalogConnection, values: Values) -> Sequence[Sequence[Any]]:
        if not connection.is_sqlite:
            return connection.execute(self._statement, values).all()
        compiled = self.compiled(connection.raw.dialect)
        rows = _run(connection, compiled, values)[1]
        return list(map(compiled.converted, rows)) if compiled.converters else rows

    def change(self, connection: CatalogConnection, values: Values) -> int:
        """Returns the number of rows that it changed."""
        if not connection.is_sqlite:
            return connection.execute(self._statement, values).rowcount
        return _run(connection, self.compiled(connection.raw.dialect), values)[0].rowcount

    def insert(self, connection: CatalogConnection, values: Values) -> int:
        """Returns the id of the new row."""
        if not connection.is_sqlite:
            key = connection.execute(self._statement, values).inserted_primary_key
            assert key is not None
            return int(key[0])
        cursor, _ = _run(connection, self.compiled(connection.raw.dialect), values)
        return cast(int, cursor.lastrowid)

    def insert_all(self, connection: CatalogConnection, rows: Sequence[Values]) -> None:
        if not connection.is_sqlite:
            connection.execute(self._statement, rows)
            return
        for values in rows:
            _run(connection, self.compiled(connection.raw.dialect), values)

    def compiled(self, dialect: Dialect) -> _Compiled:
        self._compiled = self._compiled or _compile(self._statement, dialect, self._columns)
        return self._compiled


_STATEMENTS: WeakSet[Prepared] = WeakSet()


def compile_all(engine: Engine) -> None:
    """So that a node's first object does not wait for this."""
    for statement in list(_STATEMENTS) if engine.dialect.name == "sqlite" else ():
        statement.compiled(engine.dialect)


def _compile(statement: Any, dialect: Dialect, names: Sequence[str]) -> _Compiled:
    compiled: SQLCompiler = statement.compile(dialect=dialect, column_keys=list(names))
    converters = (
        column.type.dialect_impl(dialect).result_processor(dialect, None)
        for column in getattr(statement, "exported_columns", ())
    )
    return _Compiled(
        compiled.string,
        compiled.positiontup or (),
        {name: bind.value for bind, name in compiled.bind_names.items() if not bind.required},
        [(index, convert) for index, convert in enumerate(converters) if convert],
    )


def _run(
    connection: CatalogConnection, compiled: _Compiled, values: Values
) -> tuple[sqlite3.Cursor, list[Any]]:
    try:
        cursor = connection.sqlite.execute(compiled.sql, compiled.parameters(values))
        return cursor, cursor.fetchall()
    except sqlite3.Error as error:  # as SQLAlchemy would raise it, without the parameters
        raise DBAPIError.instance(compiled.sql, None, error, sqlite3.Error) from error
