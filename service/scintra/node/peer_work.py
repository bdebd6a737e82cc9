"""The threads that serve one peer: its deliveries, and commitment in both directions."""

import threading
from collections.abc import Callable

from pynetdicom.association import Association

from scintra.config.model import Peer
from scintra.node.assurances import Asker
from scintra.node.chores import start_chore
from scintra.node.courier import Courier
from scintra.node.folders import Folder
from scintra.node.promises import Reporter
from scintra.node.shipping import Line, Shipping
from scintra.node.signals import Signals
from scintra.store.deliveries import Lane
from scintra.store.store import Store


class PeerWork:
    def __init__(
        self,
        name: str,
        peer: Peer,
        store: Store,
        shipping: Shipping,
        signals: Signals,
        open_to: Callable[[str], list[Association]],
    ) -> None:
        self._name, self._signals = name, signals
        self._stopping = threading.Event()
        lanes = (peer.max_associations or 1) if peer.is_destination else 0
        self._couriers = [
            Courier(
                Lane(name, index, lanes, peer.commitment),
                Folder(peer.folder, store) if peer.folder else Line(shipping, name),
                store,
                self._stopping,
                signals.bell_for(name, index),
            )
            for index in range(lanes)
        ]
        for courier in self._couriers:
            courier.start()
        if "store" in peer.may:
            report = Reporter(name, store, shipping, open_to).report_all
            start_chore(f"reporting commitment to {name}", report, self._stopping)
        if peer.commitment:
            ask = Asker(name, store, shipping).ask
            start_chore(f"asking {name} for commitment", ask, self._stopping)

    def begin_stopping(self) -> None:
        self._stopping.set()
        self._signals.wake([self._name])

    def finish_stopping(self, deadline: float) -> None:
        for courier in self._couriers:
            courier.stop(deadline)
