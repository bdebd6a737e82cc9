"""Start and stop the parts of a node in the right order."""

import threading
import time
from typing import Self

import structlog

from scintra.config.model import Config
from scintra.network.server import Server
from scintra.node.courier import Courier
from scintra.node.destinations import open_destination
from scintra.node.intake import Intake
from scintra.node.processing import Processing
from scintra.node.signals import POLL_SECONDS, Signals
from scintra.store.audit import Event, Head
from scintra.store.store import Store
from scintra.system.worker import usable_cores
from scintra.version import __version__

log = structlog.get_logger()

_GRACE_SECONDS = 3  # for senders, and again for work and deliveries in hand
_USUAL_MOST_WORKERS = 4


class Node:
    """A context manager: the node runs inside the `with` block."""

    def __init__(self, config: Config) -> None:
        self.config, settings = config, config.node
        self._signals = signals = Signals()
        self.store = store = Store(settings, as_node=True)
        try:
            self._server = Server(lambda: self.config, Intake(lambda: self.config, store, signals))
        except BaseException:
            store.close()
            raise
        self.port = self._server.port
        workers = settings.workers or min(usable_cores(), _USUAL_MOST_WORKERS)
        self._processing = Processing(store, signals, workers)
        self._couriers = [
            Courier(name, open_destination(settings, peer, store), store, signals)
            for name, peer in config.destinations.items()
        ]
        self._logged_head: Head | None = None

    def __enter__(self) -> Self:
        if strays := self.store.set_aside_strays():
            log.warning(
                "files that the catalog does not list were moved to unclaimed/", files=strays
            )
        self.store.writer.commit(lambda t: t.audit(Event.NODE_STARTED, version=__version__))
        self._processing.start()
        for courier in self._couriers:
            courier.start()
        self._server.start()
        threading.Thread(target=self._keep_house, name="housekeeping", daemon=True).start()
        titles = self.config.called_titles
        log.info("listening", host=self.config.node.host, port=self.port, ae_titles=titles)
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop(_GRACE_SECONDS)
        self._signals.stop()
        deadline = time.monotonic() + _GRACE_SECONDS
        self._processing.stop(deadline)
        for courier in self._couriers:
            courier.stop(deadline)
        self.store.writer.submit(lambda t: t.audit(Event.NODE_STOPPED))
        self.store.close()
        self._log_audit_head()
        log.info("stopped")

    def _keep_house(self) -> None:
        while not self._signals.stopping.wait(POLL_SECONDS):
            self._log_audit_head()

    def _log_audit_head(self) -> None:
        """With the head kept outside the catalog, a cut tail shows."""
        if (head := self.store.writer.head) != self._logged_head:
            self._logged_head = head
            log.info("audit head", head=str(head))
