"""Open the catalog, on SQLite or PostgreSQL, and bring its format up to date."""

import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import DatabaseError

from scintra.config.model import NodeSettings
from scintra.errors import UsageError
from scintra.store.schema import FORMAT_VERSION
from scintra.system.extras import optional

_POOL = {"hide_parameters": True, "max_overflow": -1}  # parameters name patients
# Both ends probe a silent connection, so that the locks of a machine that has died end too.
_POSTGRESQL = {
    "connect_timeout": "10",
    "keepalives_idle": "20",
    "tcp_user_timeout": "40000",
    "client_encoding": "utf8",
    "options": "-c tcp_keepalives_idle=20 -c tcp_keepalives_interval=5 -c tcp_keepalives_count=4"
    " -c synchronous_commit=on",
}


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


def begin_writing(connection: Connection) -> None:
    """Take the write lock first, so that what the transaction reads stays true until it ends."""
    lock = "BEGIN IMMEDIATE" if is_sqlite(connection) else "SELECT pg_advisory_xact_lock(0, 0)"
    connection.exec_driver_sql(lock)


def begin_snapshot(connection: Connection) -> None:
    """From here, the connection sees the catalog as it stood at one moment."""
    connection.rollback()
    repeatable = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
    connection.exec_driver_sql("BEGIN" if is_sqlite(connection) else repeatable)


def _sqlite(settings: NodeSettings) -> Engine:
    url = URL.create("sqlite", database=str(sqlite_file(settings)))
    arguments = {"timeout": 60, "isolation_level": None}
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
    try:
        url = make_url(written)
    except ValueError:
        raise UsageError("node.catalog_url has a port that is not a number") from None
    url = url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL, **url.query})
    return create_engine(url, pool_pre_ping=True, isolation_level="READ COMMITTED", **_POOL)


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
    settings.set_main_option("script_location", "scintra.store:migrations")
    begin_writing(connection)  # replicas that start together take turns
    command.upgrade(settings, "head")
    connection.commit()
