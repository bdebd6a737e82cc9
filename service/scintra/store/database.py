"""Open the catalog, and bring its format up to date."""

import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, text
from sqlalchemy.exc import DatabaseError

from scintra.errors import UsageError
from scintra.store.schema import FORMAT_VERSION


def open_database(path: Path, *, migrate: bool) -> Engine:
    """Only the node, which holds the folder's lock, may `migrate`."""
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        hide_parameters=True,  # they name patients
        connect_args={"timeout": 60, "isolation_level": None},
        max_overflow=-1,
        pool_size=16,
    )
    event.listen(engine, "connect", _configure)
    try:
        with engine.connect() as connection:
            if (found := _format_of(connection)) != FORMAT_VERSION:
                _upgrade(connection, found, path, migrate)
    except DatabaseError as error:
        raise UsageError(f"{path} can't be opened as a catalog: {error.orig}") from None
    return engine


def begin_writing(connection: Connection) -> None:
    """Take the write lock first, so that what the transaction reads stays true until it ends."""
    connection.exec_driver_sql("BEGIN IMMEDIATE")


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    for setting in (
        "journal_mode=WAL",
        "synchronous=FULL",
        "foreign_keys=ON",
        "case_sensitive_like=ON",
    ):
        connection.execute(f"PRAGMA {setting}")


def _format_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return found


def _upgrade(connection: Connection, found: str | None, path: Path, allowed: bool) -> None:
    if found and not (found.isdecimal() and int(found) < int(FORMAT_VERSION)):
        raise UsageError(
            f"{path} has format {found}, and this Scintra reads up to {FORMAT_VERSION}; "
            "use the newer release that wrote it"
        )
    if not allowed:
        raise UsageError(f"{path} is not in the current format; run `scintra serve` once")
    from alembic import command, config  # slow to import, and seldom needed

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "scintra.store:migrations")
    begin_writing(connection)
    command.upgrade(settings, "head")
    connection.commit()
