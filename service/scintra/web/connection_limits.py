"""Close connections that make no progress, or whose headers or pipelined requests have no end.

uvicorn limits only the wait between two requests.
"""

import asyncio
import socket

from starlette.types import Message, Receive

from scintra.web.http_protocol import TOO_LONG, HttpProtocol

_MOST_HEADER_BYTES = 64 * 1024
_MOST_PIPELINED = 64


def drop_callers_that_stop_reading(listener: socket.socket, idle_seconds: float) -> None:
    """Closing a connection waits until all its data is sent, and Linux can end that wait."""
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(1000 * idle_seconds))


def with_idle_limit(receive: Receive, idle_seconds: float) -> Receive:
    """A caller that is silent in the middle of a request's body counts as disconnected."""
    has_more = True

    async def receive_in_time() -> Message:
        nonlocal has_more
        try:
            async with asyncio.timeout(idle_seconds if has_more else None):
                message = await receive()
        except TimeoutError:
            return {"type": "http.disconnect"}
        has_more = message.get("more_body", False)
        return message

    return receive_in_time


def protocol_with_limits(idle_seconds: float) -> type[asyncio.Protocol]:
    class Protocol(HttpProtocol):
        """A request's headers must arrive in time, as must the rest of a refused request."""

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._header_bytes = 0
            self._start_timer()

        def data_received(self, data: bytes | memoryview) -> None:
            self._header_bytes += len(data)
            super().data_received(data)
            if self._header_bytes > _MOST_HEADER_BYTES and self.parser:
                self.refuse(TOO_LONG)
            elif len(self.pipeline) > _MOST_PIPELINED:
                self.transport.abort()

        def on_body(self, body: bytes) -> None:
            self._header_bytes = 0
            super().on_body(body)

        def on_message_complete(self) -> None:
            self._header_bytes = 0
            super().on_message_complete()

        def on_response_complete(self) -> None:
            self._timer.cancel()
            self._start_timer()
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            self._timer.cancel()
            super().connection_lost(exc)

        def _start_timer(self) -> None:
            self._timer = self.loop.call_later(idle_seconds, self._close_unless_serving)

        def _close_unless_serving(self) -> None:
            if self.cycle is None or self.cycle.response_complete:
                self.transport.close()

    return Protocol
