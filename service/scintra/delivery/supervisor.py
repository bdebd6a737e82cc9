"""Start and stop the delivery workers of each destination, as the config changes."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from scintra.config.model import Peer
from scintra.delivery.destination import Destination
from scintra.delivery.worker import DeliveryWorker
from scintra.routing.renamed_peers import PeerSystem
from scintra.store.catalog.deliveries import QueueShare
from scintra.store.store import Store
from scintra.system.wakeups import Wakeups


@dataclass(frozen=True)
class _PeerWorkers:
    name: str
    system: PeerSystem
    stopping: threading.Event
    workers: list[DeliveryWorker]

    def have_finished(self, deadline: float) -> bool:
        return all(worker.has_finished(deadline - time.monotonic()) for worker in self.workers)

    def interrupt(self) -> None:
        for worker in self.workers:
            worker.interrupt()
        self.have_finished(time.monotonic() + 1)


class DeliverySupervisor:
    def __init__(
        self, store: Store, wakeups: Wakeups, new_destination: Callable[[str, Peer], Destination]
    ) -> None:
        self._store, self._wakeups, self._new_destination = store, wakeups, new_destination
        self._running: dict[str, _PeerWorkers] = {}
        self._finishing: list[_PeerWorkers] = []  # stopped by a reload in the middle of a delivery

    def start(self, name: str, peer: Peer, stopping: threading.Event) -> None:
        """One worker for each association that the peer allows, until `stopping` is set."""
        count = (peer.max_associations or 1) if peer.is_destination else 0
        workers = [
            DeliveryWorker(
                QueueShare(name, index, count, peer.commitment),
                self._new_destination(name, peer),
                self._store,
                stopping,
                self._wakeups.event_for(name, index),
            )
            for index in range(count)
        ]
        self._running[name] = new = _PeerWorkers(name, PeerSystem.of(peer), stopping, workers)
        for worker in workers:
            worker.start(after=partial(self._wait_for_earlier_workers, new))

    def finish(self, names: list[str], deadline: float) -> None:
        """Wait for the workers of peers whose `stopping` is set.

        On a reload, a delivery in progress continues: to interrupt it could send the object twice.
        """
        self._wakeups.wake(names)
        for old in map(self._running.pop, names):
            if old.have_finished(deadline):
                continue
            if self._wakeups.stopping.is_set():
                old.interrupt()
            else:
                self._finishing = [*(w for w in self._finishing if not w.have_finished(0)), old]

    def _wait_for_earlier_workers(self, new: _PeerWorkers) -> None:
        for old in self._finishing:
            if old.system == new.system:
                while not (old.have_finished(time.monotonic() + 1) or new.stopping.is_set()):
                    pass
            elif old.name == new.name:  # the peer has moved, and its old address may never answer
                old.interrupt()
