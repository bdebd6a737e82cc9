"""Put together the DIMSE services of a node: its server, and each peer's storage commitment."""

import threading
from collections.abc import Callable
from functools import partial

from pynetdicom.dimse_primitives import C_FIND, C_GET, C_MOVE, C_STORE, N_ACTION, N_EVENT_REPORT

from scintra.config.model import Config, Peer
from scintra.dimse.scp.commitment_scp import CommitmentReporter, serve_request
from scintra.dimse.scp.find import serve_find
from scintra.dimse.scp.retrieve import RetrieveScp
from scintra.dimse.scp.server import Server, Services
from scintra.dimse.scp.storage import serve_store
from scintra.dimse.scu.commitment_scu import CommitmentRequester, serve_report
from scintra.dimse.scu.sender import Sender
from scintra.intake.receive import Intake
from scintra.query.finding import Finder
from scintra.store.store import Store
from scintra.system.periodic import start_periodic


class DimseServices:
    """Creating one binds the ports. Nothing is served until `server.start()`."""

    def __init__(
        self, config: Callable[[], Config], store: Store, intake: Intake, sender: Sender
    ) -> None:
        self._store, self._sender = store, sender
        retrieve = RetrieveScp(config, store, sender)
        services: Services = {
            C_STORE: ("store", partial(serve_store, intake)),
            C_FIND: ("query", partial(serve_find, Finder(config, store))),
            C_MOVE: ("retrieve", retrieve.serve_move),
            C_GET: ("retrieve", retrieve.serve_get),
            N_ACTION: ("store", partial(serve_request, store)),
            N_EVENT_REPORT: ("report", lambda c, e: serve_report(store, c.peers, e)),
        }
        self.server = Server(config, intake, services)

    def start_commitment(self, name: str, peer: Peer, stopping: threading.Event) -> None:
        """Until `stopping`, send a peer its reports and, if its entry says so, our requests."""
        store, sender = self._store, self._sender
        if "store" in peer.may:
            reporter = CommitmentReporter(name, store, sender, self.server.associations_of)
            start_periodic(f"reporting commitment to {name}", reporter.report_all, stopping)
        if peer.commitment:
            requester = CommitmentRequester(name, store, sender)
            start_periodic(f"asking {name} for commitment", requester.send_request, stopping)
