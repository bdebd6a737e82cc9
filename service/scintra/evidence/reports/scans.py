"""Read a raw scan from a file, for a report or a reading study."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pydicom import Dataset

from scintra.dicom.io.reading import DicomObject, read_file
from scintra.dicom.nm.acquisition import Acquisition, read_acquisition
from scintra.dicom.nm.kinds import ObjectKind, kind_of
from scintra.dicom.xray.run import Run, read_run
from scintra.errors import NotDicomError, RefusedError, ScintraError
from scintra.evidence.reports.cohort import ScanFile

XRAY_HINT = "; for X-ray runs, use `scintra study` with --xray-dose"


class NotAScanError(RefusedError):
    """A file that is not of the kind asked for, such as a CT slice. In a folder it is skipped."""


def read_scan(file: ScanFile) -> Acquisition:
    return read_acquisition(_read_original(file, ObjectKind.EMISSION, "an NM emission scan"))


def read_xray_run(file: ScanFile) -> Run:
    return read_run(_read_original(file, ObjectKind.XRAY, "an X-ray run"))


def read_headers(files: Mapping[str, ScanFile]) -> Iterator[tuple[str, Dataset]]:
    for name, file in files.items():
        with suppress(OSError, ScintraError):  # the file's own job reports the error
            yield name, _read(file).dataset


def _read_original(file: ScanFile, wanted: ObjectKind, name: str) -> DicomObject:
    source = _read(file)
    if (kind := kind_of(source.dataset)) is ObjectKind.MADE_BY_SCINTRA:
        # A node's store holds each scan's results beside it, so there they are skipped.
        refusal = RefusedError if isinstance(file, Path) else NotAScanError
        raise refusal("it was made by Scintra; use the original scan")
    if kind is not wanted:
        raise NotAScanError(f"it is not {name}{XRAY_HINT if kind is ObjectKind.XRAY else ''}")
    return source


def _read(file: ScanFile) -> DicomObject:
    if isinstance(file, Path) and not file.is_file():
        raise NotAScanError("it is not a regular file")
    try:
        return read_file(file if isinstance(file, Path) else file.open_checked())
    except NotDicomError as error:
        raise NotAScanError(str(error)) from None
