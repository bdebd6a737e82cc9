"""Connect and associate with a peer, and say why if that fails."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pynetdicom import build_context
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext

from scintra.config.connections import NetworkError, connect
from scintra.config.model import Config, Peer
from scintra.config.tls import describe_network_fault
from scintra.delivery.destination import UnreachableError
from scintra.dicom.io.syntaxes import IMPLICIT
from scintra.dimse import tuning
from scintra.dimse.contexts import VERIFICATION
from scintra.dimse.slots import Slots
from scintra.dimse.sockets import shut_down


class Client:
    """One association at a time with one peer."""

    def __init__(
        self, config: Config, peer: Peer, slots: Slots | None = None, calling_ae: str | None = None
    ) -> None:
        self.peer, self.slots = peer, slots or Slots()
        self._config, self._calling_ae = config, calling_ae or config.node.ae_title
        self._connection: socket.socket | None = None
        self._assoc: Association | None = None
        self._has_slot = False

    @property
    def is_open(self) -> bool:
        return bool(self._assoc and self._assoc.is_established)

    def open(self, contexts: Sequence[PresentationContext], **options: Any) -> Association:
        """`options` are those of `tuning.associate`. The peer may have accepted no context."""
        self.release()
        self._has_slot = self.slots.take(self._config.node.timeout_seconds)
        if not self._has_slot:
            raise UnreachableError("all of its associations are in use")
        try:
            self._assoc = self._associate(contexts, options)
        except BaseException:
            self.close_now()  # it may be half open, if its second thread could not start
            self.release()
            raise
        return self._assoc

    @contextmanager
    def using(
        self, service: str, contexts: Sequence[PresentationContext], **options: Any
    ) -> Iterator[Association]:
        """An association on which the first context, that of the named service, was accepted."""
        try:
            assoc = self.open(contexts, **options)
            first = [c.transfer_syntax for c in assoc.accepted_contexts if c.context_id == 1]
            if not first:
                raise UnreachableError(f"it does not offer {service}, or not to us")
            if not set(first[0]) & {*contexts[0].transfer_syntax, IMPLICIT}:
                raise UnreachableError(f"it accepts {service} in a syntax that was not offered")
            yield assoc
        finally:
            self.release()

    def echo(self) -> None:
        with self.using("verification", [build_context(VERIFICATION)]) as assoc:
            if assoc.send_c_echo().get("Status") != 0:
                raise UnreachableError("it did not answer the echo with success")

    def release(self) -> None:
        if self._assoc:
            self._assoc.release()
        if self._has_slot:
            self.slots.release()
        self._assoc, self._has_slot = None, False

    def close_now(self) -> None:
        """End the association without a release. Any thread may call this."""
        if self._connection:
            shut_down(self._connection)

    def _associate(self, contexts: Sequence[PresentationContext], options: Any) -> Association:
        peer, timeout = self.peer, self._config.node.timeout_seconds
        if not (peer.host and peer.port and peer.ae_title):
            raise UnreachableError("its entry in the config has no port")
        try:
            self._connection = connect(self._config, peer.host, peer.port, tls=peer.tls)
        except NetworkError as error:
            raise UnreachableError(str(error)) from None
        try:
            assoc = tuning.associate(
                self._connection,
                self._calling_ae,
                peer.ae_title,
                list(contexts),
                timeout,
                **options,
            )
        except OSError as error:
            raise self._no_answer_error(error) from None
        if assoc.is_rejected and (answer := assoc.acceptor.primitive):
            raise UnreachableError(f"it rejected the association: {answer.reason_str}")
        if not (assoc.is_established or assoc.rejected_contexts):
            raise self._no_answer_error(tuning.wire_of(assoc).fault or TimeoutError())
        return assoc

    def _no_answer_error(self, error: OSError) -> UnreachableError:
        cause = describe_network_fault(error)
        # In TLS 1.3 a server checks our certificate after the handshake, and may just disconnect.
        if self.peer.tls and "certificate" not in cause:
            cause += "; it may not accept our certificate"
        elif not self.peer.tls and isinstance(error, ConnectionError):
            cause += "; if this port uses TLS, its entry needs `tls: true`"
        return UnreachableError(f"it gave no answer when asked to associate: {cause}")
