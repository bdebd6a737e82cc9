"""Send a stored object to a peer, in the best transfer syntax that both ends have."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

from pydicom.uid import UID

from scintra.config.model import Config, Peer
from scintra.dicom.io.conversion import can_be_sent_as_stored
from scintra.dicom.io.encoding import dataset_offset
from scintra.dimse.contexts import proposals, ways_to_send
from scintra.dimse.scu.client import Client
from scintra.dimse.scu.storage import Outcome, StorageLink
from scintra.dimse.slots import Slots
from scintra.errors import DamagedFileError, RefusedError, ScintraError
from scintra.processing import jobs
from scintra.store.files.local import StoredFile
from scintra.store.store import Store
from scintra.system.files import read_chunks, will_pass
from scintra.system.logs import describe_fault
from scintra.system.occasional_worker import OccasionalWorker

Shipment = Any  # a catalog row with file, size, sha256, syntax, sop_class and sop_uid


class ObjectMustWaitError(ScintraError):
    """A destination that is otherwise well can't take this one object now."""


class Sender:
    """What deliveries, retrievals and commitment share."""

    def __init__(self, config: Callable[[], Config], store: Store) -> None:
        self._config, self._store = config, store
        self._slots: dict[tuple[str, int | None], Slots] = {}
        # One for each peer, so that none waits on another's conversions.
        self._converters: defaultdict[str, OccasionalWorker] = defaultdict(OccasionalWorker)

    def client(self, name: str, title: str | None = None) -> Client:
        config = self._config()
        limit = config.peers[name].max_associations
        slots = self._slots.setdefault((name, limit), Slots(limit))
        return Client(config, config.peers[name], slots, title)

    def send(self, link: StorageLink, peer: Peer, row: Shipment) -> Outcome:
        if not (can_be_sent(row.sop_class) and can_be_sent(row.sop_uid)):
            return Outcome("failed", "its SOP Class or Instance UID is too long, or not ASCII")
        name = UID(row.sop_class).name
        outcome = Outcome("failed", f"it accepts {name} in no transfer syntax that was offered")
        for syntax in ways_to_send(row.syntax, peer):
            if (row.sop_class, syntax) in link.accepted:
                try:
                    return self._send_as(link, peer, row, syntax)
                except (ScintraError, OSError) as error:
                    outcome = unsendable(error)
                    if not isinstance(error, RefusedError):  # else another syntax may do
                        break
        return outcome

    def close(self) -> None:
        for worker in list(self._converters.values()):
            worker.close()

    def _send_as(self, link: StorageLink, peer: Peer, row: Shipment, syntax: str) -> Outcome:
        files = self._store.files
        if syntax == row.syntax and can_be_sent_as_stored(row.size):
            content = dataset_chunks(files.checked_chunks(row.file, row.sha256))
            return link.store(row.sop_class, row.sop_uid, syntax, content)
        converted = self._store.scratch / uuid.uuid4().hex
        try:
            with self._converters[peer.ae_title or ""].turn() as worker:
                worker.call(jobs.convert, files, StoredFile.of(row), syntax, converted)
            content = dataset_chunks(read_chunks(converted))
            return link.store(row.sop_class, row.sop_uid, syntax, content)
        finally:
            converted.unlink(missing_ok=True)


class DimseDestination:
    """An association for sending to a peer, opened when needed and again when a class is new."""

    def __init__(
        self, shipping: Sender, name: str, originator: tuple[str, int] | None = None
    ) -> None:
        self._shipping, self._originator = shipping, originator
        self._client = shipping.client(name)
        self._link: StorageLink | None = None
        self._proposed: set[tuple[str, str]] = set()

    def prepare(self) -> None: ...

    def deliver(self, row: Shipment, coming: Sequence[Shipment]) -> Outcome:
        """Raises UnreachableError if the fault is the peer's and not this object's."""
        client, link = self._client, self._link
        ways = {(row.sop_class, syntax) for syntax in ways_to_send(row.syntax, client.peer)}
        if not (ways and can_be_sent(row.sop_class)):
            return Outcome("failed", "it has no class and syntax that may be sent to this peer")
        usable = link and not link.is_broken and client.is_open and not client.slots.are_wanted
        if not (link and usable and ways <= self._proposed):
            kinds = ((r.sop_class, r.syntax) for r in (row, *coming) if can_be_sent(r.sop_class))
            contexts = list(proposals(dict.fromkeys(kinds), client.peer))
            self._link = link = StorageLink(client.open(contexts), self._originator)
            self._proposed = {(str(c.abstract_syntax), c.transfer_syntax[0]) for c in contexts}
        return self._shipping.send(link, client.peer, row)

    def rest(self) -> None:
        self._client.release()

    def interrupt(self) -> None:
        self._client.close_now()


def unsendable(error: Exception) -> Outcome:
    reason = f"can't be sent: {describe_fault(error)}"
    if isinstance(error, DamagedFileError):
        reason += "; to mend it, send the scan to the node again"
    return Outcome("waiting" if will_pass(error) else "failed", reason)


def dataset_chunks(file: Iterator[bytes]) -> Iterator[bytes]:
    """The bytes after the file meta information. A file that can't be opened raises at once."""
    first = next(file)
    return chain([first[dataset_offset(first) :]], file)


def can_be_sent(uid: str) -> bool:
    return len(uid) <= 64 and uid.isascii() and "\\" not in uid
