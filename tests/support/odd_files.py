"""Files that DICOM peers find hard to take: odd lengths, compressed icons and 12-bit JPEG."""

import struct
import zlib

import numpy as np
from pydicom import dcmread, uid
from pydicom.encaps import generate_fragments
from pydicom.pixels import compress

from scintra.dicom.io.encoding import file_header
from tests.support.objects import as_bytes, item, save, scan, with_pixels
from tests.support.tools import program, run
from tests.support.wire import dataset_bytes

ICON = np.arange(256, dtype="u1").reshape(16, 16)


def framed(tag, value, vr=None):
    """An element or item, with its value not padded."""
    head = struct.pack("<HH", tag >> 16, tag & 0xFFFF)
    if vr in (None, b"SQ", b"UN", b"OB"):
        return head + (vr + bytes(2) if vr else b"") + struct.pack("<I", len(value)) + value
    return head + vr + struct.pack("<H", len(value)) + value


def odd_files():
    """By name, files that start as the node stores them. Each is a raw scan with its own UID."""
    explicit, implicit = uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian
    creator, odd = framed(0x7FE50010, b"TEST", b"LO"), framed(0x7FE51001, b"ABC", b"SH")
    meaning = framed(0xFFFEE000, framed(0x00080104, b"ABC"))
    nested = framed(0x7FE51002, framed(0xFFFEE000, framed(0x00080104, b"ABC", b"LO")), b"SQ")
    endings = {
        "a value": (explicit, creator + odd),
        "two values": (explicit, creator + odd + framed(0x7FE51002, b"\1", b"OB")),
        "nested": (explicit, creator + nested),
        "nested, unknown VR": (explicit, creator + framed(0x7FE51002, meaning, b"UN")),
        "nested, implicit": (implicit, framed(0x7FE50010, b"TEST") + framed(0x7FE51002, meaning)),
        "a stray last byte": (explicit, b"\0"),
    }
    files = {}
    for seed, (name, (syntax, ending)) in enumerate(endings.items(), 100):
        files[name] = _stored(
            scan(seed), syntax, dataset_bytes(as_bytes(scan(seed), syntax)) + ending
        )
    deflated = zlib.compress(dataset_bytes(as_bytes(scan(110))), wbits=-15)
    deflated += bytes(1 - len(deflated) % 2)
    files["deflated"] = _stored(scan(110), uid.DeflatedExplicitVRLittleEndian, deflated)
    files["a fragment"], files["two fragments"] = _odd_fragments(1), _odd_fragments(2)
    return files


def _odd_fragments(count):
    source = scan(120 + count, "WHOLE BODY")
    source.compress(uid.JPEGLSLossless, generate_instance_uid=False)
    _, *fragments = generate_fragments(source.PixelData)
    fragments[:count] = [fragment + b"\0" for fragment in fragments[:count]]
    table = struct.pack("<II", 0, 8 + len(fragments[0]))
    pixels = b"".join(framed(0xFFFEE000, part) for part in (table, *fragments))
    body = dataset_bytes(as_bytes(source)).replace(source.PixelData, pixels)
    return _stored(source, uid.JPEGLSLossless, body)


def _stored(source, syntax, body):
    return file_header(source.SOPClassUID, source.SOPInstanceUID, syntax) + body


def compressed_icon():
    icon = item(Rows=16, Columns=16, SamplesPerPixel=1, PhotometricInterpretation="MONOCHROME2")
    icon.update(item(BitsAllocated=8, BitsStored=8, HighBit=7, PixelRepresentation=0))
    compress(icon, uid.RLELossless, ICON, generate_instance_uid=False)
    return icon


def rle_scan(seed=130, **attributes):
    source = scan(seed, **attributes)
    source.compress(uid.RLELossless, generate_instance_uid=False)
    return source


def twelve_bit_jpeg(folder, kind="STATIC"):
    """The file, and its values as DCMTK decodes them."""
    source = scan(140, kind, BitsStored=12, HighBit=11)
    save(
        with_pixels(source, source.pixel_array * (4000 // source.pixel_array.max())), folder / "raw"
    )
    assert not run(program("dcmcjpeg"), "+ee", "+bt", folder / "raw", folder / "jpeg").returncode
    assert not run(program("dcmdjpeg"), folder / "jpeg", folder / "decoded").returncode
    return folder / "jpeg", dcmread(folder / "decoded").pixel_array
