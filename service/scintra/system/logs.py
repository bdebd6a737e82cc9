"""Operational logs: readable on a terminal, JSON lines otherwise, and never about a patient."""

import errno
import io
import json
import logging
import os
import select
import sys
import threading
import traceback
import warnings
from pathlib import Path
from typing import TextIO

import structlog

from scintra.errors import ScintraError
from scintra.system import troubles
from scintra.system.shortages import is_out_of_threads

_SUBJECT = "the log"
_SAFE = "input files and stored objects are unchanged"
_TIMEOUT_SECONDS = 1.0


class _Log:
    """Writes whole lines. A line that can't be written soon is dropped, and that is a trouble."""

    def __init__(self) -> None:
        self.stream: TextIO | None = None
        self.lost = 0
        self._mid_line = False
        self._writing = threading.Lock()

    def msg(self, line: str) -> None:
        timeout = 0.01 if self.lost else _TIMEOUT_SECONDS
        if not self._writing.acquire(timeout=timeout):
            return self._lose("it is not being read")
        try:
            self._write(line, timeout)
        except Exception as error:  # noqa: BLE001 - a failure to log must never stop work
            self._lose(describe_fault(error))
        finally:
            self._writing.release()
        return None

    debug = info = warning = error = critical = msg

    def _lose(self, reason: str) -> None:
        self.lost += 1
        troubles.report(_SUBJECT, f"lines are being lost, but work continues: {reason}")

    def _write(self, line: str, timeout: float) -> None:
        """Without Python's buffer, which would keep a failed line and raise again at the exit."""
        if not self.stream:
            return
        try:
            descriptor = self.stream.fileno()
        except io.UnsupportedOperation:
            self.stream.write(f"{line}\n")
            return
        rest = b"\n" * self._mid_line + line.encode(errors="backslashreplace") + b"\n"
        room = select.poll()
        room.register(descriptor, select.POLLOUT)
        while rest:
            if not room.poll(timeout * 1000):
                raise OSError(errno.EAGAIN, "it is not being read")
            written = os.write(descriptor, rest[: select.PIPE_BUF])  # more could block
            self._mid_line = not rest[:written].endswith(b"\n")
            rest = rest[written:]


_log = _Log()
_encode_json = json.JSONEncoder(default=repr).encode  # `json.dumps` would make one for each line


def _as_json(event: object, **_: object) -> str:
    return _encode_json(event)


def configure_logging(stream: TextIO | None = None, *, quiet: bool = False) -> None:
    _log.stream = stream = stream or sys.stderr
    silence_libraries()
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer(_as_json)
    if stream and stream.isatty():
        renderer = structlog.dev.ConsoleRenderer(repr_native_str=True, sort_keys=False)
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger("warning" if quiet else "info"),
        logger_factory=lambda *_: _log,
        cache_logger_on_first_use=True,
    )


def note_lost_lines() -> None:
    """If lines were lost, try to say how many. Once that works, the log's trouble is over."""
    if lost := _log.lost:
        structlog.get_logger().warning("log lines were lost", lines=lost)
        if _log.lost == lost:
            _log.lost = 0
            troubles.clear(_SUBJECT)
        else:
            _log.lost -= 1  # this line itself


def silence_libraries() -> None:
    """pydicom and pynetdicom quote attribute values, names among them, in what they report."""
    warnings.filterwarnings("ignore", module="pydicom|pynetdicom")
    for name in ("pydicom", "pynetdicom"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)


def describe_fault(error: BaseException) -> str:
    """Why something failed. An unexpected error's text is left out: it may name a patient."""
    if isinstance(error, ScintraError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if is_out_of_threads(error):
        return "the system has no processes or threads to spare"
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    place = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    detail = f"{type(error).__name__} at {place}"
    if isinstance(error, MemoryError):
        return f"Scintra ran out of memory; {_SAFE}; give it more, or use fewer workers ({detail})"
    return (
        f"an internal error stopped this step; {_SAFE}; "
        f"if it happens again, report it to Scintra's developers with this detail: {detail}"
    )
