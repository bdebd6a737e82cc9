"""The services that the node offers: Verification and Storage."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple, Protocol
from weakref import WeakKeyDictionary

from pydicom import Dataset
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.events import Event

from scintra.config.model import Config
from scintra.config.values import same_title
from scintra.dicom.encoding import file_header
from scintra.errors import UsageError
from scintra.network import tuning
from scintra.network.access import Caller, identify, why_unknown
from scintra.network.contexts import is_storage, supported_contexts

SUCCESS = 0x0000
NOT_AUTHORISED = 0x0124
OUT_OF_RESOURCES = 0xA700
CANNOT_UNDERSTAND = 0xC000

_NO_REASON, _UNKNOWN_CALLING_TITLE, _UNKNOWN_CALLED_TITLE = 1, 3, 7  # PS3.8 table 9-21


class Answer(NamedTuple):
    status: int
    comment: str = ""


class Receiver(Protocol):
    """What stands behind the services."""

    def refused(self, caller: Caller, reason: str) -> None: ...
    def open_spool(self) -> tuning.Spool: ...
    def store(self, caller: Caller, spool: tuning.Spool) -> Answer: ...


class _Nowhere:
    def write(self, chunk: bytes | memoryview) -> None: ...
    def discard(self) -> None: ...


class Server:
    def __init__(self, config: Callable[[], Config], receiver: Receiver) -> None:
        self._config, self._receiver = config, receiver
        self._callers: WeakKeyDictionary[Association, Caller] = WeakKeyDictionary()
        node = config().node
        try:
            self._listener = tuning.Listener(
                node.ae_title,
                (node.host, node.port),
                [
                    (evt.EVT_REQUESTED, self._admit),
                    (evt.EVT_REJECTED, self._too_many),
                    (evt.EVT_C_STORE, self._store),
                ],
                self._open_spool,
                node.timeout_seconds,
                node.max_associations,
            )
        except OSError as error:
            raise UsageError(f"can't listen on {node.host}:{node.port}: {error.strerror}") from None
        self.port: int = self._listener.server_address[1]

    def start(self) -> None:
        serve = self._listener.serve_forever
        threading.Thread(target=serve, args=(0.25,), name="listener", daemon=True).start()

    def stop(self, grace_seconds: float) -> None:
        """Stop listening, and give senders a moment to finish. They resend what had no answer."""
        self._listener.shutdown()
        deadline = time.monotonic() + grace_seconds
        associations = self._listener.active_associations
        for assoc in associations:
            if assoc.is_established:
                assoc.join(max(deadline - time.monotonic(), 0))
            tuning.sever(assoc)
        for assoc in associations:
            assoc.dul.join(2)

    def _admit(self, event: Event) -> None:
        assoc, config = event.assoc, self._config()
        request = assoc.requestor.primitive
        assert request is not None
        caller = identify(
            config, request.calling_ae_title, request.called_ae_title, assoc.requestor.address
        )
        proposed = request.presentation_context_definition_list
        if not caller.peers:
            return self._reject(assoc, caller, _UNKNOWN_CALLING_TITLE, why_unknown(config, caller))
        if not any(same_title(title, caller.called_ae) for title in config.called_titles):
            reason = "neither the node nor any rule has the title that was called"
            return self._reject(assoc, caller, _UNKNOWN_CALLED_TITLE, reason)
        contexts = supported_contexts(proposed, caller.rights)
        if "store" not in caller.rights and any(is_storage(c.abstract_syntax) for c in proposed):
            reason = "the peer offered to store, but its entry lacks `may: [store]`"
            if not contexts:
                return self._reject(assoc, caller, _NO_REASON, reason)
            self._receiver.refused(caller, reason)
        elif not contexts:
            self._receiver.refused(caller, "it proposed no service or syntax that the node offers")
        assoc.acceptor.supported_contexts = contexts
        self._callers[assoc] = caller
        return None

    def _reject(self, assoc: Association, caller: Caller, diagnostic: int, reason: str) -> None:
        try:
            self._receiver.refused(caller, reason)
        finally:
            assoc.acse.send_reject(1, 1, diagnostic)
            assoc.kill()

    def _too_many(self, event: Event) -> None:
        if caller := self._callers.get(event.assoc):
            self._receiver.refused(caller, "too many associations at once; told to try later")

    def _may_store(self, assoc: Association) -> bool:
        return assoc in self._callers and "store" in self._callers[assoc].rights

    def _open_spool(
        self, assoc: Association, sop_class: str, sop_uid: str, syntax: str
    ) -> tuning.Spool:
        spool = self._receiver.open_spool() if self._may_store(assoc) else _Nowhere()
        spool.write(file_header(sop_class, sop_uid, syntax))
        return spool

    def _store(self, event: Event) -> int | Dataset:
        caller, spool = self._callers[event.assoc], tuning.take_spool(event.assoc)
        if not self._may_store(event.assoc):
            self._receiver.refused(caller, "the peer sent an object without the right to store")
            return NOT_AUTHORISED
        answer = self._receiver.store(caller, spool) if spool else Answer(CANNOT_UNDERSTAND)
        if not answer.comment:
            return answer.status
        status = Dataset()
        status.Status = answer.status
        status.ErrorComment = answer.comment.encode("ascii", "replace").decode()[:64]
        return status
