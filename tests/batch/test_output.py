import os
import struct

import pytest
from pydicom import dcmread
from pydicom.uid import RawDataStorage

from scintra.phantoms.datasets import ct_object
from tests.support.objects import as_bytes, changed, halved, read_all, save, scan, with_pixels
from tests.support.tools import scintra


def modes(folder):
    paths = (folder, *folder.rglob("*"))
    return {str(path.relative_to(folder)): path.stat().st_mode & 0o777 for path in paths}


def outcomes(files):
    return {name: entry["outcome"] for name, entry in files.items()}


@pytest.fixture
def deidentifying(tmp_path):
    (tmp_path / "secret").write_text("0123456789abcdef" * 2)
    return {"deidentify": {"secret_file": str(tmp_path / "secret")}}


@pytest.mark.parametrize(
    "other",
    [
        lambda: scan(1),
        lambda: scan(SOPInstanceUID="1.2.3"),
        lambda: scan(PatientID="other"),
        lambda: scan(IssuerOfPatientID="other"),
        lambda: with_pixels(scan(), scan(1).pixel_array),
    ],
    ids=["patient", "scan", "patient under one UID", "issuer", "pixels under one UID"],
)
def test_a_result_is_not_replaced_by_a_result_of_another_scan(reduce, tmp_path, other):
    save(scan(), tmp_path / "disc1" / "DICOM" / "IM0001")
    save(other(), tmp_path / "disc2" / "DICOM" / "IM0001")
    reduce(tmp_path / "disc1", tmp_path / "out")
    (entry,) = reduce(tmp_path / "disc2", tmp_path / "out").values()
    assert entry["outcome"] == "failed"
    assert "another OUT" in entry["reason"]
    assert read_all(tmp_path / "out") == [halved(scan())]


def test_copies_and_results_never_replace_each_other(reduce, tmp_path):
    save(scan(), tmp_path / "scans" / "a")
    save(scan(1), tmp_path / "scans" / "b")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "b_sim50").write_text("notes")
    reduce(tmp_path / "notes", tmp_path / "out")
    assert outcomes(reduce(tmp_path / "scans", tmp_path / "out")) == {"a": "reduced", "b": "failed"}
    (tmp_path / "notes" / "a_sim50").write_text("notes")
    assert reduce(tmp_path / "notes", tmp_path / "out")["a_sim50"]["outcome"] == "failed"
    assert dcmread(tmp_path / "out" / "a_sim50") == halved(scan())
    assert (tmp_path / "out" / "b_sim50").read_text() == "notes"


def test_a_result_of_the_same_scan_is_replaced_and_the_summary_says_so(reduce, tmp_path):
    source, out = save(scan(), tmp_path / "a"), tmp_path / "out"
    reduce(source, out, denoise="gaussian")
    assert "Replaced 2 earlier results" in reduce(source, out, False, denoise="gaussian", label="X")
    save(scan(PatientWeight=99), source)
    assert reduce(source, out, label="X")["a"]["results"][0]["replaced"]
    os.truncate(out / "a_sim50", 1000)
    reduce(source, out, label="X")
    assert dcmread(out / "a_sim50") == halved(scan(PatientWeight=99), label="X")


def test_an_input_is_not_replaced_even_by_a_result_of_its_own_scan(reduce, tmp_path):
    save(scan(), tmp_path / "in" / "in" / "a")
    earlier = save(halved(scan(), label="OLD"), tmp_path / "in" / "a_sim50")
    assert reduce(tmp_path / "in", tmp_path)["in/a"]["outcome"] == "failed"
    assert dcmread(earlier).SeriesDescription.startswith("OLD")


def test_names_with_no_room_for_the_tag_are_shortened_and_stay_different(reduce, tmp_path):
    for number in range(2):
        save(scan(number), tmp_path / "in" / f"{'é' * 125}{number}.dcm")
    for name, entry in reduce(tmp_path / "in", tmp_path / "out").items():
        (result,) = entry["results"]
        assert result["path"].endswith("_sim50.dcm")
        assert dcmread(result["path"]) == halved(scan(int(name[125])))


def test_files_and_folders_have_the_permissions_of_their_sources(reduce, tmp_path):
    root = tmp_path / "in"
    for number, name in enumerate(("private", "shared", "open", "closed/open", "team/open")):
        save(scan(number), root / name)
    (root / "notes").write_text("notes")
    given = {".": 0o755, "private": 0o600, "shared": 0o640, "notes": 0o600, "team": 0o750}
    for name, mode in (given | {"closed": 0o700}).items():
        (root / name).chmod(mode)
    (root / "link").symlink_to("closed/open")
    expected = {
        ".": 0o755,
        "closed": 0o700,
        "team": 0o750,
        "notes": 0o600,
        "link_sim50": 0o600,
        "private_sim50": 0o600,
        "shared_sim50": 0o640,
        "open_sim50": 0o644,
        "closed/open_sim50": 0o600,
        "team/open_sim50": 0o640,
    }
    reduce(root, tmp_path / "out")
    assert modes(tmp_path / "out") == expected
    (tmp_path / "out" / "private_sim50").chmod(0o644)
    reduce(root, tmp_path / "out")
    assert modes(tmp_path / "out") == expected


def test_what_one_group_may_read_is_not_opened_to_another(reduce, tmp_path):
    others = [1] if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    source = save(scan(), tmp_path / "a")
    source.chmod(0o640)
    os.chown(source, -1, next(iter(others), None) or pytest.skip("needs a second group"))
    reduce(source, tmp_path / "out")
    assert modes(tmp_path / "out")["a_sim50"] == 0o600


def test_a_reading_study_has_the_strictest_permissions_of_its_scans(tmp_path, usual_umask):
    save(scan(0), tmp_path / "in" / "open")
    save(scan(1), tmp_path / "in" / "private").chmod(0o600)
    scintra("study", "in", "out", "--form", "preference", "--denoise", "none", cwd=tmp_path)
    assert sorted(modes(tmp_path / "out").values()) == [0o600, 0o600, 0o755]


def test_scans_in_other_formats_are_left_out(reduce, tmp_path):
    pixels = scan().PixelData
    left_out = {
        "scan.h33": b"!INTERFILE :=\r\n!name of data file := C:\\export\\frames.001\r\n",
        "FRAMES.001": pixels,
        "headers/tomo": b"; exported\n!interfile:=\nname of data file:=../tomo data\n",
        "tomo data": pixels,
        "both": b"!INTERFILE :=\n!END OF INTERFILE :=\n" + pixels,
        "scan.mhd": b"NDims = 2\nElementDataFile = values\n",
        "values": pixels,
        "scan.nii": struct.pack("<i", 348) + pixels,
        "alone.img": pixels,
        "scans.zip": b"PK",
    }
    copied = {"notes.txt": b"Interfile exports are in headers/", "viewer.exe": b"MZ\0\0"}
    (tmp_path / "in" / "headers").mkdir(parents=True)
    for name, data in (left_out | copied).items():
        (tmp_path / "in" / name).write_bytes(data)
    files = reduce(tmp_path / "in", tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").rglob("*")} == set(copied)
    assert all(files[name]["outcome"] == "skipped" and files[name]["reason"] for name in left_out)
    assert "Interfile" in files["scan.h33"]["reason"]


@pytest.mark.parametrize("runs", [["in"], ["in/0", "in/1", "in"]])
@pytest.mark.parametrize("study", ["simulation", "same"])
@pytest.mark.parametrize("patient_id", ["{}", ""])
def test_patients_who_share_uids_share_none_once_deidentified(
    reduce, tmp_path, deidentifying, runs, study, patient_id
):
    for number in range(2):
        who = {"PatientID": patient_id.format(number + 1), "PatientName": f"DOE^{number}"}
        save(scan(**who), tmp_path / "in" / str(number) / "scan")
        save(changed(ct_object(), **who), tmp_path / "in" / str(number) / "ct")
    for source in runs:
        reduce(tmp_path / source, tmp_path / "out", study=study, **deidentifying)
    made = read_all(tmp_path / "out")
    assert len({result.SOPInstanceUID for result in made}) == len(made) == 4
    for keyword in ("StudyInstanceUID", "FrameOfReferenceUID", "StudyID"):
        pairs = {(result.PatientID, result[keyword].value) for result in made}
        assert len(pairs) == len(dict(pairs)) == len({value for _, value in pairs}) == 2


def test_two_people_under_one_id_are_not_given_one_pseudonym(reduce, tmp_path, deidentifying):
    people = {
        "anna": ("1", "ABEL^ANNA", "19500101"),
        "bert": ("1", "BOLT^BERT", "19800101"),
        "single": ("2", "COLE^CARA", "19600101"),
        "married": ("2", "DALE^CARA", "19600101"),
    }
    for seed, (file, (number, name, born)) in enumerate(people.items()):
        dataset = scan(seed, PatientID=number, PatientName=name, PatientBirthDate=born)
        save(dataset, tmp_path / "in" / file)
    assert outcomes(reduce(tmp_path / "in", tmp_path / "out", **deidentifying)) == {
        **dict.fromkeys(("anna", "bert"), "refused"),
        **dict.fromkeys(("single", "married"), "reduced"),
    }
    assert len(list((tmp_path / "out").iterdir())) == 1


def test_notes_on_results_are_in_the_summary_and_the_json(reduce, tmp_path):
    source = scan()
    source.RadiopharmaceuticalInformationSequence[0].RadionuclideTotalDose = 0
    path = save(source, tmp_path / "a")
    thinned, denoised = reduce(path, tmp_path / "out", denoise="gaussian")["a"]["results"]
    assert denoised["facts"]["notes"] == thinned["facts"]["notes"] != []
    printed = reduce(path, tmp_path / "out", False)
    assert all(f"{thinned['label']}, a: {note}" in printed for note in thinned["facts"]["notes"])


def studies_by_patient(folder):
    studies = {}
    for result in read_all(folder):
        who = result.PatientID, str(result.PatientName), result.get("IssuerOfPatientID")
        studies.setdefault(who, set()).add(result.StudyInstanceUID)
    return list(studies.values())


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({}, {"PatientID": "other"}),
        ({"PatientID": ""}, {"PatientID": "", "PatientName": "BOLT^BERT"}),
        ({"PatientID": "UNKNOWN"}, {"PatientID": "UNKNOWN", "PatientName": "BOLT^BERT"}),
        (
            {"PatientBirthDate": "19500101"},
            {"PatientBirthDate": "19800101", "PatientName": "BOLT^BERT"},
        ),
        ({"IssuerOfPatientID": "A"}, {"IssuerOfPatientID": "B", "PatientName": "BOLT^BERT"}),
    ],
)
def test_patients_who_share_a_study_uid_share_no_simulation_study(reduce, tmp_path, one, other):
    # The first patient is reduced alone at first, and those results must be replaced.
    for number, who in enumerate((one, other)):
        save(scan(**who), tmp_path / "in" / str(number) / "scan")
        save(changed(ct_object(), **who), tmp_path / "in" / str(number) / "ct")
        assert "failed" not in outcomes(reduce(tmp_path / "in", tmp_path / "out")).values()
    first, second = studies_by_patient(tmp_path / "out")
    assert len(first) == len(second) == 1
    assert first != second


@pytest.mark.parametrize("spelling", [{"PatientName": "OTHER"}, {"IssuerOfPatientID": "PACS"}])
def test_a_patient_whom_two_devices_describe_differently_keeps_one_study(
    reduce, tmp_path, spelling
):
    save(scan(), tmp_path / "in" / "scan")
    save(changed(ct_object(), **spelling), tmp_path / "in" / "ct")
    reduce(tmp_path / "in", tmp_path / "out")
    studies = {result.StudyInstanceUID for result in read_all(tmp_path / "out")}
    assert studies == {halved(scan()).StudyInstanceUID}


def test_counts_that_are_not_in_a_readable_dicom_image_are_left_out(reduce, tmp_path):
    list_mode = scan(1, SOPClassUID=RawDataStorage, PixelData=...)
    list_mode.private_block(0x7FE1, "MAKER", create=True).add_new(0x10, "OB", scan().PixelData)
    path = save(list_mode, tmp_path / "in" / "list mode")
    (tmp_path / "in" / "no mark").write_bytes(as_bytes(scan()).replace(b"DICM", bytes(4), 1))
    (tmp_path / "in" / "wrapped").write_bytes(b"a header of 20 bytes" + as_bytes(scan()))
    (tmp_path / "in" / "dump.txt").write_text(str(scan().file_meta) + scan().SOPClassUID)
    assert outcomes(reduce(tmp_path / "in", tmp_path / "out")) == {
        **dict.fromkeys(("list mode", "no mark", "wrapped"), "skipped"),
        "dump.txt": "copied",
    }
    assert outcomes(reduce(path, tmp_path / "out")) == {"list mode": "refused"}
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["dump.txt"]


def test_a_sequence_that_is_split_over_files_refuses_target_counts(reduce, tmp_path):
    for number in range(2):
        for series, kind in enumerate(("DYNAMIC", "STATIC")):
            uids = {"SeriesInstanceUID": f"1.{series}", "SOPInstanceUID": f"1.{series}.{number}"}
            save(scan(0, kind, **uids), tmp_path / "in" / f"{kind} {number}")
        save(scan(1, "DYNAMIC"), tmp_path / "in" / f"copy {number}")
    files = reduce(tmp_path / "in", tmp_path / "out", thin={"target_counts": [1000]})
    assert outcomes(files) == {
        **dict.fromkeys(("DYNAMIC 0", "DYNAMIC 1"), "refused"),
        **dict.fromkeys(("STATIC 0", "STATIC 1", "copy 0", "copy 1"), "reduced"),
    }
    assert "give a fraction" in files["DYNAMIC 0"]["reason"]
    assert set(outcomes(reduce(tmp_path / "in", tmp_path / "out")).values()) == {"reduced"}
