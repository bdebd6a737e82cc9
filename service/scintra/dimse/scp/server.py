"""Listen for associations, admit those of known peers, and pass their requests to services."""

import ssl
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import structlog
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.presentation import PresentationContext

from scintra.config.callers import Caller, identify, why_unknown
from scintra.config.model import Config
from scintra.config.tls import describe_network_fault, tls_context
from scintra.config.values import same_ae_title
from scintra.dicom.io.encoding import file_header
from scintra.dimse import tuning
from scintra.dimse.contexts import select_contexts
from scintra.dimse.exchange import CANNOT_UNDERSTAND, NOT_AUTHORISED, Exchange
from scintra.dimse.scp.listener import Listener, PendingConnections
from scintra.dimse.scp.storage import origin_of
from scintra.errors import UsageError
from scintra.intake.origin import Origin
from scintra.system.logs import describe_fault

log = structlog.get_logger()

# For each kind of request: the right that it needs, and what serves it.
Services = Mapping[type, tuple[str, Callable[[Caller, Exchange], None]]]

# The result, source and reason of a rejection (PS3.8 table 9-21).
_Rejection = tuple[int, int, int]
_NO_RIGHT, _UNKNOWN_CALLING_AE, _UNKNOWN_CALLED_AE = (1, 1, 1), (1, 1, 3), (1, 1, 7)
_TRY_LATER, _TOO_MANY = (2, 1, 1), (2, 3, 2)


class AdmissionHooks(Protocol):
    def audit_refusal(self, origin: Origin, reason: str) -> None: ...
    def new_file(self) -> tuning.Spool: ...
    def sender_has_finished(self) -> None: ...


class _DiscardingSpool:
    def write(self, chunk: bytes | memoryview) -> None: ...
    def sync(self) -> None: ...
    def discard(self) -> None: ...


class Server:
    def __init__(
        self, config: Callable[[], Config], intake: AdmissionHooks, services: Services
    ) -> None:
        self._config, self._intake, self._services = config, intake, services
        self._callers: WeakKeyDictionary[Association, Caller] = WeakKeyDictionary()
        node, tls = config().node, config().tls
        self._entity = tuning.Entity(
            node.ae_title, node.timeout_seconds, self._open_spool, self._serve
        )
        # pynetdicom would count every connection, even a closed or silent one.
        self._entity.maximum_associations = sys.maxsize
        self._admitting = threading.Lock()
        self._pending = PendingConnections(node.max_associations, node.timeout_seconds)
        self._listeners = [self._listen(node.port, None)]
        if tls and tls.port:
            self._listeners.append(self._listen(tls.port, tls_context(tls, server=True)))
        self.port: int = self._listeners[0].server_address[1]

    def start(self) -> None:
        for listener in self._listeners:
            listener.start()

    def stop(self, grace_seconds: float) -> None:
        """Stop listening, and give senders a moment to finish. They resend what had no answer."""
        for listener in self._listeners:
            listener.stop()
        self._pending.close_all()
        deadline = time.monotonic() + grace_seconds
        associations = self._entity.active_associations
        for assoc in associations:
            if assoc.is_established:
                assoc.join(max(deadline - time.monotonic(), 0))
            tuning.wire_of(assoc).close_now()
        for assoc in associations:
            if assoc.dul.is_alive():
                assoc.dul.join(2)

    def reload(self) -> None:
        """Load new certificates. Rights that were withdrawn end for open associations too."""
        config = self._config()
        for listener in self._listeners[1:]:
            listener.tls = tls_context(config.tls, server=True)
        for assoc in self._entity.active_associations:
            if caller := self._callers.get(assoc):
                self._callers[assoc] = _identify(config, assoc, caller.calling_ae, caller.called_ae)

    def associations_of(self, peer: str) -> list[Association]:
        live = filter(tuning.is_alive, self._entity.active_associations)
        return [a for a in live if a in self._callers and self._callers[a].name == peer]

    def _listen(self, port: int, tls: ssl.SSLContext | None) -> Listener:
        host = self._config().node.host
        handlers: list[Any] = [
            (evt.EVT_REQUESTED, self._on_request),
            (evt.EVT_RELEASED, lambda _: self._intake.sender_has_finished()),
        ]
        try:
            return Listener(
                self._entity, (host, port), handlers, self._pending, tls, self._handshake_failed
            )
        except OSError as error:
            raise UsageError(f"can't listen on {host}:{port}: {error.strerror}") from None

    def _handshake_failed(self, address: str, error: ssl.SSLError) -> None:
        self._refuse(Caller("", "", address), describe_network_fault(error))

    def _on_request(self, event: Event) -> None:
        """pynetdicom ignores an error in this handler, and accepts the association."""
        assoc = event.assoc
        rejection: _Rejection | None = _TRY_LATER
        try:
            rejection = self._admit(assoc)
        except Exception as error:  # noqa: BLE001 - a caller that was not checked is rejected
            reason = f"the node could not check the caller: {describe_fault(error)}"
            self._refuse(Caller(*_ae_titles(assoc), assoc.requestor.address), reason)
        finally:
            if rejection:
                assoc.acse.send_reject(*rejection)
                assoc.kill()

    def _admit(self, assoc: Association) -> _Rejection | None:
        config, request = self._config(), assoc.requestor.primitive
        assert request is not None
        caller = _identify(config, assoc, *_ae_titles(assoc))
        if not caller.peers:
            self._refuse(caller, why_unknown(config, caller))
            return _UNKNOWN_CALLING_AE
        if not any(same_ae_title(ours, caller.called_ae) for ours in config.called_ae_titles):
            self._refuse(caller, "neither the node nor any rule has the AE title that was called")
            return _UNKNOWN_CALLED_AE
        receives = [uid for uid, role in assoc.requestor.role_selection.items() if role.scp_role]
        proposed = request.presentation_context_definition_list
        contexts, missing_rights = select_contexts(proposed, caller.rights, receives)
        if missing_rights:
            reason = f"the peer's entry lacks `may: [{', '.join(sorted(missing_rights))}]`"
            self._refuse(caller, f"in part: {reason}" if contexts else reason)
            if not contexts:
                return _NO_RIGHT
        elif not contexts:
            self._refuse(caller, "it proposed no service or syntax that the node offers")
        if not self._take_slot(assoc, caller, config.node.max_associations):
            self._refuse(caller, "too many associations at once; told to try later")
            return _TOO_MANY
        if self._config() is not config:  # a reload came meanwhile, and did not see this caller
            self._callers[assoc] = _identify(self._config(), assoc, *_ae_titles(assoc))
        self._pending.remove(tuning.wire_of(assoc).connection)
        assoc.acceptor.supported_contexts = contexts
        return None

    def _take_slot(self, assoc: Association, caller: Caller, slots: int) -> bool:
        with self._admitting:
            admitted = (a for a in self._entity.active_associations if a in self._callers)
            if sum(a.dul.is_alive() and not a.is_released for a in admitted) >= slots:
                return False
            self._callers[assoc] = caller
            return True

    def _refuse(self, caller: Caller, reason: str) -> None:
        try:
            self._intake.audit_refusal(origin_of(caller), reason)
        except Exception as error:  # noqa: BLE001 - the caller must still get its answer
            details = caller.origin | {"reason": reason, "fault": describe_fault(error)}
            log.error("a refusal could not be recorded", **details)

    def _open_spool(
        self, assoc: Association, sop_class: str, uid: str, syntax: str
    ) -> tuning.Spool:
        header = file_header(sop_class, uid, syntax)  # first, since a bad UID makes it fail
        allowed = assoc in self._callers and "store" in self._callers[assoc].rights
        spool = self._intake.new_file() if allowed else _DiscardingSpool()
        spool.write(header)
        return spool

    def _serve(self, assoc: Association, request: Any, context: PresentationContext) -> bool:
        caller = self._callers[assoc]
        right, serve = self._services.get(type(request), ("echo", None))
        if not (caller.peers and right in caller.rights):
            self._refuse(caller, f"it sent a {request.msg_type} without the right to {right}")
            Exchange(assoc, request, context).answer(NOT_AUTHORISED)
        elif serve:
            exchange = Exchange(assoc, request, context)
            try:
                serve(caller, exchange)
            except Exception as error:  # noqa: BLE001 - the peer must have an answer
                fault = describe_fault(error)
                log.error(f"{request.msg_type} failed", peer=caller.name, fault=fault)
                exchange.answer(CANNOT_UNDERSTAND)
        else:
            return False
        return True


def _ae_titles(assoc: Association) -> tuple[str, str]:
    request = assoc.requestor.primitive
    assert request is not None
    return request.calling_ae_title, request.called_ae_title


def _identify(config: Config, assoc: Association, calling_ae: str, called_ae: str) -> Caller:
    encrypted = isinstance(tuning.wire_of(assoc).connection, ssl.SSLSocket)
    return identify(config, calling_ae, called_ae, assoc.requestor.address, encrypted)
