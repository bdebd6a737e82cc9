"""Clinical indices on phantoms whose values are known."""

from functools import cache

import numpy as np
import pytest
from PIL import Image

from scintra.cli.indices import index_settings
from scintra.dicom.io.reading import read_bytes
from scintra.dicom.nm.acquisition import read_acquisition
from scintra.dicom.nm.planar_views import frame_times, planar_views
from scintra.errors import RefusedError, UsageError
from scintra.evidence.indices.curves import IndexOnScan
from scintra.evidence.indices.definitions import Index
from scintra.evidence.indices.measuring import Replication, measure_indices
from scintra.evidence.indices.scan_regions import ScanRegions
from scintra.evidence.indices.section import IndexSection
from scintra.evidence.indices.wording import full_text, limits_text
from scintra.evidence.scores.regions import Region
from scintra.phantoms.known_indices import REGIONS, Phase, blood_pool, renogram, two_views
from tests.support.objects import as_bytes, changed, item

BOXES = {name: Region(name, "rectangle", box) for name, box in REGIONS.items()}
EVEN = (Phase(60, 20),)
UNEVEN = (Phase(30, 2), Phase(24, 10, 5, 1), Phase(20, 30, 45, 3))
BRIGHT = 100_000  # counts a second, so that noise hardly matters


def acquired(dataset):
    return read_acquisition(read_bytes(as_bytes(dataset)))


@cache
def bright_renogram(phases, **truth):
    return acquired(renogram(phases, peak_rate=BRIGHT, **truth))


def value(scan, argument, background="tissue", regions=BOXES):
    on_scan = IndexOnScan.of(scan, Index.parse(argument), regions, {"": background}, None)
    return on_scan.value(on_scan.sums([scan.counts[each.view.frames] for each in on_scan.views]))


def test_frame_times_follow_each_phases_duration_delay_and_pauses():
    scan = acquired(renogram([Phase(2, 1, 9, 0.5), Phase(3, 10, 4, 2)]))
    starts, durations = frame_times(scan, *planar_views(scan))
    assert starts.tolist() == [0, 1.5, 6.5, 18.5, 30.5]
    assert durations.tolist() == [1, 1, 10, 10, 10]


@pytest.mark.parametrize("phases", [EVEN, UNEVEN])
@pytest.mark.parametrize(
    ("index", "truth", "tolerance"),
    [
        ("split=left/right@1-2.5min", 40, 0.1),
        ("split=right/left@ 65 - 145 s", 60, 0.1),
        ("time-to-peak=left", 4, 0.25),
        ("half-time=left", 6, 0.25),
        # From the first frame in the window, at 10.17 or 10.25 min, until the curve has halved.
        ("half-time=right@10-20min", 2.4, 0.05),
        ("ejection-fraction=left@0-10min", 47, 2),
    ],
)
def test_a_renograms_indices_are_the_known_ones(phases, index, truth, tolerance):
    assert value(bright_renogram(phases), index) == pytest.approx(truth, abs=tolerance)


def test_without_background_subtraction_the_split_is_wrong():
    assert value(bright_renogram(EVEN), "split=left/right@1-2.5min", background="") > 41


def test_a_frame_that_is_partly_in_the_window_counts_in_part():
    scan = bright_renogram(EVEN)
    on_scan = IndexOnScan.of(scan, Index.parse("split=left/right@15-50s"), BOXES, {}, None)
    assert on_scan.axis.shares_in_window[:4].tolist() == [0.25, 1, 0.5, 0]


@pytest.mark.parametrize("last_gate", [1, 0.3])
@pytest.mark.parametrize("has_times", [True, False])
def test_the_ejection_fraction_is_right_even_if_the_last_gate_is_short(last_gate, has_times):
    dataset = blood_pool(counts=1e6, ejection_fraction=0.55, last_gate=last_gate)
    if not has_times:
        del dataset.GatedInformationSequence
    assert value(acquired(dataset), "EF=left") == pytest.approx(55, abs=0.4)


def test_the_geometric_mean_removes_the_effect_of_depth():
    scan = acquired(two_views(counts=2e6))
    assert value(scan, "split=left/right") == pytest.approx(100 * 0.2 / 0.68, abs=0.2)
    assert value(scan, "geometric-split=left/right") == pytest.approx(40, abs=0.2)


def test_views_that_are_not_opposite_or_not_mirrored_give_no_geometric_mean():
    def with_detectors(key, *values):
        return acquired(
            changed(
                two_views(counts=2e6),
                DetectorInformationSequence=[item(**{key: v}) for v in values],
            )
        )

    with pytest.raises(RefusedError, match="not opposite"):
        value(with_detectors("StartAngle", 45, 315), "geometric-split=left/right")
    unclear = with_detectors("ImageOrientationPatient", *[[1, 0, 0, 0, 0, -1]] * 2)
    with pytest.raises(RefusedError, match=r"draw the region 'left\.2'"):
        value(unclear, "geometric-split=left/right")
    own = {
        f"{name}.2": Region(name, "rectangle", (32 - left - width, top, width, height))
        for name, (left, top, width, height) in REGIONS.items()
    }
    found = value(unclear, "geometric-split=left/right", regions=BOXES | own)
    assert found == pytest.approx(40, abs=0.2)
    mirrored = with_detectors("ImageOrientationPatient", [1, 0, 0, 0, 0, -1], [-1, 0, 0, 0, 0, -1])
    assert value(mirrored, "geometric-split=left/right") == found


@pytest.mark.parametrize(
    ("index", "truth", "words"),
    [
        ("half-time=left", {"half_min": 40}, "not reached"),
        ("time-to-peak=left", {"peak_min": 40}, "no peak"),
    ],
)
def test_what_the_scan_does_not_reach_is_said_and_not_invented(index, truth, words):
    settings = index_settings([index], ["tissue"], None, BOXES.values())
    scan = bright_renogram(EVEN, **truth)
    (row,) = measure_indices(scan, None, settings, Replication({"50%": 0.5}, None, 5)).rows
    assert (row["full"], row["bias"], row["lower_limit"]) == (None, None, None)
    assert (words in full_text(row), limits_text(row)) == (True, "0% of replicates give a value")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"PhaseInformationSequence": [item(ActualFrameDuration=0)]}, "no valid frame duration"),
        ({"TimeSliceVector": list(range(5, 65))}, "frames are missing"),
        ({"PhaseVector": [2] * 60}, "phase 1 is missing"),
    ],
)
def test_a_scan_whose_times_are_unknown_is_refused(change, reason):
    with pytest.raises(RefusedError, match=reason):
        value(acquired(changed(renogram(EVEN), **change)), "time-to-peak=left")


@pytest.mark.parametrize("index", ["ejection-fraction=left@0-60min", "half-time=left@20-40min"])
def test_a_scan_that_ends_too_early_for_a_curve_says_so(index):
    with pytest.raises(RefusedError, match="it ends at 20 min, before the window does"):
        value(acquired(renogram(EVEN)), index)


def test_an_index_that_no_scan_can_give_is_reported_with_the_reason():
    asked = ["split=left/right", "split=left/right@15-25min"]
    settings = index_settings(asked, None, None, BOXES.values())
    result = measure_indices(bright_renogram(EVEN), None, settings, Replication({}, None, 5))
    too_long, no_window = IndexSection(settings, {1: result}, {1: 1}, {}).refusals
    assert too_long["reason"] == "it ends at 20 min, before the window does"
    assert "add a time window" in no_window["reason"]


@pytest.mark.parametrize(
    ("indices", "backgrounds", "message"),
    [
        (["halftim=left"], [], "did you mean 'half-time'"),
        (["split=left"], [], "two regions"),
        (["split=left/Left"], [], "two regions"),
        (["half-time=left@1-2"], [], "with its unit"),
        (["half-time=left@2min-60s"], [], "must end after"),
        (["half-time=lef"], [], "did you mean 'left'"),
        (["half-time=left"], ["left"], "can't be a background"),
        (["half-time=left"], ["right=tissue"], "no index measures"),
        ([], ["tissue"], "add an --index"),
    ],
)
def test_wrong_options_are_explained(indices, backgrounds, message):
    with pytest.raises(UsageError, match=message):
        index_settings(indices, backgrounds, None, BOXES.values())


def test_each_scan_gets_only_its_own_regions_from_a_table(tmp_path):
    (table := tmp_path / "regions.csv").write_text(
        "\ufeffPatient ID;Date;File;ROI;Shape;Left;Top;Width;Height\r\n"
        "p1;31/01/2026;;Left;Ellipse;1,5;2;3;4\r\n"
        "P1;01/02/2026;;left;rectangle;5;6;7;8\r\n"
        ";;b\\scan;right;rectangle;9;9;9;9\r\n"
    )
    regions = ScanRegions.read(table, (BOXES["right"],))

    def boxes(file, **header):
        return {name: r.box for name, r in regions.of_scan(item(**header), tmp_path / file).items()}

    assert boxes("a/scan.dcm", PatientID="P1", StudyDate="20260131") == {
        "left": (1.5, 2, 3, 4),
        "right": REGIONS["right"],
    }
    assert boxes("x", PatientID="P1", StudyDate="20260201")["left"] == (5, 6, 7, 8)
    assert boxes("b/scan.dcm", PatientID="P2", StudyDate="20260131") == {"right": (9, 9, 9, 9)}


def test_masks_are_found_in_a_folder_named_for_the_scan(tmp_path):
    for name, box in (("A1", "left"), ("P2", "right"), ("A3", "tissue")):
        (tmp_path / name).mkdir()
        Image.fromarray(BOXES[box].mask(32, 32)).save(tmp_path / name / "Kidney.PNG")
    regions = ScanRegions.read(tmp_path)
    found = regions.of_scan(item(PatientID="P1", AccessionNumber="a1"), None)
    assert np.array_equal(found["kidney"].mask(32, 32), BOXES["left"].mask(32, 32))
    with pytest.raises(RefusedError, match="two different regions named 'kidney'"):
        regions.of_scan(item(PatientID="P2", AccessionNumber="A3"), None)
