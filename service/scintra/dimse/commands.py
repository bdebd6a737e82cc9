"""Write commands, and read the usual ones of C-STORE (PS3.7 annex E).

pynetdicom does both through a Dataset, which takes longer than the rest of a small object's
transfer. tests/dimse/test_commands.py checks that the results are the same.
"""

import re
from functools import cache
from io import BytesIO
from struct import Struct
from typing import Any

from pydicom.datadict import dictionary_VR, keyword_dict
from pynetdicom.dimse_primitives import C_STORE

from scintra.dicom.io.encoding import padded

_HEAD = Struct("<HHI")
_COMMAND_FIELDS = {
    "C_STORE": 0x0001,
    "C_GET": 0x0010,
    "C_FIND": 0x0020,
    "C_MOVE": 0x0021,
    "C_ECHO": 0x0030,
    "N_EVENT_REPORT": 0x0100,
    "N_GET": 0x0110,
    "N_SET": 0x0120,
    "N_ACTION": 0x0130,
    "N_CREATE": 0x0140,
    "N_DELETE": 0x0150,
}
_CANCEL, _RESPONSE = 0x0FFF, 0x8000
_DATASET, _NO_DATASET = 0x0001, 0x0101
_NOT_IN_A_RESPONSE = ("MessageID", "Priority")
# The keyword and VR of each element of group 0000, by its number.
_ELEMENTS = {tag: (name, dictionary_VR(tag)) for name, tag in keyword_dict.items() if tag <= 0xFFFF}
_OF_A_STORE = (
    0x0000,
    0x0002,
    0x0100,
    0x0110,
    0x0120,
    0x0700,
    0x0800,
    0x0900,
    0x1000,
    0x1030,
    0x1031,
)
_IS_UID = re.compile(rb"[0-9.]{1,64}\0?").fullmatch
_IS_AE_TITLE = re.compile(rb"[!-\[\]-~][ -\[\]-~]{,15}").fullmatch


def encode_command(primitive: Any, *, has_dataset: bool) -> bytes:
    kind: type = type(primitive)
    field, layout = _layout(kind, primitive.MessageIDBeingRespondedTo is not None)
    fixed = {"CommandField": field, "CommandDataSetType": _DATASET if has_dataset else _NO_DATASET}
    body = b""
    for number, keyword, vr in layout:
        value: Any = fixed.get(keyword) or getattr(primitive, keyword)
        if value is not None:
            data = value.to_bytes(2, "little") if vr == "US" else padded(value.encode(), vr)
            body += _HEAD.pack(0, number, len(data)) + data
    return _HEAD.pack(0, 0, 4) + len(body).to_bytes(4, "little") + body


@cache
def _layout(kind: type, is_response: bool) -> tuple[int, list[tuple[int, str, str]]]:
    """A message's Command Field; and its elements' numbers, keywords and VRs, in order."""
    field = _COMMAND_FIELDS.get(kind.__name__)
    example, left_out = kind(), _NOT_IN_A_RESPONSE if is_response else ()
    layout = [
        (number, keyword, vr)
        for number, (keyword, vr) in sorted(_ELEMENTS.items())
        if keyword in ("CommandField", "CommandDataSetType")
        or (hasattr(example, keyword) and keyword not in left_out and vr != "AT")
    ]
    return field | _RESPONSE * is_response if field else _CANCEL, layout


def read_store_command(data: bytes) -> C_STORE | None:
    """A request, which has an empty DataSet, or a response, which has none.

    At the first thing that is unusual this returns None, and pynetdicom reads the command instead.
    """
    found: dict[str, Any] = {}
    offset = 0
    while offset + _HEAD.size < len(data):
        group, number, length = _HEAD.unpack_from(data, offset)
        offset += _HEAD.size + length
        if group or number not in _OF_A_STORE:
            return None
        keyword, vr = _ELEMENTS[number]
        if (value := _value(data[offset - length : offset], vr)) is None:
            return None
        found[keyword] = value
    found.pop("CommandGroupLength", None)
    field, dataset_type = found.pop("CommandField", None), found.pop("CommandDataSetType", None)
    is_response = dataset_type == _NO_DATASET
    usual_field = _COMMAND_FIELDS["C_STORE"] | _RESPONSE * is_response
    if dataset_type is None or field != usual_field or offset != len(data):
        return None
    primitive = C_STORE()
    for keyword, value in found.items():
        setattr(primitive, keyword, value)
    primitive.DataSet = None if is_response else BytesIO()
    return primitive


def _value(data: bytes, vr: str) -> int | str | None:
    if vr == "UI":
        return data.rstrip(b"\0").decode() if _IS_UID(data) else None
    if vr == "AE":
        return data.rstrip().decode() if _IS_AE_TITLE(data) else None
    return int.from_bytes(data, "little") if len(data) == (2 if vr == "US" else 4) else None
