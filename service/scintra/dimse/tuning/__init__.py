"""All use of pynetdicom's private parts. For that reason, pyproject.toml limits its version.

pynetdicom still negotiates, runs the state machine and reads unusual messages. What changes is how
bytes move: without polling, within limits, and between the socket and a file with no queue between.
Only associations made here are changed.
tests/dimse/test_tuning.py fails if a change stops working.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

from pynetdicom.association import Association

from scintra.dimse.tuning.endpoints import Entity, Handler, associate
from scintra.dimse.tuning.messages import Messages, Spool
from scintra.dimse.tuning.wire import ConnectionLostError, Wire

__all__ = [
    "Entity",
    "Handler",
    "Spool",
    "associate",
    "can_answer",
    "is_alive",
    "send_request",
    "send_response",
    "take_spool",
    "wire_of",
]


def _messages(assoc: Association) -> Messages:
    return cast(Messages, assoc.dimse)


def wire_of(assoc: Association) -> Wire:
    return _messages(assoc).wire


def send_request(assoc: Association, context_id: int, request: Any, data: Iterator[bytes]) -> Any:
    """Number and send a request whose dataset is already encoded, and return its response.

    If none comes, the result is None. Then, or if `data` raises, the association is aborted.
    """
    return _messages(assoc).send_request(request, context_id, data)


def send_response(assoc: Association, context_id: int, response: Any, data: bytes | None) -> None:
    with suppress(ConnectionLostError):
        chunks = None if data is None else iter([data])
        _messages(assoc).send_with_dataset(response, context_id, chunks)


def take_spool(assoc: Association) -> Spool | None:
    """The dataset of the C-STORE being served. The caller must keep or discard it."""
    return _messages(assoc).spools.pop(_messages(assoc).serving, None)


def is_alive(assoc: Association) -> bool:
    """Unlike `is_established`, this is up to date even while a request is being served."""
    return assoc.is_established and not _messages(assoc).peer_has_finished


def can_answer(assoc: Association) -> bool:
    """Unlike `is_alive`, this stays true while the peer waits for a release (PS3.8, AR-7)."""
    return _messages(assoc).can_send
