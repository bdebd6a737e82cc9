"""Parse little-endian data that follows the standard, several times as fast as pydicom.

The result is exactly what pydicom's reader gives, which tests/dicom/test_regular.py checks. At the
first thing that is unusual, these functions return None, and pydicom reads the data instead. So
they never decide that data is damaged, or how to read it if it is.
"""

import mmap
import struct
from contextlib import suppress
from functools import lru_cache
from itertools import repeat
from typing import Any

from pydicom import Dataset
from pydicom.charset import convert_encodings, default_encoding
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement, RawDataElement, empty_value_for_VR
from pydicom.sequence import Sequence
from pydicom.tag import BaseTag
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32, STANDARD_VR
from pydicom.values import convert_string

from scintra import limits
from scintra.dicom.io.building import new_dataset, shared_tag

Source = bytes | mmap.mmap
Encodings = str | list[str]

COPIED_VALUE_BYTES = 16 * 1024  # larger pixel data stays in the file
COPIED_FRAGMENT_BYTES = 32 * 1024**2  # and so does compressed pixel data that is larger than this

_TAG = struct.Struct("<HH").unpack_from
_TAG_AND_LENGTH = struct.Struct("<4sI").unpack_from
_TAG_WITH_VR_AND_LENGTH = struct.Struct("<6sH").unpack_from
_LENGTH = struct.Struct("<I").unpack_from
_VRS = {b"": None} | {vr.value.encode(): vr.value for vr in STANDARD_VR}
_EMPTY_VALUES: dict[str | None, Any] = {
    vr: empty_value_for_VR(vr, raw=True) for vr in (None, *STANDARD_VR)
}
_UNDEFINED_LENGTH = 0xFFFFFFFF
_CHARACTER_SET, _PIXEL_DATA = 0x00080005, 0x7FE00010
_PIXEL_GROUP, _ITEM_GROUP = 0x7FE0, 0xFFFE
_ITEM, _ITEM_END = b"\xfe\xff\x00\xe0", b"\xfe\xff\x0d\xe0\0\0\0\0"
_SEQUENCE_END = b"\xfe\xff\xdd\xe0\0\0\0\0"
_META_LENGTH = b"\x02\0\0\0UL\x04\0"


class _UnusualError(Exception):
    pass


_UNUSUAL = (_UnusualError, struct.error, LookupError, StopIteration, ValueError)


def read_meta(source: Source, start: int) -> tuple[Dataset, int] | None:
    """The file meta information, and where it ends."""
    with suppress(*_UNUSUAL):
        end = start + 12 + _LENGTH(source, start + 8)[0]
        ends_there = len(source) >= end + 8 and source[end : end + 2] != b"\x02\0"
        if source[start : start + 8] == _META_LENGTH and ends_there:
            meta = _Parser(source, start, False).dataset(end, default_encoding, depth=0)
            if all(tag >> 16 == 2 for tag in meta._dict):
                return meta, end
    return None


def read_dataset(source: Source, start: int, implicit: bool) -> Dataset | None:
    """From `start` to the end of the data."""
    if start < len(source) and implicit != _is_like_a_vr(source[start + 4 : start + 6]):
        with suppress(*_UNUSUAL):
            return _Parser(source, start, implicit).dataset(len(source), default_encoding, depth=0)
    return None


def read_items(value: bytes, implicit: bool, encodings: list[str]) -> list[Dataset] | None:
    """The items in the value of a sequence that has a defined length."""
    parser, members = _Parser(value, 0, implicit), []
    with suppress(*_UNUSUAL):
        while parser.offset < len(value):
            members.append(parser.item(encodings, depth=1))
        return members
    return None


class _Parser:
    def __init__(self, source: Source, offset: int, implicit: bool) -> None:
        self._source, self.offset, self._implicit = source, offset, implicit
        # Far enough below the limit that, however they are counted, these are within it.
        self._elements_left = repeat(None, limits.ELEMENTS // 8)

    def dataset(self, end: int | None, encodings: Encodings, depth: int) -> Dataset:
        """Up to `end` or, if that is None, to an item's delimiter."""
        source, offset, implicit, parent = self._source, self.offset, self._implicit, encodings
        # pydicom judges this by the first bytes, even those that follow an empty item.
        first_vr = source[offset + 4 : offset + 6]
        read_implicit = implicit or (len(first_vr) == 2 and not _is_like_a_vr(first_vr))
        elements: dict[BaseTag, Any] = {}
        read_head = _TAG_AND_LENGTH if implicit else _TAG_WITH_VR_AND_LENGTH
        size = len(source)
        value: Any
        for _ in self._elements_left:
            if offset == end:
                break
            head, length = read_head(source, offset)
            tag, vr, is_plain = _tag_and_vr(head)
            start = offset + 8
            if is_plain and length != _UNDEFINED_LENGTH:
                if (offset := start + length) > size:
                    raise _UnusualError
                value = source[start:offset] or _EMPTY_VALUES[vr]
            elif (group := tag >> 16) == _ITEM_GROUP:
                if end is not None or source[offset:start] != _ITEM_END:
                    raise _UnusualError
                offset = start
                break
            else:
                if vr in EXPLICIT_VR_LENGTH_32:
                    (length,), start = _LENGTH(source, start), start + 4
                if length == _UNDEFINED_LENGTH:
                    self.offset = start
                    elements[tag] = self._of_undefined_length(tag, vr, encodings, depth)
                    offset = self.offset
                    continue
                if (offset := start + length) > size:
                    raise _UnusualError
                stays = group == _PIXEL_GROUP and length > COPIED_VALUE_BYTES and not depth
                value = (memoryview(source) if stays else source)[start:offset] or _EMPTY_VALUES[vr]
                if int(tag) == _CHARACTER_SET:
                    encodings = list(_encodings_named(vr, value))
            fields = tag, vr, length, value, start, implicit, True, True, False
            elements[tag] = tuple.__new__(RawDataElement, fields)
        else:
            raise _UnusualError
        self.offset = offset
        return new_dataset(
            elements,
            _parent_encoding=parent,
            _read_implicit=read_implicit,
            _read_little=True,
            _read_charset=encodings,
        )

    def item(self, encodings: Encodings, depth: int) -> Dataset:
        start = self.offset
        self.offset += 8
        next(self._elements_left)
        if self._source[start : start + 4] != _ITEM or depth > limits.NESTING:
            raise _UnusualError
        (length,) = _LENGTH(self._source, start + 4)
        end = None if length == _UNDEFINED_LENGTH else self.offset + length
        item = self.dataset(end, encodings, depth)
        vars(item).update(
            is_undefined_length_sequence_item=end is None, seq_item_tell=start, file_tell=start
        )
        return item

    def _of_undefined_length(
        self, tag: BaseTag, vr: str | None, encodings: Encodings, depth: int
    ) -> DataElement | RawDataElement:
        source, start, number = self._source, self.offset, int(tag)
        starts_with_item = source[start : start + 4] == _ITEM
        if number == _PIXEL_DATA and vr in ("OB", "OW") and starts_with_item:
            return RawDataElement(tag, vr, _UNDEFINED_LENGTH, self._fragments(), start, False, True)
        if vr is None:
            is_private_sequence = number >> 16 & 1 and starts_with_item
            vr = "SQ" if is_private_sequence else dictionary_VR(number)
        if vr != "SQ" or number == _CHARACTER_SET:
            raise _UnusualError
        members = []
        while source[self.offset : self.offset + 8] != _SEQUENCE_END:
            members.append(self.item(encodings, depth + 1))
        self.offset += 8
        sequence = Sequence(members)
        sequence.is_undefined_length = True
        return DataElement(tag, "SQ", sequence, start, True, already_converted=True)

    def _fragments(self) -> bytes:
        source = self._source
        start = end = self.offset
        while source[end : end + 4] == _ITEM and end - start < COPIED_FRAGMENT_BYTES:
            end += 8 + _LENGTH(source, end + 4)[0]
            next(self._elements_left)
        if source[end : end + 8] != _SEQUENCE_END or end + 4 - start >= COPIED_FRAGMENT_BYTES:
            raise _UnusualError
        self.offset = end + 8
        return source[start:end]


@lru_cache(maxsize=16384)
def _tag_and_vr(head: bytes) -> tuple[BaseTag, str | None, bool]:
    """Also whether the element is plain: its value comes next, and only needs to be copied."""
    group, number = _TAG(head)
    tag, vr = group << 16 | number, None if group == _ITEM_GROUP else _VRS[head[4:]]
    is_special = group in (_PIXEL_GROUP, _ITEM_GROUP) or tag == _CHARACTER_SET
    return shared_tag(tag), vr, not (is_special or vr in EXPLICIT_VR_LENGTH_32)


def _is_like_a_vr(code: bytes) -> bool:
    return code.isalpha() and code.isupper()


def _encodings_named(vr: str | None, value: bytes | None) -> tuple[str, ...]:
    if vr not in (None, "CS") or len(value or b"") > 256:
        raise _UnusualError
    return _converted_encodings(value or b"")


@lru_cache(maxsize=64)
def _converted_encodings(value: bytes) -> tuple[str, ...]:
    return tuple(convert_encodings(convert_string(value, True)))
