"""Make tuned associations, as acceptor or as requestor."""

import socket
import ssl
from collections.abc import Callable
from typing import Any, cast

from pynetdicom import AE, _config, build_context
from pynetdicom.association import Association
from pynetdicom.events import EventHandlerType
from pynetdicom.presentation import PresentationContext
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from scintra import limits
from scintra.dicom.encoding import IMPLEMENTATION_NAME, IMPLEMENTATION_UID
from scintra.network.tuning.loops import Checkpoint, Reader, Serve, serve_first
from scintra.network.tuning.messages import Messages, OpenSpool
from scintra.network.tuning.wire import Wire

# Its loggers format every PDU, and print identifiers, which are patient data.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False


class Entity(AE):
    connection: socket.socket  # for a requestor

    def __init__(
        self, title: str, timeout_seconds: float, open_spool: OpenSpool | None, serve: Serve | None
    ) -> None:
        super().__init__(title)
        self.implementation_class_uid = IMPLEMENTATION_UID
        self.implementation_version_name = IMPLEMENTATION_NAME
        self.maximum_pdu_size = limits.PDU_BYTES
        self.acse_timeout = self.dimse_timeout = self.network_timeout = timeout_seconds
        self._stall_seconds, self._open_spool, self._serve = timeout_seconds, open_spool, serve

    def tune(self, assoc: Association, connection: socket.socket) -> Wire:
        assoc.dul = reader = Reader(assoc)
        assoc.acse_timeout = assoc.network_timeout = self._stall_seconds  # for the new timers
        reader.wire = Wire(assoc, connection, self._stall_seconds)
        assoc.dimse = reader.messages = Messages(assoc, reader.wire, self._open_spool)
        assoc._reactor_checkpoint = Checkpoint(assoc, reader.messages)
        if self._serve:
            serve_first(assoc, self._serve)
        return reader.wire

    def _create_socket(self, assoc: Association, address: object, tls_args: object) -> Wire:
        return self.tune(assoc, self.connection)


class _Handler(RequestHandler):
    def _create_association(self) -> Association:
        assoc = super()._create_association()
        assoc.set_socket(cast(Entity, self.ae).tune(assoc, self.request))
        return assoc


class Listener(ThreadedAssociationServer):
    """Offers only verification. A handler of EVT_REQUESTED adds what each caller may use."""

    request_queue_size = 256
    daemon_threads = True

    def __init__(
        self,
        entity: Entity,
        address: tuple[str, int],
        handlers: list[EventHandlerType],
        tls: ssl.SSLContext | None,
        handshake_failed: Callable[[str, ssl.SSLError], None],
    ) -> None:
        self.tls, self._handshake_failed = tls, handshake_failed
        contexts = [build_context("1.2.840.10008.1.1")]
        super().__init__(entity, address, entity.ae_title, contexts, None, handlers, _Handler)
        entity._servers.append(self)

    def finish_request(self, request: Any, client_address: Any) -> None:
        """pynetdicom shakes hands in the listening thread, where one silent caller blocks all."""
        if self.tls:
            request.settimeout(self.ae.acse_timeout)
            try:
                request = self.tls.wrap_socket(request, server_side=True)
            except ssl.SSLError as error:
                if not isinstance(error, ssl.SSLEOFError):
                    self._handshake_failed(client_address[0], error)
                return
        super().finish_request(request, client_address)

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
    *,
    roles: list[Any] | None = None,
    open_spool: OpenSpool | None = None,
    serve: Serve | None = None,
) -> Association:
    """Request an association over a connection that is already open."""
    entity = Entity(calling, timeout_seconds, open_spool, serve)
    entity.connection = connection
    host, port = connection.getpeername()[:2]
    return entity.associate(host, port, contexts, called, limits.PDU_BYTES, roles)
