import contextlib
import struct
import tracemalloc
import zlib
from functools import cache

import pytest
from hypothesis import given, settings, strategies
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate

from scintra import RefusedError, limits
from scintra.dicom.comparison import difference
from scintra.dicom.io import syntaxes
from scintra.dicom.io.conversion import file_chunks
from scintra.dicom.io.encoding import encode_file, file_header
from scintra.dicom.io.reading import read_bytes
from tests.support.objects import as_bytes, halved, item, result_files, save, scan
from tests.support.tools import program, run
from tests.support.wire import dataset_bytes

DCMTK_ENCODERS = {
    "implicit": ("dcmconv", "+ti"),
    "big endian": ("dcmconv", "+tb"),
    "deflated": ("dcmconv", "+td"),
    "group lengths": ("dcmconv", "+g", "-e"),
    "no file meta": ("dcmconv", "-F"),
    "no file meta, implicit": ("dcmconv", "-F", "+ti"),
    "RLE": ("dcmcrle",),
    "JPEG lossless": ("dcmcjpeg", "+el"),
    "JPEG lossless SV1, in fragments": ("dcmcjpeg", "+e1", "+fs", "1", "-ot"),
    "JPEG-LS": ("dcmcjpls",),
}


def assert_same_result(data):
    expected, result = halved(scan(kind="GATED")), halved(data)
    assert result.PixelData == expected.PixelData
    assert result.SOPInstanceUID == expected.SOPInstanceUID
    assert result.TimeSlotVector == expected.TimeSlotVector
    assert difference(read_bytes(as_bytes(scan(kind="GATED"))), read_bytes(data)) is None


@pytest.mark.parametrize("encoder", DCMTK_ENCODERS)
def test_the_encoding_changes_neither_pixels_nor_uids(encoder, tmp_path):
    name, *options = DCMTK_ENCODERS[encoder]
    source = save(scan(kind="GATED"), tmp_path / "in")
    assert run(program(name), *options, source, tmp_path / "out").returncode == 0
    assert_same_result((tmp_path / "out").read_bytes())


def test_lossless_jpeg_2000_is_read():
    source = scan(kind="GATED")
    source.compress(uid.JPEG2000Lossless, generate_instance_uid=False)
    assert_same_result(as_bytes(source))


def test_encapsulated_uncompressed_pixels_are_read():
    source = scan(kind="GATED")
    source.PixelData = encapsulate([frame.tobytes() for frame in source.pixel_array])
    source["PixelData"].is_undefined_length, source["PixelData"].VR = True, "OB"
    assert_same_result(
        b"".join(encode_file(source, source.SOPClassUID, "1.2", syntaxes.ENCAPSULATED_RAW))
    )


def test_a_lossy_syntax_is_refused_even_without_the_flag():
    source = scan()
    source.compress(uid.JPEGLSNearLossless, jls_error=1)
    source.pop("LossyImageCompression", None)
    with pytest.raises(RefusedError, match="not one of the lossless"):
        halved(source)


def implicit(tag, value, length=None):
    return (
        struct.pack("<HHI", tag >> 16, tag & 0xFFFF, len(value) if length is None else length)
        + value
    )


def open_sequence(tag, content):
    member = implicit(0xFFFEE000, content + implicit(0xFFFEE00D, b""), 0xFFFFFFFF)
    return implicit(tag, member + implicit(0xFFFEE0DD, b""), 0xFFFFFFFF)


def with_private_nest(depth):
    creator = implicit(0x7FE50010, b"NESTED")
    content = creator + implicit(0x7FE51002, b"\xff\x00odd\\ \0")
    for _ in range(depth):
        content = creator + open_sequence(0x7FE51001, content)
    return as_bytes(scan(), uid.ImplicitVRLittleEndian) + content, content


def test_nested_private_sequences_in_implicit_vr_are_unchanged():
    data, nest = with_private_nest(4)
    assert result_files(data)[0].endswith(nest)
    explicit = b"".join(file_chunks(read_bytes(data), syntaxes.EXPLICIT))
    assert b"".join(file_chunks(read_bytes(explicit), syntaxes.IMPLICIT)).endswith(nest)


@pytest.mark.parametrize("depth", [40, 5000])
def test_endless_nesting_is_refused(depth):
    with pytest.raises(RefusedError, match="nest more than 32"):
        result_files(with_private_nest(depth)[0])


def test_a_change_of_syntax_keeps_values_that_have_the_wrong_vr_in_a_dictionary(tmp_path):
    source = scan(AcquisitionContextSequence=[item(ValueType="TEXT", TextValue="früh")])
    source.private_block(0x0033, "GEMS_GENIE_1", create=True).add_new(7, "LO", "1.2.3.44")
    converted = b"".join(file_chunks(read_bytes(as_bytes(source)), syntaxes.IMPLICIT))
    assert dataset_bytes(converted) == dataset_bytes(as_bytes(source, uid.ImplicitVRLittleEndian))
    (tmp_path / "back").write_bytes(b"".join(file_chunks(read_bytes(converted), syntaxes.EXPLICIT)))
    back = dcmread(tmp_path / "back")
    assert back.get_item(0x00331007).value == b"1.2.3.44"
    assert back.AcquisitionContextSequence[0].TextValue == "früh"
    assert (back.pixel_array == source.pixel_array).all()


@pytest.mark.parametrize("compressed", [False, True])
def test_a_file_that_is_cut_short_is_refused(compressed):
    source = scan()
    if compressed:
        source.compress(uid.RLELossless)
    with pytest.raises(RefusedError, match="cut short"):
        read_bytes(as_bytes(source)[:-500])


def test_a_deflate_bomb_is_refused_in_little_memory(monkeypatch):
    monkeypatch.setattr(limits, "OBJECT_BYTES", 100 << 20)
    deflater = zlib.compressobj(wbits=-15)
    block = deflater.compress(bytes(1 << 20)) + deflater.flush(zlib.Z_FULL_FLUSH)
    bomb = file_header("1.2", "1.3", syntaxes.DEFLATED) + block * 5000
    tracemalloc.start()
    with pytest.raises(RefusedError, match="more than the limit"):
        read_bytes(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 << 20


def test_compressed_pixels_that_would_expand_past_the_limit_are_refused():
    source = scan()
    source.compress(uid.RLELossless)
    source.Rows = source.Columns = 65_535
    with pytest.raises(RefusedError, match="would expand"):
        halved(source)


@cache
def intact(syntax):
    return as_bytes(scan(), syntax)


@settings(max_examples=600)
@given(
    strategies.sampled_from([uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]),
    strategies.lists(
        strategies.tuples(
            strategies.integers(132, 1500), strategies.binary(min_size=1, max_size=4)
        ),
        min_size=1,
        max_size=4,
    ),
    strategies.sampled_from([None, None, 200, 700, 1300, 5000]),
)
def test_a_damaged_object_gives_a_readable_result_or_a_refusal(syntax, damage, length):
    data = bytearray(intact(syntax))
    for at, junk in damage:
        data[at : at + len(junk)] = junk
    made = []
    with contextlib.suppress(RefusedError):
        made = result_files(bytes(data[:length]))
    assert all(read_bytes(result).sop_uid for result in made)
