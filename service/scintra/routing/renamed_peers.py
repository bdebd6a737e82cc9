"""Keep each peer's queue with its system when the config gives that system a new name."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

from scintra.config.model import Config, Peer
from scintra.routing.plan import with_renamed_peers
from scintra.store.audit_records import Event
from scintra.store.catalog import known_peers
from scintra.store.catalog.rows import KnownPeerRow
from scintra.store.catalog.transaction import Transaction
from scintra.store.store import Store


class PeerSystem(NamedTuple):
    """The real system or folder that a peer's entry describes."""

    ae_title: str
    address: str

    @classmethod
    def of(cls, peer: Peer) -> PeerSystem:
        if peer.folder:
            return cls("", str(peer.folder))
        if peer.url:
            return cls("", peer.url)
        if peer.token_file and not (peer.ae_title and peer.host):
            return cls("", str(peer.token_file))
        return cls((peer.ae_title or "").upper(), f"{peer.host}:{peer.port or ''}".lower())

    @property
    def ae_title_and_host(self) -> tuple[str, str]:
        """An AE title alone is not enough, as many systems keep their vendor's default one."""
        return self.ae_title, self.address.rpartition(":")[0]


def register_peers(store: Store, config: Config) -> None:
    """Called at the start and at each reload, while no changed peer has work running."""
    store.commit(partial(_register_peers, config))


def follow_renames(store: Store, config: Config) -> None:
    """Called every few seconds, for work that was queued under a former name."""
    with store.snapshot() as snapshot:
        rows = known_peers.read_all(snapshot)
        former = [row.name for row in rows if not row.in_use and row.name not in config.peers]
        with_deliveries = known_peers.with_waiting_deliveries(snapshot, former)
    known = _systems(row for row in rows if row.in_use or row.name in with_deliveries)
    candidates = _new_names(known, config)
    if new_names := {name: candidates[name] for name in with_deliveries if name in candidates}:
        store.commit(partial(_rename, new_names))


def _register_peers(config: Config, transaction: Transaction) -> None:
    known = _systems(row for row in known_peers.read_all(transaction) if row.in_use)
    _rename(_new_names(known, config), transaction)
    for name, peer in config.peers.items():
        if known.get(name) != PeerSystem.of(peer):
            known_peers.set_peer(transaction, name, *PeerSystem.of(peer))
    known_peers.set_in_use(transaction, config.peers)


def _systems(rows: Iterable[KnownPeerRow]) -> dict[str, PeerSystem]:
    return {row.name: PeerSystem(row.ae_title, row.address) for row in rows}


def _new_names(known: Mapping[str, PeerSystem], config: Config) -> dict[str, str]:
    """If an old name is still in the config, only an identical address counts as a rename."""
    now = {name: PeerSystem.of(peer) for name, peer in config.peers.items()}
    new_names = {}
    for old, system in known.items():
        if now.get(old) == system:
            continue
        same = [name for name, other in now.items() if other == system]
        if old in now:  # the name now means another system; only a new entry can be this one
            same = [name for name in same if known.get(name) != system]
        elif not same and system.ae_title not in ("", "*"):  # renamed, and on another port
            same = [
                name
                for name, other in now.items()
                if other.ae_title_and_host == system.ae_title_and_host and name not in known
            ]
        if len(same) == 1:
            new_names[old] = same[0]
    return new_names


def _rename(new_names: Mapping[str, str], transaction: Transaction) -> None:
    if new_names:
        known_peers.rename(transaction, new_names, partial(with_renamed_peers, new_names=new_names))
    for old, new in new_names.items():
        transaction.audit(Event.PEER_RENAMED, None, new, was=old)
