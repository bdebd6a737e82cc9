"""Operational logs: readable on a terminal, JSON lines otherwise, and never about a patient."""

import logging
import sys
import traceback
import warnings
from pathlib import Path
from typing import TextIO

import structlog

from scintra.errors import ScintraError


def configure_logging(stream: TextIO | None = None, *, quiet: bool = False) -> None:
    stream = stream or sys.stderr
    silence_libraries()
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer()
    if stream.isatty():
        renderer = structlog.dev.ConsoleRenderer(repr_native_str=True, sort_keys=False)
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger("warning" if quiet else "info"),
        logger_factory=structlog.WriteLoggerFactory(stream),
        cache_logger_on_first_use=True,
    )


def silence_libraries() -> None:
    """pydicom and pynetdicom quote attribute values, names among them, in what they report."""
    warnings.filterwarnings("ignore", module="pydicom|pynetdicom")
    for name in ("pydicom", "pynetdicom"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)


def describe_fault(error: BaseException) -> str:
    """Why something failed. An unforeseen error's message might quote a patient, so is left out."""
    if isinstance(error, ScintraError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if getattr(cause := getattr(error, "orig", None), "sqlite_errorname", None):
        return str(cause)
    if cause and type(error).__name__ == "OperationalError":
        return f"the catalog's server is not available ({type(cause).__name__})"
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    place = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return f"{type(error).__name__} at {place}"
