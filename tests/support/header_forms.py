"""Real headers as plain trees, the odd forms that their values can take, and a writer for them.

Nothing here uses Scintra's reader or writer, so it can judge them.
"""

import re
import struct
from dataclasses import dataclass, replace
from functools import cache
from io import BytesIO

import numpy as np
from pydicom import dcmread, uid
from pydicom.datadict import keyword_dict
from pydicom.tag import Tag

from tests.support.exact_bytes import element_bytes, even
from tests.support.objects import as_bytes, changed, item
from tests.support.tools import ROOT

NAME, PATIENT_ID = "Quixwell^Zebulon", "ID7654321"
BINARY = {"US": "H", "SS": "h", "UL": "I", "SL": "i", "FL": "f", "FD": "d"}
_OPEN = b"\xff\xff\xff\xff"


@dataclass(frozen=True)
class Value:
    vr: str
    data: bytes | list[dict]  # or a sequence's items
    sent_as: str = ""  # another VR to write
    implicit_items: bool = False
    open_ended: bool = False


@cache
def _small_file(path):
    """The brightest corner of each frame, under the real header and all that real files can add."""
    dataset = dcmread(path)
    frames = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
    side = 8 if len(frames) > 100 else 16
    hottest = np.unravel_index(frames.sum(0).argmax(), frames.shape[1:])
    top, left = (min(at, size - side) for at, size in zip(hottest, frames.shape[1:], strict=True))
    pixels = frames[:, top : top + side, left : left + side]
    changed(dataset, Rows=side, Columns=side, PatientName=NAME, PatientID=PATIENT_ID)
    dataset.add_new("PixelData", "OW", pixels.tobytes())
    for keyword, figure in (("Smallest", pixels.min()), ("Largest", pixels.max())):
        vr = "SS" if dataset.PixelRepresentation else "US"
        dataset.add_new(f"{keyword}ImagePixelValue", vr, int(figure))
    changed(dataset, CountsAccumulated=int(pixels.sum()), CountRate=900, ImageID="ANT")
    changed(dataset, WindowCenter=10.5, WindowWidth=21, RescaleSlope=1, RescaleIntercept=0)
    changed(dataset, DerivationDescription="exported", LossyImageCompression="00")
    changed(dataset, ContributingEquipmentSequence=[item(Manufacturer="Archive")])
    (drug, *_) = dataset.get("RadiopharmaceuticalInformationSequence") or [item()]
    changed(drug, RadionuclideTotalDose=600.5, CalibrationDataSequence=[item(SyringeCounts=8000)])
    dataset.RadiopharmaceuticalInformationSequence = [drug]
    own, inner = dataset.SOPInstanceUID, item()
    inner.private_block(0x33, "GEMS_XELPRV_01", create=True).add_new(0x72, "UI", own)
    for group, creator, offset, vr, value in (
        (0x09, "GEMS_GENIE_1", 0x1E, "UI", "1.2.3.4"),
        (0x11, "GEMS_GENIE_1", 0x0B, "SL", 1000),
        (0x11, "GEMS_GENIE_1", 0x12, "LO", ["ANT", "POST"]),
        (0x11, "GEMS_GENIE_1", 0x30, "LO", "Whole body"),
        (0x11, "GEMS_GENIE_1", 0x31, "LO", ["1.2.3.4", "1.2.3.4.1"]),
        (0x11, "GEMS_GENIE_1", 0x50, "LO", "Bone"),
        (0x33, "GEMS_GENIE_1", 0x07, "LO", [own]),
        (0x33, "GEMS_XELPRV_01", 0x70, "SQ", [inner]),
        (0x41, "SIEMENS MED NM", 0x11, "FL", [15.0, 17.0]),
        (0x09, "QUASAR_INTERNAL_USE", 0x01, "UL", [400, 600]),
        (0x09, "QUASAR_INTERNAL_USE", 0x02, "UL", int(pixels.sum())),
        (0x09, "QUASAR_INTERNAL_USE", 0x03, "UL", [80, 90]),
    ):
        dataset.private_block(group, creator, create=True).add_new(offset, vr, value)
    return as_bytes(dataset, uid.ExplicitVRLittleEndian), pixels


def real_header(path):
    """A fresh tree of {tag: Value}, and the pixels."""
    data, pixels = _small_file(path)
    return _tree(dcmread(BytesIO(data))), pixels


def _tree(dataset):
    tree = {}
    for tag, found in list(dataset.items()):
        if found.VR == "SQ":
            tree[tag] = Value("SQ", [_tree(member) for member in dataset[tag].value])
        elif tag.element and tag != Tag("SpecificCharacterSet"):
            tree[tag] = Value(found.VR, found.value or b"")
    return tree


@cache
def tags_in_the_source():
    """Every standard attribute that the pipeline's code names."""
    folders = [ROOT / "service" / "scintra" / name for name in ("dicom", "pipeline")]
    code = "".join(path.read_text() for folder in folders for path in folder.rglob("*.py"))
    return {keyword_dict[word] for word in re.findall(r'"(\w+)"', code) if word in keyword_dict}


def places_in(tree):
    """Each (dataset, tag), at any depth."""
    for tag, value in sorted(tree.items()):
        yield tree, tag
        for member in value.data if value.vr == "SQ" else ():
            yield from places_in(member)


def _text(edit):
    def form(value):
        if value.vr in (*BINARY, "SQ", "OB", "OW", "AT", "UN"):
            return value
        return replace(value, data=edit(value.data.rstrip(b" \0")))

    return form


def _twice(value):
    if value.vr in (*BINARY, "SQ"):
        return replace(value, data=value.data * 2)
    return _text(lambda data: even(data + b"\\" + data))(value)


def _with_a_comma(value):
    if value.vr != "DS":
        return value
    return _text(lambda data: even(data.replace(b".", b",")))(value)


# These change how a value is written, and not what it says.
HARMLESS = {
    "UN": lambda value: replace(value, sent_as="UN", implicit_items=True),
    "UN with VRs inside": lambda value: replace(value, sent_as="UN"),
    "undefined length": lambda value: replace(value, open_ended=value.vr == "SQ"),
    "decimal comma": _with_a_comma,
    "odd length": _text(lambda data: data + b" " * (1 - len(data) % 2)),
    "NUL padding": _text(lambda data: data + b"\0" * (2 - len(data) % 2)),
}
FORMS = HARMLESS | {
    "absent": lambda _: None,
    "empty": lambda value: replace(value, data=value.data[:0]),
    "only blanks": _text(lambda _: b"\\\\"),
    "blank first": _text(lambda data: even(b"\\" + data)),
    "blank last": _text(lambda data: even(data + b"\\")),
    "twice the values": _twice,
    "only the first value": _text(lambda data: even(data.split(b"\\")[0])),
    "a mark": _text(lambda _: b"\\** "),
    "a unit": _text(lambda data: even(data + b" ms")),
    "zero": _text(lambda _: b"0 "),
    "negative": _text(lambda _: b"-1"),
    "huge": _text(lambda _: b"9e307 "),
    "too long": _text(lambda data: even(data + b"1" * 70)),
    "Latin-1": _text(lambda data: even(data + b"\xb5")),
    "text for a number": lambda value: Value("LO", b"none") if value.vr in BINARY else value,
    "text for a sequence": lambda value: Value("LO", b"none") if value.vr == "SQ" else value,
}


def file_of(tree, implicit):
    syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    meta = element_bytes("TransferSyntaxUID", "UI", syntax.encode() + b"\0")
    return bytes(128) + b"DICM" + meta + _written(tree, implicit)


def _written(tree, implicit):
    return b"".join(_element(tag, tree[tag], implicit) for tag in sorted(tree))


def _element(tag, value, implicit):
    vr, data = value.sent_as or value.vr, value.data
    if value.vr == "SQ":
        # An archive that turns an object into implicit VR leaves a UN value as it is.
        inside = value.implicit_items or (implicit and (value.open_ended or not value.sent_as))
        data = b"".join(
            element_bytes(0xFFFEE000, None, _written(member, inside), True) for member in data
        )
    if not value.open_ended:
        return element_bytes(tag, vr, data, implicit)
    end = struct.pack("<HHI", 0xFFFE, 0xE0DD, 0)
    return element_bytes(tag, vr, b"", implicit)[:-4] + _OPEN + data + end
