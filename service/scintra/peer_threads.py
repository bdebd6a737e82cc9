"""The threads that serve one peer: its deliveries, and commitment in both directions."""

import threading
import time
from collections.abc import Callable

from scintra.config.model import Peer
from scintra.delivery.folder import FolderDestination
from scintra.delivery.worker import DeliveryWorker
from scintra.dimse.scu.sender import DimseDestination, Sender
from scintra.routing.renamed_peers import System
from scintra.store.catalog.deliveries import Lane
from scintra.store.store import Store
from scintra.system.wakeups import Wakeups


class PeerThreads:
    def __init__(
        self,
        name: str,
        peer: Peer,
        store: Store,
        shipping: Sender,
        signals: Wakeups,
        start_commitment: Callable[[str, Peer, threading.Event], None],
        retired: list["PeerThreads"],
    ) -> None:
        """`retired` holds the work of entries that a reload has ended in mid-delivery."""
        self._name, self._signals, self._retired = name, signals, retired
        self._system = System.of(peer)
        self._stopping = threading.Event()
        lanes = (peer.max_associations or 1) if peer.is_destination else 0
        self._couriers = [
            DeliveryWorker(
                Lane(name, index, lanes, peer.commitment),
                FolderDestination(name, peer.folder, store)
                if peer.folder
                else DimseDestination(shipping, name),
                store,
                self._stopping,
                signals.event_for(name, index),
            )
            for index in range(lanes)
        ]
        for courier in self._couriers:
            courier.start(after=self._wait_for_retired)
        start_commitment(name, peer, self._stopping)

    def begin_stopping(self) -> None:
        self._stopping.set()
        self._signals.wake([self._name])

    def finish_stopping(self, deadline: float) -> None:
        """On a reload, a delivery under way goes on, since to break it off may send it twice."""
        if self._has_finished(deadline):
            return
        if self._signals.stopping.is_set():
            self._interrupt()
        else:
            self._retired[:] = [*(w for w in self._retired if not w._has_finished(0)), self]

    def _wait_for_retired(self) -> None:
        for earlier in list(self._retired):
            if earlier._system == self._system:
                while not (earlier._has_finished(time.monotonic() + 1) or self._stopping.is_set()):
                    pass
            elif earlier._name == self._name:  # the peer has moved, and may never answer
                earlier._interrupt()

    def _has_finished(self, deadline: float) -> bool:
        return all(courier.has_finished(deadline - time.monotonic()) for courier in self._couriers)

    def _interrupt(self) -> None:
        for courier in self._couriers:
            courier.interrupt()
        self._has_finished(time.monotonic() + 1)
