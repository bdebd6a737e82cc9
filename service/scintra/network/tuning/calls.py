"""What the rest of Scintra may do with a tuned association."""

import ssl
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

from pynetdicom.association import Association

from scintra.network.tuning.loops import Reader
from scintra.network.tuning.messages import Spool


def _reader(assoc: Association) -> Reader:
    return cast(Reader, assoc.dul)


def ask(assoc: Association, context_id: int, request: Any, dataset: Iterator[bytes]) -> Any | None:
    """Send a request whose dataset is already encoded, and return the response if one comes."""
    response = _reader(assoc).messages.ask(request, context_id, dataset)
    return response if isinstance(response, type(request)) and response.is_valid_response else None


def tell(assoc: Association, context_id: int, response: Any, dataset: bytes | None) -> None:
    with suppress(ConnectionError):
        chunks = None if dataset is None else iter([dataset])
        _reader(assoc).messages.send_with_dataset(response, context_id, chunks)


def take_spool(assoc: Association) -> Spool | None:
    """The dataset of the C-STORE being served. The caller must keep or discard it."""
    try:
        return _reader(assoc).messages.spools.popleft()
    except IndexError:
        return None


def sever(assoc: Association) -> None:
    """End an association at once, from any thread, whatever its peer is doing."""
    _reader(assoc).wire.sever()


def is_alive(assoc: Association) -> bool:
    """Unlike `is_established`, this is true to the moment, even while a request is being served."""
    reader = _reader(assoc)
    return assoc.is_established and not (reader._kill_thread or reader.to_user_queue.queue)


def is_encrypted(assoc: Association) -> bool:
    return isinstance(_reader(assoc).wire.connection, ssl.SSLSocket)


def fault_of(assoc: Association) -> OSError | None:
    return _reader(assoc).wire.fault
