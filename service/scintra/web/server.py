"""The HTTP server. It runs in a thread of the node's process, on the console's port."""

import socket
import threading
from typing import Self

import structlog
import uvicorn

from scintra.config.model import Console
from scintra.errors import UsageError
from scintra.node import Node
from scintra.store.catalog.accounts import list_users
from scintra.system.threads import start_thread
from scintra.web.app import make_app
from scintra.web.connection_limits import drop_callers_that_stop_reading, protocol_with_limits
from scintra.web.console.site import Site
from scintra.web.dicomweb.service import DicomWeb

log = structlog.get_logger()


class WebServer:
    """A context manager: requests are served inside the `with` block."""

    def __init__(self, node: Node, settings: Console) -> None:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        try:
            listener = socket.create_server((settings.host, settings.port), family=family)
        except OSError as error:
            where = f"{settings.host}:{settings.port}"
            raise UsageError(f"the console can't listen on {where}: {error.strerror}") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        idle_seconds = node.config.node.timeout_seconds
        drop_callers_that_stop_reading(listener, idle_seconds)
        port, host = listener.getsockname()[1], settings.host
        scheme = "https" if settings.certificate else "http"
        self.address = f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}/"
        self._site = Site(node, cookie=f"scintra_{port}")
        self._dicomweb = DicomWeb(node)
        self._server = uvicorn.Server(
            uvicorn.Config(
                make_app(self._site, self._dicomweb),
                http=protocol_with_limits(idle_seconds),
                loop="uvloop",
                ssl_certfile=settings.certificate,
                ssl_keyfile=settings.key,
                forwarded_allow_ips=list(settings.proxy),
                log_config=None,
                log_level="critical",
                access_log=False,
                server_header=False,
                lifespan="off",
                ws="none",
                timeout_graceful_shutdown=2,
            )
        )
        self._listener, self._stopping = listener, threading.Event()

    def __enter__(self) -> Self:
        self._thread = start_thread("the console", self._serve, self._stopping)
        log.info("console", address=self.address)
        if not list_users(self._site.node.store):
            log.warning(
                "the console has no user yet",
                to_make_one="scintra user add NAME --role administrator",
            )
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._server.should_exit = True
        self._thread.join(5)
        self._listener.close()
        self._dicomweb.close()
        self._site.close()

    def _serve(self) -> None:
        with self._listener.dup() as listener:  # uvicorn closes it, and may have to start again
            self._server.run([listener])
