"""The services that the node calls: Verification and Storage."""

import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from pydicom.uid import UID
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.presentation import PresentationContext
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from scintra.config.model import NodeSettings, Peer
from scintra.dicom import syntaxes
from scintra.errors import ScintraError
from scintra.network import tuning
from scintra.network.contexts import VERIFICATION, proposals, ways_to_send

_CONNECT_SECONDS = 10
_RESOURCE_LIMITATION = 0x0213


class UnreachableError(ScintraError):
    """A peer can't be reached, or won't accept an association."""


@dataclass(frozen=True)
class Outcome:
    verdict: Literal["delivered", "waiting", "failed"]
    reason: str | None = None
    comment: str | None = None  # the peer's own words, which may name a patient


class Client:
    """Calls one peer, over an association that stays open from one object to the next."""

    def __init__(self, node: NodeSettings, peer: Peer) -> None:
        self._node, self._peer = node, peer
        self._connection: socket.socket | None = None
        self._assoc: Association | None = None
        self._proposed: set[tuple[str, str]] = set()
        self._accepted: dict[tuple[str, str], int] = {}
        self._message_id = 0

    def echo(self) -> None:
        self._open(proposals([(VERIFICATION, syntaxes.IMPLICIT)]))
        try:
            if not (self._assoc and self._accepted):
                raise UnreachableError("it accepted the association, but not verification")
            if self._assoc.send_c_echo().get("Status") != 0:
                raise UnreachableError("it did not answer the echo with success")
        finally:
            self.release()

    def syntax_for(self, kind: tuple[str, str], others: Iterable[tuple[str, str]]) -> str | None:
        """The best accepted syntax for a (class, stored syntax), associating again if need be.

        `others` are kinds that are likely to follow.
        """
        ways = [(kind[0], syntax) for syntax in ways_to_send(kind[1])]
        if not (self._assoc and self._assoc.is_established and self._proposed.issuperset(ways)):
            self._open(proposals(dict.fromkeys([kind, *others])))
        return next((way[1] for way in ways if way in self._accepted), None)

    def store(self, sop_class: str, sop_uid: str, syntax: str, dataset: Iterator[bytes]) -> Outcome:
        assert self._assoc is not None
        request = C_STORE()
        request.MessageID = self._message_id = self._message_id % 0xFFFF + 1
        request.AffectedSOPClassUID, request.AffectedSOPInstanceUID = UID(sop_class), UID(sop_uid)
        response = None
        try:
            context_id = self._accepted[sop_class, syntax]
            response = tuning.send_stored_file(self._assoc, context_id, request, dataset)
        finally:
            if response is None:
                self.sever()
                self._assoc = None
        if response is None or response.Status is None:
            return Outcome("waiting", "it broke off, or gave no answer in time")
        return _outcome(response.Status, response.ErrorComment)

    def release(self) -> None:
        if self._assoc:
            self._assoc.release()
        self._assoc = None

    def sever(self) -> None:
        """End whatever is under way. Any thread may call this."""
        if self._connection:
            with suppress(OSError):
                self._connection.shutdown(socket.SHUT_RDWR)

    def _open(self, contexts: list[PresentationContext]) -> None:
        self.release()
        peer, timeout = self._peer, self._node.timeout_seconds
        assert peer.host and peer.port and peer.ae_title  # noqa: PT018
        try:
            self._connection = connection = socket.create_connection(
                (peer.host, peer.port), min(timeout, _CONNECT_SECONDS)
            )
            assoc = tuning.associate(
                connection, self._node.ae_title, peer.ae_title, contexts, timeout
            )
        except OSError as error:
            cause = error.strerror or "timed out"
            raise UnreachableError(f"can't connect to {peer.host}:{peer.port}: {cause}") from None
        if assoc.is_rejected and (answer := assoc.acceptor.primitive):
            raise UnreachableError(f"it rejected the association: {answer.reason_str}")
        if not (assoc.is_established or assoc.rejected_contexts):
            raise UnreachableError("it broke off, or did not answer, when asked to associate")
        self._assoc = assoc
        self._proposed = set(map(_pair, contexts))
        self._accepted = {_pair(c): c.context_id or 0 for c in assoc.accepted_contexts}


def _pair(context: PresentationContext) -> tuple[str, str]:
    return str(context.abstract_syntax), str(context.transfer_syntax[0])


def _outcome(status: int, comment: str | None) -> Outcome:
    if status == 0:
        return Outcome("delivered")
    meaning = STORAGE_SERVICE_CLASS_STATUS.get(status, ("", ""))[1]
    reason = f"it answered {status:04X}" + (f" ({meaning})" if meaning else "")
    if code_to_category(status) == "Warning":
        return Outcome("delivered", reason, comment)
    passing = status >> 8 == 0xA7 or status == _RESOURCE_LIMITATION
    return Outcome("waiting" if passing else "failed", reason, comment)
