import struct
from io import BytesIO

import numpy as np
import pytest
from pydicom import dcmread, uid

from scintra import RefusedError
from scintra.dicom.nm.kinds import RAW_TYPES
from scintra.phantoms.datasets import ct_object, nm_object
from tests.support.dcmtk import validation_errors
from tests.support.objects import as_bytes, halved, item, result_files, results, scan, screenshot
from tests.support.tools import real_file, real_files

MAY_CHANGE = {
    *("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "SeriesNumber", "ImageType"),
    *("StudyDescription", "SeriesDescription", "ImageID", "AccessionNumber", "PixelData"),
    *("ReferencedStudySequence", "RequestAttributesSequence", "PerformedProcedureStepID"),
    *("ReferencedPerformedProcedureStepSequence", "DerivationDescription", "SourceImageSequence"),
    *("DerivationCodeSequence", "ContributingEquipmentSequence", "CountsAccumulated", "CountRate"),
    *("SmallestImagePixelValue", "LargestImagePixelValue", "WindowCenter", "WindowWidth"),
    "RadiopharmaceuticalInformationSequence",
    *("InstanceCreationDate", "InstanceCreationTime", "InstanceCreatorUID"),
    *(0x7FE31014, 0x7FE31015, 0x7FE31016, 0x0009101E, 0x00111012, 0x00111030),
}


@pytest.mark.parametrize("kind", RAW_TYPES)
@pytest.mark.parametrize("study", ["simulation", "same"])
def test_phantoms_and_their_results_are_valid_dicom(kind, study, tmp_path):
    source = as_bytes(nm_object(kind))
    for data in (source, *result_files(source, study=study)):
        (tmp_path / "object").write_bytes(data)
        # dciodvfy rejects this sequence in gated SPECT, where PS3.3 C.8.4.13 asks for it.
        excused = "TimeSlotInformationSequence" if kind == "GATED TOMO" else "nothing"
        assert [e for e in validation_errors(tmp_path / "object") if excused not in e] == []


def test_other_attributes_of_a_real_file_are_unchanged():
    for path in real_files("raw"):
        source, result = dcmread(path), halved(path.read_bytes())
        for tag in {*source.keys(), *result.keys()}:
            if source.get(tag) != result.get(tag):
                found = source.get(tag) or result.get(tag)
                assert found.keyword in MAY_CHANGE or tag in MAY_CHANGE, (path.name, tag)


def test_a_result_is_labelled_and_goes_into_a_study_of_its_own():
    links = {
        "RequestAttributesSequence": [item(RequestedProcedureID="7")],
        "PerformedProcedureStepID": "8",
    }
    source = scan(**links)
    result = halved(source)
    assert result.ImageType == ["DERIVED", "PRIMARY", "STATIC", "EMISSION"]
    assert result.SeriesDescription == "SIM 50% Bone thorax"
    assert result.StudyDescription == "SIM Generated phantom"
    assert result.AccessionNumber == ""
    assert not any(link in result for link in links)
    for keyword in ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID"):
        assert result[keyword].value.is_valid
        assert result[keyword] != source[keyword]
    assert result.file_meta.MediaStorageSOPInstanceUID == result.SOPInstanceUID
    assert (result.PatientID, result.FrameOfReferenceUID) == (
        source.PatientID,
        source.FrameOfReferenceUID,
    )


def test_the_same_study_keeps_its_description_and_order():
    source, result = scan(), halved(scan(), study="same")
    for keyword in ("StudyInstanceUID", "StudyDescription", "AccessionNumber"):
        assert result[keyword] == source[keyword]
    assert result.SOPInstanceUID != halved(scan()).SOPInstanceUID


def test_provenance_is_added_after_that_of_the_source():
    source = scan(
        DerivationDescription="exported",
        ContributingEquipmentSequence=[item(Manufacturer="Archive")],
    )
    (result,) = results(source, thin={"fractions": [0.25], "seed": 7})
    assert result.DerivationDescription.startswith("exported; Scintra")
    assert "version 1, fraction 0.25, seed 7" in result.DerivationDescription
    assert [e.Manufacturer for e in result.ContributingEquipmentSequence] == ["Archive", "Scintra"]
    assert (
        result.ContributingEquipmentSequence[1].PurposeOfReferenceCodeSequence[0].CodeValue
        == "109102"
    )
    assert result.SourceImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
    assert result.SourceImageSequence[0].PurposeOfReferenceCodeSequence[0].CodeValue == "121322"
    assert result.Manufacturer == source.Manufacturer


@pytest.mark.parametrize(
    ("charset", "letter"), [("ISO_IR 100", "ü"), ("ISO_IR 192", "骨"), ("ISO_IR 144", "ж")]
)
def test_a_label_never_removes_the_text_that_distinguishes_series(charset, letter):
    name = f"Tomo {letter * 44} stress (FOV 2)"
    result = halved(
        scan(SpecificCharacterSet=charset, SeriesDescription=name, ImageID="Tomo CT (FOV 2)")
    )
    assert result.SeriesDescription.startswith("SIM 50% Tomo")
    assert result.SeriesDescription.endswith(f"{letter} stress (FOV 2)")
    assert len(result.SeriesDescription) <= 64
    assert result.ImageID == "Tomo CT (FOV 2)"
    assert halved(scan(ImageID="ANT"), label="LOW").ImageID == "LOW 50% ANT"


def test_count_attributes_are_updated_and_stale_ones_are_removed():
    source = scan(IconImageSequence=[item(Rows=1)], DigitalSignaturesSequence=[item(MACIDNumber=1)])
    source.add_new("LargestPixelValueInSeries", "US", 999)
    result = halved(source)
    assert result.CountsAccumulated == result.pixel_array.sum()
    assert result.LargestImagePixelValue == result.WindowWidth == result.pixel_array.max()
    assert result.WindowCenter == result.pixel_array.max() / 2
    for keyword in (
        "IconImageSequence",
        "DigitalSignaturesSequence",
        "LargestPixelValueInSeries",
        "SmallestImagePixelValue",
    ):
        assert keyword not in result


@pytest.mark.parametrize("unknown", [0, None])
def test_a_value_that_the_camera_did_not_know_stays_unknown(unknown):
    result = halved(scan(CountsAccumulated=unknown, CountRate=unknown))
    assert result.CountsAccumulated == result.CountRate == unknown


def exposure(dataset):
    drug = dataset.RadiopharmaceuticalInformationSequence[0]
    beats = dataset.GatedInformationSequence[0].DataInformationSequence[0]
    syringe = drug.CalibrationDataSequence[0]
    return {
        "activity": [
            drug.RadionuclideTotalDose,
            dataset.CountRate,
            syringe.SyringeCounts,
            syringe.ResidualSyringeCounts,
        ],
        "time": [
            dataset.ActualFrameDuration,
            dataset.RotationInformationSequence[0].ActualFrameDuration,
            beats.IntervalsAcquired,
            beats.IntervalsRejected,
            beats.TimeSlotInformationSequence[-1].TimeSlotTime,
            1 / dataset.ScanVelocity,
        ],
        "heartbeat": [beats.FrameTime],
    }


@pytest.mark.parametrize("simulate", ["activity", "time"])
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_either_activity_or_time_is_reduced_and_never_both(simulate, syntax):
    source = scan(kind="GATED TOMO", CountRate=900, ActualFrameDuration=5000, ScanVelocity=2)
    calibration = item(SyringeCounts=8000, ResidualSyringeCounts=200)
    source.RadiopharmaceuticalInformationSequence[0].CalibrationDataSequence = [calibration]
    after = exposure(halved(as_bytes(source, syntax), simulate))
    for kind, values in exposure(source).items():
        assert after[kind] == [value / 2 if kind == simulate else value for value in values]


def test_a_dynamic_study_cannot_simulate_less_time():
    with pytest.raises(RefusedError, match="time axis"):
        halved(scan(kind="DYNAMIC"), "time")


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_siemens_frame_totals_match_the_new_pixels(syntax):
    result = halved(as_bytes(dcmread(real_file("raw/siemens-wholebody.dcm")), syntax))
    for tag, figure in ((0x7FE31014, np.min), (0x7FE31015, np.max), (0x7FE31016, np.sum)):
        words = np.frombuffer(result.get_item(tag).value, "<u2").astype(int)
        assert (words[::2] * 65536 + words[1::2] == figure(result.pixel_array, (1, 2))).all()


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize("simulate", ["activity", "time"])
def test_vendor_attributes_are_found_by_their_creator_and_updated(syntax, simulate):
    source = scan()
    own = source.SOPInstanceUID = "1.2.3.4"
    source.private_block(0x0009, "SOMEONE ELSE", create=True).add_new(0x1E, "UI", "1.2.9")
    source.private_block(0x0009, "GEMS_GENIE_1", create=True).add_new(0x1E, "UI", "1.2.9")
    quasar = source.private_block(0x0009, "QUASAR_INTERNAL_USE", create=True)
    for offset, values in ((1, [400, 600]), (2, [int(source.pixel_array.sum())]), (3, [80, 90])):
        quasar.add_new(offset, "UL", values)
    genie = source.private_block(0x0011, "GEMS_GENIE_1", create=True)
    genie.add_new(0x12, "LO", ["ANT", "POST"])
    genie.add_new(0x0B, "SL", 1000)
    source.private_block(0x0033, "GEMS_GENIE_1", create=True).add_new(7, "LO", [own, f"{own}.1"])
    inner = item()
    inner.private_block(0x0033, "GEMS_XELPRV_01", create=True).add_new(0x72, "UI", own)
    source.private_block(0x0033, "GEMS_XELPRV_01", create=True).add_new(0x70, "SQ", [inner])
    source.private_block(0x0041, "SIEMENS MED NM", create=True).add_new(0x11, "FL", [15.0, 17.0])

    result = halved(as_bytes(source, syntax), simulate)

    def raw(tag):
        return result.get_item(tag).value.rstrip(b"\0 ").decode()

    def unpacked(tag, layout):
        return struct.unpack(layout, result.get_item(tag).value)

    new, time = result.SOPInstanceUID, simulate == "time"
    assert raw(0x0009101E) == "1.2.9" != raw(0x0009111E)
    assert raw(0x00111012) == "SIM 50% ANT\\SIM 50% POST"
    assert raw(0x00331007) == f"{new}\\{new}.1"
    assert unpacked(0x00091201, "<2I") == ((400, 600) if time else (200, 300))
    assert unpacked(0x00091202, "<I") == (result.pixel_array.sum(),)
    assert unpacked(0x00091203, "<2I") == ((40, 45) if time else (80, 90))
    assert unpacked(0x0011100B, "<i") == ((500,) if time else (1000,))
    assert unpacked(0x00411011, "<2f") == ((7.5, 8.5) if time else (15, 17))
    assert result[0x00331170][0].get_item(0x00331072).value.rstrip(b"\0") == new.encode()


def test_a_ct_is_copied_once_into_the_simulation_study():
    ct = ct_object()
    (copy,) = results(ct)
    assert copy.PixelData == ct.PixelData
    assert copy.StudyInstanceUID == halved(scan()).StudyInstanceUID
    assert copy.FrameOfReferenceUID == ct.FrameOfReferenceUID
    assert copy.SOPInstanceUID != ct.SOPInstanceUID
    assert (
        copy.SeriesInstanceUID == results(ct_object(2))[0].SeriesInstanceUID != ct.SeriesInstanceUID
    )
    assert result_files(ct) == result_files(ct, thin={"fractions": [0.2], "seed": 3})
    assert results(ct, study="same")[0].SOPInstanceUID == ct.SOPInstanceUID
    with pytest.raises(RefusedError, match="made by Scintra"):
        results(copy)


def test_a_transmission_scan_is_copied_and_not_thinned():
    source = scan(ImageType=["ORIGINAL", "PRIMARY", "TOMO", "TRANSMISSION"])
    copy = halved(source)
    assert copy.PixelData == source.PixelData
    assert copy.SOPInstanceUID != source.SOPInstanceUID


def test_other_objects_pass_unchanged_unless_the_recipe_excludes_them():
    assert halved(screenshot()) == dcmread(BytesIO(as_bytes(screenshot())))
    assert results(screenshot(), pass_others=False) == []
