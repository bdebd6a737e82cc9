"""Make tuned associations, as acceptor or as requestor."""

import socket
from functools import lru_cache
from typing import Any, cast

from pynetdicom import AE, _config, dimse_primitives, pdu_items, pdu_primitives, presentation, utils
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.transport import RequestHandler

from scintra import limits
from scintra.dicom.io.encoding import IMPLEMENTATION_NAME, IMPLEMENTATION_UID
from scintra.dimse.tuning.loops import Checkpoint, PduReader, Serve, take_over_serving
from scintra.dimse.tuning.messages import Messages, OpenSpool
from scintra.dimse.tuning.wire import Wire

# Its loggers format every PDU, and print identifiers, which are patient data.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False
# It checks each UID several times, and a viewer's association request names hundreds.
_checked_uid = lru_cache(maxsize=1024, typed=True)(utils.set_uid)
for _module in (dimse_primitives, pdu_items, pdu_primitives, presentation):
    vars(_module)["set_uid"] = _checked_uid


class Entity(AE):
    connection: socket.socket  # for a requestor

    def __init__(
        self, ae_title: str, stall_seconds: float, open_spool: OpenSpool | None, serve: Serve | None
    ) -> None:
        super().__init__(ae_title)
        self.implementation_class_uid = IMPLEMENTATION_UID
        self.implementation_version_name = IMPLEMENTATION_NAME
        self.maximum_pdu_size = limits.PDU_BYTES
        self.acse_timeout = self.dimse_timeout = self.network_timeout = stall_seconds
        self._stall_seconds, self._open_spool, self._serve = stall_seconds, open_spool, serve

    def tune(self, assoc: Association, connection: socket.socket) -> Wire:
        assoc.dul = reader = PduReader(assoc)
        assoc.acse_timeout = self._stall_seconds  # for the new reader's timer
        reader.wire = Wire(assoc, connection, self._stall_seconds)
        assoc.dimse = reader.messages = Messages(assoc, reader.wire, self._open_spool)
        assoc._reactor_checkpoint = Checkpoint(assoc, reader.messages)
        take_over_serving(assoc, reader, self._serve)
        return reader.wire

    def _create_socket(self, assoc: Association, address: object, tls_args: object) -> Wire:
        return self.tune(assoc, self.connection)


class Handler(RequestHandler):
    def _create_association(self) -> Association:
        assoc = super()._create_association()
        assoc.set_socket(cast(Entity, self.ae).tune(assoc, self.request))
        return assoc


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
