"""An association's two threads, made to sleep until there is work where pynetdicom polls."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from struct import Struct
from typing import Any

import structlog
from pynetdicom.association import Association
from pynetdicom.dul import DULServiceProvider
from pynetdicom.fsm import InvalidEventError
from pynetdicom.presentation import PresentationContext

from scintra import limits
from scintra.dimse.tuning.messages import Messages
from scintra.dimse.tuning.wire import TICK_SECONDS, Wire
from scintra.system.logs import describe_fault

log = structlog.get_logger()

Serve = Callable[[Association, Any, PresentationContext], bool]  # true if it served the request

_PDU_HEAD = Struct(">BxI")
_VALUE_HEAD = Struct(">IB")
_ASSOCIATE_RQ, _P_DATA = 1, 4
_CONNECTION_CLOSED, _INVALID_PDU = "Evt17", "Evt19"  # PS3.8 table 9-10
_IDLE, _TRANSFERRING, _RELEASING, _CLOSING = "Sta1", "Sta6", "Sta7", "Sta13"


class PduReader(DULServiceProvider):
    """The thread that reads PDUs and runs the state machine."""

    wire: Wire
    messages: Messages

    def __init__(self, assoc: Association) -> None:
        super().__init__(assoc)
        self.daemon = True
        self._run_loop_delay = 0.0001
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_reader.setblocking(False)
        self._wake_writer.setblocking(False)
        self._buffer = memoryview(bytearray(16 * 1024))

    def run_reactor(self) -> None:
        try:
            with suppress(InvalidEventError):  # both ends disconnected at the same moment
                super().run_reactor()
        except Exception as error:  # noqa: BLE001 - pynetdicom's decoders raise many types
            self.log_abort(error)
        finally:
            self._kill_thread = True
            self.messages.msg_queue.put((None, None))
            self.to_user_queue.put(None)  # type: ignore[arg-type]  # ends a wait as a timeout does
            self.messages.activity.set()
            for end in (self.wire.connection, self._wake_reader, self._wake_writer):
                end.close()
            with suppress(KeyError):
                while True:
                    self.messages.spools.popitem()[1].discard()

    def log_abort(self, error: Exception) -> None:
        address = self.assoc.remote["address"]
        log.warning("an association was aborted", address=address, fault=describe_fault(error))

    def idle_timer_expired(self) -> bool:
        """A request of ours has its own time limit, and we end the associations that we open."""
        is_peers_turn = self.assoc.is_acceptor and not self.messages.awaited
        return is_peers_turn and self.wire.silent_seconds() > self.wire.stall_seconds

    def send_pdu(self, primitive: Any) -> None:
        super().send_pdu(primitive)
        self._wake()

    def stop_dul(self) -> bool:
        """Wait for the state machine to become idle. Its caller would sleep for 10 ms instead."""
        self._wake()
        for _ in range(20 * (threading.current_thread() is not self)):
            if self.state_machine.current_state == _IDLE or not self.is_alive():
                break
            time.sleep(0.0002)
        return super().stop_dul()

    def _wake(self) -> None:
        with suppress(OSError):
            self._wake_writer.send(b"!")

    def _is_transport_event(self) -> bool:
        if self.to_user_queue.queue:
            self.messages.activity.set()
        if self.state_machine.current_state in (_IDLE, _CLOSING) or not self.wire.is_open:
            return super()._is_transport_event()
        while not (self._kill_thread or self.to_provider_queue.queue or self.event_queue.queue):
            if not self.wire.wait_for_data(TICK_SECONDS, self._wake_reader):
                with suppress(BlockingIOError):
                    self._wake_reader.recv(4096)
                break
            self._read_pdu_data()
        return False

    def _read_pdu_data(self) -> None:
        try:
            if not self.wire.read_into(self._buffer[:6], unless_idle=True):
                return
            kind, size = _PDU_HEAD.unpack_from(self._buffer)
            if not 1 <= kind <= 7 or size > limits.PDU_BYTES:
                self._abort()
                return
            if size + 6 > len(self._buffer):
                self._buffer = memoryview(bytearray(self._buffer[:6]) + bytes(size))
            pdu = self._buffer[: size + 6]
            self.wire.read_into(pdu[6:])
        except OSError:
            self.event_queue.put(_CONNECTION_CLOSED)
            return
        state = self.state_machine.current_state
        try:
            if (kind, state) == (_P_DATA, _TRANSFERRING):
                self._unpack_values(pdu[6:])
            elif state != _CLOSING and (kind, state) != (_P_DATA, _RELEASING):  # else too late
                self._pass_to_state_machine(kind, bytearray(pdu))
        except Exception as error:  # noqa: BLE001 - pynetdicom's decoders raise many types
            self.log_abort(error)
            self._abort()

    def _abort(self) -> None:
        """Abort, without reading the rest of what the peer claims to be sending."""
        closing = self.state_machine.current_state == _CLOSING
        self.event_queue.put(_CONNECTION_CLOSED if closing else _INVALID_PDU)

    def _unpack_values(self, values: memoryview) -> None:
        while values:
            size, context_id = _VALUE_HEAD.unpack_from(values)
            if not 2 <= size <= len(values) - 4:
                raise ValueError("a value runs past its PDU")
            self.messages.receive_fragment(context_id, values[5 : 4 + size])
            values = values[4 + size :]

    def _pass_to_state_machine(self, kind: int, data: bytearray) -> None:
        if kind == _ASSOCIATE_RQ:
            for ae_title in (slice(10, 26), slice(26, 42)):  # some cameras pad these with NULs
                data[ae_title] = data[ae_title].lstrip(b"\0").partition(b"\0")[0].ljust(16)
        pdu, event = self._decode_pdu(data)
        self._recv_pdu.put(pdu)
        self.event_queue.put(event)


class Checkpoint(threading.Event):
    """Where the association's loop pauses. It now also waits there, and serves requests at once."""

    def __init__(self, assoc: Association, messages: Messages) -> None:
        super().__init__()
        self._assoc, self._messages = assoc, messages
        self.set()

    def wait(self, timeout: float | None = None) -> bool:
        assoc, activity = self._assoc, self._messages.activity
        while True:
            activity.clear()
            super().wait(timeout)
            ending = self._messages.peer_has_finished or assoc.dul.idle_timer_expired()
            context_id, request = self._messages.get_msg()
            if request:
                assoc._serve_request(request, context_id)
                assoc._is_paused = True
            elif ending:
                return super().wait(timeout)
            else:
                activity.wait(TICK_SECONDS)


def take_over_serving(assoc: Association, reader: PduReader, serve: Serve | None) -> None:
    """Offer each request to `serve` before pynetdicom's own services.

    Those abort on a private SOP class, load what they retrieve into memory, and answer A801 for a
    known peer that is down.
    """
    default_serve, run_loop, messages = assoc._serve_request, assoc.run, reader.messages

    def serve_request(request: Any, *_: object) -> None:
        messages.serving, context = request, assoc._accepted_cx.get(request._context_id)
        try:
            if not (context and request.is_valid_request and messages.can_send):
                assoc.abort(block=False)
            elif not (serve and serve(assoc, request, context)):
                default_serve(request, request._context_id)
        finally:
            if (spool := messages.spools.pop(request, None)) is not None:
                spool.discard()

    def run() -> None:
        try:
            run_loop()
        except Exception as error:  # noqa: BLE001 - the reader must not outlive this thread
            reader.log_abort(error)
            reader.kill_dul()
            reader.wire.close_now()
            assoc.kill()

    # pynetdicom calls `_c_store_scp` for a C-STORE within a C-GET of ours.
    vars(assoc).update(_serve_request=serve_request, _c_store_scp=serve_request, run=run)
