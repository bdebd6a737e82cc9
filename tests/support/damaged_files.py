"""Seeded damage to DICOM files, and what must hold of the reader and the writer all the same."""

import random
import re
import struct
import zlib
from contextlib import suppress
from functools import cache
from io import BytesIO

import numpy as np
from pydicom import dcmwrite, uid

from scintra import limits
from scintra.dicom.io import attributes
from scintra.dicom.io.encoding import dataset_offset, encode_file, file_header
from scintra.dicom.io.reading import read_bytes
from scintra.errors import UnreadableError
from tests.support.exact_bytes import element_bytes, item_bytes
from tests.support.objects import as_bytes, changed, item, scan, with_pixels

_OPEN_ITEM, _OPEN = b"\xfe\xff\x00\xe0\xff\xff\xff\xff", b"\xff\xff\xff\xff"
_VRS = [vr.encode() for vr in "UN SQ OB OW UT US SS UL FD AT DS IS PN LO UI CS SV ZZ".split()]  # noqa: SIM905
_PIECES = [
    *(_OPEN, _OPEN_ITEM, item_bytes(), b"\xfe\xff\x0d\xe0\0\0\0\0", b"\xfe\xff\xdd\xe0\0\0\0\0"),
    *(b"\0\0\0\0", b"\xfe\xff\xff\x7f", b"\\", b",", b"1e999", b"\x1b$B", b"\x1b$)A", b"\x1b"),
    b"\x09\x00\x01\x10SQ\0\0" + _OPEN + _OPEN_ITEM,
    b"\x09\x00\x01\x10UN\0\0" + _OPEN + _OPEN_ITEM,
    b"\x09\x00\x01\x10" + _OPEN + _OPEN_ITEM,
    *(
        element_bytes("SpecificCharacterSet", "CS", name)
        for name in (b"\\ISO 2022 IR 87 ", b"GB18030 ", b"ISO_IR 13 ", b"utf_16", b"idna", b"hex ")
    ),
]


@cache
def _sound_files():
    """A small gated scan with nested, private and UN sequences, in each way of encoding it."""
    files = []
    for open_ended in (False, True):
        source = scan(
            kind="GATED", SpecificCharacterSet=["", "ISO 2022 IR 87"], PatientName="山^田"
        )
        with_pixels(changed(source, Rows=2, Columns=2), np.arange(4 * source.NumberOfFrames))
        block = source.private_block(0x0009, "SOMEONE", create=True)
        block.add_new(1, "SQ", [item(CodeMeaning="骨"), item()])
        block.add_new(2, "UN", item_bytes(element_bytes("CodeValue", "SH", b"AB")))
        block.add_new(3, "FD", [1.5, 2])
        for found in source.iterall():
            if found.VR == "SQ":
                found.is_undefined_length = open_ended
                for member in found.value:
                    member.is_undefined_length_sequence_item = open_ended
        files += [as_bytes(source, uid.ExplicitVRLittleEndian)]
        files += [as_bytes(source, uid.ImplicitVRLittleEndian)]
        source.file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian
        big_endian = {"implicit_vr": False, "little_endian": False, "force_encoding": True}
        dcmwrite(buffer := BytesIO(), source, **big_endian)
        files.append(buffer.getvalue())
    source.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    source.compress(uid.RLELossless, generate_instance_uid=False)
    return [*files, as_bytes(source)]


def damaged_file(seed):
    rng = random.Random(seed)
    data = bytearray(rng.choice(_sound_files()))
    start = dataset_offset(data)
    for _ in range(rng.choice([1, 1, 1, 2, 3, 8])):
        _damage(rng, data, 128 if rng.random() < 0.05 else start)
    if (form := rng.random()) < 0.05:
        return bytes(data[start:])
    if form < 0.1:
        packed = bytearray(zlib.compress(data[start:], wbits=-zlib.MAX_WBITS))
        if rng.random() < 0.3:
            _damage(rng, packed, 0)
        return file_header("1.2", "1.2", uid.DeflatedExplicitVRLittleEndian) + packed
    return bytes(data)


def _damage(rng, data, start):
    at = rng.randint(min(start, len(data)), len(data))
    head = re.compile(rb"[A-Z]{2}.\0|\xfe\xff..|\0\0", re.DOTALL).search(data, at)
    near = head.start() if head else at  # a VR, an item or a length
    match rng.randrange(9):
        case 0:
            data[at : at + 1] = rng.randbytes(1)
        case 1:
            data[near : near + 2] = rng.choice(_VRS)
        case 2:
            at = near + rng.choice([-2, 2, 4])
            data[at : at + 2] = struct.pack("<H", rng.choice([0, 1, 3, 8, 12, 0xFFFF]))
        case 3:
            piece = rng.choice(_PIECES)
            data[at : at + len(piece)] = piece
        case 4:
            at = max(near - 4, 0)
            data[at:at] = rng.choice(_PIECES) * rng.choice([1, 1, 1, 2, 40, 600])
        case 5:
            del data[at : at + rng.choice([1, 2, 4, 8, 100, len(data)])]
        case 6:
            data[near:near] = data[at : at + rng.randrange(200)]
        case 7:  # another tag for a value
            data[near - 4 : near] = rng.choice([b"\x08\0\5\0", b"\x54\0\x16\0", b"\xe0\x7f\x10\0"])
        case _:
            data[at : at + 4] = rng.randbytes(4)


def check_reading_and_writing(data):
    """Gives "refused" or "read". Raises if anything but a refusal is raised, or a value changes."""
    try:
        source = read_bytes(data)
    except UnreadableError:
        return "refused"
    with suppress(UnreadableError):
        _read_everything(source.dataset)
    for syntax in (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian):
        try:
            written = b"".join(encode_file(source.dataset, "1.2", "1.2", syntax))
            before = _values(source.dataset)
        except UnreadableError:
            continue
        assert len(written) % 2 == 0
        assert _values(read_bytes(written).dataset) == before
    return "read"


def _read_everything(dataset, depth=0):
    attributes.private_blocks(dataset)
    for found in attributes.elements(dataset):
        attributes.text(dataset, found.tag).encode()  # as a catalog must
        attributes.integer(dataset, found.tag)
        for member in attributes.items(dataset, found.tag) if depth < limits.NESTING else ():
            _read_everything(member, depth + 1)


def _values(dataset):
    """Each value's bytes. Only where the standard has a sequence is that sure to be read as one."""
    values = {}
    for found in attributes.elements(dataset):
        if found.tag.element == 0:  # a group length
            continue
        if attributes.standard_vr(found.tag) == "SQ":
            values[found.tag] = list(map(_values, attributes.items(dataset, found.tag)))
        elif found.VR == "SQ" or bytes(found.value or b"").startswith(b"\xfe\xff\x00\xe0"):
            values[found.tag] = None
        else:
            values[found.tag] = bytes(found.value or b"").rstrip(b" \0") or None
    return values
