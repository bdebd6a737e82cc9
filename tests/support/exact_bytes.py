"""Give an attribute exact bytes, which pydicom would correct or refuse."""

import struct

from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from scintra.dicom.io.encoding import encode_file
from scintra.dicom.io.reading import read_bytes
from tests.support.objects import as_bytes, scan

_LONG_VRS = ("OB", "OW", "SQ", "UN", "UT", "UC")


def element_bytes(name, vr, value, implicit=False):
    tag = Tag(name)
    if implicit:
        return struct.pack("<HHI", tag.group, tag.element, len(value)) + value
    layout = "<HH2s2xI" if vr in _LONG_VRS else "<HH2sH"
    return struct.pack(layout, tag.group, tag.element, vr.encode(), len(value)) + value


def item_bytes(*elements):
    return element_bytes(0xFFFEE000, None, b"".join(elements), implicit=True)


def even(value):
    return value + b" " * (len(value) % 2)


def file_with(values, source=None, syntax="1.2.840.10008.1.2.1"):
    """`values` maps a keyword or tag to (VR, bytes)."""
    parsed = read_bytes(as_bytes(source or scan()))
    for name, (vr, value) in values.items():
        tag, data = Tag(name), even(value)
        parsed.dataset._dict[tag] = RawDataElement(tag, vr, len(data), data, 0, False, True)
    return b"".join(encode_file(parsed.dataset, parsed.sop_class, parsed.sop_uid, syntax))


def stored(dataset, name):
    """The bytes of an attribute that pydicom has not parsed yet, without their padding."""
    return (dataset.get_item(Tag(name)).value or b"").rstrip(b" \0")
