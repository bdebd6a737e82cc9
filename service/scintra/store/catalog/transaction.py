"""What a change to the catalog is given."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from scintra.store.audit_records import Entry, Event, Subject
from scintra.store.catalog.reading import CatalogConnection, Reader
from scintra.store.catalog.times import timestamp


@dataclass
class Transaction(Reader):
    """It holds the write lock, so what it reads stays true until it ends."""

    _connection: CatalogConnection
    time: str = field(default_factory=timestamp)
    entries: list[Entry] = field(default_factory=list)

    def audit(
        self, event: Event, subject: Subject | None = None, peer: str = "", /, **details: object
    ) -> None:
        self.entries.append(Entry(event, subject or Subject(), peer, details))

    def _connect(self, *, snapshot: bool = False) -> AbstractContextManager[CatalogConnection]:
        return nullcontext(self._connection)  # the writer must see the database's own errors
