"""Listen for associations, admit those of known peers, and hand on their requests."""

import ssl
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import structlog
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.events import Event
from pynetdicom.presentation import PresentationContext

from scintra.config.model import Config
from scintra.config.values import same_title
from scintra.dicom.encoding import file_header
from scintra.errors import UsageError
from scintra.network import tuning
from scintra.network.access import Caller, identify, why_unknown
from scintra.network.contexts import sort_proposals
from scintra.network.exchange import CANNOT_UNDERSTAND, NOT_AUTHORISED, Exchange
from scintra.network.tls import describe_network_fault, tls_context
from scintra.system.logs import describe_fault

log = structlog.get_logger()

# For each kind of request: the right that it needs, and what serves it.
Services = Mapping[type, tuple[str, Callable[[Caller, Exchange], None]]]

_NO_REASON, _UNKNOWN_CALLING_TITLE, _UNKNOWN_CALLED_TITLE = 1, 3, 7  # PS3.8 table 9-21


class Doorkeeper(Protocol):
    def refused(self, caller: Caller, reason: str) -> None: ...
    def open_spool(self) -> tuning.Spool: ...


class _Nowhere:
    def write(self, chunk: bytes | memoryview) -> None: ...
    def discard(self) -> None: ...


class Server:
    def __init__(
        self, config: Callable[[], Config], keeper: Doorkeeper, services: Services
    ) -> None:
        self._config, self._keeper, self._services = config, keeper, services
        self._callers: WeakKeyDictionary[Association, Caller] = WeakKeyDictionary()
        node, tls = config().node, config().tls
        self._entity = tuning.Entity(
            node.ae_title, node.timeout_seconds, self._open_spool, self._serve
        )
        self._entity.maximum_associations = node.max_associations
        self._listeners = [self._listen(node.port, None)]
        if tls and tls.port:
            self._listeners.append(self._listen(tls.port, tls_context(tls, server=True)))
        self.port: int = self._listeners[0].server_address[1]

    def start(self) -> None:
        for listener in self._listeners:
            threading.Thread(target=listener.serve_forever, args=(0.25,), daemon=True).start()

    def stop(self, grace_seconds: float) -> None:
        """Stop listening, and give senders a moment to finish. They resend what had no answer."""
        for listener in self._listeners:
            listener.shutdown()
        deadline = time.monotonic() + grace_seconds
        associations = self._entity.active_associations
        for assoc in associations:
            if assoc.is_established:
                assoc.join(max(deadline - time.monotonic(), 0))
            tuning.sever(assoc)
        for assoc in associations:
            assoc.dul.join(2)

    def reload(self) -> None:
        """Take up new certificates. Rights that were withdrawn end for open associations too."""
        config = self._config()
        for listener in self._listeners[1:]:
            listener.tls = tls_context(config.tls, server=True)
        for assoc in self._entity.active_associations:
            if was := self._callers.get(assoc):
                who = was.calling_ae, was.called_ae, was.address, tuning.is_encrypted(assoc)
                self._callers[assoc] = identify(config, *who)

    def associations_of(self, peer: str) -> list[Association]:
        live = filter(tuning.is_alive, self._entity.active_associations)
        return [a for a in live if a in self._callers and self._callers[a].name == peer]

    def _listen(self, port: int, tls: ssl.SSLContext | None) -> tuning.Listener:
        host = self._config().node.host
        handlers: list[Any] = [(evt.EVT_REQUESTED, self._admit), (evt.EVT_REJECTED, self._too_many)]
        try:
            return tuning.Listener(
                self._entity, (host, port), handlers, tls, self._handshake_failed
            )
        except OSError as error:
            raise UsageError(f"can't listen on {host}:{port}: {error.strerror}") from None

    def _handshake_failed(self, address: str, error: ssl.SSLError) -> None:
        self._keeper.refused(Caller("", "", address), describe_network_fault(error))

    def _admit(self, event: Event) -> None:
        assoc, config = event.assoc, self._config()
        request = assoc.requestor.primitive
        assert request is not None
        titles = request.calling_ae_title, request.called_ae_title
        caller = identify(config, *titles, assoc.requestor.address, tuning.is_encrypted(assoc))
        if not caller.peers:
            reason = why_unknown(config, caller)
            return self._reject(assoc, caller, _UNKNOWN_CALLING_TITLE, reason)
        if not any(same_title(title, caller.called_ae) for title in config.called_titles):
            reason = "neither the node nor any rule has the title that was called"
            return self._reject(assoc, caller, _UNKNOWN_CALLED_TITLE, reason)
        receives = [uid for uid, role in assoc.requestor.role_selection.items() if role.scp_role]
        proposed = request.presentation_context_definition_list
        contexts, lacking = sort_proposals(proposed, caller.rights, receives)
        if lacking:
            reason = f"the peer's entry lacks `may: [{', '.join(sorted(lacking))}]`"
            if not contexts:
                return self._reject(assoc, caller, _NO_REASON, reason)
            self._keeper.refused(caller, f"in part: {reason}")
        elif not contexts:
            self._keeper.refused(caller, "it proposed no service or syntax that the node offers")
        assoc.acceptor.supported_contexts = contexts
        self._callers[assoc] = caller
        return None

    def _reject(self, assoc: Association, caller: Caller, diagnostic: int, reason: str) -> None:
        try:
            self._keeper.refused(caller, reason)
        finally:
            assoc.acse.send_reject(1, 1, diagnostic)
            assoc.kill()

    def _too_many(self, event: Event) -> None:
        if caller := self._callers.get(event.assoc):
            self._keeper.refused(caller, "too many associations at once; told to try later")

    def _open_spool(
        self, assoc: Association, sop_class: str, uid: str, syntax: str
    ) -> tuning.Spool:
        allowed = assoc in self._callers and "store" in self._callers[assoc].rights
        spool = self._keeper.open_spool() if allowed else _Nowhere()
        spool.write(file_header(sop_class, uid, syntax))
        return spool

    def _serve(self, assoc: Association, request: Any, context: PresentationContext) -> bool:
        if type(request) not in self._services:
            return False
        caller, exchange = self._callers[assoc], Exchange(assoc, request, context)
        right, serve = self._services[type(request)]
        if right not in caller.rights:
            if isinstance(request, C_STORE):
                tuning.take_spool(assoc)
            self._keeper.refused(
                caller, f"it sent a {request.msg_type} without the right to {right}"
            )
            exchange.answer(NOT_AUTHORISED)
            return True
        try:
            serve(caller, exchange)
        except Exception as error:  # noqa: BLE001 - the peer must have an answer
            log.error(f"{request.msg_type} failed", peer=caller.name, fault=describe_fault(error))
            exchange.answer(CANNOT_UNDERSTAND)
        return True
