"""Values in forms that the standard forbids, and cameras or archives write all the same."""

import struct

import pytest
from pydicom import uid

from scintra import RefusedError
from tests.support.exact_bytes import element_bytes, even, file_with, item_bytes, stored
from tests.support.objects import halved, scan

DRUG = "RadiopharmaceuticalInformationSequence"
GE = ("LO", b"GEMS_GENIE_1")
SYNTAXES = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]


def drug(dose, vr="DS", implicit=False):
    return item_bytes(
        element_bytes("Radiopharmaceutical", "LO", b"HDP ", implicit),
        element_bytes("RadionuclideTotalDose", vr, even(dose), implicit),
    )


def dose_in(result):
    return stored(result[DRUG][0], "RadionuclideTotalDose")


@pytest.mark.parametrize(
    ("vr", "before", "after"),
    [
        ("DS", b"600,5", b"300.25"),
        ("DS", b" 6,005E+02", b"300.25"),
        ("DS", b"600\\", b"300\\"),
        ("DS", b"\\600", b"\\300"),
        ("DS", b"600\0", b"300"),
        ("UN", b"600,5", b"300.25"),
        ("LO", b"601", b"300.5"),
        ("US", struct.pack("<H", 601), b"300.5"),
    ],
)
def test_a_dose_in_an_odd_form_is_scaled(vr, before, after):
    assert dose_in(halved(file_with({DRUG: ("SQ", drug(before, vr))}))) == after


@pytest.mark.parametrize("dose", [b"600 MBq", b"1.200,5", b"6_00", b"NaN", b"1e999", b"600\\x"])
def test_a_dose_that_cannot_be_read_is_left_out_and_the_result_says_so(dose):
    result = halved(file_with({DRUG: ("SQ", drug(dose))}))
    assert dose_in(result) == b""
    assert "could not adjust it: Radionuclide Total Dose" in result.DerivationDescription
    assert "enter 50% of the real value" in result.DerivationDescription


def test_a_whole_number_that_can_be_read_in_two_ways_is_not_guessed():
    result = halved(file_with({"ActualFrameDuration": ("IS", b"300,000")}), "time")
    assert result.ActualFrameDuration is None
    assert "Actual Frame Duration (0018,1242)" in result.DerivationDescription


def test_values_computed_from_the_pixels_are_updated_even_if_they_cannot_be_read():
    odd = {"CountsAccumulated": ("IS", b"1,234,567"), "LargestImagePixelValue": ("LO", b"n/a")}
    result = halved(file_with(odd))
    assert result.CountsAccumulated == result.pixel_array.sum()
    assert result.LargestImagePixelValue == result.pixel_array.max()


@pytest.mark.parametrize("syntax", SYNTAXES)
@pytest.mark.parametrize("implicit_items", [False, True])
@pytest.mark.parametrize("vr", ["UN", "SQ", "OB"])
def test_a_sequence_is_read_whether_or_not_its_items_have_vrs(vr, implicit_items, syntax):
    members = (
        drug(b"600", implicit=implicit_items) + item_bytes() + drug(b"80", "DS", implicit_items)
    )
    first, _, last = halved(file_with({DRUG: (vr, members)}, syntax=syntax))[DRUG]
    assert (first.RadionuclideTotalDose, first.Radiopharmaceutical) == (300, "HDP")
    assert last.RadionuclideTotalDose == 40


@pytest.mark.parametrize("data", [drug(b"6000")[:-2], b"not a sequence at all"])
def test_a_damaged_sequence_that_holds_the_dose_is_refused_by_name(data):
    with pytest.raises(RefusedError, match=r"Radiopharmaceutical Information .* damaged"):
        halved(file_with({DRUG: ("UN", data)}))


@pytest.mark.parametrize("value", [b"\\**", b"\\", b"**\\\\.", b"\\.\\..\\"])
def test_blanks_and_marks_in_a_private_list_of_uids_stay(value):
    result = halved(file_with({0x00110010: GE, 0x00111031: ("LO", value)}))
    assert stored(result, 0x00111031) == value


def test_uids_in_a_private_list_are_renewed_in_their_places():
    chain = [b"1" + b".1" * n for n in range(1500)]
    value = b"\\".join([b"", b"1.2.3.1", b"1.2.3", b"", *chain])
    result = halved(file_with({0x00110010: GE, 0x00111031: ("UN", value)}))
    blank, extended, stem, also_blank, *others = stored(result, 0x00111031).split(b"\\")
    assert (blank, also_blank, extended) == (b"", b"", stem + b".1")
    assert len(set(others)) == 1500
    assert all(new.startswith(b"2.25.") and len(new) <= 64 for new in (stem, *others))


@pytest.mark.parametrize("tag", [0x00111012, 0x00111031])
def test_a_private_attribute_that_is_not_text_is_not_labelled_or_renewed(tag):
    assert stored(halved(file_with({0x00110010: GE, tag: ("US", b"12")})), tag) == b"12"


@pytest.mark.parametrize(
    ("creator", "tag", "vr", "value"),
    [
        (b"GEMS_XELPRV_01", 0x00331070, "UN", b"no items"),
        (b"GEMS_GENIE_1", 0x0011100B, "LO", b"long"),
        (b"SIEMENS MED NM", 0x00411011, "UN", b"15.000"),
    ],
)
def test_a_private_value_that_cannot_be_read_is_left_out(creator, tag, vr, value):
    values = {tag & 0xFFFF0000 | 0x10: ("LO", creator), tag: (vr, value)}
    result = halved(file_with(values), "time")
    assert stored(result, tag) == b""
    assert f"the private attribute ({tag >> 16:04X},{tag & 0xFFFF:04X})" in (
        result.DerivationDescription
    )


@pytest.mark.parametrize("vr", ["US", "SQ", "FD"])
def test_the_label_is_text_whatever_vr_the_source_gave(vr):
    assert halved(file_with({"SeriesDescription": (vr, b"")})).SeriesDescription == "SIM 50%"


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_a_sequence_that_needs_no_change_is_still_made_readable(syntax):
    implicit = syntax == uid.ImplicitVRLittleEndian
    junk = element_bytes("ViewCodeSequence", "SQ", b"none", implicit)
    other_form = element_bytes("CodeValue", "SH", b"AB", not implicit)
    values = {
        "DetectorInformationSequence": item_bytes(junk),
        "ProcedureCodeSequence": item_bytes(other_form),
    }
    source = file_with({}, scan(DetectorInformationSequence=...), syntax) + b"".join(
        element_bytes(name, "SQ", data, implicit) for name, data in values.items()
    )
    result = halved(source)
    assert stored(result, "ProcedureCodeSequence") == item_bytes(
        element_bytes("CodeValue", "SH", b"AB", implicit)
    )
    assert result.DetectorInformationSequence[0].ViewCodeSequence == []
    assert "could not adjust it: View Code Sequence" in result.DerivationDescription
