"""A folder as a destination. It is often a share, which may be unmounted at any time."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from scintra.delivery.content import stored_dataset
from scintra.delivery.destination import ObjectMustWaitError, Outcome, UnreachableError
from scintra.dicom import comparison
from scintra.dicom.identity import patient_and_study
from scintra.dicom.io import syntaxes
from scintra.dicom.io.encoding import file_header
from scintra.dicom.io.pixels import pixel_bytes
from scintra.dicom.io.reading import DicomObject, read_file
from scintra.errors import UnreadableError
from scintra.store.catalog import known_peers
from scintra.store.catalog.rows import DeliveryRow
from scintra.store.catalog.states import Relation
from scintra.store.files.digests import StoredFile
from scintra.store.files.reading import read_stored
from scintra.store.store import Store
from scintra.system.files import make_folder, staged, sync_folder, write_atomically
from scintra.system.mounts import looks_unmounted, mount_point_of


class FolderDestination:
    def __init__(self, name: str, root: Path, store: Store) -> None:
        self._name, self._root, self._store = name, root, store
        self._mount_point: Path | None = None

    def prepare(self) -> None:
        """Record the folder's mount point now: by the first delivery it may be unmounted."""
        with suppress(UnreachableError):
            self._check_root()

    def deliver(self, row: DeliveryRow, coming: Sequence[DeliveryRow]) -> Outcome:
        self._check_root()
        study = self._root / _safe_name(row.study_uid)
        series = study / _safe_name(row.series_uid)
        header = file_header(row.sop_class, row.sop_uid, row.syntax)
        content = stored_dataset(self._store.files, row)
        try:
            for folder in (study, series):  # one by one, so that a missing root is not made
                if not folder.is_dir():
                    folder.mkdir(exist_ok=True)
                    sync_folder(folder.parent)
            write_atomically(self._path_for(row, series), chain([header], content))
        except OSError as error:
            self._check_root()
            self._try_writing()  # if that works, only this object or its study is affected
            reason = f"it can't be written to its study's folder in {self._root}: {error.strerror}"
            raise ObjectMustWaitError(reason) from None
        self._check_root()
        return Outcome("delivered")

    def release(self) -> None: ...

    def interrupt(self) -> None: ...

    def _check_root(self) -> None:
        """The folder is made only once, and must stay on the file system where it was found."""
        try:
            if not (self._root.is_dir() and mount_point_of(self._root) == self._mount_point):
                self._find_root()
        except OSError as error:
            raise self._unwritable(error) from None

    def _find_root(self) -> None:
        root = self._root
        known = known_peers.mount_point_of(self._store, str(root))
        if not known and not looks_unmounted(root):
            make_folder(root, 0o700)
        if not root.is_dir() or (not known and looks_unmounted(root)):
            raise UnreachableError(f"{root} is not there; mount its share, or make the folder")
        found = mount_point_of(root)
        if known and not found.is_relative_to(known):
            raise UnreachableError(
                f"{known} is not mounted, so {root} is on another disk; mount it, or "
                f"if the folder has moved permanently, run `scintra resume {self._name} --moved`"
            )
        if str(found) != known:
            self._store.commit(lambda t: known_peers.set_mount_point(t, str(root), str(found)))
        self._mount_point = found

    def _try_writing(self) -> None:
        try:
            with staged(self._root, [b"trial"]):
                pass
        except OSError as error:
            raise self._unwritable(error) from None

    def _path_for(self, row: DeliveryRow, series: Path) -> Path:
        """A file replaces only one that it repeats or corrects, unless `settle` chose it."""
        name = _safe_name(row.sop_uid)
        usual, numbered = series / f"{name}.dcm", series / f"{name}-{row.object_id}.dcm"
        if row.relation == Relation.KEPT:
            return usual if row.audience else numbered
        if not usual.exists():
            return usual
        ours = read_stored(self._store.files, StoredFile.of(row))
        existing = usual, *sorted(series.glob(f"{name}-*.dcm"))
        return next((p for p in existing if _may_replace(p, ours, bool(row.source_id))), numbered)

    def _unwritable(self, error: OSError) -> UnreachableError:
        return UnreachableError(f"can't write to {self._root}: {error.strerror}")


def _may_replace(path: Path, ours: DicomObject, is_result: bool) -> bool:
    """No codec is called here, since a crash in one would stop the node."""
    try:
        existing = read_file(path)
        if existing.syntax in syntaxes.NATIVE and ours.syntax in syntaxes.NATIVE:
            compare = comparison.essential_difference if is_result else comparison.difference
            return not ((found := compare(existing, ours)) and found.is_conflict)
        if patient_and_study(existing.dataset) != patient_and_study(ours.dataset):
            return False
        return existing.syntax != ours.syntax or pixel_bytes(existing.dataset) == pixel_bytes(
            ours.dataset
        )
    except FileNotFoundError, UnreadableError:
        return True


def _safe_name(uid: str) -> str:
    if len(uid) <= 64 and re.fullmatch(r"[0-9]+(\.[0-9]+)+", uid):
        return uid
    return hashlib.sha256(uid.encode()).hexdigest()[:32]
