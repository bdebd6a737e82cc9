"""Write a dataset so that every value that was not edited keeps its bytes.

The only change is that a value of odd length gets a padding byte. Without it, peers abort.

pydicom's writer is not used for whole datasets. When the encoding changes, it parses and rewrites
each value, which corrupts private attributes that have the wrong VR in its dictionary. It also
copies the pixels twice.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from pydicom import Dataset
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.encaps import generate_fragments, parse_basic_offsets
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.valuerep import EXPLICIT_VR_LENGTH_16, EXPLICIT_VR_LENGTH_32, STR_VR

from scintra import limits
from scintra.dicom.io import syntaxes
from scintra.dicom.io.attributes import (
    Element,
    elements,
    encodings_of,
    integer,
    items,
    standard_vr,
    vr_of,
)
from scintra.errors import UnreadableError
from scintra.version import __version__

Chunk = bytes | memoryview

UNDEFINED_LENGTH = 0xFFFFFFFF
IMPLEMENTATION_UID = "2.25.149058429266149002364084886122902693642"
IMPLEMENTATION_NAME = f"SCINTRA_{__version__}"

_IMPLICIT = struct.Struct("<HHI").pack
_SHORT = struct.Struct("<HH2sH").pack
_LONG = struct.Struct("<HH2s2xI").pack
_LONG_VRS = frozenset(map(str, EXPLICIT_VR_LENGTH_32))
_SHORT_VRS = frozenset(map(str, EXPLICIT_VR_LENGTH_16))
_SPACE_PADDED_VRS = frozenset(map(str, STR_VR)) - {"UI"}
_ITEM_START = b"\xfe\xff\x00\xe0"
_ITEM_END = _IMPLICIT(0xFFFE, 0xE00D, 0)
_SEQUENCE_END = _IMPLICIT(0xFFFE, 0xE0DD, 0)
_WORD_BYTES = {
    **dict.fromkeys(("US", "SS", "OW", "AT"), 2),
    **dict.fromkeys(("UL", "SL", "FL", "OF", "OL"), 4),
    **dict.fromkeys(("FD", "OD", "UV", "SV", "OV"), 8),
}


def encode(dataset: Dataset, *, implicit: bool, depth: int = 0) -> list[Chunk]:
    """The dataset in little endian, as chunks to write in order. Group lengths are left out."""
    if depth > limits.NESTING:
        raise UnreadableError(f"its sequences nest more than {limits.NESTING} deep")
    big_endian = dataset.original_encoding[1] is False
    is_explicit_little = not (implicit or big_endian)
    chunks: list[Chunk] = []
    for found in elements(dataset):
        if is_explicit_little and type(found) is RawDataElement:
            head = _short_header(found.tag, found.VR, found.length)
            if head and len(value := found.value or b"") == found.length:  # as most are
                chunks.append(head + value)
                continue
        tag = int(found.tag)
        if tag & 0xFFFF == 0:
            continue
        vr = found.VR or ("UN" if implicit else vr_of(found))
        raw = isinstance(found, RawDataElement)
        rewritten = vr == "SQ" and (not raw or big_endian or implicit or found.VR is None)
        # In implicit VR a reader uses the standard's VR, even if the element arrived with another.
        rewritten |= implicit and found.VR is not None and standard_vr(tag) == "SQ"
        if rewritten or (raw and _is_sequence_of_odd_length(dataset, found)):
            chunks += _sequence(dataset, found, implicit, depth)
            continue
        if len(vr) > 2:
            vr = choose_vr(dataset, vr, found)
        if isinstance(found, RawDataElement):
            value, undefined_length = found.value or b"", found.length == UNDEFINED_LENGTH
        else:
            value, undefined_length = _value_bytes(dataset, found, vr), found.is_undefined_length
        if len(value) % 2:
            value = (
                _padded_fragments(value) if undefined_length else padded(bytes(value), vr_of(found))
            )
        if big_endian and vr in _WORD_BYTES and (raw or isinstance(found.value, bytes)):
            value = np.frombuffer(value, f"u{_WORD_BYTES[vr]}").byteswap().tobytes()
        # Without a VR, an unknown attribute of undefined length would be read as a sequence.
        undefined_length = undefined_length and not (implicit and standard_vr(tag) == "UN")
        chunks += (
            _element_header(
                tag, vr, UNDEFINED_LENGTH if undefined_length else len(value), implicit
            ),
            value,
        )
        if undefined_length:
            chunks.append(_SEQUENCE_END)
    return chunks


def file_header(sop_class: str, sop_uid: str, syntax: str) -> bytes:
    """The preamble and the file meta information (PS3.10 7.1)."""
    meta = _element_header(0x00020001, "OB", 2, False) + b"\0\1"
    for tag, vr, value in (
        (0x00020002, "UI", sop_class),
        (0x00020003, "UI", sop_uid),
        (0x00020010, "UI", syntax),
        (0x00020012, "UI", IMPLEMENTATION_UID),
        (0x00020013, "SH", IMPLEMENTATION_NAME),
    ):
        data = padded(value.encode("ascii", "replace"), vr)
        meta += _element_header(tag, vr, len(data), False) + data
    size = _element_header(0x00020000, "UL", 4, False) + len(meta).to_bytes(4, "little")
    return bytes(128) + b"DICM" + size + meta


def dataset_offset(start_of_file: bytes) -> int:
    """The offset of the dataset in a file with a `file_header`, given its first 144 bytes."""
    return 144 + int.from_bytes(start_of_file[140:144], "little")


def encode_file(dataset: Dataset, sop_class: str, sop_uid: str, syntax: str) -> list[Chunk]:
    """A whole file in a little-endian syntax that is not deflated."""
    header = file_header(sop_class, sop_uid, syntax)
    return _join_small_chunks([header, *encode(dataset, implicit=syntax == syntaxes.IMPLICIT)])


def padded(value: bytes, vr: str) -> bytes:
    return value + (b" " if vr in _SPACE_PADDED_VRS else b"\0") * (len(value) % 2)


@lru_cache(maxsize=16384)
def _short_header(tag: int, vr: str | None, size: int) -> bytes | None:
    """In explicit VR. None if the element needs more than this header before its value."""
    is_usual = vr in _SHORT_VRS and tag & 0xFFFF and size <= 0xFFFF and not size % 2
    return _element_header(tag, str(vr), size, False) if is_usual else None


@lru_cache(maxsize=1024)
def _element_header(tag: int, vr: str, size: int, implicit: bool) -> bytes:
    if implicit:
        return _IMPLICIT(tag >> 16, tag & 0xFFFF, size)
    if vr in _LONG_VRS:
        return _LONG(tag >> 16, tag & 0xFFFF, vr.encode(), size)
    # PS3.5 6.2.2. A VR that is not two capitals would make a reader assume implicit VR.
    if size > 0xFFFF or not (vr.isascii() and vr.isalpha() and vr.isupper()):
        return _LONG(tag >> 16, tag & 0xFFFF, b"UN", size)
    return _SHORT(tag >> 16, tag & 0xFFFF, vr.encode("latin-1"), size)


def _is_sequence_of_odd_length(dataset: Dataset, found: Element) -> bool:
    """Padding must go on the odd value inside it: a byte after the last item would damage it."""
    value = found.value
    if not value or len(value) % 2 == 0 or value[:4] != _ITEM_START:
        return False
    if vr_of(found) not in ("SQ", "UN"):  # compressed pixels start with an item too
        return False
    try:
        return bool(items(dataset, found.tag, "SQ"))
    except UnreadableError:  # bytes that only start like a sequence
        return False


def _sequence(dataset: Dataset, found: Element, implicit: bool, depth: int) -> list[Chunk]:
    members = items(dataset, found.tag, "SQ")
    # A private sequence that came without VRs can only be UN, with its content left as it is.
    unknown = found.tag.is_private and any(item.original_encoding[0] for item in members)
    # Without a VR, an undefined length is all that shows a private element to be a sequence.
    undefined_length = (
        found.tag.is_private if isinstance(found, RawDataElement) else (found.is_undefined_length)
    )
    undefined_length &= not implicit or standard_vr(found.tag) in ("SQ", "UN")
    body: list[Chunk] = []
    for item in members:
        content = b"".join(encode(item, implicit=implicit or unknown, depth=depth + 1))
        if item.is_undefined_length_sequence_item:
            body += _IMPLICIT(0xFFFE, 0xE000, UNDEFINED_LENGTH), content, _ITEM_END
        else:
            body += _IMPLICIT(0xFFFE, 0xE000, len(content)), content
    size = UNDEFINED_LENGTH if undefined_length else sum(map(len, body))
    header = _element_header(found.tag, "UN" if unknown else "SQ", size, implicit)
    return [header, *body, _SEQUENCE_END if undefined_length else b""]


def _padded_fragments(value: Chunk) -> bytes:
    """Pad each fragment of encapsulated pixel data to even length, and update the offset table."""
    stream = DicomBytesIO(bytes(value))
    stream.is_little_endian = True
    try:
        offsets, fragments = parse_basic_offsets(stream), list(generate_fragments(stream))
    except (ValueError, struct.error) as error:
        raise UnreadableError("its compressed pixel data is damaged") from error
    body, moved, before = bytearray(), {}, 0
    for fragment in fragments:
        moved[before] = len(body)
        before += 8 + len(fragment)
        even = padded(fragment, "OB")
        body += _IMPLICIT(0xFFFE, 0xE000, len(even)) + even
    table = np.array([moved.get(offset, offset) for offset in offsets], "<u4").tobytes()
    return _IMPLICIT(0xFFFE, 0xE000, len(table)) + table + body


def choose_vr(dataset: Dataset, choices: str, found: Element) -> str:
    """One of the VRs that the standard allows, such as "US or SS", for an element without one."""
    if "OW" in choices and isinstance(found.value, bytes | memoryview | None):
        return "OB" if getattr(found, "is_undefined_length", False) else "OW"
    return "SS" if "SS" in choices and integer(dataset, "PixelRepresentation") else "US"


def _value_bytes(dataset: Dataset, found: DataElement, vr: str) -> bytes:
    if isinstance(found.value, bytes):
        return found.value
    buffer = DicomBytesIO()
    buffer.is_little_endian = buffer.is_implicit_VR = True
    if vr != found.VR:
        found = DataElement(found.tag, vr, found.value)
    write_data_element(buffer, found, encodings_of(dataset))
    return buffer.getvalue()[8:]


def _join_small_chunks(chunks: Sequence[Chunk]) -> list[Chunk]:
    """Join the small chunks on each side of the largest, which is not copied."""
    sizes = list(map(len, chunks))
    largest = sizes.index(max(sizes))
    return [b"".join(chunks[:largest]), chunks[largest], b"".join(chunks[largest + 1 :])]
