"""uvicorn's protocol for httptools, corrected where it loses a request or spoils an answer."""

import asyncio
from collections import deque

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

TOO_LONG = "The request's address and headers are over the limit of 64 KiB.\n"
_NOT_VALID = (
    "The request is not valid HTTP/1.1. Check its headers and its length, and percent-encode "
    "the spaces and the characters outside ASCII in its address.\n"
)
_MOST_ADDRESS_BYTES = 65_535  # the limit of httptools


class HttpProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.url = b""
        self._unanswered: deque[RequestResponseCycle] = deque()  # uvicorn knows only the newest
        self._is_last_request = False

    def connection_lost(self, exc: Exception | None) -> None:
        for cycle in self._unanswered:
            cycle.disconnected = True
            cycle.message_event.set()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        while self.parser and data:
            try:
                self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                data = self._decline_upgrade() + data[upgrade.args[0] :]
            except httptools.HttpParserError:
                self.refuse(TOO_LONG if len(self.url) > _MOST_ADDRESS_BYTES else _NOT_VALID)
            else:
                return

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        super().on_headers_complete()
        self._unanswered.append(self.cycle)
        self.headers = []  # or a chunked body's trailers would be taken for headers
        # To close in mid-request would reset the connection, and its caller would lose a refusal.
        self._is_last_request, self.cycle.keep_alive = not self.cycle.keep_alive, True

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        super().on_message_complete()
        if self._is_last_request:
            self.cycle.keep_alive = False
            if self.cycle.response_complete:
                self.transport.close()

    def on_response_complete(self) -> None:
        self._unanswered.popleft()
        super().on_response_complete()

    def refuse(self, reason: str) -> None:
        """Read no more. An earlier request's answer is finished, with no refusal inside it."""
        self.parser = None  # type: ignore[assignment]
        oldest = self._unanswered[0] if self._unanswered else None
        if oldest and (oldest.response_started or not oldest.more_body):
            oldest.keep_alive = False
        else:
            self.send_400_response(reason)

    def _decline_upgrade(self) -> bytes:
        """Java and `curl --http2` offer HTTP/2, and httptools then skips the request's body.

        So the request is read again, from the start that this returns, without the offer.
        """
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        lines = [b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        if len(lines) == len(self.headers):  # CONNECT
            self.refuse(_NOT_VALID)
        else:
            self.parser = httptools.HttpRequestParser(self)
            self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
        return b"%s %s HTTP/%s\r\n%s\r\n" % (method, self.url, version, b"".join(lines))
