"""One HTTP request as blocking calls, for the thread that serves it.

Intake, queries and files all block, so a request runs in a thread from start to end. Its bytes
pass to and from the event loop in pieces of bounded size.
"""

import asyncio
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from queue import Empty, SimpleQueue

from starlette.requests import Request
from starlette.types import Message, Send

from scintra.dicom.io.encoding import Chunk
from scintra.errors import ScintraError

_CHUNKS_AHEAD = 4  # in each direction
_PIECE_BYTES = 256 * 1024
_DISCONNECT: Message = {"type": "http.disconnect"}


class CallerGoneError(ScintraError):
    """The caller disconnected, or was idle for too long."""


class Connection:
    """Make it in the event loop, and `run` it there. Every other method is for the thread."""

    def __init__(
        self, request: Request, send: Send, headers: Mapping[str, str], idle_seconds: float
    ) -> None:
        self.request, self._send, self._idle_seconds = request, send, idle_seconds
        self._loop = asyncio.get_running_loop()
        self._incoming: SimpleQueue[Message] = SimpleQueue()
        self._outgoing: asyncio.Queue[Message | None] = asyncio.Queue()
        self._room_to_receive = asyncio.Semaphore(_CHUNKS_AHEAD)
        self._room_to_send = threading.Semaphore(_CHUNKS_AHEAD)
        self._receiving: asyncio.Task[None] | None = None
        self._is_gone, self._why_gone = False, "it disconnected"
        self._usual_headers, self._headers, self._status = headers, headers, 200
        self._unsent: list[Chunk] = []
        self._unsent_bytes = 0
        self._size: int | None = None  # of the whole body, if it is known before it is written
        self.has_started = False  # once it has, the status can't change

    async def run(self, start: Callable[[Callable[[], None]], None]) -> None:
        """`start` starts the thread, which calls its argument last."""
        start(partial(self._in_loop, self._outgoing.put_nowait, None))
        try:
            while message := await self._outgoing.get():
                await self._send(message)
                self._room_to_send.release()
        except asyncio.CancelledError:
            self._why_gone = "the node stopped"
            raise
        finally:
            self._lose()
            if self._receiving:
                self._receiving.cancel()

    def body(self) -> Iterator[bytes]:
        self._in_loop(self._start_receiving)
        while True:
            try:
                message = self._incoming.get(timeout=self._idle_seconds)
            except Empty:
                raise CallerGoneError(f"it sent nothing for {self._idle_seconds:g} s") from None
            if message["type"] != "http.request":
                raise CallerGoneError(f"{self._why_gone} before the end of the request")
            yield message.get("body", b"")
            if not message.get("more_body"):
                return
            self._in_loop(self._room_to_receive.release)

    def answer(self, status: int, headers: Mapping[str, str], body: bytes = b"") -> None:
        self.begin(status, headers)
        self._unsent.append(body)
        self.end()

    def begin(self, status: int, headers: Mapping[str, str], size: int | None = None) -> None:
        """Until `has_started`, this can be called again to give another answer."""
        self._size = size
        self._status, self._headers = status, {**self._usual_headers, **headers}
        self._unsent, self._unsent_bytes = [], 0

    def write(self, data: Chunk) -> None:
        """The last piece waits for `end`, so an answer that fails never has its full length."""
        for start in range(0, len(data), _PIECE_BYTES):
            piece = data[start : start + _PIECE_BYTES]
            if self._unsent and max(len(piece), self._unsent_bytes) >= _PIECE_BYTES:
                self._flush(is_last=False)  # a whole piece goes alone, and so is not copied
            self._unsent.append(piece)
            self._unsent_bytes += len(piece)

    def end(self) -> None:
        """An answer without its end is aborted, so a caller can't take a part for the whole."""
        self._flush(is_last=True)

    def _flush(self, *, is_last: bool) -> None:
        body = b"".join(self._unsent)
        self._unsent, self._unsent_bytes = [], 0
        messages: list[Message] = [
            {"type": "http.response.body", "body": body, "more_body": not is_last}
        ]
        if not self.has_started:
            self.has_started = True
            headers = [(name.encode(), value.encode()) for name, value in self._headers.items()]
            if not is_last:
                self._in_loop(self._start_receiving)  # to learn if the caller disconnects
            size = len(body) if is_last else self._size
            if size is not None and self._status != 204:
                headers.append((b"Content-Length", b"%d" % size))
            start = {"type": "http.response.start", "status": self._status, "headers": headers}
            messages.insert(0, start)
        for _ in messages:
            if not self._room_to_send.acquire(timeout=self._idle_seconds):
                raise CallerGoneError(f"it read nothing for {self._idle_seconds:g} s")
        if self._is_gone:
            raise CallerGoneError(f"{self._why_gone} before the end of the answer")
        self._in_loop(self._queue, messages)

    def _in_loop(self, function: Callable[..., object], *arguments: object) -> None:
        try:
            self._loop.call_soon_threadsafe(function, *arguments)
        except RuntimeError:  # the server has stopped
            self._lose()

    def _queue(self, messages: list[Message]) -> None:
        for message in messages:
            self._outgoing.put_nowait(message)

    def _start_receiving(self) -> None:
        if not (self._receiving or self._is_gone):
            self._receiving = asyncio.create_task(self._receive())

    async def _receive(self) -> None:
        while (message := await self.request.receive())["type"] == "http.request":
            self._incoming.put(message)
            await self._room_to_receive.acquire()
        self._lose()

    def _lose(self) -> None:
        self._is_gone = True
        self._incoming.put(_DISCONNECT)
        self._room_to_send.release(_CHUNKS_AHEAD)
