"""All changes to the catalog, with their audit records, committed in groups.

A commit waits for the disk. Changes that arrive meanwhile share the next commit, so that thirty
senders cost little more than one. Changes that no one waits for linger, to share one too.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from scintra.errors import UnsureError
from scintra.store import audit
from scintra.store.audit import Entry, Event, Head, Subject
from scintra.store.database import begin_writing

R = TypeVar("R")

_LINGER_SECONDS = 0.03


@dataclass
class Transaction:
    connection: Connection
    time: str = field(default_factory=audit.timestamp)
    entries: list[Entry] = field(default_factory=list)

    def audit(
        self, event: Event, subject: Subject | None = None, peer: str = "", /, **details: object
    ) -> None:
        self.entries.append(Entry(event, subject or Subject(), peer, details))


_Pending = tuple[Callable[[Transaction], Any], Future[Any]]


class Writer:
    def __init__(self, engine: Engine) -> None:
        self._connection = engine.connect()
        self._urgent: list[_Pending] = []
        self._lingering: list[_Pending] = []
        self._due = 0.0
        self._changed = threading.Condition(threading.Lock())
        self._closed = False
        self.head: Head | None = None  # of the audit trail, as of this writer's last record
        self.on_audit: Callable[[list[Entry]], None] = lambda entries: None
        self._thread = threading.Thread(target=self._run, name="catalog", daemon=True)
        self._thread.start()

    def submit(self, change: Callable[[Transaction], R], *, urgent: bool = False) -> Future[R]:
        """The future ends once the change is durable. It may be run twice, so must only write."""
        future: Future[R] = Future()
        with self._changed:
            if self._closed:
                future.set_exception(OSError("the catalog is closed"))
            elif urgent:
                self._urgent.append((change, future))
                self._changed.notify()
            else:
                if not self._lingering:
                    self._due = time.monotonic() + _LINGER_SECONDS
                    self._changed.notify()
                self._lingering.append((change, future))
        return future

    def commit(self, change: Callable[[Transaction], R]) -> R:
        return self.submit(change, urgent=True).result()

    def close(self) -> None:
        with self._changed:
            self._closed, self._due = True, 0
            self._changed.notify()
        self._thread.join()
        self._connection.close()

    def _run(self) -> None:
        while group := self._next_group():
            self._commit(group)

    def _next_group(self) -> list[_Pending]:
        """Empty once the writer is closed and has nothing left."""
        with self._changed:
            while True:
                early = self._due - time.monotonic()
                group, self._urgent = self._urgent, []
                if early <= 0:
                    group, self._lingering = self._lingering + group, []
                if group or self._closed:
                    return group
                self._changed.wait(early if self._lingering else None)

    def _commit(self, group: list[_Pending], first_try: bool = True) -> None:
        try:
            results = self._transact(group)
        except Exception as error:  # noqa: BLE001 - it goes to whoever waits for the change
            may_retry = len(group) > 1 or (first_try and _lost_connection(error))
            for pending in group:
                if may_retry and not isinstance(error, UnsureError):
                    self._commit([pending], False)  # one bad change must not take the others
                else:
                    pending[1].set_exception(error)
            return
        for (_, future), result in zip(group, results, strict=True):
            future.set_result(result)

    def _transact(self, group: list[_Pending]) -> list[Any]:
        transaction, head = Transaction(self._connection), self.head
        with self._connection.begin() as open_transaction:
            begin_writing(self._connection)
            results = [change(transaction) for change, _ in group]
            if transaction.entries:
                head = audit.append(self._connection, transaction.entries, transaction.time)
            try:
                open_transaction.commit()
            except DBAPIError as error:
                if _lost_connection(error):
                    raise UnsureError("the catalog went away in the middle of a commit") from None
                raise
        self.head = head
        self.on_audit(transaction.entries)
        return results


def _lost_connection(error: Exception) -> bool:
    return isinstance(error, DBAPIError) and error.connection_invalidated
