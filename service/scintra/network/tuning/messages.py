"""DIMSE messages whose datasets go between the socket and a file, not through memory."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from queue import Empty, Queue, SimpleQueue
from struct import Struct
from typing import Any, Protocol

from pynetdicom.association import Association
from pynetdicom.dimse import _RQ_TO_MESSAGE, _RSP_TO_MESSAGE, DIMSEServiceProvider
from pynetdicom.dimse_messages import (
    _COMMAND_SET_KEYWORDS,
    _DATASET_KEYWORDS,
    _MESSAGE_TYPES,
    C_STORE_RQ,
)
from pynetdicom.dimse_primitives import C_CANCEL
from pynetdicom.pdu_primitives import P_DATA

from scintra import limits
from scintra.dicom.attributes import standard_vr, tag_of
from scintra.dicom.encoding import Chunk, padded
from scintra.network.tuning.wire import Wire

_COMMAND, _LAST = 1, 2  # the bits of a fragment's first byte (PS3.8 E.2)
_PDU_WITH_ONE_VALUE = Struct(">BxIIBB").pack
_COMMAND_ELEMENT = Struct("<2xHI").pack
_MOST_UNANSWERED = 16


class Spool(Protocol):
    def write(self, chunk: bytes | memoryview) -> None: ...
    def discard(self) -> None: ...


# Takes the association, the SOP class and instance, and the transfer syntax.
OpenSpool = Callable[[Association, str, str, str], Spool]


class _Inbox(Queue[Any]):
    """pynetdicom's queue of messages, but with a way for a response to go to whoever awaits it."""

    def __init__(self, on_request: Callable[[], None]) -> None:
        super().__init__()
        self.awaited: SimpleQueue[Any] | None = None
        self._on_request = on_request

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        message, awaited = item[1], self.awaited
        if isinstance(message, C_CANCEL):  # one too many
            return
        if message is not None and message.MessageIDBeingRespondedTo is None:
            super().put(item)
            self._on_request()
        elif awaited:
            awaited.put(message)
        else:
            super().put(item)


class Messages(DIMSEServiceProvider):
    def __init__(self, assoc: Association, wire: Wire, open_spool: OpenSpool | None) -> None:
        super().__init__(assoc)
        self.activity = threading.Event()  # there may be something for the association to do
        self.spools: deque[Spool] = deque()  # whole datasets, in the order of their requests
        self.msg_queue = self._inbox = _Inbox(self._request_came)
        self._wire = wire
        self._open_spool = open_spool
        self._filling: Spool | None = None
        self._held_bytes = 0

    def receive_fragment(self, context_id: int, fragment: memoryview) -> None:
        flags = fragment[0]
        if self._filling and not flags & _COMMAND:
            self._filling.write(fragment[1:])
            if not flags & _LAST:
                return
            self.spools.append(self._filling)
            self._filling, fragment = None, fragment[:1]
        self._held_bytes += len(fragment)
        too_much = self._held_bytes > limits.MESSAGE_BYTES or len(self.spools) > _MOST_UNANSWERED
        if too_much or self._filling:
            raise ValueError("the peer broke a limit, or sent a command within a dataset")
        primitive = P_DATA()
        primitive.presentation_data_value_list.append((context_id, bytes(fragment)))
        self.receive_primitive(primitive)
        if self.message is None:
            self._held_bytes = 0
        elif flags & _COMMAND and isinstance(self.message, C_STORE_RQ) and self._open_spool:
            command = self.message.command_set
            syntax = self.assoc._accepted_cx[context_id].transfer_syntax[0]
            self._filling = self._open_spool(
                self.assoc, command.AffectedSOPClassUID, command.AffectedSOPInstanceUID, syntax
            )

    def discard_spools(self) -> None:
        if self._filling:
            self._filling.discard()
        with suppress(IndexError):
            while True:
                self.spools.popleft().discard()

    def get_msg(self, block: bool = False) -> Any:
        """Only the association's loop asks without blocking, and it must never take a response."""
        return super().get_msg(block) if block or self._request_is_next() else (None, None)

    def send_msg(self, primitive: Any, context_id: int) -> None:
        given = getattr(
            primitive, _DATASET_KEYWORDS.get(_message_type(primitive).__name__, ""), None
        )
        with suppress(ConnectionError):  # whoever waits for the answer finds the association ended
            self.send_with_dataset(primitive, context_id, given and iter([given.getvalue()]))

    def ask(self, request: Any, context_id: int, dataset: Iterator[bytes]) -> Any | None:
        """Send a request and wait for its response, while the peer's own requests are served."""
        awaited: SimpleQueue[Any] = SimpleQueue()
        self._inbox.awaited = awaited
        try:
            self.send_with_dataset(request, context_id, dataset)
            return None if self.dul._kill_thread else awaited.get(timeout=self.dimse_timeout)
        except (ConnectionError, Empty):
            return None
        finally:
            self._inbox.awaited = None

    def send_with_dataset(
        self, primitive: Any, context_id: int, dataset: Iterator[bytes] | None
    ) -> None:
        """Send from the calling thread, which so can't run ahead of the peer."""
        command = _command_set(primitive, has_dataset=dataset is not None)
        pdus = self._frame(command, context_id, _COMMAND, last=True)
        chunk = next(dataset, b"") if dataset else None
        while chunk is not None and dataset:
            following = next(dataset, None)
            pdus += self._frame(chunk, context_id, 0, last=following is None)
            if (chunk := following) is not None:
                self._wire.write(b"".join(pdus))
                pdus = []
        self._wire.write(b"".join(pdus))
        self.dul._idle_timer.restart()

    def _frame(self, data: bytes, context_id: int, kind: int, last: bool) -> list[Chunk]:
        room = min(self.maximum_pdu_size or limits.PDU_BYTES, limits.PDU_BYTES)
        step, view = max((room - 6) & ~1, 2), memoryview(data)
        pdus: list[Chunk] = []
        for start in range(0, len(data) or 1, step):
            part = view[start : start + step]
            flags = kind | (_LAST if last and start + step >= len(data) else 0)
            pdus += _PDU_WITH_ONE_VALUE(4, len(part) + 6, len(part) + 2, context_id, flags), part
        return pdus

    def _request_came(self) -> None:
        self.cancel_req.clear()  # any that is left was too late for an earlier request
        self.activity.set()

    def _request_is_next(self) -> bool:
        message = self.peek_msg()[1]
        return message is not None and message.MessageIDBeingRespondedTo is None


def _message_type(primitive: Any) -> Any:
    is_request = primitive.MessageIDBeingRespondedTo is None
    return (_RQ_TO_MESSAGE if is_request else _RSP_TO_MESSAGE)[type(primitive)]


@cache
def _layout(message_type: Any) -> tuple[int, list[tuple[int, str, str]]]:
    """A message's command field; and its elements' numbers, keywords and VRs, in order."""
    name = message_type.__name__.replace("_", "-")
    field = next(code for code, known in _MESSAGE_TYPES.items() if known[0] == name)
    keywords = set(_COMMAND_SET_KEYWORDS[name]) - {"CommandGroupLength"}
    return field, sorted((int(tag_of(k)), k, standard_vr(tag_of(k))) for k in keywords)


def _command_set(primitive: Any, has_dataset: bool) -> bytes:
    """From pynetdicom's tables. Its own way, through a Dataset encoded twice, is far slower."""
    field, layout = _layout(_message_type(primitive))
    fixed = {"CommandField": field, "CommandDataSetType": 0x0001 if has_dataset else 0x0101}
    body = b""
    for number, keyword, vr in layout:
        value: Any = fixed.get(keyword) or getattr(primitive, keyword, None)
        if value is not None and vr != "AT":
            data = value.to_bytes(2, "little") if vr == "US" else padded(value.encode(), vr)
            body += _COMMAND_ELEMENT(number, len(data)) + data
    return _COMMAND_ELEMENT(0, 4) + len(body).to_bytes(4, "little") + body
