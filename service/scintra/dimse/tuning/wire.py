"""A socket that never waits for ever, and never waits on Nagle's algorithm or a delayed ACK."""

import fcntl
import select
import socket
import ssl
import termios
import threading
import time
from contextlib import nullcontext, suppress

from pynetdicom.association import Association
from pynetdicom.transport import T_CONNECT, AddressInformation, AssociationSocket

from scintra.dimse.sockets import send_some, shut_down
from scintra.system.files import Pieces

_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
TICK_SECONDS = 0.25  # how often a waiting thread checks its time limit


class ConnectionLostError(ConnectionError):
    """The association's connection failed, and not one from which a dataset is being read."""


class Wire(AssociationSocket):
    def __init__(self, assoc: Association, connection: socket.socket, stall_seconds: float) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setblocking(False)
        self.connection, self.stall_seconds = connection, stall_seconds
        self._moved_at, self._unsent = time.monotonic(), b""
        self.fault: OSError | None = None
        self._sending = threading.Lock()
        # OpenSSL can't read and write one connection at the same moment.
        self._using = threading.Lock() if isinstance(connection, ssl.SSLSocket) else nullcontext()
        if assoc.is_acceptor:
            super().__init__(assoc, client_socket=connection)
        else:
            super().__init__(assoc, address=AddressInformation.from_tuple(connection.getsockname()))

    def _create_socket(self, address: AddressInformation) -> socket.socket:
        return self.connection

    def connect(self, primitive: T_CONNECT) -> None:
        """The caller has connected already, since pynetdicom would hide why that failed."""
        self._is_connected = True
        primitive.result = "Evt2"
        self.provider_queue.put(primitive)
        self._ready.set()

    @property
    def is_open(self) -> bool:
        return self._is_connected and self.connection.fileno() >= 0

    @property
    def ready(self) -> bool:
        return self.is_open and self.wait_for_data(0)

    def silent_seconds(self) -> float:
        """How long no byte has moved. On a slow link, the kernel sends long after we wrote."""
        with suppress(OSError, ValueError):  # closed, or the system does not report it
            unsent = fcntl.ioctl(self.connection, termios.TIOCOUTQ, bytes(4))
            if unsent != self._unsent:
                self._moved_at, self._unsent = time.monotonic(), unsent
        return time.monotonic() - self._moved_at

    def wait_for_data(self, seconds: float, wakeup: socket.socket | None = None) -> bool:
        """Whether there is something to read. A byte on `wakeup` ends the wait early."""
        if isinstance(self.connection, ssl.SSLSocket) and self.connection.pending():
            return True
        if hasattr(socket, "TCP_QUICKACK"):
            # A peer that uses Nagle's algorithm holds back its next write until we acknowledge.
            self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return self._poll(select.POLLIN, seconds, wakeup)

    def read_into(self, view: memoryview, unless_idle: bool = False) -> bool:
        """Fill `view`. TLS has messages of its own, so a readable socket may hold no data."""
        while view:
            try:
                with self._using:
                    count = self.connection.recv_into(view)
            except _WOULD_BLOCK:
                if unless_idle:
                    return False
                if not self.wait_for_data(self.stall_seconds):
                    raise TimeoutError from None
                continue
            except OSError as error:
                self.fault = self.fault or error
                raise
            if not count:
                self.fault = self.fault or ConnectionResetError()
                raise ConnectionResetError
            view, unless_idle, self._moved_at = view[count:], False, time.monotonic()
        return True

    def write(self, pieces: Pieces) -> None:
        """Send whole PDUs, from any thread. On a fault, end the connection and raise."""
        with self._sending:
            try:
                while pieces:
                    try:
                        with self._using:
                            pieces = send_some(self.connection, pieces)
                        self._moved_at = time.monotonic()
                    except _WOULD_BLOCK:
                        ready = self._poll(select.POLLOUT, TICK_SECONDS)
                        if not ready and self.silent_seconds() > self.stall_seconds:
                            raise TimeoutError from None
            except OSError as error:
                self.close_now()
                raise ConnectionLostError from error

    def send(self, bytestream: bytes) -> None:
        with suppress(ConnectionError):  # the reader will find the connection ended
            self.write([bytestream])

    def close_now(self) -> None:
        """End the association at once, from any thread, whatever its peer is doing."""
        shut_down(self.connection)

    def _shutdown_socket(self) -> None:
        self.close_now()  # the reader closes it, once no thread can be waiting on it

    def _poll(self, events: int, seconds: float, wakeup: socket.socket | None = None) -> bool:
        if (descriptor := self.connection.fileno()) < 0:
            raise ConnectionAbortedError
        poller = select.poll()  # select() can't take the descriptors of a busy process
        poller.register(descriptor, events)
        if wakeup:
            poller.register(wakeup, select.POLLIN)
        return any(ready == descriptor for ready, _ in poller.poll(seconds * 1000))
