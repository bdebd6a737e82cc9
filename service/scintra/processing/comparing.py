"""In a worker process: compare an object with the earlier versions under its SOP Instance UID."""

from collections.abc import Sequence
from dataclasses import dataclass

from scintra.dicom.comparison import (
    Difference,
    difference,
    essential_difference,
    other_patient_or_study,
)
from scintra.dicom.identity import Identity, patient_and_study
from scintra.dicom.io.reading import DicomObject
from scintra.errors import DamagedFileError
from scintra.store.catalog.keys import storable
from scintra.store.catalog.object_rows import describe
from scintra.store.catalog.rows import Description
from scintra.store.files.digests import StoredFile
from scintra.store.files.local import ObjectFiles
from scintra.store.files.names import NewKeys
from scintra.store.files.reading import read_stored


@dataclass(frozen=True)
class EarlierVersion:
    id: int
    file: StoredFile
    identity: Identity
    is_result: bool
    can_be_corrected: bool


@dataclass(frozen=True)
class Comparison:
    version_id: int
    difference: Difference | None = None  # None for a repeat
    replacement: Description | None = None  # a copy of the new object, if the version is damaged


def compare(
    files: ObjectFiles, file: StoredFile, keys: NewKeys, versions: Sequence[EarlierVersion]
) -> Comparison:
    """`versions` must start with the one that queries find. A replacement goes under `keys`."""
    new = read_stored(files, file)

    def with_replacement(version: EarlierVersion) -> Comparison:
        copy = files.put(files.checked_chunks(file), keys.key(0))
        return Comparison(version.id, replacement=describe(new, copy))

    identity = tuple(map(storable, patient_and_study(new.dataset)))
    differing: list[Comparison] = []
    damaged: list[EarlierVersion] = []
    for version in versions:
        try:
            found = other_patient_or_study(version.identity, identity)
            found = found or _difference(files, version, file, new)
        except DamagedFileError:
            if version.file.sha256 == file.sha256:
                return with_replacement(version)
            damaged.append(version)
            continue
        if found is None:
            return Comparison(version.id)
        if not (found.is_conflict or version.can_be_corrected):
            found = Difference(True, f"other values of {found.what}")
        differing.append(Comparison(version.id, found))
    for comparison in differing:
        if comparison.difference and not comparison.difference.is_conflict:
            return comparison
    return with_replacement(damaged[0]) if damaged else differing[0]


def _difference(
    files: ObjectFiles, version: EarlierVersion, file: StoredFile, new: DicomObject
) -> Difference | None:
    stored = read_stored(files, version.file)
    if version.file.sha256 == file.sha256:
        return None
    # Whatever a destination has done to a result's header, it does not correct the result.
    return essential_difference(stored, new) if version.is_result else difference(stored, new)
