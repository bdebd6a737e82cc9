"""The main job: real camera files from storescu, through `scintra serve`, to storescp."""

import hashlib
import json

import pytest
from pydicom import dcmread

from tests.support.dcmtk import storescp, storescu, validation_errors
from tests.support.node import RunningNode
from tests.support.objects import read_all, source_of
from tests.support.tools import DATA, free_port, real_files, scintra


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("real"), free_port()
    files = [path for kind in ("raw", "processed", "other") for path in real_files(kind)]
    with storescp(port, folder / "pacs", "+xa"), RunningNode(folder / "node", port) as node:
        assert storescu(node.port, "-R", "-xs", *files).returncode == 0
        node.wait_until_idle()
        yield node, read_all(folder / "pacs")


def results_by_source(arrived):
    return {source_of(result): result for result in arrived if result.Modality == "NM"}


def test_each_raw_file_arrives_thinned_with_no_new_error(finished):
    results = results_by_source(finished[1])
    assert len(results) == len(real_files("raw"))
    for path in real_files("raw"):
        source = dcmread(path)
        result, total = results[source.SOPInstanceUID], int(source.pixel_array.sum())
        assert (result.pixel_array <= source.pixel_array).all()
        assert abs(result.pixel_array.sum() - total / 2) < 4 * (total / 4) ** 0.5
        assert validation_errors(result.filename) <= validation_errors(path)


def test_each_processed_file_is_refused_and_shown_with_its_reason(finished):
    node = finished[0]
    problems = {problem["sop_uid"]: problem for problem in node.status()["object_problems"]}
    printed = node.command("status").stdout
    causes = ("dead time", "lossy", "reconstructed", "no pixel data")
    for path, cause in zip(real_files("processed"), causes, strict=True):
        problem = problems.pop(dcmread(path).SOPInstanceUID)
        assert problem["fate"] == "refused"
        assert cause in problem["reason"]
        assert problem["reason"] in printed
    assert not problems


def test_each_other_file_arrives_unchanged(finished):
    arrived = {dataset.SOPInstanceUID: dataset for dataset in finished[1]}
    for source in map(dcmread, real_files("other")):
        found = arrived[source.SOPInstanceUID]
        # storescu calculates group lengths again.
        assert [e for e in found if e.tag.element] == [e for e in source if e.tag.element]


def test_the_node_and_the_command_line_make_the_same_pixels_and_uids(finished, tmp_path):
    assert scintra("reduce", DATA / "raw", tmp_path, "--fraction", "0.5", cold=True).returncode == 0

    def uids_and_pixels(results):
        return {
            (r.StudyInstanceUID, r.SeriesInstanceUID, r.SOPInstanceUID, r.PixelData)
            for r in results
        }

    assert uids_and_pixels(read_all(tmp_path)) == uids_and_pixels(
        results_by_source(finished[1]).values()
    )


def test_the_audit_trail_has_each_step_of_an_object(finished):
    node, source = finished[0], dcmread(DATA / "raw" / "ge-wholebody-jpeg-lossless.dcm")
    result = results_by_source(finished[1])[source.SOPInstanceUID]
    received, decided, derived = node.audit("--uid", source.SOPInstanceUID)
    assert node.audit("--uid", result.SOPInstanceUID)[0] == derived
    (delivered,) = node.audit("--uid", result.SOPInstanceUID, "--event", "delivered")
    assert {r["patient_id"] for r in (received, decided, derived, delivered)} == {source.PatientID}
    assert decided["details"]["rules"] == ["half"]
    details = derived["details"]
    assert (details["counts_before"], details["counts_after"]) == (
        3_596_452,
        result.pixel_array.sum(),
    )
    assert (details["recipe"]["thin"]["fractions"], details["seed"]) == ([0.5], 0)
    stored = {hashlib.sha256(path.read_bytes()).hexdigest() for path in node.files()}
    assert {details["source_sha256"], details["result_sha256"]} <= stored
    assert json.loads(node.command("audit", "--verify", "--json").stdout)["intact"]
