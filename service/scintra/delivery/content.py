"""The bytes that a destination gets: a stored file, checked against its hash, or a conversion."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Protocol

from scintra.config.model import Peer
from scintra.dicom.io import syntaxes
from scintra.dicom.io.conversion import can_be_sent_as_stored, file_chunks
from scintra.dicom.io.encoding import dataset_offset
from scintra.dicom.io.spool import in_pieces
from scintra.errors import WorkerDiedError, WorkerHungError
from scintra.store.files.digests import RowWithFile, StoredFile
from scintra.store.files.local import ObjectFiles
from scintra.store.files.reading import read_stored
from scintra.store.store import Store
from scintra.system.files import read_chunks
from scintra.system.occasional_worker import OccasionalWorker

_ATTEMPTS_TO_CONVERT = 3


class OutgoingObject(RowWithFile, Protocol):
    """What is needed to send an object. The rows of objects and of deliveries both have it."""

    @property
    def syntax(self) -> str: ...
    @property
    def sop_class(self) -> str: ...
    @property
    def sop_uid(self) -> str: ...


class OutgoingFile(NamedTuple):
    size: int
    chunks: Callable[[], Iterator[bytes]]  # from the start; damage raises before the last chunk


class ContentReader:
    def __init__(self, store: Store) -> None:
        self._store = store
        # One process for each receiver, so that none waits for another's conversions.
        self._converters: defaultdict[str, OccasionalWorker] = defaultdict(OccasionalWorker)

    @contextmanager
    def dataset(self, row: OutgoingObject, syntax: str, receiver: str) -> Iterator[Iterator[bytes]]:
        """The data set in a transfer syntax. Raises RefusedError if it can't be converted."""
        with self.file(row, syntax, receiver) as file:
            yield _without_file_meta(file.chunks())

    @contextmanager
    def file(self, row: OutgoingObject, syntax: str, receiver: str) -> Iterator[OutgoingFile]:
        """As `dataset`, but in the DICOM file format."""
        files, file = self._store.files, StoredFile.of(row)
        if syntax == row.syntax and can_be_sent_as_stored(row.size):
            yield OutgoingFile(row.size, partial(files.checked_chunks, file))
            return
        converted = self._store.scratch / uuid.uuid4().hex
        try:
            self._run_converter(receiver, partial(convert, files, file, syntax, converted))
            yield OutgoingFile(converted.stat().st_size, partial(read_chunks, converted))
        finally:
            converted.unlink(missing_ok=True)

    def close(self) -> None:
        for worker in list(self._converters.values()):
            worker.close()

    def _run_converter(self, receiver: str, job: Callable[[], None]) -> None:
        """One death is no proof against the object: the system kills processes to free memory."""
        with self._converters[receiver].reserved() as worker:
            for _ in range(_ATTEMPTS_TO_CONVERT - 1):
                try:
                    return worker.call(job)
                except WorkerHungError:
                    raise  # the destination's queue has waited long enough
                except WorkerDiedError:
                    continue
            return worker.call(job)


def syntaxes_to_send(stored: str, peer: Peer) -> list[str]:
    """Transfer syntaxes for an object, best first: compressed if asked, as stored, uncompressed."""
    allowed = [syntaxes.BY_NAME[name] for name in peer.syntaxes]
    preferred = [stored, syntaxes.EXPLICIT, syntaxes.IMPLICIT]
    if peer.compress and stored in syntaxes.NATIVE:
        preferred.insert(0, syntaxes.BY_NAME[peer.compress])
    preferred += [syntax for syntax in allowed if syntax in syntaxes.WRITABLE]
    return [syntax for syntax in dict.fromkeys(preferred) if syntax in allowed or not allowed]


def stored_dataset(files: ObjectFiles, row: OutgoingObject) -> Iterator[bytes]:
    """The data set as it was stored. If the file is damaged, that raises before the last chunk."""
    return _without_file_meta(files.checked_chunks(StoredFile.of(row)))


def convert(files: ObjectFiles, file: StoredFile, syntax: str, target: Path) -> None:
    """Runs in a worker process, since a codec may crash."""
    with target.open("wb") as converted:
        chunks = file_chunks(read_stored(files, file), syntax, target.parent)
        converted.writelines(in_pieces(chunks))


def _without_file_meta(file: Iterator[bytes]) -> Iterator[bytes]:
    """Reads the first chunk now, so that a file that can't be opened raises before any is sent."""
    first = next(file)
    return chain([first[dataset_offset(first) :]], file)
