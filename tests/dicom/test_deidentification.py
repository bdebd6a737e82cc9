import json
from datetime import datetime
from io import BytesIO

import pytest
from pydicom import dcmread, uid
from pydicom.datadict import DicomDictionary

from scintra import RefusedError
from scintra.phantoms.objects import ct_object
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
)
from tests.support.peers import send
from tests.support.tools import real_files, scintra

PLANTED = {"PN": "PLANTED^NAME", "UI": "1.2.777.777", "DA": "19611224", "DT": "19611224101500"}
STRUCTURAL = ("SOPClassUID", "ReferencedSOPClassUID")


@pytest.fixture
def hidden(tmp_path):
    (tmp_path / "secret").write_text("0123456789abcdef" * 2 + "\n")
    return {"deidentify": {"secret_file": str(tmp_path / "secret")}}


def plant_everywhere(dataset):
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
def test_no_planted_identifier_is_left_in_the_bytes(hidden, syntax, make):
    source = plant_everywhere(make())
    source.preamble = b"PLANTED.".ljust(128)
    source.DetectorInformationSequence = [
        plant_everywhere(item(ViewCodeSequence=[plant_everywhere(item())]))
    ]
    source.OtherPatientIDsSequence = source.RequestAttributesSequence = [item(PatientID="PLANTED")]
    made = result_files(as_bytes(source, syntax), denoise="gaussian", **hidden)
    assert len(made) == (2 if make is scan else 1)
    for data in made:
        for planted in ("PLANTED", "777.777", "19611224", "PHANTOM"):
            assert planted.encode() not in data
        assert dcmread(BytesIO(data)).PatientIdentityRemoved == "YES"


def test_what_an_audit_needs_stays(hidden):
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
    result = halved(source, **hidden)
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


def test_pseudonyms_hold_under_one_secret_and_differ_under_another(hidden, tmp_path):
    first, ct = halved(scan(), **hidden), halved(ct_object(), **hidden)
    later = halved(scan(1, PatientID=scan().PatientID), **hidden)
    for keyword in ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID", "StudyDate"):
        assert first[keyword] == ct[keyword] != scan()[keyword]
    assert (later.PatientID, later.StudyDate) == (first.PatientID, first.StudyDate)
    assert halved(scan(1), **hidden).PatientID != first.PatientID
    (tmp_path / "secret").write_text("another site's secret, and long enough")
    elsewhere = halved(scan(), **hidden)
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
def test_what_may_have_burned_in_text_is_not_sent(hidden, make):
    with pytest.raises(RefusedError, match="burned"):
        results(make(), **hidden)


def test_real_files_lose_their_identifiers_and_stay_valid(hidden, tmp_path):
    for path in real_files("raw"):
        source, (data,) = dcmread(path), result_files(path.read_bytes(), **hidden)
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


def test_the_command_line_and_the_node_agree_and_leak_no_file_or_name(hidden, tmp_path):
    save(scan(), tmp_path / "in" / "Smith John" / "smith.dcm")
    save(screenshot(), tmp_path / "in" / "screen.dcm")
    (tmp_path / "in" / "Smith.txt").write_text("report")
    done = scintra(
        "reduce", "in", "out", "-f", "0.5", "--deidentify", "secret", "--json", cwd=tmp_path
    )
    assert json.loads(done.stdout)["summary"] == {
        "reduced": 1,
        "copied": 0,
        "skipped": 1,
        "refused": 1,
        "failed": 0,
    }
    assert not any("mith" in path.name for path in (tmp_path / "out").rglob("*"))
    rules = [HALF | hidden | {"send_to": ["pool"]}]
    with RunningNode(tmp_path / "node", peers={"pool": {"folder": "pool"}}, rules=rules) as node:
        send(node.port, scan(), screenshot())
        node.wait_until_idle()
        assert node.fates() == ["done", "refused"]
    assert read_all(tmp_path / "node" / "pool") == read_all(tmp_path / "out")
    (tmp_path / "secret").write_text("short")
    assert "openssl rand" in node.command("check").stderr
