"""Recognise scans that are not DICOM. They aren't copied to OUT, as they can't be thinned."""

import os
import re
from pathlib import Path

from pydicom.uid import NuclearMedicineImageStorage

_HEAD_BYTES = 64 * 1024

_BY_CONTENT = {
    "Interfile": re.compile(rb"\A(\xef\xbb\xbf)?(\s|;.*\n)*+!?\s*interfile\s*:=", re.IGNORECASE),
    "Analyze or NIfTI": re.compile(rb"\A(\x5c\x01\0\0|\0\0\x01\x5c|\x1c\x02\0\0n|\0\0\x02\x1cn)"),
    "MetaImage": re.compile(rb"^ElementDataFile\s*=", re.MULTILINE),
    "NRRD": re.compile(rb"\ANRRD\d{4}"),
    "ECAT": re.compile(rb"\AMATRIX\d"),
    "HDF5": re.compile(rb"\A\x89HDF\r\n"),
    "NumPy": re.compile(rb"\A\x93NUMPY"),
    "ROOT": re.compile(rb"\Aroot\0"),
}
_DATA_FILE = re.compile(
    rb"^[ \t!%]*(?:name[ _]*of[ _]*data[ _]*file|ElementDataFile|data ?file)[^:=\n]*:?=?(.+)$",
    re.IGNORECASE | re.MULTILINE,
)
_RAW = re.compile(
    r"\.(raw|zraw|img|i33|[ai]\d\d|[lsv]|scn|sino?|lm|lmf|list|blf|ptd|rdf|cdf|mnc|mat|npz)\Z"
)
_ARCHIVE = re.compile(r"\.(zip|tar|tgz|gz|bz2|xz|zst|7z|rar|iso)\Z")


def why_not_copied(path: Path) -> str:
    """For a file that is not DICOM: the reason to leave it out, or "" if there is none."""
    head, name = _first_bytes(path), path.name.lower()
    if found := _format_of(head):
        return not_dicom_reason(f"it is in {found} format")
    if b"\0" in head and _RAW.search(name):  # text never holds a zero byte
        return not_dicom_reason("it looks like raw scan data")
    if b"\0" in head and NuclearMedicineImageStorage.encode() in head:
        return "it holds a DICOM scan, but does not start as a DICOM file does; export it again"
    if _ARCHIVE.search(name):
        return "it is an archive, which may hold scans with all their counts; unpack it first"
    return ""


def data_files_of(header: Path) -> set[str]:
    """The `file_key` of each raw data file that a header file names. Empty for other files."""
    head = _first_bytes(header)
    if not _format_of(head):
        return set()
    keys = set()
    for value in _DATA_FILE.findall(head):
        named = Path(os.fsdecode(value.strip(b' \t\r"\0')).replace("\\", "/").replace("\0", ""))
        # The path may refer to the camera's disk, so also look for the name beside the header.
        keys |= {file_key(header.parent / named), file_key(header.parent / named.name)}
    return keys


def file_key(path: Path) -> str:
    """A path in lower case: a CD may change the case of a file name, but not of a header's text."""
    return os.path.normpath(path.absolute()).casefold()


def not_dicom_reason(what: str) -> str:
    return f"{what}, and only DICOM can be reduced; export the scan as DICOM"


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        head = file.read(132)
        return b"" if head[128:] == b"DICM" else head + file.read(_HEAD_BYTES)


def _format_of(head: bytes) -> str:
    return next((name for name, mark in _BY_CONTENT.items() if mark.search(head)), "")
