import json
from dataclasses import replace
from datetime import datetime
from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from pydicom import DataElement, config, dcmread, uid
from pydicom.datadict import DicomDictionary

from scintra import RefusedError
from scintra.config.recipe import Recipe
from scintra.dicom.io.reading import read_bytes
from scintra.phantoms.datasets import ct_object
from scintra.pipeline.apply import apply_recipe
from tests.support.dcmtk import validation_errors
from tests.support.node import HALF, RunningNode
from tests.support.objects import (
    as_bytes,
    changed,
    halved,
    item,
    read_all,
    result_files,
    results,
    save,
    scan,
    screenshot,
    with_pixels,
)
from tests.support.peers import send
from tests.support.tools import real_files, scintra

PLANTED = {"PN": "PLANTED^NAME", "UI": "1.2.777.777", "DA": "19611224", "DT": "19611224101500"}
SCREEN_SAVE = ["DERIVED", "SECONDARY", "SCREEN SAVE"]
UNCOUNTED = {"CountsAccumulated": None}
STRUCTURAL = ("SOPClassUID", "ReferencedSOPClassUID")


@pytest.fixture
def deidentifying(tmp_path):
    (tmp_path / "secret").write_text("0123456789abcdef" * 2 + "\n")
    return {"deidentify": {"secret_file": str(tmp_path / "secret")}}


def add_identifiers_everywhere(dataset):
    """An identifier in every attribute of the standard that can hold text, a UID or a date."""
    for tag, (vr, *_, keyword) in DicomDictionary.items():
        holds_text = vr in ("AE", "LO", "LT", "SH", "ST", "UC", "UR", "UT", *PLANTED)
        if tag >> 16 > 4 and keyword not in STRUCTURAL and holds_text:
            dataset.add_new(tag, vr, PLANTED.get(vr, "PLANTED"))
    dataset.private_block(0x0019, "ADAC_IMG", create=True).add_new(0x61, "OB", b"..PLANTED...")
    dataset.private_block(0x0009, "GEMS_GENIE_1", create=True).add_new(0x40, "LO", "PLANTED")
    dataset.add_new(0x60003000, "OW", b"PLANTED.")
    dataset.add_new(0x00181FFE, "LO", "PLANTED")
    return dataset


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize("make", [scan, ct_object])
def test_no_inserted_identifier_is_left_in_the_bytes(deidentifying, syntax, make):
    source = add_identifiers_everywhere(make())
    source.preamble = b"PLANTED.".ljust(128)
    source.DetectorInformationSequence = [
        add_identifiers_everywhere(item(ViewCodeSequence=[add_identifiers_everywhere(item())]))
    ]
    source.OtherPatientIDsSequence = source.RequestAttributesSequence = [item(PatientID="PLANTED")]
    made = result_files(as_bytes(source, syntax), denoise="gaussian", **deidentifying)
    assert len(made) == (2 if make is scan else 1)
    for data in made:
        for planted in ("PLANTED", "777.777", "19611224", "PHANTOM"):
            assert planted.encode() not in data
        assert dcmread(BytesIO(data)).PatientIdentityRemoved == "YES"


def test_attributes_that_a_dose_audit_needs_are_kept(deidentifying):
    source = scan(
        PatientWeight=81,
        PatientSize=1.7,
        PatientAge="094Y",
        AcquisitionDate="20260301",
        AcquisitionTime="001000",
    )
    source.RadiopharmaceuticalInformationSequence[
        0
    ].RadiopharmaceuticalStartDateTime = "20260228214000"
    result = halved(source, **deidentifying)
    drug = result.RadiopharmaceuticalInformationSequence[0]
    scanned = datetime.strptime(result.AcquisitionDate + result.AcquisitionTime, "%Y%m%d%H%M%S")
    assert (
        scanned - datetime.strptime(drug.RadiopharmaceuticalStartDateTime, "%Y%m%d%H%M%S")
    ).total_seconds() == 9000
    assert scanned.year < 2026
    assert (result.PatientWeight, result.PatientSize, result.PatientAge) == (81, 1.7, "090Y")
    assert (drug.Radiopharmaceutical, drug.RadionuclideTotalDose) == ("HDP", 300)
    assert (result.SeriesDescription, result.StudyDescription) == ("SIM 50%", "SIM")
    assert result.PixelData == halved(source).PixelData
    with pytest.raises(RefusedError, match="made by Scintra"):
        halved(result)


def test_pseudonyms_are_the_same_with_one_secret_and_differ_with_another(deidentifying, tmp_path):
    first, ct = halved(scan(), **deidentifying), halved(ct_object(), **deidentifying)
    later = halved(scan(1, PatientID=scan().PatientID), **deidentifying)
    for keyword in ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID", "StudyDate"):
        assert first[keyword] == ct[keyword] != scan()[keyword]
    assert (later.PatientID, later.StudyDate) == (first.PatientID, first.StudyDate)
    assert halved(scan(1), **deidentifying).PatientID != first.PatientID
    (tmp_path / "secret").write_text("another site's secret, and long enough")
    elsewhere = halved(scan(), **deidentifying)
    assert elsewhere.PatientID != first.PatientID
    assert elsewhere.SOPInstanceUID != first.SOPInstanceUID


@pytest.mark.parametrize(
    "make",
    [
        screenshot,
        lambda: scan(BurnedInAnnotation="YES"),
        lambda: scan(SOPClassUID=uid.SecondaryCaptureImageStorage, CountsAccumulated=...),
        lambda: changed(ct_object(), ImageType=["DERIVED", "SECONDARY", "SCREEN SAVE"]),
        lambda: changed(screenshot(), SOPClassUID=uid.EncapsulatedPDFStorage),
    ],
)
def test_what_may_have_burned_in_text_is_not_sent(deidentifying, make):
    with pytest.raises(RefusedError, match="burned"):
        results(make(), **deidentifying)


def test_real_files_lose_their_identifiers_and_stay_valid(deidentifying, tmp_path):
    for path in real_files("raw"):
        source, (data,) = dcmread(path), result_files(path.read_bytes(), **deidentifying)
        (tmp_path / "result").write_bytes(data)
        assert validation_errors(tmp_path / "result") <= validation_errors(path), path.name
        header = data.replace(dcmread(BytesIO(data)).PixelData, b"")
        for keyword in (
            "PatientName",
            "StudyInstanceUID",
            "SOPInstanceUID",
            "StationName",
            "DeviceSerialNumber",
        ):
            value = str(source.get(keyword, ""))
            assert len(value) < 8 or value.encode() not in header
        assert b"PATIENT,ONE" not in header


def test_the_command_line_and_the_node_agree_and_leak_no_file_or_name(deidentifying, tmp_path):
    smith, saved = scan(IssuerOfPatientID="SITEA"), scan(1, ImageType=SCREEN_SAVE)
    save(smith, tmp_path / "in" / "Smith John" / "smith.dcm")
    save(screenshot(), tmp_path / "in" / "screen.dcm")
    save(saved, tmp_path / "in" / "saved.dcm")
    (tmp_path / "in" / "Smith.txt").write_text("report")
    done = scintra(
        "reduce", "in", "out", "-f", "0.5", "--deidentify", "secret", "--json", cwd=tmp_path
    )
    assert json.loads(done.stdout)["summary"] == {
        "reduced": 1,
        "copied": 0,
        "skipped": 1,
        "refused": 2,
        "failed": 0,
    }
    assert not any("mith" in path.name for path in (tmp_path / "out").rglob("*"))
    rules = [HALF | deidentifying | {"send_to": ["pool"]}]
    with RunningNode(tmp_path / "node", peers={"pool": {"folder": "pool"}}, rules=rules) as node:
        send(node.port, smith, screenshot(), saved)
        node.wait_until_idle()
        assert node.states() == ["done", "refused", "refused"]
    assert read_all(tmp_path / "node" / "pool") == read_all(tmp_path / "out")
    (tmp_path / "secret").write_text("short")
    assert "openssl rand" in node.command("check").stderr


def with_burned_in_text(dataset, level=None):
    pixels = dataset.pixel_array.copy()
    pixels[..., 2:9, 4:16:3] = level or pixels.max()
    return with_pixels(dataset, pixels)


@pytest.mark.parametrize(
    "make",
    [
        lambda: scan(ImageType=SCREEN_SAVE),
        lambda: scan(ImageType=SCREEN_SAVE, BurnedInAnnotation="NO"),
        lambda: scan(ImageType=["DERIVED", "SECONDARY", "STATIC", "EMISSION"], **UNCOUNTED),
        lambda: scan(ImageType=["DERIVED", "PRIMARY"], **UNCOUNTED),
        lambda: scan(ConversionType="WSD", **UNCOUNTED),
        lambda: with_burned_in_text(scan(**UNCOUNTED)),
        lambda: with_burned_in_text(scan(BurnedInAnnotation="NO"), level=1000),
        lambda: with_burned_in_text(
            scan(ImageType=["ORIGINAL", "PRIMARY", "STATIC", "TRANSMISSION"])
        ),
        lambda: changed(ct_object(), ImageType=SCREEN_SAVE, BurnedInAnnotation="NO"),
        lambda: changed(ct_object(), ImageType=["ORIGINAL", "SECONDARY", "OTHER", "CT_SOM5 PROT"]),
        lambda: changed(ct_object(), ConversionType="WSD"),
        lambda: changed(
            ct_object(),
            SOPClassUID=uid.PositronEmissionTomographyImageStorage,
            ImageType=["ORIGINAL", "PRIMARY", "SCREEN SAVE"],
        ),
    ],
)
def test_a_screen_capture_is_refused_whatever_its_class(deidentifying, make):
    with pytest.raises(RefusedError, match="burned"):
        results(make(), **deidentifying)


@pytest.mark.parametrize("kind", ["WHOLE BODY", "DYNAMIC", "GATED", "TOMO"])
def test_noise_is_not_mistaken_for_text(deidentifying, kind):
    assert halved(scan(kind=kind, **UNCOUNTED), **deidentifying).PatientIdentityRemoved == "YES"


def with_issuer(universal):
    return {"IssuerOfPatientIDQualifiersSequence": [item(UniversalEntityID=universal)]}


NAMELESS = {"PatientID": "", "PatientName": ""}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"IssuerOfPatientID": "SITEA"}, {"IssuerOfPatientID": "SITEB"}),
        ({"IssuerOfPatientID": "SITEA"}, {}),
        (with_issuer("1.2.3"), with_issuer("1.2.4")),
        ({"PatientID": "UNKNOWN"}, {"PatientID": "UNKNOWN", "PatientName": "OTHER"}),
        ({"PatientID": "000"}, {"PatientID": "000", "PatientBirthDate": "19400101"}),
        (NAMELESS | {"PatientBirthDate": "19500101"}, NAMELESS | {"PatientBirthDate": "19400101"}),
    ],
)
def test_two_patients_share_no_pseudonym_or_uid(deidentifying, one, other):
    first, second = (halved(scan(**who), **deidentifying) for who in (one, other))
    for keyword in ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        assert first[keyword] != second[keyword]


def test_people_who_are_all_called_anonymous_are_not_one_patient(deidentifying):
    who = {"PatientID": "", "PatientName": "Anonymous^", "PatientBirthDate": ""}
    assert len({halved(scan(seed, **who), **deidentifying).PatientID for seed in range(2)}) == 2


def test_a_patient_with_an_issuer_keeps_one_pseudonym(deidentifying):
    who = {"PatientID": "7", "IssuerOfPatientID": "SITEA"}
    later = scan(1, PatientName="MARRIED", **who)
    assert (
        halved(scan(**who), **deidentifying).PatientID == halved(later, **deidentifying).PatientID
    )


def test_an_object_whose_uids_another_patient_used_gets_its_own(deidentifying):
    recipe = Recipe(thin={"fractions": [0.5]}, study="same", **deidentifying)
    source = read_bytes(as_bytes(scan()))
    (plain,), (marked,) = (
        apply_recipe(replace(source, uids_by_patient=mark), recipe) for mark in (False, True)
    )
    assert plain.dicom.dataset.PatientID == marked.dicom.dataset.PatientID
    for keyword in ("StudyInstanceUID", "FrameOfReferenceUID"):
        assert plain.dicom.dataset[keyword] != marked.dicom.dataset[keyword]


@pytest.mark.parametrize(
    ("who", "released"),
    [
        (
            {"PatientID": "100234"},
            ("ANON179E35C4A7A0EB6B", "20241023", "2.25.122426450921168745131160586859082169267"),
        ),
        (
            {"PatientID": "", "PatientName": "DOE^JANE", "PatientBirthDate": "19500101"},
            ("ANONEB5712B7C7423604", "20150604", "2.25.122426450960717549744631880028294774937"),
        ),
        (
            NAMELESS | {"PatientBirthDate": ""},
            ("ANONCC41172EDCAF401C", "20220109", "2.25.122426450963650394061192889993521805616"),
        ),
    ],
)
def test_pseudonyms_uids_and_dates_stay_as_they_were_released(deidentifying, who, released):
    result = halved(scan(**who), **deidentifying)
    assert (result.PatientID, result.StudyDate, result.SOPInstanceUID) == released


def test_a_uid_that_a_device_made_under_the_standards_root_is_replaced(deidentifying):
    source = scan(StudyInstanceUID="1.2.840.10008.77.1", FrameOfReferenceUID="1.2.840.10008.77.2")
    assert b"10008.77" not in result_files(source, study="same", **deidentifying)[0]


def test_dates_that_could_reveal_the_shift_are_not_shifted(deidentifying):
    source = scan(DateOfLastCalibration="20260105", DateOfManufacture="20190301")
    changed(source, SeriesDate="19000101", ContentDate="19700101")
    stamped = item(ContextGroupVersion=source.StudyDate)
    source.ViewCodeSequence = [item(ContextGroupVersion="20020904"), stamped]
    result = halved(source, **deidentifying)
    versions = [code.ContextGroupVersion for code in result.ViewCodeSequence]
    assert versions == ["20020904", "19000101"]
    assert "DateOfLastCalibration" not in result
    assert "DateOfManufacture" not in result
    assert result.SeriesDate == result.ContentDate == "19000101"
    assert "19000101" < result.StudyDate < source.StudyDate


def test_each_study_has_a_study_id_of_its_own(deidentifying):
    rest, stress = (halved(scan(n, PatientID="7", StudyID="1"), **deidentifying) for n in range(2))
    assert len(rest.StudyID) == 16
    assert rest.StudyID != stress.StudyID
    assert halved(scan(), **deidentifying).StudyID == halved(ct_object(), **deidentifying).StudyID


def test_the_profile_is_applied_and_declared_as_the_standard_says(deidentifying):
    result = halved(scan(ProtocolName="BONE", DetectorID="D1"), **deidentifying)
    assert "ProtocolName" not in result
    assert "DetectorID" not in result
    assert "113105" in [code.CodeValue for code in result.DeidentificationMethodCodeSequence]


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("added", [False, True])
def test_burned_in_text_of_several_values_is_refused(deidentifying, smooth, added):
    page = Image.new("L", (256, 256))
    pen = ImageDraw.Draw(page)
    pen.fontmode = "L" if smooth else "1"
    pen.text((4, 4), "DOE JOHN 1234567", fill=255, font=ImageFont.load_default(11))
    ink, counts = np.asarray(page) / 255, np.random.default_rng(0).poisson(4, (256, 256))
    counts[100:] = np.random.default_rng(1).poisson(250, (156, 256))
    source = scan(Rows=256, Columns=256, **UNCOUNTED)
    with_pixels(source, np.rint(counts * (1 if added else 1 - ink) + 255 * ink))
    with pytest.raises(RefusedError, match="burned"):
        results(source, **deidentifying)


def test_injection_sites_on_a_coarse_matrix_are_not_mistaken_for_text(deidentifying):
    rows, columns = np.mgrid[:64, :64]
    sites = [(10 + 9 * n, 50 - 8 * n) for n in range(6)]
    means = sum(9000 * np.exp(-2 * ((rows - y) ** 2 + (columns - x) ** 2)) for y, x in sites)
    source = with_pixels(scan(**UNCOUNTED), np.random.default_rng(0).poisson(2 + means))
    assert halved(source, **deidentifying).PatientIdentityRemoved == "YES"


@pytest.mark.parametrize(
    ("written", "kept"),
    [("089Y", "089Y"), ("095M", "095M"), ("95d", "95d"), ("45", "45")]
    + [(age, "090Y") for age in ("091Y", "104Y", "95Y", "95", "095y", "95 Y", "1100M")],
)
def test_an_age_over_89_is_hidden_however_it_is_written(deidentifying, written, kept):
    source = scan()
    source["PatientAge"] = DataElement("PatientAge", "AS", written, validation_mode=config.IGNORE)
    assert halved(source, **deidentifying).get_item("PatientAge").value.decode().strip() == kept
