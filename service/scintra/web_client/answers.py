"""A peer's HTTP answer. Its text may name a patient or repeat a token, so no message quotes it."""

import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPException

from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError

from scintra.dicom.io.multipart import MediaType
from scintra.errors import ScintraError

NETWORK_FAULTS = OSError, HTTPException, HTTPError

_CHUNK_BYTES = 1024**2
_LONGEST_PAUSE_SECONDS = 3600
_ADVICE = {
    401: "check the token in this peer's token_file",
    403: "check the token in this peer's token_file, and its rights there",
    404: "check this peer's url",
    405: "check this peer's url",
}


class NoAnswerError(ScintraError):
    """The connection was made, but it ended or fell silent before the whole answer came."""

    def __init__(self, message: str = "it disconnected, or gave no answer in time") -> None:
        super().__init__(message)


class Answer:
    def __init__(self, response: BaseHTTPResponse, seconds: float) -> None:
        self._response, self._seconds = response, seconds
        self.status, self.headers = response.status, response.headers
        self.content_type = response.headers.get("Content-Type", "")
        self.was_read = False

    def __str__(self) -> str:
        meaning = ""
        with suppress(ValueError):
            meaning = f" ({HTTPStatus(self.status).phrase})"
        if self.is_success and self.is_web_page:
            return f"it answered {self.status} with a web page, not DICOMweb; {_ADVICE[404]}"
        advice = _ADVICE.get(self.status)
        return f"it answered {self.status}{meaning}" + (f"; {advice}" if advice else "")

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_web_page(self) -> bool:
        return "html" in MediaType.parse(self.content_type).name

    @property
    def retry_after(self) -> float | None:
        """The seconds that it asks us to wait. A date is read by the peer's own clock."""
        written = self.headers.get("Retry-After", "").strip()
        if written.replace(".", "", 1).isdecimal():
            seconds = float(written)
        elif moment := _moment(written):
            seconds = moment - (_moment(self.headers.get("Date", "")) or time.time())
        else:
            return None
        return min(max(seconds, 0), _LONGEST_PAUSE_SECONDS)

    def chunks(self) -> Iterator[bytes]:
        """The body. Raises NoAnswerError if it is cut short."""
        try:
            while chunk := self._response.read1(_CHUNK_BYTES, decode_content=True):
                yield chunk
        except NETWORK_FAULTS:
            raise NoAnswerError from None
        self.was_read = True

    def content(self, most_bytes: int) -> bytes:
        """A body that is expected to be short, and so must come whole within the time limit."""
        body, deadline = bytearray(), time.monotonic() + self._seconds
        for chunk in self.chunks():
            body += chunk
            if len(body) > most_bytes:
                raise NoAnswerError(f"its answer is over the limit of {most_bytes >> 20} MB")
            if time.monotonic() > deadline:
                raise NoAnswerError
        return bytes(body)


def _moment(http_date: str) -> float | None:
    try:
        return parsedate_to_datetime(http_date).timestamp()
    except ValueError, OverflowError:
        return None
