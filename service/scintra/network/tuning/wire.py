"""A socket that never waits for ever, and never waits on Nagle's algorithm or a delayed ACK."""

import select
import socket
import threading
from contextlib import suppress

from pynetdicom.association import Association
from pynetdicom.transport import T_CONNECT, AddressInformation, AssociationSocket


class Wire(AssociationSocket):
    def __init__(self, assoc: Association, connection: socket.socket, stall_seconds: float) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setblocking(False)
        self.connection = connection
        self._stall_seconds = stall_seconds
        self._sending = threading.Lock()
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

    def wait_for_data(self, seconds: float, alarm: socket.socket | None = None) -> bool:
        """Whether there is something to read. A byte on `alarm` ends the wait early."""
        if hasattr(socket, "TCP_QUICKACK"):
            # A peer that uses Nagle's algorithm holds back its next write until we acknowledge.
            self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return self._poll(select.POLLIN, seconds, alarm)

    def read_into(self, view: memoryview) -> None:
        while view:
            try:
                count = self.connection.recv_into(view)
            except BlockingIOError:
                if not self.wait_for_data(self._stall_seconds):
                    raise TimeoutError from None
                continue
            if not count:
                raise ConnectionResetError
            view = view[count:]

    def write(self, data: bytes) -> None:
        """Send whole PDUs, from any thread. On a fault, end the connection and raise OSError."""
        view = memoryview(data)
        with self._sending:
            try:
                while view:
                    try:
                        view = view[self.connection.send(view) :]
                    except BlockingIOError:
                        if not self._poll(select.POLLOUT, self._stall_seconds):
                            raise TimeoutError from None
            except OSError:
                self.sever()
                raise

    def send(self, bytestream: bytes) -> None:
        with suppress(OSError):  # the reader will find the connection ended
            self.write(bytestream)

    def sever(self) -> None:
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)

    def _poll(self, events: int, seconds: float, alarm: socket.socket | None = None) -> bool:
        if (descriptor := self.connection.fileno()) < 0:
            raise ConnectionAbortedError
        poller = select.poll()  # select() can't take the descriptors of a busy process
        poller.register(descriptor, events)
        if alarm:
            poller.register(alarm, select.POLLIN)
        return any(ready == descriptor for ready, _ in poller.poll(seconds * 1000))
