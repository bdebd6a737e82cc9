"""The answer of `scintra evaluate`, from files to the page."""

import base64
import csv
import io
import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy import special

from scintra.evidence.reports import evaluation_report, scan_results
from scintra.evidence.reports.scan_pictures import Outline, Picture
from scintra.phantoms.datasets import nm_object
from scintra.phantoms.studies import study_of
from tests.support.objects import changed, halved, save
from tests.support.protocols import injection, small_scan, table
from tests.support.tools import scintra_in_process

QUICK = "--denoise", "hanning", "--lesion-mm", 9.42  # a sigma of 2 pixels


def flat(seed, level=20, shape=(48, 60), **attributes):
    study = replace(study_of("STATIC"), expected=np.full((1, 1, *shape), float(level)))
    return changed(nm_object(study, seed), **attributes)


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    """Runs the jobs in this process, since starting workers would take most of the time."""

    def one_by_one(job, items):
        for item in items:
            try:
                yield job(item)
            except ValueError as error:
                yield error

    for module in (evaluation_report, scan_results):
        monkeypatch.setattr(module, "in_parallel", one_by_one)
    monkeypatch.setattr("scintra.system.worker.start_early", lambda module: None)
    monkeypatch.setattr("scintra.denoising.VERSIONS", {"hanning": 0})

    def run(scans, *options):
        for number, dataset in enumerate(scans):
            save(dataset, tmp_path / "in" / f"{number:02}")
        done = scintra_in_process("evaluate", "in", *QUICK, *options, "--json", cwd=tmp_path)
        page = tmp_path / "scintra-reports" / "evaluation.html"
        return done, json.loads(done.stdout or "{}"), page.exists() and page.read_text()

    return run


def test_the_report_opens_with_a_verdict_for_each_level(evaluate):
    options = "-f", "90%", "-f", "25%", "--margin", "0,05", "--count-limit", "20k"
    _, found, page = evaluate([flat(n) for n in range(6)], *options)
    most, quarter = found["conclusions"]
    assert [row["verdict"] for row in (most, quarter)] == ["no worse", "worse"]
    assert [row["share_under_limit"] for row in (most, quarter)] == [0, 1]
    snr = 2**0.5 * special.ndtri(quarter["roc_area_full"])
    expected = special.ndtr(snr / 2 / 2**0.5) - quarter["roc_area_full"]
    assert quarter["change"] == pytest.approx(expected, abs=0.002)
    assert quarter["change_low"] < quarter["change"] < quarter["change_high"]
    doubled = quarter["smallest_contrast"] / found["full_counts"][0]["smallest_contrast"]
    assert doubled == pytest.approx(2, rel=0.1)
    assert page.index("no worse") < page.index("Protocols") < page.index("<img")
    assert all(part in page for part in ("seed 0", "does not show that a scan is clinically"))


def test_without_a_margin_the_answer_is_the_loss_and_how_to_get_a_verdict(evaluate):
    _, found, page = evaluate([flat(0)], "-f", "25%")
    (row,) = found["conclusions"]
    reduced, full = (round(100 * row[key]) for key in ("roc_area", "roc_area_full"))
    assert f"in {reduced} of 100 pairs, against {full} at full counts" in row["text"]
    assert page.index("--margin 0.05") < page.index(row["text"]) < page.index("<table")


def test_the_default_denoiser_is_called_auto_everywhere(evaluate, monkeypatch):
    monkeypatch.setattr("scintra.denoising.VERSIONS", {"learned": 0, "hanning": 0})
    _, found, page = evaluate([flat(0)], "-f", "25%", "--denoise", "auto")
    assert [row["denoiser"] for row in found["gains"]] == ["auto", "hanning"]
    assert found["settings"]["denoiser"] == "auto"
    assert "<em>auto</em>, the default, is Scintra's neural network" in page
    assert "learned" not in page.partition("Versions")[0]


def test_the_answer_says_that_scans_under_every_target_are_not_in_it(evaluate):
    scans = [flat(n, ActualFrameDuration=s * 1000) for n, s in enumerate((400, 20))]
    answer = evaluate(scans, "--target", "200s")[2].partition("<h2>Protocols")[0]
    assert "1 file could not be evaluated" in answer
    assert "the scans with the fewest counts may be missing" in answer


@pytest.mark.long
def test_curves_and_index_pictures_leave_memory_and_still_reach_the_report(
    evaluate, tmp_path, monkeypatch
):
    held, by_kind = [], evaluation_report._by_kind
    monkeypatch.setattr(
        evaluation_report, "_by_kind", lambda all_: held.extend(all_) or by_kind(all_)
    )
    study = study_of("DYNAMIC")
    scans = [nm_object(replace(study, expected=study.expected[..., :32, :32] + n)) for n in (5, 50)]
    options = "--region=a=rectangle:0,0,9,9", "--region=b=rectangle:9,9,9,9", "--replicates=5"
    _, found, page = evaluate(scans, "-f", 0.5, *options, "--index=split=a/b@0-20s")
    assert [len(pickle.dumps((m.scan.tables, m.scan.indices))) < 8000 for m in held] == [True] * 2
    with (tmp_path / "scintra-reports" / "evaluation-curves.csv").open(
        encoding="utf-8-sig"
    ) as file:
        written = [(int(row["scan"]), float(row["full"])) for row in csv.DictReader(file)]
    assert written == [(row["scan"], row["full"]) for row in found["curves"]]
    for number, scan in enumerate(scans, 1):
        curve = [full for own, full in written if own == number][: len(scan.pixel_array)]
        assert curve == scan.pixel_array[:, :9, :9].sum((1, 2)).tolist()
    assert len(set(re.findall(r'base64,([^"]+)" alt="The regions', page))) == 2


def test_copies_and_one_patients_scans_are_not_more_evidence(evaluate):
    same_patient = [flat(n, PatientID="A1") for n in range(6)]
    anonymous_copy = flat(0, PatientID="B2", SOPInstanceUID="1.2.3")
    done, found, _ = evaluate([*same_patient, anonymous_copy], "-f", "90%", "--margin", "0.05")
    (row,) = found["conclusions"]
    assert (done.returncode, row["scans"], row["patients"]) == (0, 6, 1)
    assert (row["text"], row["change_low"]) == ("can't tell yet, about 5 more scans", None)
    assert found["copies"] == [{"copy_of": 1}]


def test_a_lesion_that_nobody_could_see_is_never_called_no_worse(evaluate):
    options = "-f", "10%", "--margin", "0.05", "--contrast", "0.01"
    (row,) = evaluate([flat(n) for n in range(6)], *options)[1]["conclusions"]
    assert row["change_low"] > -0.05
    assert (row["verdict"], "little to lose" in row["note"]) == ("can't tell yet", True)


def test_a_target_is_pooled_by_level_and_a_scan_that_misses_it_is_left_out(evaluate):
    scans = [flat(n, ActualFrameDuration=s * 1000) for n, s in enumerate((400, 200, 100, 20))]
    done, found, page = evaluate(scans, "--target", "200s", "--target", "50s", "-f", "50%")
    assert [(row["level"], row["scans"], row["verdict"]) for row in found["conclusions"]] == [
        ("50%", 4, None),
        ("200s", 2, None),
        ("50s", 3, None),
    ]
    assert [row["fraction"] for row in found["counts"] if row["level"] == "200s"] == [0.5, 1]
    assert (done.returncode, done.stderr.count("left out of")) == (1, 3)
    assert "Scan 3, at 200s only: it had 100 s" in page
    assert "20 to 400 s" in found["full_counts"][0]["note"]
    (protocol,) = found["protocols"]
    assert (protocol["seconds_median"], protocol["activity_mbq_median"]) == (150, 600)


def test_other_radiopharmaceuticals_are_another_kind(evaluate):
    scans = [flat(n) for n in range(3)]
    for dataset, drug in zip(scans, ("HDP", "hdp ", "DMSA"), strict=True):
        dataset.RadiopharmaceuticalInformationSequence[0].Radiopharmaceutical = drug
    kinds = [(row["kind"], row["scans"]) for row in evaluate(scans, "-f", 0.5)[1]["conclusions"]]
    assert kinds == [("STATIC, HDP", 2), ("STATIC, DMSA", 1)]
    (pooled,) = evaluate(scans, "-f", 0.5, "--by-type")[1]["conclusions"]
    assert (pooled["kind"], pooled["scans"]) == ("STATIC", 3)


def test_an_index_is_reported_for_the_scan_and_refused_with_its_reason(evaluate):
    regions = "--region=left=rectangle:0,0,10,20", "--region=right=rectangle:20,0,30,20"
    indices = "--index=split=left/right", "--index=time-to-peak=left"
    done, found, page = evaluate([flat(0)], "-f", 0.5, *regions, *indices)
    assert [row["level"] for row in found["indices"]] == ["50%", "50%"]
    assert (done.returncode, "it is for DYNAMIC scans" in done.stderr) == (1, True)
    assert "limits of agreement" in page


@pytest.mark.long
def test_spect_is_judged_on_slices_with_fewer_views(evaluate):
    study = study_of("TOMO")
    spect = nm_object(replace(study, expected=study.expected[..., 40:72, 16:112]))
    options = "-f", "100%", "-f", "25%", "--view-step", 2, "--lesion-mm", 15
    done, found, page = evaluate([spect, flat(1)], *options, "--region=a=box:40,50,10,8,8,8")
    half, eighth = found["conclusions"]
    assert (half["level"], eighth["level"]) == ("100% 1/2 views", "25% 1/2 views")
    assert eighth["change"] < half["change"] < 0
    counts = [row["counts"] for row in found["counts"]]
    assert np.divide(counts, counts[0]) == pytest.approx([1, 0.5, 0.125], rel=0.02)
    assert (done.returncode, len(found["refused"]), bool(found["regions"])) == (1, 1, True)
    assert all(part in page for part in ("OSEM", "MIP", "in the slices"))
    assert ("in slices, contrast 100%" in page, "contrast 25%" in page) == (True, False)


def test_a_refused_run_keeps_the_last_report(evaluate, tmp_path):
    evaluate([flat(0)], "-f", 0.5)
    before = {path: path.read_bytes() for path in (tmp_path / "scintra-reports").iterdir()}
    done, found, _ = evaluate([halved(flat(0))], "-f", 0.5)
    assert (done.returncode, found["report"], "nothing in" in done.stderr) == (1, None, True)
    assert [row["text"] for row in found["conclusions"]] == ["no scan could be scored"]
    assert {path: path.read_bytes() for path in (tmp_path / "scintra-reports").iterdir()} == before


def test_a_large_cohort_shows_three_scans_and_lists_them_all(evaluate):
    _, found, page = evaluate([flat(n, 10 + n) for n in range(13)], "-f", 0.5)
    assert re.findall(r'id="scan-(\d+)"', page) == ["1", "7", "13"]
    assert page.count("<img") == 3 * 4
    assert all(f"{row['photopeak_counts']:,}" in page for row in found["scans"])


def test_a_picture_has_the_scans_pixels_and_so_its_noise(evaluate):
    scan = flat(0, shape=(1024, 32))
    page = evaluate([scan], "-f", 0.5)[2]
    data = base64.b64decode(re.search(r'base64,([^"]+)', page)[1])
    shown = 255.0 - np.asarray(Image.open(io.BytesIO(data)))
    assert shown.shape == (1024, 32)
    assert np.corrcoef(shown.ravel(), scan.pixel_array.ravel())[0, 1] > 0.99


@pytest.mark.parametrize(
    ("shape", "aspect"),
    [((1024, 256), 1), ((1024, 256), 1.3), ((1024, 1024), 1), ((64, 64), 0.5), ((2048, 512), 1)],
)
def test_no_picture_is_drawn_smaller_than_its_scan(shape, aspect):
    picture = Picture("", b"", *shape, aspect)
    assert (np.array(picture.screen_px) >= shape[::-1]).all()
    assert (np.array(picture.paper_mm) <= (170, 215)).all()
    assert (np.array(picture.paper_mm) / 25.4 * 300 >= shape[::-1]).all()  # a printer's dots


def test_an_outline_follows_the_edges_of_its_pixels():
    mask = np.zeros((4, 4), bool)
    mask[1, 2] = True
    assert Outline.of("a", mask).path == "M2 1h1M2 2h1M2 1v1M3 1v1"


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--margin=5", "such as 0.05"),
        ("--margin=nan", "such as 0.05"),
        ("--count-limit=9s", "1.5M"),
    ],
)
def test_a_wrong_margin_or_limit_is_a_usage_error(evaluate, option, cause):
    done, _, page = evaluate([flat(0)], option)
    assert (done.returncode, cause in done.stderr, page) == (2, True, False)


def test_no_denoiser_is_not_taken_for_the_default_one(evaluate):
    done, _, page = evaluate([flat(0)], "--denoise", "none")
    assert (done.returncode, page) == (2, False)
    assert "both with and without denoising" in done.stderr


@pytest.fixture
def shared_row(tmp_path):
    """Three people's scans, of which the first two fit one row; and the options that use it."""
    accessions = enumerate(("SAME", "SAME", "OWN"))
    scans = [flat(n, AccessionNumber=each, **injection(0)) for n, each in accessions]
    patients = table(tmp_path / "patients.csv", "Accession,MBq", "SAME,200", "OWN,400")
    return scans, ("--target", "100MBq", "--patients", patients)


def test_a_report_does_not_use_one_row_for_two_people(evaluate, shared_row):
    scans, options = shared_row
    done, found, _ = evaluate(scans, *options)
    assert done.returncode == 1
    assert [row["fraction"] for row in found["counts"]] == [1, 0.25]
    reasons = [row["reason"].partition(";")[0] for row in found["refused"]]
    assert reasons == ["line 2 of patients.csv fits the scans of different people"] * 2


@pytest.mark.usefixtures("evaluate")
def test_a_study_does_not_use_one_row_for_two_people(shared_row, tmp_path):
    scans, options = shared_row
    for number, dataset in enumerate(scans):
        save(dataset, tmp_path / "in" / str(number))
    done = scintra_in_process("study", "in", "out", "--form", "grading", *options, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("fits the scans of different people")) == (1, 2)
    key = json.loads((tmp_path / "out" / "key.json").read_text())
    assert {case["file"] for case in key["cases"]} == {"2"}


def test_a_count_is_refused_for_the_parts_of_one_acquisition(evaluate):
    parts = [small_scan("DYNAMIC", n, SeriesInstanceUID="1.2") for n in (1, 2)]
    _, found, _ = evaluate(parts, "--target", "1k")
    reasons = [row["reason"].partition(".")[0] for row in found["refused"]]
    assert reasons == ["its series has 2 DYNAMIC objects"] * 2
