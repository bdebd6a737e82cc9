"""Lesion cases as DICOM files, for a workstation."""

import csv

import numpy as np
import pydicom
import pytest

import scintra
from scintra.config.recipe import Recipe
from scintra.dicom.io.reading import read_file
from scintra.errors import RefusedError, UsageError
from scintra.evidence.reading_study.formats import SearchCase, SearchKey
from scintra.evidence.reading_study.station_cases import station_case, write_station_cases
from scintra.evidence.reports.scans import read_scan
from scintra.evidence.views.choice import view_of
from scintra.evidence.views.insertion import random_place
from scintra.evidence.views.settings import ViewSettings
from scintra.evidence.views.view import Lesion
from scintra.pipeline.apply import apply_recipe
from scintra.system.access import OPEN
from scintra.thinning.draws import thin
from tests.support.dcmtk import validation_errors
from tests.support.objects import save, scan

LESION = Lesion((0, 20, 40), 12, 3)


def write_cases(source, out, lesion=LESION, seed=1, view_step=1, denoiser=None):
    """Four cases: at 100% and 50% without the lesion, and then with it."""
    view = view_of(read_scan(source), ViewSettings())
    rng = np.random.default_rng(seed)
    lesion = lesion or Lesion(random_place(view.lesion_places(20), rng), 20, 3)
    options = {"denoiser": denoiser, "view_step": view_step, "seed": seed}
    cases, listed = [], []
    for inserted in (None, lesion):
        full = view.insert(view.counts, lesion, 1, rng) if inserted else view.counts
        for fraction in (1, 0.5):
            counts = thin(full, fraction, seed=seed)
            cases.append(station_case(view, counts, fraction, lesion=inserted, **options))
            level = {"condition": f"{fraction:.0%}", "fraction": fraction}
            listed.append(SearchCase(file="a", patient=1, variant=0, lesion=None, **level))
    key = SearchKey(study="s", seed=seed, denoiser=None, versions={}, conditions=[], cases=listed)
    write_station_cases(out, key, cases, OPEN)
    return sorted((out / "dicom").iterdir())


def truth(out):
    with (out / "truth.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("scan") / "scan.dcm"
    save(scan(PatientName="Secret^Sam", PatientID="Secret1", AccessionNumber="Secret2"), path)
    return path


@pytest.fixture(scope="module")
def files(source, tmp_path_factory):
    return write_cases(source, tmp_path_factory.mktemp("study"))


def test_the_truth_table_says_where_each_lesion_is(files):
    rows, cases = truth(files[0].parents[1]), [pydicom.dcmread(file) for file in files]
    assert [row["lesion"] for row in rows] == ["False", "False", "True", "True"]
    assert [(row["patient_id"], row["sop_instance_uid"]) for row in rows] == [
        (case.PatientID, case.SOPInstanceUID) for case in cases
    ]
    added = cases[2].pixel_array.astype(int) - cases[0].pixel_array
    centre = np.average(np.indices(added.shape)[-2:].reshape(2, -1), 1, added.ravel())
    assert centre + 1 == pytest.approx([int(rows[2]["row"]), int(rows[2]["column"])], abs=0.4)
    assert cases[1].pixel_array.sum() / cases[0].pixel_array.sum() == pytest.approx(0.5, abs=0.02)


def test_headers_differ_only_in_identity_and_in_what_the_pixels_show(files):
    first, *others = cases = [pydicom.dcmread(file) for file in files]
    differing = {e.keyword for other in others for e in first if other.get(e.tag) != e}
    identity = {name for name in differing if name.endswith(("UID", "Date"))}
    identity |= {"PatientName", "PatientID", "StudyID", "SourceImageSequence"}
    identity |= {"RadiopharmaceuticalInformationSequence"}  # its date
    from_pixels = {"PixelData", "CountsAccumulated", "WindowCenter", "WindowWidth"}
    assert differing - identity <= from_pixels | {
        "LargestImagePixelValue",
        "SmallestImagePixelValue",
    }
    assert {tuple(case.keys()) for case in cases} == {tuple(first.keys())}
    doses = [case.RadiopharmaceuticalInformationSequence[0].RadionuclideTotalDose for case in cases]
    assert len(set(doses)) == 1
    assert first.SeriesDescription == first.StudyDescription == "SIM may hold an artificial lesion"
    assert first.ImageType[0] == "DERIVED"


def test_no_case_bears_its_patients_identity_or_another_cases(source, files, tmp_path):
    original = pydicom.dcmread(source)
    real = [b"Secret", *(e.value.encode() for e in original if e.keyword.endswith("InstanceUID"))]
    assert not any(word in file.read_bytes() for file in files for word in real)
    cases = [pydicom.dcmread(file) for file in files + write_cases(source, tmp_path, seed=2)]
    for name in ("PatientID", "PatientName", "StudyInstanceUID", "SOPInstanceUID"):
        assert len({str(case[name].value) for case in cases}) == 8


def test_the_same_seed_gives_the_same_files_and_another_is_not_mixed_in(source, files, tmp_path):
    again = write_cases(source, tmp_path)
    assert [(f.name, f.read_bytes()) for f in again] == [(f.name, f.read_bytes()) for f in files]
    with pytest.raises(UsageError, match="holds other files"):
        write_cases(source, tmp_path, seed=2)
    assert sorted((tmp_path / "dicom").iterdir()) == again


@pytest.mark.parametrize("recipe", [{"thin": {"fractions": [0.5]}}, {"denoise": "gaussian"}])
def test_a_case_is_never_thinned_or_denoised(files, recipe):
    with pytest.raises(RefusedError, match="made by Scintra"):
        list(apply_recipe(read_file(files[2]), Recipe(**recipe), take_thinned=True))


@pytest.mark.parametrize(
    ("attributes", "contrast", "reason"),
    [({"BurnedInAnnotation": "YES"}, 3, "burned"), ({}, 10**6, "lower --snr or --contrast")],
)
def test_a_scan_that_cannot_be_written_safely_is_refused(tmp_path, attributes, contrast, reason):
    save(scan(**attributes), tmp_path / "scan.dcm")
    with pytest.raises(RefusedError, match=reason):
        write_cases(tmp_path / "scan.dcm", tmp_path, LESION._replace(contrast=contrast))


def test_cases_have_no_dicom_error_that_their_scan_lacks(source, files):
    assert validation_errors(files[3]) <= validation_errors(source)


@pytest.mark.long
def test_a_spect_lesion_is_reconstructed_where_the_truth_table_says(tmp_path):
    save(scan(kind="TOMO"), source := tmp_path / "scan.dcm")
    files = write_cases(source, tmp_path, None, view_step=2)
    assert validation_errors(files[3]) <= validation_errors(source)
    without, _, with_lesion, _ = cases = [pydicom.dcmread(file) for file in files]
    assert {2 * case.NumberOfFrames for case in cases} == {pydicom.dcmread(source).NumberOfFrames}
    added = scintra.reconstruct(with_lesion, filter_mm=15) - scintra.reconstruct(
        without, filter_mm=15
    )
    peak = np.unravel_index(added.argmax(), added.shape)
    middle, mm = (added.shape[1] - 1) / 2, float(without.PixelSpacing[0])
    row = truth(tmp_path)[2]
    stated = [float(row[f"mm_{at}"]) for at in ("below_top_slice", "behind_axis", "left_of_axis")]
    assert stated == pytest.approx(np.subtract(peak, [0, middle, middle]) * mm, abs=1.5 * mm)
