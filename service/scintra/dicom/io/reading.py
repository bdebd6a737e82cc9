"""Parse a DICOM file within Scintra's limits, without copying its pixels."""

import mmap
import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, cast

from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_dataset
from pydicom.fileutil import read_undefined_length_value
from pydicom.tag import SequenceDelimiterTag

from scintra import limits
from scintra.dicom.io import regular, syntaxes
from scintra.dicom.io.attributes import has_valid_structure, text
from scintra.dicom.io.encoding import UNDEFINED_LENGTH, encode
from scintra.dicom.io.parse_limits import within_limits
from scintra.dicom.io.regular import COPIED_FRAGMENT_BYTES, COPIED_VALUE_BYTES, Source
from scintra.errors import NotDicomError, UnreadableError
from scintra.system.files import CHUNK_BYTES


@dataclass(frozen=True)
class DicomObject:
    """A parsed object. Its dataset is little endian, whatever `syntax` it came in."""

    dataset: Dataset
    syntax: str
    # Set if another patient's object has the same UIDs. Derived UIDs then depend on the patient.
    uids_by_patient: bool = False
    notes: tuple[str, ...] = ()  # for a derived object: notes for its user, from each step

    @property
    def sop_class(self) -> str:
        return text(self.dataset, "SOPClassUID")

    @property
    def sop_uid(self) -> str:
        return text(self.dataset, "SOPInstanceUID")

    @property
    def native_syntax(self) -> str:
        """The uncompressed syntax that changes least in the object."""
        return syntaxes.IMPLICIT if self.dataset.original_encoding[0] else syntaxes.EXPLICIT


def read_file(source: Path | BinaryIO) -> DicomObject:
    """Parse a DICOM file. If `source` is an open file, this closes it."""
    with source.open("rb") if isinstance(source, Path) else source as file:
        if os.fstat(file.fileno()).st_size > CHUNK_BYTES:  # else to map it takes longer
            return read_bytes(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        if not (content := file.read()):
            raise NotDicomError("it is an empty file")
        return read_bytes(content)


def read_bytes(source: Source) -> DicomObject:
    """Parse a DICOM file, with or without its preamble and file meta information."""
    has_dicm_prefix = source[128:132] == b"DICM"
    if not has_dicm_prefix and source[:2] not in (b"\x02\0", b"\x08\0", b"\0\x08"):
        raise NotDicomError("it is not a DICOM file")
    _check_size(len(source))
    try:
        return _parse(source, start=132 if has_dicm_prefix else 0)
    except UnreadableError:
        if has_dicm_prefix or b"1.2.840.10008." in source[:4096]:
            raise
        raise NotDicomError("it is not a DICOM file") from None


def _parse(source: Source, start: int) -> DicomObject:
    try:
        meta, start = read_meta(source, start)
        syntax = text(meta, "TransferSyntaxUID") or _guess_syntax(source[start : start + 6])
        if syntax == syntaxes.DEFLATED:
            source, start = _inflate(memoryview(source)[start:]), 0
        dataset = _read_dataset(source, start, syntax)
        if syntax == syntaxes.BIG_ENDIAN:
            dataset = _read_dataset(b"".join(encode(dataset, implicit=False)), 0, syntaxes.EXPLICIT)
    except UnreadableError:
        raise
    except Exception as error:  # pydicom raises a dozen unrelated types on damaged input
        if RecursionError in (type(error), type(error.__context__)):
            raise UnreadableError(f"its sequences nest more than {limits.NESTING} deep") from None
        cause = type(error).__name__
        raise UnreadableError(f"its DICOM encoding is damaged or cut short ({cause})") from error
    found = DicomObject(dataset, syntax)
    if not (found.sop_class and found.sop_uid) and "DirectoryRecordSequence" not in dataset:
        raise UnreadableError("it has no SOP Class UID or no SOP Instance UID")
    return found


def read_meta(source: Source, start: int) -> tuple[Dataset, int]:
    """The file meta information, and where it ends. If it is damaged, pydicom raises any error."""
    if found := regular.read_meta(source, start):
        return found
    stream = _stream(source, start)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, _vr, _size: tag >> 16 != 2)
    return meta, stream.tell()


def _stream(source: Source, start: int) -> BinaryIO:
    stream = cast(BinaryIO, BytesIO(source) if isinstance(source, bytes) else source)
    stream.seek(start)
    return stream


def _guess_syntax(head: bytes) -> str:
    if not (head[4:6].isalpha() and head[4:6].isupper()):
        return syntaxes.IMPLICIT
    return syntaxes.BIG_ENDIAN if head[:1] == b"\0" else syntaxes.EXPLICIT


def _read_dataset(source: Source, start: int, syntax: str) -> Dataset:
    dataset = None
    if syntax != syntaxes.BIG_ENDIAN:
        dataset = regular.read_dataset(source, start, implicit=syntax == syntaxes.IMPLICIT)
    dataset = dataset or _read_any_dataset(source, start, syntax)
    # Remove group 0002: when written, it would come first and be read as file meta information.
    if min(dataset._dict, key=int) >> 16 <= 2:
        for tag in [tag for tag in dataset._dict if tag >> 16 == 2]:
            del dataset._dict[tag]
    return dataset


def _read_any_dataset(source: Source, start: int, syntax: str) -> Dataset:
    stream = _stream(source, start)
    little = syntax != syntaxes.BIG_ENDIAN
    cut_short = UnreadableError("it is cut short: an attribute runs past the end of the data")

    def must_fit(_tag: int, _vr: str | None, size: int) -> bool:
        if size != UNDEFINED_LENGTH and stream.tell() + size > len(source):
            raise cut_short
        return False

    with within_limits(stream) as counted:
        implicit = syntax == syntaxes.IMPLICIT
        dataset = read_dataset(
            counted, implicit, little, stop_when=must_fit, defer_size=COPIED_VALUE_BYTES
        )
    if not dataset:  # pydicom returns this if compressed pixel data has no delimiter
        raise cut_short
    for tag, found in dataset.items():
        if isinstance(found, RawDataElement) and found.value is None and found.length:
            if found.length == UNDEFINED_LENGTH:
                stream.seek(found.value_tell)
                most = COPIED_FRAGMENT_BYTES if tag.group == 0x7FE0 else None
                value = read_undefined_length_value(stream, little, SequenceDelimiterTag, most)
                if value is None:  # the stream is now just after the delimiter's 8 bytes
                    value = cast(bytes, memoryview(source)[found.value_tell : stream.tell() - 8])
            else:
                view = memoryview(source)[found.value_tell : found.value_tell + found.length]
                value = cast(bytes, view) if tag.group == 0x7FE0 else bytes(view)
            # Assigning to the dataset would parse a private element.
            dataset._dict[tag] = found._replace(value=value)
    if not has_valid_structure([dataset]):
        raise UnreadableError("its DICOM encoding is damaged: an item or a length is out of place")
    return dataset


def _inflate(deflated: memoryview) -> bytes:
    size = 0
    # Measure first, so that oversized data never fills memory.
    for chunk in _inflated_chunks(deflated):
        size += len(chunk)
        _check_size(size)
    return zlib.decompress(deflated, -zlib.MAX_WBITS, bufsize=max(size, 1))


def _inflated_chunks(deflated: memoryview) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    for start in range(0, len(deflated), 4096):
        yield inflater.decompress(deflated[start : start + 4096])


def _check_size(size: int) -> None:
    if size > limits.OBJECT_BYTES:
        raise UnreadableError(f"it holds more than the limit of {limits.OBJECT_BYTES >> 30} GiB")
