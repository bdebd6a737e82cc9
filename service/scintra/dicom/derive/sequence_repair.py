"""Repair invalid sequences from the source, so that other programs can parse the result."""

import struct
from collections.abc import Iterable, Iterator
from functools import partial
from typing import cast

from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32, STANDARD_VR

from scintra import limits
from scintra.dicom.io.attributes import Element, standard_vr
from scintra.dicom.io.draft import Draft
from scintra.errors import UnreadableError

_HEADER = struct.Struct("<HHI").unpack_from
_LENGTH = struct.Struct("<I").unpack_from
_ITEM_GROUP = 0xFFFE  # of items and their delimiters


def repair_sequences(draft: Draft, depth: int = 0) -> None:
    """Rewrite standard sequences that mix implicit and explicit VR, and empty damaged ones."""
    for found in list(_in_need_of_repair(draft.dataset, depth)):
        try:
            draft.edit_items(found.tag, partial(repair_sequences, depth=depth + 1))
        except UnreadableError:
            draft.clear_unreadable(found.tag)


def _in_need_of_repair(dataset: Dataset, depth: int) -> Iterator[Element]:
    for found in dataset.values() if depth <= limits.NESTING else ():  # the writer refuses more
        if found.VR not in (None, "SQ") or standard_vr(int(found.tag)) != "SQ" or not found.value:
            continue
        if isinstance(found, RawDataElement):
            if not _is_valid(found.value, implicit=found.VR is None):
                yield found
            continue
        members = cast(Iterable[Dataset], found.value)
        if any(True for item in members for _ in _in_need_of_repair(item, depth + 1)):
            yield found


def _is_valid(data: bytes, implicit: bool) -> bool:
    """Check only the tags, VRs and lengths, so that valid sequences need not be parsed."""
    offset, expects_item = 0, True
    try:
        while offset < len(data):
            group, number, size = _HEADER(data, offset)
            offset += 8
            if group == _ITEM_GROUP:
                expects_item = False
                continue
            vr = (
                standard_vr(group << 16 | number)
                if implicit
                else data[offset - 4 : offset - 2].decode()
            )
            if expects_item or not (implicit or vr in STANDARD_VR):
                return False
            if not implicit and vr in EXPLICIT_VR_LENGTH_32:
                (size,), offset = _LENGTH(data, offset), offset + 4
            elif not implicit:
                size >>= 16
            expects_item = vr == "SQ" and size > 0
            offset += 0 if vr == "SQ" else size
    except struct.error, UnicodeError:
        return False
    return offset == len(data) and not expects_item
