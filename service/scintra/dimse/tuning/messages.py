"""DIMSE messages whose datasets go between the socket and a file, not through memory."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty
from struct import Struct
from typing import Any, Protocol

from pynetdicom import dimse_messages as tables
from pynetdicom.association import Association
from pynetdicom.dimse import _RQ_TO_MESSAGE, _RSP_TO_MESSAGE, DIMSEServiceProvider
from pynetdicom.dimse_primitives import C_CANCEL, C_FIND, C_GET, C_MOVE
from pynetdicom.pdu_primitives import P_DATA

from scintra import limits
from scintra.dicom.io.encoding import Chunk
from scintra.dimse.commands import encode_command, read_store_command
from scintra.dimse.tuning.wire import TICK_SECONDS, ConnectionLostError, Wire
from scintra.errors import ScintraError

_COMMAND, _LAST = 1, 2  # the bits of a fragment's first byte (PS3.8 E.2)
_PDU_HEAD = Struct(">BxIIBB").pack  # of a PDU with one value
_MOST_QUEUED, _MOST_UNANSWERED = 4, 16  # messages; then the peer must wait, or is aborted
_PENDING = set(itertools.product((C_FIND, C_GET, C_MOVE), (0xFF00, 0xFF01)))


class Spool(Protocol):
    def write(self, chunk: bytes | memoryview) -> None: ...
    def sync(self) -> None: ...
    def discard(self) -> None: ...


# Takes the association, the SOP class and instance, and the transfer syntax.
OpenSpool = Callable[[Association, str, str, str], Spool]


class Messages(DIMSEServiceProvider):
    """Requests wait in `_requests` to be served. `msg_queue` has what our own request awaits."""

    def __init__(self, assoc: Association, wire: Wire, open_spool: OpenSpool | None) -> None:
        super().__init__(assoc)
        self.wire, self._open_spool = wire, open_spool
        self.activity = threading.Event()  # there may be something for the association to do
        self.spools: dict[Any, Spool] = {}  # by request
        self._storing: Any = None  # a C-STORE request whose dataset is arriving
        self._reading: tables.DIMSEMessage | None = None  # any other such message
        self._held = bytearray()
        self.serving: Any = object()  # the peer's request
        self.awaited: Any = None  # our request, until its last response
        self._requests: deque[tuple[int, Any]] = deque()
        self._requesting, self._sending = threading.Lock(), threading.Lock()
        self._message_ids = itertools.cycle(range(1, 0x100))
        self._interruptions = 0

    @property
    def peer_has_finished(self) -> bool:
        return bool(self.dul._kill_thread or self.dul.to_user_queue.queue)

    @property
    def can_send(self) -> bool:
        ended = self.dul._kill_thread or self.assoc.is_aborted
        return not ended and self.dul.state_machine.current_state in ("Sta6", "Sta8")

    def receive_fragment(self, context_id: int, fragment: memoryview) -> None:
        flags, has_command = fragment[0], self._storing or self._reading
        if bool(flags & _COMMAND) == bool(has_command):
            raise ScintraError("the peer sent a command and its dataset out of order")
        if self._storing:
            (spool := self.spools[self._storing]).write(fragment[1:])
            if flags & _LAST:
                request, self._storing = self._storing, None
                self._dispatch(request)
                spool.sync()  # while the association's thread reads the object
            return
        self._held += fragment[1:]
        if len(self._held) > limits.MESSAGE_BYTES or len(self.spools) > _MOST_UNANSWERED:
            raise ScintraError("the peer sent too large a message, or too many at once")
        if flags & _LAST:
            data, self._held = bytes(self._held), bytearray()
            self._receive_part(context_id, flags, data)

    def _receive_part(self, context_id: int, flags: int, data: bytes) -> None:
        """A whole command, or a whole dataset that is not a C-STORE's."""
        primitive: Any = read_store_command(data) if flags & _COMMAND else None
        if primitive and (self._open_spool or primitive.DataSet is None):
            command, is_whole, primitive._context_id = primitive, not primitive.DataSet, context_id
        else:
            message, part = self._reading or tables.DIMSEMessage(), P_DATA()
            part.presentation_data_value_list.append((context_id, bytes([flags]) + data))
            is_whole, self._reading = message.decode_msg(part, self.assoc), None
            if not (is_whole or (self._open_spool and type(message) is tables.C_STORE_RQ)):
                self._reading = message
                return
            command, primitive = message.command_set, message.message_to_primitive()
        if is_whole:
            self._dispatch(primitive)
        elif self._open_spool:
            uids = command.AffectedSOPClassUID, command.AffectedSOPInstanceUID
            syntax = self.assoc._accepted_cx[context_id].transfer_syntax[0]
            self.spools[primitive] = self._open_spool(self.assoc, *uids, syntax)
            self._storing = primitive

    def _dispatch(self, message: Any) -> None:
        answered, awaited = message.MessageIDBeingRespondedTo, self.awaited
        context_id = message._context_id
        if awaited and message not in self.spools and not isinstance(message, type(awaited)):
            self._interruptions += 1  # only an object may delay our response for long
        if max(self._interruptions, len(self._requests)) > _MOST_UNANSWERED:
            raise ScintraError("the peer sends other messages in place of an answer")
        if isinstance(message, C_CANCEL):
            self.cancel_req[answered] = message
        elif answered is None and not isinstance(awaited, C_GET):
            self.cancel_req.pop(message.MessageID, None)  # it came late, for an earlier request
            self._requests.append((context_id, message))
            self.activity.set()
        elif awaited:  # otherwise it is an unexpected response, which pynetdicom ignores too
            if answered is not None:
                is_awaited = (type(message), answered) == (type(awaited), awaited.MessageID)
                if not (is_awaited and message.is_valid_response):
                    raise ScintraError("the peer's response does not fit the request")
                self.awaited = awaited if (type(message), message.Status) in _PENDING else None
            self.msg_queue.put((context_id, message))
        # A response may be behind the peer's own requests, so those must not stop our reading.
        while self.msg_queue.qsize() + (0 if self.awaited else len(self._requests)) > _MOST_QUEUED:
            if self.dul._kill_thread or self.dul.to_provider_queue.queue:
                break
            time.sleep(0.001)

    def get_msg(self, block: bool = False, extra_seconds: float = 0) -> Any:
        """Only the association's loop does not block here, and it must never take a response."""
        if not block:
            return self._requests.popleft() if self._requests else (None, None)
        while True:
            is_last_check = self.peer_has_finished
            with suppress(Empty):
                return self.msg_queue.get(not is_last_check, TICK_SECONDS)
            limit = (self.dimse_timeout or self.wire.stall_seconds) + extra_seconds
            if is_last_check or self.wire.silent_seconds() > limit:
                return None, None

    def send_msg(self, primitive: Any, context_id: int) -> None:
        kinds = _RQ_TO_MESSAGE if primitive.MessageIDBeingRespondedTo is None else _RSP_TO_MESSAGE
        keyword = tables._DATASET_KEYWORDS.get(kinds[type(primitive)].__name__, "")
        given = getattr(primitive, keyword, None)
        with suppress(ConnectionLostError):  # whoever awaits the answer finds the association ended
            self.send_with_dataset(primitive, context_id, given and iter([given.getvalue()]))

    def send_request(self, request: Any, context_id: int, dataset: Iterator[bytes]) -> Any | None:
        """Send a request and wait for its response, while the peer's own requests are served."""
        response = None
        with self._requesting:
            request.MessageID, started = next(self._message_ids), time.monotonic()
            try:
                with suppress(ConnectionLostError):
                    self.send_with_dataset(request, context_id, dataset)
                    # What was slow to send may still be in the buffers of a tunnel or of the peer.
                    response = self.get_msg(True, extra_seconds=time.monotonic() - started)[1]
            finally:
                if response is None:
                    self.assoc.abort(block=False)
                    self.dul.join(1)  # it sends the A-ABORT, unless the peer has stopped reading
                    self.wire.close_now()
        return response

    def send_with_dataset(
        self, primitive: Any, context_id: int, dataset: Iterator[bytes] | None
    ) -> None:
        """Send from the calling thread. A chunk leaves only once the next one has been read."""
        if not self.can_send:
            raise ConnectionLostError
        if primitive.MessageIDBeingRespondedTo is None:
            self.awaited, self._interruptions = primitive, 0
        command = encode_command(primitive, has_dataset=dataset is not None)
        pdus = self._frame(command, context_id, _COMMAND, last=True)
        with self._sending:
            chunk = next(dataset, b"") if dataset else None
            while chunk is not None and dataset:
                following = next(dataset, None)
                pdus += self._frame(chunk, context_id, 0, last=following is None)
                if (chunk := following) is not None:
                    self.wire.write(pdus)
                    pdus = []
            self.wire.write(pdus)

    def _frame(self, data: bytes, context_id: int, kind: int, last: bool) -> list[Chunk]:
        pdu_size = min(self.maximum_pdu_size or limits.PDU_BYTES, limits.PDU_BYTES)
        step, view = max((pdu_size - 6) & ~1, 2), memoryview(data)
        parts = [view[start : start + step] for start in range(0, len(data) or 1, step)]
        pdus: list[Chunk] = [_PDU_HEAD(4, step + 6, step + 2, context_id, kind)]
        pdus *= 2 * len(parts)
        pdus[1::2], size = parts, len(parts[-1])
        pdus[-2] = _PDU_HEAD(4, size + 6, size + 2, context_id, kind | _LAST * last)
        return pdus
