"""Make tuned associations, as acceptor or as requestor."""

import socket
from collections.abc import Iterator
from typing import Any, cast

from pynetdicom import AE, _config, build_context
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.events import EventHandlerType
from pynetdicom.presentation import PresentationContext
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from scintra import limits
from scintra.dicom.encoding import IMPLEMENTATION_NAME, IMPLEMENTATION_UID
from scintra.network.tuning.loops import Checkpoint, Reader, serve_any_storage_class
from scintra.network.tuning.messages import Messages, OpenSpool, Spool
from scintra.network.tuning.wire import Wire

# Its loggers format every PDU, and print identifiers, which are patient data.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False


class _Entity(AE):
    connection: socket.socket  # for a requestor

    def __init__(self, title: str, timeout_seconds: float, open_spool: OpenSpool | None) -> None:
        super().__init__(title)
        self.implementation_class_uid = IMPLEMENTATION_UID
        self.implementation_version_name = IMPLEMENTATION_NAME
        self.maximum_pdu_size = limits.PDU_BYTES
        self.acse_timeout = self.dimse_timeout = self.network_timeout = timeout_seconds
        self._stall_seconds, self._open_spool = timeout_seconds, open_spool

    def tune(self, assoc: Association, connection: socket.socket) -> Wire:
        assoc.dul = reader = Reader(assoc)
        assoc.acse_timeout = assoc.network_timeout = self._stall_seconds  # for the new timers
        reader.wire = Wire(assoc, connection, self._stall_seconds)
        assoc.dimse = reader.messages = Messages(assoc, reader.wire, self._open_spool)
        assoc._reactor_checkpoint = Checkpoint(assoc, reader.messages)
        serve_any_storage_class(assoc)
        return reader.wire

    def _create_socket(self, assoc: Association, address: object, tls_args: object) -> Wire:
        return self.tune(assoc, self.connection)


class _Handler(RequestHandler):
    def _create_association(self) -> Association:
        assoc = super()._create_association()
        assoc.set_socket(cast(_Entity, self.ae).tune(assoc, self.request))
        return assoc


class Listener(ThreadedAssociationServer):
    """Offers only verification. A handler of EVT_REQUESTED adds what each caller may use."""

    request_queue_size = 256
    daemon_threads = True

    def __init__(
        self,
        title: str,
        address: tuple[str, int],
        handlers: list[EventHandlerType],
        open_spool: OpenSpool,
        timeout_seconds: float,
        max_associations: int,
    ) -> None:
        entity = _Entity(title, timeout_seconds, open_spool)
        entity.maximum_associations = max_associations
        contexts = [build_context(Verification)]
        super().__init__(entity, address, title, contexts, None, handlers, _Handler)
        entity._servers.append(self)

    def service_actions(self) -> None:
        """pynetdicom forces a full garbage collection here, which stalls every thread."""

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A caller that hangs up at once, as a port scan does, is not worth a traceback."""


def associate(
    connection: socket.socket,
    calling: str,
    called: str,
    contexts: list[PresentationContext],
    timeout_seconds: float,
) -> Association:
    """Request an association over a connection that is already open."""
    entity = _Entity(calling, timeout_seconds, None)
    entity.connection = connection
    host, port = connection.getpeername()[:2]
    return entity.associate(host, port, contexts, called, limits.PDU_BYTES)


def send_stored_file(
    assoc: Association, context_id: int, request: C_STORE, dataset: Iterator[bytes]
) -> C_STORE | None:
    """Send a dataset that is already encoded, and return the response if one comes."""
    messages = cast(Messages, assoc.dimse)
    try:
        messages.send_with_dataset(request, context_id, dataset)
    except (ConnectionError, TimeoutError):
        return None
    response = messages.get_msg(block=True)[1]
    answers = isinstance(response, C_STORE) and response.is_valid_response
    return response if answers else None


def take_spool(assoc: Association) -> Spool | None:
    """The dataset of the C-STORE being served. The caller must keep or discard it."""
    try:
        return cast(Messages, assoc.dimse).spools.popleft()
    except IndexError:
        return None


def sever(assoc: Association) -> None:
    """End an association at once, from any thread, whatever its peer is doing."""
    cast(Reader, assoc.dul).wire.sever()
