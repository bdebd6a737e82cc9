"""Put together the DIMSE services of a node: its server, and each peer's storage commitment."""

import threading
from collections.abc import Callable
from functools import partial

from pynetdicom.dimse_primitives import C_FIND, C_GET, C_MOVE, C_STORE, N_ACTION, N_EVENT_REPORT

from scintra.config.model import Config, Peer
from scintra.dimse.scp import commitment_scp
from scintra.dimse.scp.find import Queries
from scintra.dimse.scp.retrieve import Retrievals
from scintra.dimse.scp.server import Server, Services
from scintra.dimse.scp.storage import serve_store
from scintra.dimse.scu import commitment_scu
from scintra.dimse.scu.sender import Sender
from scintra.intake.receive import Intake
from scintra.store.store import Store
from scintra.system.periodic import start_periodic


class DimseServices:
    """Making one binds the ports. Nothing is served until `server.start()`."""

    def __init__(
        self, config: Callable[[], Config], store: Store, intake: Intake, sender: Sender
    ) -> None:
        self._store, self._sender = store, sender
        retrievals = Retrievals(config, store, sender)
        services: Services = {
            C_STORE: ("store", partial(serve_store, intake)),
            C_FIND: ("query", Queries(config, store).serve_find),
            C_MOVE: ("retrieve", retrievals.serve_move),
            C_GET: ("retrieve", retrievals.serve_get),
            N_ACTION: ("store", partial(commitment_scp.serve_request, store)),
            N_EVENT_REPORT: ("report", lambda c, e: commitment_scu.serve_report(store, c.peers, e)),
        }
        self.server = Server(config, intake, services)

    def start_commitment(self, name: str, peer: Peer, stopping: threading.Event) -> None:
        """Send a peer the reports that it asked for, and the requests that its entry calls for."""
        store, sender = self._store, self._sender
        if "store" in peer.may:
            reporter = commitment_scp.Reporter(name, store, sender, self.server.associations_of)
            start_periodic(f"reporting commitment to {name}", reporter.report_all, stopping)
        if peer.commitment:
            requester = commitment_scu.Asker(name, store, sender)
            start_periodic(f"asking {name} for commitment", requester.ask, stopping)
