"""What the rest of Scintra may do with a tuned association."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

from pynetdicom.association import Association

from scintra.dimse.tuning.messages import Messages, Spool
from scintra.dimse.tuning.wire import ConnectionLostError, Wire


def _messages(assoc: Association) -> Messages:
    return cast(Messages, assoc.dimse)


def wire_of(assoc: Association) -> Wire:
    return _messages(assoc).wire


def send_request(
    assoc: Association, context_id: int, request: Any, dataset: Iterator[bytes]
) -> Any | None:
    """Number and send a request whose dataset is already encoded, and return its response.

    If none comes, or `dataset` raises an error, the association is aborted.
    """
    return _messages(assoc).send_request(request, context_id, dataset)


def send_response(
    assoc: Association, context_id: int, response: Any, dataset: bytes | None
) -> None:
    with suppress(ConnectionLostError):
        chunks = None if dataset is None else iter([dataset])
        _messages(assoc).send_with_dataset(response, context_id, chunks)


def take_spool(assoc: Association) -> Spool | None:
    """The dataset of the C-STORE being served. The caller must keep or discard it."""
    return _messages(assoc).spools.pop(_messages(assoc).serving, None)


def is_alive(assoc: Association) -> bool:
    """Unlike `is_established`, this is true to the moment, even while a request is being served."""
    return assoc.is_established and not _messages(assoc).peer_has_finished


def can_answer(assoc: Association) -> bool:
    """Unlike `is_alive`, this stays true while the peer waits for a release (PS3.8, AR-7)."""
    return _messages(assoc).can_send
