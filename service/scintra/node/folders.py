"""A folder as a destination."""

import hashlib
import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from scintra.dicom.encoding import file_header
from scintra.network.client import UnreachableError
from scintra.network.storage import Outcome
from scintra.node.shipping import Shipment, dataset_chunks
from scintra.store.store import Store
from scintra.system.files import make_folder, write_atomically


class Folder:
    def __init__(self, root: Path, store: Store) -> None:
        self._root, self._store = root, store

    def deliver(self, row: Shipment, coming: Sequence[Shipment]) -> Outcome:
        folder = self._root / _safe_name(row.study_uid) / _safe_name(row.series_uid)
        header = file_header(row.sop_class, row.sop_uid, row.syntax)
        content = chain([header], dataset_chunks(self._store.files.open(row.file)))
        try:
            make_folder(self._root, 0o700)
            write_atomically(folder / f"{_safe_name(row.sop_uid)}.dcm", content)
        except OSError as error:
            raise UnreachableError(f"can't write to {self._root}: {error.strerror}") from None
        return Outcome("delivered")

    def rest(self) -> None: ...

    def interrupt(self) -> None: ...


def _safe_name(uid: str) -> str:
    if len(uid) <= 64 and re.fullmatch(r"[0-9]+(\.[0-9]+)+", uid):
        return uid
    return hashlib.sha256(uid.encode()).hexdigest()[:32]
