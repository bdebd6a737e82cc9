from io import BytesIO

import pytest
from pydicom import dcmread
from pydicom.encaps import generate_frames
from pydicom.pixels import pixel_array

from scintra import RefusedError
from scintra.dicom.io import syntaxes
from scintra.dicom.io.attributes import items, text
from scintra.dicom.io.conversion import file_chunks
from scintra.dicom.io.draft import Draft
from scintra.dicom.io.reading import DicomObject, read_bytes
from tests.support import odd_files
from tests.support.objects import as_bytes, item, result_files, scan

ODD_FILES = odd_files.odd_files()


def converted(data, syntax=None):
    return b"".join(file_chunks(read_bytes(data), syntax))


@pytest.mark.parametrize("name", ODD_FILES)
def test_odd_lengths_are_padded_in_every_syntax_and_in_results(name):
    data = ODD_FILES[name]
    for syntax in (None, syntaxes.EXPLICIT, syntaxes.IMPLICIT):
        mended = converted(data, syntax)
        assert len(mended) % 2 == 0
        assert (pixel_array(dcmread(BytesIO(mended))) == dcmread(BytesIO(data)).pixel_array).all()
        if name.startswith("nested"):
            (member,) = items(read_bytes(mended).dataset, 0x7FE51002, "SQ")
            assert text(member, "CodeMeaning") == "ABC"
            assert b"ABC " in mended
    assert len(result_files(data)[0]) % 2 == 0


def test_text_is_padded_with_a_space_and_bytes_with_zero():
    mended = dcmread(BytesIO(converted(ODD_FILES["two values"])))
    assert [mended.get_item(tag).value for tag in (0x7FE51001, 0x7FE51002)] == [b"ABC ", b"\1\0"]


def test_the_offset_table_is_updated_after_a_padded_fragment():
    before, after = (
        list(generate_frames(dcmread(BytesIO(data)).PixelData))
        for data in (ODD_FILES["a fragment"], converted(ODD_FILES["a fragment"]))
    )
    assert after == [before[0] + b"\0", before[1]]


def test_little_endian_is_never_written_under_a_big_endian_header():
    with pytest.raises(RefusedError, match="big endian"):
        converted(as_bytes(scan()), syntaxes.BIG_ENDIAN)


@pytest.mark.parametrize(
    "syntax", [syntaxes.EXPLICIT, syntaxes.IMPLICIT, syntaxes.BY_NAME["jpeg-ls"]]
)
def test_icons_are_decompressed_with_the_image(syntax):
    referenced = item(IconImageSequence=[odd_files.compressed_icon()])
    source = odd_files.rle_scan(
        IconImageSequence=[odd_files.compressed_icon()], ReferencedImageSequence=[referenced]
    )
    result = dcmread(BytesIO(converted(as_bytes(source), syntax)))
    thinned = dcmread(BytesIO(result_files(source)[0]))
    for holder in (result, result.ReferencedImageSequence[0], thinned.ReferencedImageSequence[0]):
        assert holder.IconImageSequence[0].PixelData == odd_files.ICON.tobytes()
    assert (result.pixel_array == source.pixel_array).all()


def test_a_damaged_icon_is_left_out_and_the_image_is_kept():
    icon = odd_files.compressed_icon()
    icon.Rows = 99
    source = odd_files.rle_scan(IconImageSequence=[icon])
    result = dcmread(BytesIO(converted(as_bytes(source), syntaxes.EXPLICIT)))
    assert "IconImageSequence" not in result
    assert (result.pixel_array == source.pixel_array).all()


@pytest.mark.parametrize("kind", ["STATIC", "GATED"])
def test_twelve_bit_jpeg_is_decoded_as_dcmtk_decodes_it(kind, tmp_path):
    path, expected = odd_files.twelve_bit_jpeg(tmp_path, kind)
    result = dcmread(BytesIO(converted(path.read_bytes(), syntaxes.EXPLICIT)))
    assert expected.max() > 2048
    assert (result.pixel_array == expected).all()
    assert result.LossyImageCompression == "01"


def test_a_sequence_sent_as_un_with_explicit_items_is_readable_in_implicit_vr():
    member = odd_files.framed(0xFFFEE000, odd_files.framed(0x00080104, b"ABCD", b"LO"))
    draft = Draft(read_bytes(as_bytes(scan())).dataset)
    draft.put_bytes("ProcedureCodeSequence", "UN", member)
    data = b"".join(file_chunks(DicomObject(draft.dataset, syntaxes.EXPLICIT)))
    assert member in data
    assert odd_files.framed(0x00080104, b"ABCD") in converted(data, syntaxes.IMPLICIT)


def test_a_wrong_vr_on_or_for_a_sequence_leaves_implicit_vr_readable():
    draft = Draft(read_bytes(as_bytes(scan())).dataset)
    draft.put_bytes("ProcedureCodeSequence", "US", b"\1\0")
    draft.put_items("StationName", [item(CodeMeaning="ABCD")])
    draft.dataset["StationName"].is_undefined_length = True
    data = b"".join(file_chunks(DicomObject(draft.dataset, syntaxes.EXPLICIT)))
    result = dcmread(BytesIO(converted(data, syntaxes.IMPLICIT)))
    assert result.get_item("StationName").length == 20
    assert result.ProcedureCodeSequence == []
    assert result.PixelData == scan().PixelData
