"""Give a file that arrives as a stream the same kind of header as one that arrives by C-STORE."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from itertools import chain

from pydicom.filereader import read_dataset

from scintra import limits
from scintra.dicom.io import syntaxes
from scintra.dicom.io.attributes import text
from scintra.dicom.io.encoding import UNDEFINED_LENGTH, Chunk, file_header
from scintra.dicom.io.reading import read_meta
from scintra.errors import NotDicomError, UnreadableError

_MOST_HEADER_BYTES = 64 * 1024


@dataclass(frozen=True)
class IncomingFile:
    """What a file's meta information says, and its data set, of which only the start is read."""

    sop_class: str
    sop_uid: str
    syntax: str
    start: Chunk
    rest: Iterator[Chunk]

    def chunks(self) -> Iterator[Chunk]:
        """The file to store. Senders of stored files rely on the form of `file_header`."""
        header = file_header(self.sop_class, self.sop_uid, self.syntax)
        return chain([header, self.start], self.rest)


def read_file_meta(chunks: Iterable[Chunk]) -> IncomingFile:
    """Raises UnreadableError unless the stream starts as a DICOM file does (PS3.10 7.1)."""
    rest, head = iter(chunks), bytearray()
    for chunk in rest:
        head += chunk
        if len(head) >= _MOST_HEADER_BYTES:
            break
    has_prefix = head[128:132] == b"DICM"
    if not has_prefix and head[:2] != b"\x02\0":
        raise NotDicomError("it is not a DICOM file with file meta information (PS3.10)")
    damaged = UnreadableError("its file meta information is damaged, or gives no transfer syntax")
    try:
        meta, end = read_meta(bytes(head[:_MOST_HEADER_BYTES]), 132 * has_prefix)
    except Exception as error:  # pydicom raises a dozen unrelated types on damaged input
        raise damaged from error
    keywords = "MediaStorageSOPClassUID", "MediaStorageSOPInstanceUID", "TransferSyntaxUID"
    sop_class, sop_uid, syntax = (text(meta, keyword)[:64] for keyword in keywords)
    if not syntax or end >= _MOST_HEADER_BYTES:
        raise damaged
    return IncomingFile(sop_class, sop_uid, syntax, memoryview(head)[end:], rest)


def declares_too_much(incoming: IncomingFile) -> bool:
    """Whether the start of its data set already gives a length over the limit for an object."""
    if incoming.syntax == syntaxes.DEFLATED:
        return False
    found = False

    def is_too_long(_tag: int, _vr: str | None, size: int) -> bool:
        nonlocal found
        found = limits.OBJECT_BYTES <= size < UNDEFINED_LENGTH
        return found

    implicit, little = incoming.syntax == syntaxes.IMPLICIT, incoming.syntax != syntaxes.BIG_ENDIAN
    with suppress(Exception):  # the start can end anywhere, and pydicom then raises many types
        read_dataset(BytesIO(incoming.start), implicit, little, stop_when=is_too_long)
    return found
