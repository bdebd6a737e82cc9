"""Locks that decide which replica does a piece of work.

Each is one of PostgreSQL's session locks, so a dead replica's locks end with its connection.
The locks of a frozen replica end too, once it has been silent for long enough.
Two replicas can briefly hold one when the server restarts, so all such work is safe to repeat.
"""

import threading
from contextlib import suppress

from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import DBAPIError

from scintra.errors import CatalogError
from scintra.store.catalog.database import is_sqlite
from scintra.store.catalog.faults import as_catalog_errors, catalog_error

# PostgreSQL has had this setting since version 14.
_END_IF_SILENT = text(
    "SELECT set_config(name, :span, false) FROM pg_settings WHERE name = 'idle_session_timeout'"
)


class Locks:
    """On SQLite there is only one node, and it holds every lock."""

    def __init__(self, engine: Engine) -> None:
        self.are_needed = not is_sqlite(engine)
        self._engine = engine
        self._connection: Connection | None = None
        self._held: set[str] = set()
        self._using = threading.Lock()
        self._silence: dict[str, str] | None = None

    def end_if_silent(self, seconds: int = 30) -> None:
        """For a process that checks a lock every few seconds for as long as it runs."""
        with self._using, as_catalog_errors():
            self._silence = {"span": f"{seconds}s"}
            if self._connection:
                self._connection.execute(_END_IF_SILENT, self._silence)

    def take(self, name: str, *, shared: bool = False) -> bool:
        """Take a lock, or check that it is still ours. It never waits for another holder."""
        if not self.are_needed:
            return True
        take = "pg_try_advisory_lock_shared" if shared else "pg_try_advisory_lock"
        with self._using:
            if name in self._held:  # any call will show whether the connection is still open
                return self._call("abs", name)
            if self._call(take, name):
                self._held.add(name)
            return name in self._held

    def release(self, name: str) -> None:
        with self._using, suppress(CatalogError):
            if name in self._held:
                self._held.remove(name)
                self._call("pg_advisory_unlock", name)

    def close(self) -> None:
        if self._connection:
            self._connection.invalidate()  # a pooled connection would keep its locks
            self._connection.close()
        self._connection = None
        self._held.clear()

    def _call(self, function: str, name: str) -> bool:
        try:
            if not self._connection:
                self._connection = self._engine.connect()
                self._connection.execution_options(isolation_level="AUTOCOMMIT")
                if self._silence:
                    self._connection.execute(_END_IF_SILENT, self._silence)
            query = text(f"SELECT {function}(hashtextextended(:name, 0))")
            return bool(self._connection.scalar(query, {"name": name}))
        except DBAPIError as error:
            self.close()
            raise catalog_error(error) from None
