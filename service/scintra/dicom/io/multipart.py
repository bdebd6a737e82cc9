"""Read and write the multipart/related messages of DICOMweb (PS3.18 8.6) as streams."""

import uuid
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from email.message import Message
from email.utils import collapse_rfc2231_value
from functools import lru_cache

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError

from scintra.dicom.io.encoding import Chunk
from scintra.errors import ScintraError

MULTIPART = "multipart/related"
DICOM = "application/dicom"
DICOM_JSON = "application/dicom+json"

_MOST_BYTES_OUTSIDE_PARTS = 1024**2  # in a row: a preamble, an epilogue, or a wrong boundary


class MultipartError(ScintraError):
    """A multipart message is malformed or cut short."""


@dataclass(frozen=True)
class MediaType:
    name: str  # in lower case, as are the names of the parameters
    parameters: Mapping[str, str]

    @classmethod
    @lru_cache(maxsize=64)
    def parse(cls, value: str) -> MediaType:
        """The value of a Content-Type header, or one media type of an Accept header."""
        message = Message()
        message["Content-Type"] = value
        parameters = (message.get_params() or [])[1:]
        return cls(
            value.partition(";")[0].strip().lower(),
            {name.lower(): collapse_rfc2231_value(text) for name, text in parameters},
        )


@dataclass(frozen=True)
class Part:
    headers: Mapping[str, str]  # by their names in lower case
    chunks: Iterator[Chunk]  # it ends only once the boundary after the part has been read

    @property
    def media_type(self) -> MediaType:
        return MediaType.parse(self.headers.get("content-type", ""))


def read_parts(content_type: str, body: Iterable[bytes]) -> Iterator[Part]:
    """Each part of a message. What is left unread of one is skipped when the next is asked for.

    This iterator, and the chunks of a part, raise MultipartError where the message is damaged.
    """
    media_type = MediaType.parse(content_type)
    boundary = media_type.parameters.get("boundary")
    if media_type.name != MULTIPART or not boundary:
        raise MultipartError(f"its Content-Type must be {MULTIPART}, with a boundary")
    events = _Parser(boundary).events(body)
    for event in events:
        if isinstance(event, dict):
            yield Part(event, _until_end_of_part(events, event.get("content-length", "")))


class MultipartWriter:
    """Send `start_part()` and the content of each part, and then `end()`."""

    def __init__(self, part_type: str, syntax: str | None = None) -> None:
        self._boundary, self._part_type, self._has_parts = uuid.uuid4().hex, part_type, False
        self.content_type = f'{MULTIPART}; type="{part_type}"; boundary={self._boundary}'
        if syntax:
            self.content_type += f"; transfer-syntax={syntax}"

    def start_part(
        self,
        syntax: str | None = None,
        size: int | None = None,
        location: str | None = None,
        media_type: str | None = None,
    ) -> bytes:
        """`media_type` is for a part whose type is not the message's own."""
        headers = {
            "Content-Type": (media_type or self._part_type)
            + (f"; transfer-syntax={syntax}" if syntax else ""),
            "Content-Length": size,
            "Content-Location": location,
        }
        lines = "".join(f"{k}: {value}\r\n" for k, value in headers.items() if value is not None)
        start = self._delimiter() + f"\r\n{lines}\r\n".encode("ascii", "replace")
        self._has_parts = True
        return start

    def end(self) -> bytes:
        return self._delimiter() + b"--\r\n"

    def _delimiter(self) -> bytes:
        return b"\r\n" * self._has_parts + b"--" + self._boundary.encode()


_Event = dict[str, str] | memoryview | None  # a part's headers, some of its content, or its end


def _until_end_of_part(events: Iterator[_Event], content_length: str) -> Iterator[Chunk]:
    """A file that is cut between two attributes can still be read, so its length is checked."""
    size = 0
    for event in events:
        if not isinstance(event, memoryview):
            break
        size += len(event)
        yield event
    if content_length.isdecimal() and size < float(content_length):
        raise MultipartError("a part is cut short: it has fewer bytes than its Content-Length")


class _Parser:
    """Turns the callbacks of python-multipart into an iterator."""

    def __init__(self, boundary: str) -> None:
        self._boundary = boundary.encode("latin-1", "replace")
        self._events: deque[_Event] = deque()
        self._headers: dict[str, str] = {}
        self._name, self._value = bytearray(), bytearray()
        self._has_ended = False

    def events(self, body: Iterable[bytes]) -> Iterator[_Event]:
        outside_parts = 0
        try:
            parser = self._new_parser()
            for chunk in body:
                parser.write(chunk)
                outside_parts = 0 if self._events else outside_parts + len(chunk)
                while self._events:
                    yield self._events.popleft()
                if outside_parts > _MOST_BYTES_OUTSIDE_PARTS:
                    break
        except FormParserError:  # its text can quote the message
            yield from self._events  # the parts before the fault are whole
            raise MultipartError(
                "its multipart encoding is damaged: a boundary or a part's header is not valid"
            ) from None
        if not self._has_ended:
            raise MultipartError(
                "it is cut short, or does not use the boundary that its Content-Type gives"
            )

    def _new_parser(self) -> MultipartParser:
        return MultipartParser(
            self._boundary,
            {
                "on_header_field": lambda data, start, end: self._name.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._end_headers,
                "on_part_data": self._add_content,
                "on_part_end": lambda: self._events.append(None),
                "on_end": self._end,
            },
        )

    def _end_header(self) -> None:
        self._headers[self._name.decode("latin-1").lower()] = self._value.decode("latin-1").strip()
        self._name, self._value = bytearray(), bytearray()

    def _end_headers(self) -> None:
        self._events.append(self._headers)
        self._headers = {}

    def _add_content(self, data: bytes, start: int, end: int) -> None:
        self._events.append(memoryview(data)[start:end])

    def _end(self) -> None:
        self._has_ended = True
