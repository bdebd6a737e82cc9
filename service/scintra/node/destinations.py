"""The two kinds of place that take deliveries: a DICOM peer and a folder."""

import hashlib
import re
import uuid
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Protocol

from pydicom.uid import UID

from scintra.config.model import NodeSettings, Peer
from scintra.dicom.encoding import dataset_offset, file_header
from scintra.network.client import Client, Outcome, UnreachableError
from scintra.node import jobs
from scintra.store.deliveries import DeliveryRow
from scintra.store.store import Store
from scintra.system.files import make_folder, read_chunks, write_atomically
from scintra.system.worker import Worker


class Destination(Protocol):
    def deliver(self, delivery: DeliveryRow, coming: Sequence[DeliveryRow]) -> Outcome:
        """Raises UnreachableError if the fault is the destination's and not this object's."""

    def rest(self) -> None:
        """There has been nothing to send for a while."""

    def interrupt(self) -> None:
        """Give up what is under way. Called from another thread."""


def open_destination(node: NodeSettings, peer: Peer, store: Store) -> Destination:
    return _Folder(peer.folder, store) if peer.folder else _DicomPeer(Client(node, peer), store)


class _DicomPeer:
    def __init__(self, client: Client, store: Store) -> None:
        self._client, self._store = client, store
        self._converter = Worker()

    def deliver(self, delivery: DeliveryRow, coming: Sequence[DeliveryRow]) -> Outcome:
        if not (_can_be_sent(delivery.sop_class) and _can_be_sent(delivery.sop_uid)):
            return Outcome("failed", "its SOP Class or Instance UID is too long, or not ASCII")
        others = ((row.sop_class, row.syntax) for row in coming if _can_be_sent(row.sop_class))
        syntax = self._client.syntax_for((delivery.sop_class, delivery.syntax), others)
        if syntax is None:
            name = UID(delivery.sop_class).name
            return Outcome("failed", f"it accepts {name} in no transfer syntax that was offered")
        stored = self._store.files.path(delivery.file)
        if syntax == delivery.syntax:
            return self._send(delivery, syntax, stored)
        converted = self._store.scratch / uuid.uuid4().hex
        try:
            self._converter.call(jobs.convert, stored, syntax, converted)
            return self._send(delivery, syntax, converted)
        finally:
            converted.unlink(missing_ok=True)

    def _send(self, delivery: DeliveryRow, syntax: str, file: Path) -> Outcome:
        return self._client.store(delivery.sop_class, delivery.sop_uid, syntax, _dataset(file))

    def rest(self) -> None:
        self._client.release()

    def interrupt(self) -> None:
        self._client.sever()
        self._converter.close()


class _Folder:
    def __init__(self, root: Path, store: Store) -> None:
        self._root, self._store = root, store

    def deliver(self, delivery: DeliveryRow, coming: Sequence[DeliveryRow]) -> Outcome:
        folder = self._root / _safe_name(delivery.study_uid) / _safe_name(delivery.series_uid)
        header = file_header(delivery.sop_class, delivery.sop_uid, delivery.syntax)
        content = chain([header], _dataset(self._store.files.path(delivery.file)))
        try:
            make_folder(self._root, 0o700)
            write_atomically(folder / f"{_safe_name(delivery.sop_uid)}.dcm", content)
        except OSError as error:
            raise UnreachableError(f"can't write to {self._root}: {error.strerror}") from None
        return Outcome("delivered")

    def rest(self) -> None: ...

    def interrupt(self) -> None: ...


def _dataset(file: Path) -> Iterator[bytes]:
    """The bytes after the file meta information. A missing file is found out at once."""
    with file.open("rb", buffering=0) as stream:
        return read_chunks(file, dataset_offset(stream.read(144)))


def _can_be_sent(uid: str) -> bool:
    return len(uid) <= 64 and uid.isascii() and "\\" not in uid


def _safe_name(uid: str) -> str:
    if len(uid) <= 64 and re.fullmatch(r"[0-9]+(\.[0-9]+)+", uid):
        return uid
    return hashlib.sha256(uid.encode()).hexdigest()[:32]
