"""Headers that are wrong about how many bits a pixel has, or about its sign."""

from io import BytesIO

import numpy as np
import pytest
from pydicom import dcmread, uid

from scintra import RefusedError
from scintra.dicom.comparison import difference
from scintra.dicom.io import syntaxes
from scintra.dicom.io.conversion import file_chunks
from scintra.dicom.io.reading import read_bytes
from tests.support.objects import as_bytes, changed, halved, results, save, scan, with_pixels
from tests.support.tools import program, run

ENCODERS = {
    "none": ("dcmconv",),
    "RLE": ("dcmcrle",),
    "JPEG lossless": ("dcmcjpeg", "+el"),
    "JPEG lossless SV1": ("dcmcjpeg", "+e1"),
    "JPEG-LS": ("dcmcjpls",),
}
TWELVE_BITS = {"BitsStored": 12, "HighBit": 11}


def hot_spot(peak):
    y, x = np.mgrid[-32:32, -32:32]
    return np.random.default_rng(0).poisson(30 + peak * np.exp(-(x**2 + y**2) / 200))


def scan_with_counts(counts, **attributes):
    figures = {"CountsAccumulated": int(counts.sum()), "LargestImagePixelValue": ...}
    return with_pixels(scan(**figures | attributes), counts)


def encoded(dataset, encoder, folder, **attributes):
    """Compressed first, and given its wrong attributes after."""
    name, *options = ENCODERS[encoder]
    source = save(dataset, folder / "in")
    assert run(program(name), *options, source, folder / "out").returncode == 0
    return as_bytes(changed(dcmread(folder / "out"), **attributes))


def at_full_counts(source):
    return results(source, thin={"fractions": [1]})[0]


@pytest.mark.parametrize("encoder", ENCODERS)
def test_counts_above_bits_stored_survive_thinning_and_conversion(encoder, tmp_path):
    counts = hot_spot(6000)
    data = encoded(scan_with_counts(counts), encoder, tmp_path, **TWELVE_BITS)
    assert (at_full_counts(data).pixel_array == counts).all()
    converted = b"".join(file_chunks(read_bytes(data), syntaxes.IMPLICIT))
    assert dcmread(BytesIO(converted)).PixelData == scan_with_counts(counts).PixelData
    assert (
        difference(read_bytes(as_bytes(scan_with_counts(counts, **TWELVE_BITS))), read_bytes(data))
        is None
    )


def test_counts_above_bits_stored_survive_jpeg_2000():
    source = scan_with_counts(hot_spot(6000))
    source.compress(uid.JPEG2000Lossless)
    assert (at_full_counts(changed(source, **TWELVE_BITS)).pixel_array == hot_spot(6000)).all()


@pytest.mark.parametrize("encoder", ["RLE", "JPEG lossless"])
def test_compressed_high_bits_are_dropped_only_if_the_header_shows_they_are_unused(
    encoder, tmp_path
):
    counts = hot_spot(3000)
    source = with_pixels(scan_with_counts(counts), counts | 0x8000)
    assert (
        at_full_counts(encoded(source, encoder, tmp_path, **TWELVE_BITS)).pixel_array == counts
    ).all()
    with pytest.raises(RefusedError, match="more than the 12 bits"):
        at_full_counts(encoded(source, encoder, tmp_path, CountsAccumulated=None, **TWELVE_BITS))


@pytest.mark.parametrize("encoder", ENCODERS)
def test_negative_values_of_twelve_bits_keep_their_sign(encoder, tmp_path):
    values = hot_spot(1000) - 100
    source = scan_with_counts(values, PixelRepresentation=1, **TWELVE_BITS)
    data = encoded(source, encoder, tmp_path)
    converted = b"".join(file_chunks(read_bytes(data), syntaxes.EXPLICIT))
    assert (dcmread(BytesIO(converted)).pixel_array == values).all()
    with pytest.raises(RefusedError, match="negative"):
        at_full_counts(data)


def test_negative_values_are_seen_though_their_unused_bits_are_clear():
    values = hot_spot(1000) - 30
    source = scan_with_counts(values, PixelRepresentation=1, **TWELVE_BITS)
    with pytest.raises(RefusedError, match=r"negative|more than the 12 bits"):
        at_full_counts(with_pixels(source, values & 0xFFF))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_signed_storage_that_overflowed_is_thinned_as_unsigned(syntax):
    counts = hot_spot(50_000)
    source = scan_with_counts(counts, PixelRepresentation=1)
    source.add_new("LargestImagePixelValue", "SS", 32_767)
    result = at_full_counts(as_bytes(source, syntax))
    assert (result.pixel_array == counts).all()
    assert (result.PixelRepresentation, result.LargestImagePixelValue) == (0, counts.max())
    assert halved(source).PixelData == halved(scan_with_counts(counts)).PixelData


@pytest.mark.parametrize("recorded", [None, 1_000_000])
def test_negative_values_are_not_read_as_overflow_unless_counts_accumulated_agrees(recorded):
    source = scan_with_counts(hot_spot(500) - 30, PixelRepresentation=1, CountsAccumulated=recorded)
    source.add_new("LargestImagePixelValue", "US", 65_535)
    with pytest.raises(RefusedError, match="subtracted"):
        halved(source)


@pytest.mark.parametrize("name", ["RescaleSlope", "RescaleIntercept"])
def test_a_rescale_that_cannot_be_read_is_not_assumed_to_be_identity(name):
    data = as_bytes(scan(**{name: "7.654321"})).replace(b"7.654321", b"7.6 or 2")
    with pytest.raises(RefusedError, match=r"Rescale (Slope|Intercept) can't be read"):
        halved(data)
