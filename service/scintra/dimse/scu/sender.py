"""Send stored objects to a peer by C-STORE, in the best transfer syntax that both ends have."""

from collections.abc import Callable, Sequence

from pydicom.uid import UID

from scintra.config.model import Config, Peer
from scintra.delivery.content import ContentReader, OutgoingObject, syntaxes_to_send
from scintra.delivery.destination import Outcome
from scintra.dimse.contexts import proposals
from scintra.dimse.scu.client import Client
from scintra.dimse.scu.storage import StorageLink
from scintra.dimse.slots import Slots
from scintra.errors import RefusedError, ScintraError


class Sender:
    """Shared by deliveries, retrievals and commitment, so that all keep to `max_associations`."""

    def __init__(self, config: Callable[[], Config], content: ContentReader) -> None:
        self._config, self._content = config, content
        self._slots: dict[tuple[str, int | None], Slots] = {}

    def client(self, name: str, calling_ae: str | None = None) -> Client:
        config = self._config()
        limit = config.peers[name].max_associations
        slots = self._slots.setdefault((name, limit), Slots(limit))
        return Client(config, config.peers[name], slots, calling_ae)

    def send(self, link: StorageLink, peer: Peer, row: OutgoingObject) -> Outcome:
        if not (can_be_sent(row.sop_class) and can_be_sent(row.sop_uid)):
            return Outcome("failed", "its SOP Class or Instance UID is too long, or not ASCII")
        outcome = None
        for syntax in syntaxes_to_send(row.syntax, peer):
            if (row.sop_class, syntax) not in link.accepted:
                continue
            try:
                with self._content.dataset(row, syntax, peer.ae_title or "") as dataset:
                    return link.store(row.sop_class, row.sop_uid, syntax, dataset)
            except RefusedError as error:  # it can't be converted, but the next syntax may work
                outcome = Outcome.of_error(error)
            except (ScintraError, OSError) as error:
                return Outcome.of_error(error)
        name = UID(row.sop_class).name
        return outcome or Outcome(
            "failed", f"it accepts {name} in no transfer syntax that was offered"
        )


class DimseDestination:
    """A peer as a Destination. It associates when needed, and again for a SOP Class that is new."""

    def __init__(
        self, sender: Sender, name: str, originator: tuple[str, int] | None = None
    ) -> None:
        self._sender, self._originator = sender, originator
        self._client = sender.client(name)
        self._link: StorageLink | None = None
        self._proposed: set[tuple[str, str]] = set()

    def prepare(self) -> None: ...

    def deliver(self, row: OutgoingObject, coming: Sequence[OutgoingObject]) -> Outcome:
        client, link = self._client, self._link
        needed = {(row.sop_class, syntax) for syntax in syntaxes_to_send(row.syntax, client.peer)}
        if not (needed and can_be_sent(row.sop_class)):
            return Outcome("failed", "it has no class and syntax that may be sent to this peer")
        usable = link and not link.is_broken and client.is_open and not client.slots.has_waiters
        if not (link and usable and needed <= self._proposed):
            kinds = ((r.sop_class, r.syntax) for r in (row, *coming) if can_be_sent(r.sop_class))
            contexts = list(proposals(dict.fromkeys(kinds), client.peer))
            self._link = link = StorageLink(client.open(contexts), self._originator)
            self._proposed = {(str(c.abstract_syntax), c.transfer_syntax[0]) for c in contexts}
        return self._sender.send(link, client.peer, row)

    def release(self) -> None:
        self._client.release()

    def interrupt(self) -> None:
        self._client.close_now()


def can_be_sent(uid: str) -> bool:
    return len(uid) <= 64 and uid.isascii() and "\\" not in uid
