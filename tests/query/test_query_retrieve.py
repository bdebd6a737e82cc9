import re
from pathlib import Path
from tempfile import mkdtemp

import pytest
from pydicom import uid

from scintra.phantoms.datasets import ct_object
from tests.support.dcmtk import query, storescp
from tests.support.node import HALF, RunningNode, peer
from tests.support.objects import changed, halved, read_all, scan, screenshot
from tests.support.peers import ScriptedPacs, send
from tests.support.tools import free_port, wait_for

PATIENTS = {
    "A_1": {
        "SpecificCharacterSet": "ISO_IR 100",
        "PatientName": "Müller^Jörg^^",
        "StudyDate": "20260105",
        "StudyTime": "0830",
    },
    "AB1": {"PatientName": "MÜLLER^Anna", "StudyDate": "20260210", "StudyTime": "103059.5"},
    "a%1": {"PatientName": "Yamada^Tarou=山田^太郎", "StudyDate": "20260301", "StudyTime": "17"},
    "B'2": {
        "SpecificCharacterSet": "ISO_IR 144",
        "PatientName": "Иванов^Иван",
        "StudyDate": "",
        "StudyTime": "",
    },
}
MANY = 400


def scans():
    return [scan(n, PatientID=name, **values) for n, (name, values) in enumerate(PATIENTS.items())]


@pytest.fixture(scope="module")
def archive(tmp_path_factory, module_backend):
    peers = {
        "station": peer("VIEW", free_port(), may=["query", "retrieve"]),
        "physics": peer("PHYSICS", may=["query", "retrieve", "originals"]),
        "browser": peer("BROWSER", may=["query"]),
        "off": peer("OFF", free_port(), may=[]),
    }
    same = HALF | {"name": "same", "when": {"called_ae": "SAME"}, "study": "same"}
    folder = tmp_path_factory.mktemp("node")
    with RunningNode(folder, node=module_backend, peers=peers, rules=[HALF, same]) as node:
        first = {"PatientID": "A_1", **PATIENTS["A_1"]}
        cts = [changed(ct_object(n), **first) for n in (1, 2)]
        assert not any(send(node.port, *scans(), *cts, scans()[0]))
        assert not any(send(node.port, scan(7), ct_object(1, 7), screenshot(7), called="SAME"))
        slices = (scan(9, SOPInstanceUID=f"1.2.9.{n}") for n in range(MANY))
        assert not any(send(node.port, *slices, called="SCINTRA"))
        node.wait_until_idle()
        node.station_port = peers["station"]["port"]
        yield node


def find(node, *options, **keys):
    folder = Path(mkdtemp(dir=node.folder))
    done = query("findscu", node.port, "-v", "-X", "-od", folder, *options, **keys)
    assert "Final Find Response (Success)" in done.stderr
    return read_all(folder)


def move_to_station(node, study_uid):
    return query("movescu", node.port, "-d", "-aem", "VIEW", StudyInstanceUID=study_uid)


def final(done):
    """The last response's status and its counts of sub-operations."""
    status = re.findall(r"DIMSE Status\s*: 0x(\w{4})", done.stderr)[-1].upper()
    counts = [
        re.findall(rf"{n} Suboperations\s*: (\w+)", done.stderr)[-1]
        for n in ("Completed", "Failed")
    ]
    return status, *counts


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"PatientID": "A_1"}, ["A_1"]),
        ({"PatientID": "A?1"}, ["A_1", "AB1"]),
        ({"PatientID": "A_*"}, ["A_1"]),
        ({"PatientID": "*%*"}, ["a%1"]),
        ({"PatientID": "a_1"}, []),
        ({"PatientID": "B'2"}, ["B'2"]),
        ({"PatientName": "müller*"}, ["A_1", "AB1"]),
        ({"PatientName": "MÜLLER^JÖRG"}, ["A_1"]),
        ({"PatientName": "M?ller^Anna^"}, ["AB1"]),
        ({"PatientName": "иванов*"}, ["B'2"]),
        ({"PatientName": "yamada^tarou"}, ["a%1"]),
        ({"PatientName": "山田*"}, ["a%1"]),
        ({"PatientName": "Yamada^Tarou=山田^太郎"}, ["a%1"]),
        ({"StudyDate": "20260210"}, ["AB1"]),
        ({"StudyDate": "20260210-"}, ["AB1", "a%1"]),
        ({"StudyDate": "-20260209"}, ["A_1", "PHANTOM0007"]),
        ({"StudyTime": "083000-1030", "PatientID": "A*"}, ["A_1", "AB1"]),
        ({"StudyTime": "1031-"}, ["a%1"]),
        ({"ModalitiesInStudy": "CT\\MR"}, ["A_1", "PHANTOM0007"]),
        (
            {"StudyInstanceUID": "\\".join(halved(scan(n)).StudyInstanceUID for n in (1, 3))},
            ["AB1", "B'2"],
        ),
    ],
    ids=str,
)
def test_matching(archive, keys, expected):
    found = find(archive, **{"SpecificCharacterSet": "ISO_IR 192", "PatientID": ""} | keys)
    assert sorted(study.PatientID for study in found) == sorted(expected)


def test_names_come_back_as_they_were_spelled(archive):
    found = find(archive, "-P", level="PATIENT", PatientName="")
    assert {str(p.PatientName) for p in found} > {v["PatientName"] for v in PATIENTS.values()}


def test_the_size_of_an_image_is_matched_and_returned(archive):
    keys = {"level": "IMAGE", "PatientID": "AB1", "Columns": ""}
    (found,) = find(archive, Rows=scan().Rows, **keys)
    assert found.Columns == scan().Columns
    assert not find(archive, Rows=scan().Rows + 1, **keys)


def test_every_level_with_its_counts(archive):
    counts = dict.fromkeys(["NumberOfPatientRelatedStudies", "NumberOfPatientRelatedInstances"], "")
    (patient,) = find(archive, "-P", level="PATIENT", PatientID="A_1", **counts)
    assert [patient.get(keyword) for keyword in counts] == [1, 3]
    asked = dict.fromkeys(
        ["ModalitiesInStudy", "NumberOfStudyRelatedSeries", "NumberOfStudyRelatedInstances"], ""
    )
    (study,) = find(archive, "-P", PatientID="A_1", **asked)
    assert [study.get(keyword) for keyword in asked] == [["CT", "NM"], 2, 3]
    above = {"StudyInstanceUID": study.StudyInstanceUID}
    series = find(archive, level="SERIES", Modality="", NumberOfSeriesRelatedInstances="", **above)
    assert [(s.Modality, s.NumberOfSeriesRelatedInstances) for s in series] == [
        ("NM", 1),
        ("CT", 2),
    ]
    (image,) = find(
        archive,
        level="IMAGE",
        SeriesInstanceUID=series[1].SeriesInstanceUID,
        InstanceNumber="2",
        **above,
    )
    assert (image.InstanceNumber, image.RetrieveAETitle) == (2, "SCINTRA")


def test_originals_are_seen_only_with_the_right_and_the_ct_by_all(archive):
    keys = {
        "level": "SERIES",
        "StudyInstanceUID": scan(7).StudyInstanceUID,
        "SeriesDescription": "",
    }
    seen = {series.SeriesDescription for series in find(archive, **keys)}
    assert seen == {"SIM 50% Bone thorax", "Attenuation CT"}
    assert {s.SeriesDescription for s in find(archive, calling="PHYSICS", **keys)} == {
        *seen,
        "Bone thorax",
    }
    original = {"StudyInstanceUID": scan(0).StudyInstanceUID}
    folder = Path(mkdtemp(dir=archive.folder))
    query("getscu", archive.port, "-od", folder, **original)
    assert read_all(folder) == []
    query("getscu", archive.port, "-od", folder, calling="PHYSICS", **original)
    assert len(read_all(folder)) == 3


@pytest.mark.parametrize(
    ("name", "calling"), [("findscu", "CAM1"), ("getscu", "BROWSER"), ("movescu", "BROWSER")]
)
def test_a_peer_without_the_right_gets_nothing(archive, name, calling):
    done = query(
        name, archive.port, "-v", calling=calling, StudyInstanceUID=halved(scan()).StudyInstanceUID
    )
    assert "Pending" not in done.stderr
    assert re.search("^[EF]: ", done.stderr, re.MULTILINE)
    assert "lacks" in archive.audit("--event", "association-refused")[-1]["details"]["reason"]


@pytest.mark.parametrize("keys", [{"level": "PATIENT"}, {"StudyDate": "yesterday"}])
def test_a_faulty_query_gets_a900(archive, keys):
    assert "0xa900" in query("findscu", archive.port, "-d", **keys).stderr


def test_move_and_get_bring_the_stored_results_and_are_audited(archive, tmp_path):
    expected = halved(scans()[0])
    with storescp(archive.station_port, tmp_path / "moved", "+xi"):
        done = move_to_station(archive, expected.StudyInstanceUID)
    assert final(done) == ("0000", "3", "0")
    assert re.findall(r"Remaining Suboperations\s*: (\d+)", done.stderr) == ["2", "1", "0"]
    assert expected.PixelData in [dataset.PixelData for dataset in read_all(tmp_path / "moved")]
    (tmp_path / "got").mkdir()
    query("getscu", archive.port, "-P", "-od", tmp_path / "got", level="PATIENT", PatientID="A_1")
    assert expected in read_all(tmp_path / "got")
    records = wait_for(lambda: archive.audit("--event", "retrieved", "--peer", "station")[1:])
    assert (records[-1]["patient_id"], records[-1]["details"]["instances"]) == ("A_1", 3)
    find(archive, PatientName="Müller*", SpecificCharacterSet="ISO_IR 192")
    assert archive.audit("--event", "query")[-1]["details"]["keys"] == {"PatientName": "Müller*"}
    assert not re.search("ller|A_1", archive.log.read_text())


def test_a_retrieval_without_its_unique_key_sends_nothing(archive):
    assert final(query("movescu", archive.port, "-d", "-aem", "VIEW", PatientID="A_1"))[0] == "A900"
    assert final(
        query("movescu", archive.port, "-d", "-P", "-aem", "VIEW", level="PATIENT", PatientID="*")
    ) == ("0000", "0", "0")


def test_a_move_to_a_peer_that_is_down_gets_a702_and_to_an_unknown_one_a801(archive):
    study = {"StudyInstanceUID": halved(scan()).StudyInstanceUID}
    assert final(query("movescu", archive.port, "-d", "-aem", "OFF", **study)) == ("A702", "0", "3")
    for ae_title in ("NOBODY", "BROWSER"):
        assert final(query("movescu", archive.port, "-d", "-aem", ae_title, **study))[0] == "A801"


def test_a_move_that_partly_fails_says_which(archive):
    def no_ct(event):
        return 0xA900 if event.dataset.SOPClassUID == uid.CTImageStorage else 0

    with ScriptedPacs(no_ct, archive.station_port):
        done = move_to_station(archive, halved(scan()).StudyInstanceUID)
    assert final(done) == ("B000", "1", "2")
    assert "FailedSOPInstanceUIDList" in done.stderr


def test_cancel_stops_a_move(archive, tmp_path):
    keys = {"calling": "PHYSICS", "StudyInstanceUID": scan(9).StudyInstanceUID}
    with storescp(archive.station_port, tmp_path):
        status, completed, _ = final(
            query("movescu", archive.port, "-d", "--cancel", 2, "-aem", "VIEW", **keys)
        )
    assert status == "FE00"
    assert len(read_all(tmp_path)) == int(completed) < MANY


def test_cancel_stops_a_find(archive):
    keys = {"calling": "PHYSICS", "level": "IMAGE", "StudyInstanceUID": scan(9).StudyInstanceUID}
    done = query("findscu", archive.port, "-v", "--cancel", 1, **keys)
    assert "Final Find Response (Cancel" in done.stderr
    assert done.stderr.count("(Pending") < MANY
