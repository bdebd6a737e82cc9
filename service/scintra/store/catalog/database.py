"""Open the catalog, on SQLite or PostgreSQL, and bring its format up to date."""

import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, text
from sqlalchemy.exc import DatabaseError

from scintra.config.model import NodeSettings
from scintra.errors import UsageError
from scintra.store.catalog import postgresql
from scintra.store.catalog.prepared import Prepared
from scintra.store.catalog.reading import CatalogConnection
from scintra.store.catalog.schema import FORMAT_VERSION
from scintra.system.extras import optional

_POOL = {"hide_parameters": True, "max_overflow": -1}  # parameters name patients
_LOCK_WAIT_SECONDS = 60
_FROZEN_SECONDS = 10  # after this, the server takes the lock from a process that does nothing
_BEGIN_IMMEDIATE = Prepared(text("BEGIN IMMEDIATE"))
_POSTGRESQL_LOCK = """
    SELECT set_config('idle_in_transaction_session_timeout', '{frozen}s', true),
        set_config('lock_timeout', '{wait}s', true), pg_advisory_xact_lock(0, 0)
"""


class LockIsHeldError(Exception):
    """Another process is writing to the catalog."""


def sqlite_file(settings: NodeSettings) -> Path:
    return settings.data_dir / "catalog.sqlite"


def open_database(settings: NodeSettings, *, create: bool, upgrade: bool) -> Engine:
    engine = _postgresql(settings.catalog_url) if settings.catalog_url else _sqlite(settings)
    name = "node.catalog_url" if settings.catalog_url else str(sqlite_file(settings))
    try:
        with engine.connect() as connection:
            if (found := _format_of(connection)) != FORMAT_VERSION:
                _upgrade(connection, found, name, upgrade if found else create)
    except DatabaseError as error:
        cause = " ".join(str(error.orig).split())
        raise UsageError(f"{name} can't be opened as a catalog: {cause}") from None
    return engine


def is_sqlite(connection: Connection | Engine) -> bool:
    return connection.dialect.name == "sqlite"


def begin_writing(connection: Connection, *, may_wait: bool = True) -> None:
    """Take the write lock first, so that what the transaction reads stays true until it ends.

    `may_wait` can be False only on SQLite.
    """
    if is_sqlite(connection):
        if not connection.in_transaction():
            connection.begin()  # or SQLAlchemy would see nothing to commit
        if may_wait:
            _BEGIN_IMMEDIATE.change(CatalogConnection(connection), {})
        else:
            _begin_at_once(CatalogConnection(connection).sqlite)
    else:
        lock = _POSTGRESQL_LOCK.format(frozen=_FROZEN_SECONDS, wait=_LOCK_WAIT_SECONDS)
        connection.exec_driver_sql(lock)


def _begin_at_once(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA busy_timeout = 0")
    try:
        connection.execute("BEGIN IMMEDIATE")
    except sqlite3.Error:  # any other fault is met again by an attempt that may wait
        raise LockIsHeldError from None
    finally:
        connection.execute(f"PRAGMA busy_timeout = {1000 * _LOCK_WAIT_SECONDS}")


def begin_snapshot(connection: Connection) -> None:
    """From here, the connection sees the catalog as it was at one moment."""
    connection.rollback()
    repeatable = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
    connection.exec_driver_sql("BEGIN" if is_sqlite(connection) else repeatable)


def _sqlite(settings: NodeSettings) -> Engine:
    url = URL.create("sqlite", database=str(sqlite_file(settings)))
    arguments = {"timeout": _LOCK_WAIT_SECONDS, "isolation_level": None}
    engine = create_engine(url, connect_args=arguments, pool_size=16, **_POOL)
    event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    for setting in (
        "journal_mode=WAL",
        "synchronous=FULL",
        "foreign_keys=ON",
        "case_sensitive_like=ON",
        "secure_delete=ON",
    ):
        connection.execute(f"PRAGMA {setting}")


def _postgresql(written: str) -> Engine:
    optional("psycopg", "postgres")
    url = postgresql.connection_url(written)
    engine = create_engine(url, pool_pre_ping=True, isolation_level="READ COMMITTED", **_POOL)
    event.listen(engine, "connect", postgresql.configure_session)
    return engine


def _format_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return found


def _upgrade(connection: Connection, found: str | None, name: str, allowed: bool) -> None:
    if found and not (found.isdecimal() and int(found) < int(FORMAT_VERSION)):
        raise UsageError(
            f"{name} has format {found}, and this Scintra reads up to {FORMAT_VERSION}; "
            "use the newer release that wrote it"
        )
    if not allowed:
        raise UsageError(f"{name} is not in the current format; run `scintra serve` once")
    from alembic import command, config  # slow to import, and seldom needed

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "scintra.store.catalog:migrations")
    begin_writing(connection)  # replicas that start together take turns
    if not is_sqlite(connection):  # a migration may pause between statements
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
    command.upgrade(settings, "head")
    connection.commit()
