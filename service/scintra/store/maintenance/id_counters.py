"""The counters that number rows. They are above the highest row once that was deleted."""

from sqlalchemy import Connection, Table, func, select, text

from scintra.store.catalog.database import is_sqlite


def copy_counter(table: Table, source: Connection, target: Connection) -> None:
    """Make sure that the copy of a table never gives one of the source's numbers again."""
    if (column := table.autoincrement_column) is None:
        return
    last = max(_last_given(table, source), target.scalar(select(func.max(column))) or 0)
    if not last:
        return
    if not is_sqlite(target):
        target.execute(select(func.setval(_sequence_of(table, target), last)))
    elif table.dialect_options["sqlite"]["autoincrement"]:
        values = {"name": table.name, "last": last}
        target.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        target.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), values)


def _last_given(table: Table, connection: Connection) -> int:
    if is_sqlite(connection):
        query = text("SELECT seq FROM sqlite_sequence WHERE name = :name")
        return connection.scalar(query, {"name": table.name}) or 0
    sequence = _sequence_of(table, connection)  # the server has quoted the name
    return connection.scalar(text(f"SELECT last_value FROM {sequence} WHERE is_called")) or 0


def _sequence_of(table: Table, connection: Connection) -> str:
    return str(connection.scalar(select(func.pg_get_serial_sequence(table.name, "id"))))
