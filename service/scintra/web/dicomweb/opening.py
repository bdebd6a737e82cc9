"""Open stored objects for metadata, frames and bulk data, and decompress frames in a worker."""

import os
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from scintra.dicom.io.frame_bytes import decompressed_frames
from scintra.dicom.io.json_model import AttributePath, bulk_data
from scintra.dicom.io.reading import DicomObject, read_file
from scintra.store.catalog.rows import ObjectRow
from scintra.store.files.digests import StoredFile
from scintra.store.files.local import ObjectFiles
from scintra.store.files.reading import read_stored
from scintra.store.store import Store
from scintra.system.occasional_worker import OccasionalWorker

_TRUSTED_SECONDS = 60
_MOST_TRUSTED = 4096
_LEAST_TRUSTED_BYTES = 256 * 1024  # a smaller file is as quickly checked again

# For each file that was checked: when, and what the file system said about it then.
_checked: dict[StoredFile, tuple[float, tuple[int, ...]]] = {}


def read_checked(files: ObjectFiles, file: StoredFile) -> DicomObject:
    """A viewer asks for frames one by one, so an unchanged file is not hashed again each time."""
    if file.size < _LEAST_TRUSTED_BYTES:
        return read_stored(files, file)
    when, state = _checked.get(file, (0.0, ()))
    if state and state == _state_of(files, file) and time.monotonic() < when + _TRUSTED_SECONDS:
        return read_file(files.open(file.key))
    state = _state_of(files, file)
    opened = files.open_checked(file)
    if len(_checked) >= _MOST_TRUSTED:
        _checked.clear()
    _checked[file] = time.monotonic(), state
    return read_file(opened)


def _state_of(files: ObjectFiles, file: StoredFile) -> tuple[int, ...]:
    """Empty if the file is not on this machine."""
    try:
        found = files.path(file.key).stat()
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


class Decompressor:
    def __init__(self, store: Store) -> None:
        self._store = store
        # One process for each peer, so that none waits for another's frames.
        self._workers: defaultdict[str, OccasionalWorker] = defaultdict(OccasionalWorker)

    @contextmanager
    def frames(
        self, peer: str, row: ObjectRow, attribute: AttributePath, indexes: Sequence[int]
    ) -> Iterator[tuple[BinaryIO, int]]:
        """A file that holds the frames one after another, and the size of one frame."""
        target = self._store.scratch / uuid.uuid4().hex
        try:
            with self._workers[peer].reserved() as worker:
                file = StoredFile.of(row)
                worker.call(decompress, self._store.files, file, attribute, indexes, target)
            with target.open("rb") as frames:
                yield frames, os.fstat(frames.fileno()).st_size // len(indexes)
        finally:
            target.unlink(missing_ok=True)

    def close(self) -> None:
        for worker in list(self._workers.values()):
            worker.close()


def decompress(
    files: ObjectFiles,
    file: StoredFile,
    attribute: AttributePath,
    indexes: Sequence[int],
    target: Path,
) -> None:
    """Runs in a worker process, since a codec may crash. An icon's `attribute` is in a sequence."""
    source = read_checked(files, file)
    if len(attribute) > 1:
        source = DicomObject(dict(bulk_data(source.dataset))[attribute], source.syntax)
    with target.open("wb") as frames:
        frames.writelines(decompressed_frames(source, indexes))
