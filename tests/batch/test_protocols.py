"""`scintra reduce` with targets and a table of patients."""

import json

import pytest

from tests.support.objects import read_all, save
from tests.support.protocols import dose_of, injection, small_scan, table
from tests.support.tools import scintra


@pytest.mark.long
def test_a_refused_scan_is_reduced_once_its_row_is_added_or_corrected(tmp_path):
    save(source := small_scan("TOMO", **injection(0)), tmp_path / "in" / "a.dcm")

    def run(*rows):
        patients = table(tmp_path / "patients.csv", "MRN,kg,MBq", *rows)
        options = ("--target", "3MBq/kg", "--patients", patients, "--view-step", 2, "--json")
        done = scintra("reduce", tmp_path / "in", tmp_path / "out", *options)
        return json.loads(done.stdout)["files"][0]

    assert "needs the injected activity" in run()["reason"]
    (first,) = run("PHANTOM0000,20,200")["results"]
    assert first["path"].endswith("a_sim3MBq-per-kg-step2.dcm")
    assert (first["facts"]["fraction"], first["facts"]["target"]) == (0.3, "3MBq/kg")
    assert first["facts"]["counts_before"] == source.pixel_array.sum()
    assert run("PHANTOM0000,30,200")["results"][0]["replaced"]
    (result,) = read_all(tmp_path / "out")
    assert (dose_of(result), result.NumberOfFrames) == (90, 6)


def test_one_row_is_not_used_for_two_people(reduce, tmp_path):
    for seed, accession in enumerate(("SAME", "SAME", "OWN")):
        source = small_scan(seed=seed, AccessionNumber=accession, **injection(0))
        save(source, tmp_path / "in" / f"{seed}.dcm")
    patients = table(tmp_path / "patients.csv", "Accession,MBq", "SAME,200", "OWN,300")
    thin = {"targets": ["100MBq"], "patients": patients}
    reports = reduce(tmp_path / "in", tmp_path / "out", thin=thin)
    assert [report["outcome"] for report in reports.values()] == ["refused", "refused", "reduced"]
    assert "line 2 of patients.csv fits the scans of different people" in reports["0.dcm"]["reason"]


def test_a_count_is_refused_for_a_split_series_but_an_activity_is_not(reduce, tmp_path):
    for number in (1, 2):
        save(small_scan("DYNAMIC", SOPInstanceUID=f"1.2.{number}"), tmp_path / "in" / str(number))
    for target, outcome in (("1k", "refused"), ("300MBq", "reduced")):
        reports = reduce(tmp_path / "in", tmp_path / "out", thin={"targets": [target]})
        assert [report["outcome"] for report in reports.values()] == [outcome] * 2


def test_one_row_is_not_used_for_visits_that_are_far_apart(reduce, tmp_path):
    for seed, (day, mbq) in enumerate((("20260105", 0), ("20270105", 0), ("20280105", 300))):
        source = small_scan(seed=seed, PatientID="A", StudyDate=day, **injection(mbq))
        save(source, tmp_path / "in" / f"{seed}.dcm")
    thin = {"targets": ["100MBq"], "patients": table(tmp_path / "p.csv", "MRN,MBq", "A,200")}
    reports = reduce(tmp_path / "in", tmp_path / "out", thin=thin)
    assert [report["outcome"] for report in reports.values()] == ["refused", "refused", "reduced"]
    assert "fits visits that are over 31 days apart" in reports["0.dcm"]["reason"]


@pytest.mark.long
def test_the_summary_of_denoise_does_not_say_reduced(tmp_path):
    file = save(small_scan(), tmp_path / "a.dcm")
    done = scintra("denoise", file, tmp_path / "out", "--method", "hanning")
    assert "1 file: 1 denoised." in done.stdout


@pytest.mark.long
def test_the_summary_says_that_a_refused_scan_has_its_other_levels(tmp_path):
    file = save(small_scan(), tmp_path / "a.dcm")
    done = scintra("reduce", file, tmp_path / "out", "--target", "10s", "--target", "30s")
    assert "1 file: 1 refused.\n1 refused file gave some of the results" in done.stdout
    assert len(read_all(tmp_path / "out")) == 1
