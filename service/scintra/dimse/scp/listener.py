"""Accept connections in such a way that closed or silent ones never block a known peer."""

import errno
import resource
import socket
import ssl
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import structlog
from pynetdicom.events import EventHandlerType
from pynetdicom.transport import ThreadedAssociationServer

from scintra.dimse import tuning
from scintra.dimse.sockets import shut_down
from scintra.system import troubles
from scintra.system.logs import describe_fault
from scintra.system.threads import start_thread

log = structlog.get_logger()

_BACKLOG = 256
_OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
_PAUSE_SECONDS, _POLL_SECONDS, _TROUBLE_SECONDS = 0.1, 0.25, 10


class PendingConnections:
    """Connections that are not admitted yet. At the limit, each new one closes an old one."""

    def __init__(self, max_associations: int, timeout_seconds: float) -> None:
        self._size, self._timeout_seconds = max(max_associations, _BACKLOG), timeout_seconds
        # One takes up to three file descriptors, and most must be left for the node's work.
        if (descriptors := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) > 0:
            self._size = min(self._size, descriptors // 8)
        self._arrivals: dict[socket.socket, tuple[str, float]] = {}  # address and time
        self._lock = threading.Lock()

    def add(self, connection: socket.socket, address: str) -> None:
        self.shrink_to(self._size - 1)
        with self._lock:
            self._arrivals[connection] = address, time.monotonic()

    def remove(self, connection: socket.socket) -> None:
        with self._lock:
            self._arrivals.pop(connection, None)

    def close_overdue(self) -> None:
        self.shrink_to(self._size)

    def close_half(self) -> None:
        self.shrink_to(len(self._arrivals) // 2)

    def close_all(self) -> None:
        self.shrink_to(0)

    def shrink_to(self, size: int) -> None:
        """Close those that are overdue, and then the oldest of the address that has the most."""
        with self._lock:
            earliest = time.monotonic() - self._timeout_seconds
            for connection, (_, arrived) in list(self._arrivals.items()):
                if arrived < earliest or connection.fileno() < 0:
                    self._close(connection)
            while len(self._arrivals) > size:
                addresses = {c: address for c, (address, _) in self._arrivals.items()}
                busiest = Counter(addresses.values()).most_common(1)[0][0]
                self._close(next(c for c, address in addresses.items() if address == busiest))

    def _close(self, connection: socket.socket) -> None:
        del self._arrivals[connection]
        shut_down(connection)  # the thread that reads it then closes it


class Listener(ThreadedAssociationServer):
    """It has no presentation contexts. A handler of EVT_REQUESTED adds those of each caller."""

    request_queue_size = _BACKLOG
    daemon_threads = True

    def __init__(
        self,
        entity: tuning.Entity,
        address: tuple[str, int],
        handlers: list[EventHandlerType],
        pending: PendingConnections,
        tls: ssl.SSLContext | None,
        handshake_failed: Callable[[str, ssl.SSLError], None],
    ) -> None:
        self.tls, self._handshake_failed, self._pending = tls, handshake_failed, pending
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        super().__init__(entity, address, entity.ae_title, [], None, handlers, tuning.Handler)
        self.timeout = _POLL_SECONDS
        self._subject = f"listening for DICOM{' over TLS' if tls else ''}"

    def start(self) -> None:
        self._thread = start_thread(self._subject, self._listen, self._stopping, vital=True)

    def stop(self) -> None:
        self._stopping.set()
        if self._thread and self.socket:
            shut_down(self.socket)
            self._thread.join()
        self.server_close()

    def _listen(self) -> None:
        """Not `serve_forever`, where pynetdicom stalls every thread with garbage collections."""
        while not self._stopping.is_set():
            self.handle_request()
            self._pending.close_overdue()

    def get_request(self) -> tuple[socket.socket, tuple[str, int]]:
        """socketserver ignores an OSError from here, and tries again at once."""
        try:
            connection, address = super().get_request()
        except OSError as error:
            if error.errno in _OUT_OF_RESOURCES:
                self._free_resources(error)
                self._stopping.wait(_PAUSE_SECONDS)
            raise
        if self.tls:
            connection = self.tls.wrap_socket(connection, True, do_handshake_on_connect=False)
        self._pending.add(connection, address[0])
        return connection, address

    def finish_request(self, request: Any, client_address: Any) -> None:
        """In the connection's own thread. It becomes an association only once it sends data."""
        if self._wait_for_first_byte(request, client_address[0]):
            super().finish_request(request, client_address)
        else:
            request.close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        self._free_resources(sys.exception() or OSError())

    def _free_resources(self, error: BaseException) -> None:
        """The usual reason why a caller can't be served is a lack of descriptors or threads."""
        self._pending.close_half()
        reason = f"a caller could not be served: {describe_fault(error)}"
        if troubles.report(self._subject, reason, for_seconds=_TROUBLE_SECONDS):
            log.error("a caller could not be served", fault=describe_fault(error))

    def _wait_for_first_byte(self, connection: socket.socket, address: str) -> bool:
        try:
            connection.settimeout(self.ae.acse_timeout)
            if isinstance(connection, ssl.SSLSocket):
                connection.do_handshake()
            return bool(socket.socket.recv(connection, 1, socket.MSG_PEEK))
        except ssl.SSLEOFError, ssl.SSLZeroReturnError:
            return False
        except ssl.SSLError as error:
            self._handshake_failed(address, error)
            return False
        except OSError:  # it disconnected or stayed silent, as a health check does
            return False
