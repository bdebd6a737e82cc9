"""Keep a source's faulty sequences from making a result that other programs can't parse."""

import struct
from functools import partial

from pydicom.dataelem import RawDataElement
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32, STANDARD_VR

from scintra import limits
from scintra.dicom.attributes import standard_vr
from scintra.dicom.draft import Draft
from scintra.errors import UnreadableError

_HEAD = struct.Struct("<HHI").unpack_from
_LENGTH = struct.Struct("<I").unpack_from
_ITEM_GROUP = 0xFFFE  # of items and their delimiters


def mend_sequences(draft: Draft, depth: int = 0) -> None:
    """Rewrite each standard sequence whose items are in the other VR form; empty damaged ones."""
    if depth > limits.NESTING:  # the writer will refuse it
        return
    for found in list(draft.dataset.values()):
        if found.VR not in (None, "SQ") or standard_vr(int(found.tag)) != "SQ" or not found.value:
            continue
        if isinstance(found, RawDataElement) and _is_sound(found.value, implicit=found.VR is None):
            continue
        try:
            draft.edit_items(found.tag, partial(mend_sequences, depth=depth + 1))
        except UnreadableError:
            draft.give_up(found.tag)


def _is_sound(data: bytes, implicit: bool) -> bool:
    """A quick walk through the lengths, which spares ordinary objects the cost of parsing."""
    at, item_is_due = 0, True
    try:
        while at < len(data):
            group, number, size = _HEAD(data, at)
            at += 8
            if group == _ITEM_GROUP:
                item_is_due = False
                continue
            vr = standard_vr(group << 16 | number) if implicit else data[at - 4 : at - 2].decode()
            if item_is_due or not (implicit or vr in STANDARD_VR):
                return False
            if not implicit and vr in EXPLICIT_VR_LENGTH_32:
                (size,), at = _LENGTH(data, at), at + 4
            elif not implicit:
                size >>= 16
            item_is_due = vr == "SQ" and size > 0
            at += 0 if vr == "SQ" else size
    except (struct.error, UnicodeError):
        return False
    return at == len(data) and not item_is_due
