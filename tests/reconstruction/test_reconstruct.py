"""SPECT slices. The views are worked out here from PS3.3 C.8.4.12, with no use of the projector."""

from io import BytesIO

import numpy as np
import pytest
from pydicom import dcmread, uid

import scintra
from scintra import RefusedError, limits
from scintra.phantoms.datasets import nm_object
from scintra.phantoms.studies import PhantomStudy
from scintra.reconstruction import osem
from scintra.reconstruction.projector import Geometry, project
from tests.support.objects import as_bytes, changed, item, results, with_pixels
from tests.support.tools import real_file

ROWS, COLUMNS, PIXEL_MM = 12, 25, 5
HEAD = np.array([0, 0, 1])
# In pixels, on DICOM's patient axes: toward the left, the back and the head.
LEFT, FRONT = np.array([7, 0, 2.5]), np.array([0, -5, -2.5])
LEFT_VOXEL, FRONT_VOXEL = (3, 12, 19), (8, 7, 12)
SIGMA, MARKER_COUNTS = 1.2, 1000
PEAK, LOWER, UPPER = (126, 154), (112, 126), (154, 161)


def across(angle):
    """The direction of a view's rows, for someone who looks at the patient from the detector."""
    detector = np.array([np.sin(np.radians(angle)), np.cos(np.radians(angle)), 0])  # back, to left
    return np.cross(-detector, HEAD)


def view(angle, markers=(LEFT, FRONT), shift=0):
    row, column = np.mgrid[:ROWS, :COLUMNS] - np.array([ROWS - 1, COLUMNS - 1])[:, None, None] / 2
    squares = [(row + m @ HEAD) ** 2 + (column - shift - m @ across(angle)) ** 2 for m in markers]
    return np.exp(np.array(squares) / -2 / SIGMA**2).sum(0) * MARKER_COUNTS / (2 * np.pi * SIGMA**2)


def spect(starts=(0,), arc=360, direction="CC", frame=None, windows=(PEAK,), gates=1):
    """`frame(angle, window, gate)` gives a frame's counts."""
    frame = frame or (lambda angle, *_: view(angle))
    angles = np.arange(0, arc, 6) * {"CC": 1, "CW": -1}[direction]
    sizes = (len(windows), len(starts), 1, 1, gates, len(angles))
    frames = [frame(starts[h] + angles[v], w + 1, g + 1) for w, h, _, _, g, v in np.ndindex(sizes)]
    kind, sizes = ("GATED TOMO", sizes) if gates > 1 else ("TOMO", (*sizes[:3], len(angles)))
    study = PhantomStudy(kind, "Markers", "HDP", PIXEL_MM, np.zeros((*sizes, ROWS, COLUMNS)), 1000)
    dataset = changed(with_pixels(nm_object(study), np.round(frames)), CountsAccumulated=...)
    changed(rotation(dataset), StartAngle=starts[0], RotationDirection=direction, AngularStep=6)
    for detector, start in zip(dataset.DetectorInformationSequence, starts, strict=True):
        detector.StartAngle = start
    ranges = [item(EnergyWindowLowerLimit=a, EnergyWindowUpperLimit=b) for a, b in windows]
    described = [item(EnergyWindowRangeSequence=[kev]) for kev in ranges]
    return changed(dataset, EnergyWindowInformationSequence=described)


def rotation(dataset):
    return dataset.RotationInformationSequence[0]


def head(dataset, number=1):
    return dataset.DetectorInformationSequence[number - 1]


def orientation(row_direction, column_direction=-HEAD):
    return np.round([*row_direction, *column_direction], 6).tolist()


def keep_frames(dataset, order):
    values = np.frombuffer(dataset.PixelData, "<u2").reshape(-1, ROWS, COLUMNS)[order]
    for tag in dataset.FrameIncrementPointer:
        dataset[tag].value = np.array(dataset[tag].value)[order].tolist()
    return changed(with_pixels(dataset, values), NumberOfFrames=len(values))


def assert_markers_in_place(volume):
    assert (volume.shape, volume.dtype) == ((ROWS, COLUMNS, COLUMNS), np.float32)
    places = np.indices(volume.shape)
    for half, voxel in ((places[0] < ROWS / 2, LEFT_VOXEL), (places[0] >= ROWS / 2, FRONT_VOXEL)):
        part = volume * half
        assert np.unravel_index(part.argmax(), part.shape) == voxel
        assert (places * part).sum((1, 2, 3)) / part.sum() == pytest.approx(voxel, abs=0.2)
        assert part.max() > 0.8 * MARKER_COUNTS / (2 * np.pi * SIGMA**2) ** 1.5  # not smeared


@pytest.mark.parametrize("direction", ["CC", "CW"])
@pytest.mark.parametrize("start", [0, 90, 180, 225.4])
@pytest.mark.parametrize(
    ("heads", "arc"),
    [((0,), 360), ((0,), 180), ((0, 180), 180), ((0, -90), 90), ((0, 120, 240), 120)],
)
def test_markers_are_on_the_left_and_in_front(start, direction, heads, arc):
    starts = [round((start + offset) % 360, 1) for offset in heads]
    assert_markers_in_place(scintra.reconstruct(spect(starts, arc, direction)))


def test_a_head_with_no_start_angle_is_placed_by_its_orientation():
    dataset = spect((225, 135), 90, "CW")
    for number, start in ((1, 225), (2, 135)):
        cosines = orientation(across(start))
        changed(head(dataset, number), StartAngle=..., ImageOrientationPatient=cosines)
    assert_markers_in_place(scintra.reconstruct(dataset))


def test_mirrored_and_upside_down_views_keep_left_and_right():
    mirrored = spect((30,), frame=lambda angle, *_: view(angle)[:, ::-1])
    head(mirrored).ImageOrientationPatient = orientation(-across(30))
    assert_markers_in_place(scintra.reconstruct(mirrored))
    turned = spect((30,), frame=lambda angle, *_: view(angle)[::-1, ::-1])
    head(turned).ImageOrientationPatient = orientation(-across(30), HEAD)
    assert_markers_in_place(scintra.reconstruct(turned)[::-1])


def test_patient_position_changes_nothing_since_angles_are_about_the_patient():
    for position in ("HFS", "FFP", "HFDL"):
        assert_markers_in_place(scintra.reconstruct(changed(spect(), PatientPosition=position)))


@pytest.mark.parametrize("detectors", [[1] * 60, [1] * 30 + [2] * 30])
@pytest.mark.parametrize("numbers", [[*range(1, 61)], [*range(1, 31)] * 2])
def test_two_heads_may_share_a_detector_number_or_a_numbering(detectors, numbers):
    dataset = changed(spect((40, 220), 180), DetectorVector=detectors, AngularViewVector=numbers)
    del head(dataset, 2).StartAngle
    assert_markers_in_place(scintra.reconstruct(dataset))


def test_a_second_rotation_has_its_own_start_and_direction():
    dataset = changed(spect((10, 100), 90), DetectorVector=[1] * 30, NumberOfRotations=2)
    keep_frames(dataset, [*range(15), *range(29, 14, -1)])
    changed(dataset, RotationVector=[1] * 15 + [2] * 15, AngularViewVector=[*range(1, 16)] * 2)
    back = item(StartAngle=184, AngularStep=6, RotationDirection="CW", TableTraverse=0)
    dataset.RotationInformationSequence.append(back)
    assert_markers_in_place(scintra.reconstruct(dataset))
    rotation(dataset).TableTraverse = 400
    with pytest.raises(RefusedError, match="different table positions"):
        scintra.reconstruct(dataset)


def test_a_centre_of_rotation_offset_is_applied_once():
    shifted = spect(frame=lambda angle, *_: view(angle, shift=1.5))
    corrected = changed(spect(), CorrectedImage=["COR"])
    for dataset in (shifted, corrected):
        head(dataset).CenterOfRotationOffset = 1.5 * PIXEL_MM
        assert_markers_in_place(scintra.reconstruct(dataset))


def test_the_order_of_frames_and_the_number_of_cores_change_nothing(monkeypatch):
    dataset = spect(
        (0, 180), 180, frame=lambda a, w, g: view(a) * g / w, windows=(PEAK, LOWER), gates=2
    )
    before = scintra.reconstruct(dataset, gate=2)
    keep_frames(dataset, np.random.default_rng(0).permutation(240))
    assert np.array_equal(scintra.reconstruct(dataset, gate=2), before)
    counts = np.random.default_rng(0).poisson(5, (12, 70, 8)).astype(np.float32)
    volumes = []
    for cores in (1, 5):
        monkeypatch.setattr(osem, "usable_cores", lambda cores=cores: cores)
        volumes.append(osem.osem(counts, Geometry(np.arange(12) * 30.0), 2, 3))
    assert np.array_equal(*volumes)


@pytest.mark.parametrize("options", [{}, {"subsets": 7}, {"iterations": 1}, {"filter_mm": 30}])
def test_the_volume_holds_the_counts_of_one_view(options):
    assert scintra.reconstruct(spect(), **options).sum() == pytest.approx(2000, rel=0.01)


def test_counts_are_kept_when_most_bins_are_empty():
    counts = np.random.default_rng(0).poisson(0.1, (60, 64, 32)).astype(np.float32)
    volume = osem.osem(counts, Geometry(np.arange(60) * 6.0), 4, 10)
    assert volume.sum() == pytest.approx(counts.sum() / 60, rel=0.1)


def test_the_filter_is_a_full_width_at_half_maximum_in_mm():
    dataset = spect(frame=lambda angle, *_: view(angle, [np.zeros(3)]))
    dataset.PixelSpacing = [10, 5]

    def variances(volume):
        squares = (np.indices(volume.shape) - np.reshape([5.5, 12, 12], (3, 1, 1, 1))) ** 2
        return (squares * volume).sum((1, 2, 3)) / volume.sum()

    sharp, smooth = (variances(scintra.reconstruct(dataset, filter_mm=mm)) for mm in (0, 23.55))
    assert smooth - sharp == pytest.approx([1, 4, 4], rel=0.02)


def test_the_projector_agrees_with_the_standard_and_keeps_counts():
    squares = ((np.indices((ROWS, COLUMNS, COLUMNS)).T - LEFT_VOXEL) ** 2).sum(-1).T
    volume = np.exp(squares / -2 / SIGMA**2) * MARKER_COUNTS / (2 * np.pi * SIGMA**2) ** 1.5
    angles = np.arange(0, 360, 15.0)
    views, expected = project(volume, Geometry(angles)), np.array([view(a, [LEFT]) for a in angles])
    assert np.abs(views - expected).max() < 0.06 * expected.max()
    assert views.sum((1, 2)) == pytest.approx(volume.sum(), rel=1e-4)
    corner = np.zeros((1, 8, 8))
    corner[0, 0, 0] = 1  # the diagonal views at 135 and 315 degrees miss it
    sums = project(corner, Geometry(np.array([0, 45, 135, 315.0]))).sum((1, 2))
    assert sums == pytest.approx([1, 1, 0, 0])


def test_gates_are_summed_unless_one_is_chosen():
    dataset = spect(frame=lambda angle, _, gate: view(angle, [(LEFT, FRONT)[gate - 1]]), gates=2)
    assert_markers_in_place(scintra.reconstruct(dataset))
    for gate, voxel in ((1, LEFT_VOXEL), (2, FRONT_VOXEL)):
        volume = scintra.reconstruct(dataset, gate=gate)
        assert np.unravel_index(volume.argmax(), volume.shape) == voxel
        assert volume.sum() == pytest.approx(MARKER_COUNTS, rel=0.02)


@pytest.mark.parametrize(("windows", "sides"), [((LOWER, PEAK), 8), ((UPPER, PEAK, LOWER), 12)])
def test_scatter_from_two_or_three_windows_is_left_out_of_the_slices(windows, sides):
    def frame(angle, window, _):
        level = {LOWER: 8, UPPER: 2, PEAK: sides}[windows[window - 1]]
        return level + view(angle) * 3 * (window == 2)

    dataset = spect(frame=frame, windows=windows)
    assert scintra.reconstruct(dataset).sum() > 8000
    volume = scintra.reconstruct(dataset, scatter=True, iterations=10)
    assert volume.sum() == pytest.approx(6000, rel=0.03)
    assert volume.min() >= 0


@pytest.mark.parametrize(
    ("windows", "shares", "main"),
    [
        (((92, 126), PEAK), (1.1, 1), 2),  # a wide scatter window
        ((PEAK, (120, 126)), (1, 0.3), 1),  # a narrow one, with more counts per keV
        (((150, 184), (63, 77)), (0.2, 1), 2),  # Tl-201
        (((102, 124), (187, 229)), (2, 1), 2),  # Lu-177
    ],
)
def test_the_default_window_is_the_main_photopeak(windows, shares, main):
    dataset = spect(arc=180, frame=lambda a, w, _: view(a) * shares[w - 1], windows=windows)
    assert np.array_equal(scintra.reconstruct(dataset), scintra.reconstruct(dataset, window=main))
    other = scintra.reconstruct(dataset, window=3 - main)
    assert other.sum() == pytest.approx(2000 * shares[2 - main], rel=0.03)


def test_thinned_and_denoised_results_are_reconstructed_in_counts():
    random = np.random.default_rng(0)
    dataset = spect(arc=180, frame=lambda angle, *_: random.poisson(view(angle) + 5))
    full = scintra.reconstruct(dataset).sum()
    for recipe in ({}, {"denoise": {"method": "hanning", "steps_per_count": 100}}):
        result = results(dataset, **recipe)[-1]
        assert ("RealWorldValueMappingSequence" in result) == bool(recipe)
        assert scintra.reconstruct(result).sum() == pytest.approx(full / 2, rel=0.05)


def test_a_compressed_scan_gives_the_same_slices_and_is_left_as_it_was():
    dataset = spect(arc=180)
    expected = scintra.reconstruct(dataset)
    dataset.compress(uid.RLELossless)
    dataset = dcmread(BytesIO(before := as_bytes(dataset)))
    assert np.array_equal(scintra.reconstruct(dataset), expected)
    assert as_bytes(dataset) == before


def whole(dataset):
    return dataset


@pytest.mark.parametrize(
    ("part", "attributes", "reason"),
    [
        (head, {"CollimatorType": "FANB"}, "fan-beam"),
        (head, {"CollimatorType": "CONE"}, "cone-beam"),
        (head, {"CollimatorType": "PINH"}, "pinhole"),
        (head, {"CollimatorType": "", "FocalDistance": 400}, "focusing"),
        (head, {"GantryDetectorTilt": 15}, "tilted"),
        (head, {"ZoomCenter": [20, 0]}, "Zoom Center"),
        (head, {"CenterOfRotationOffset": 500}, "Center of Rotation"),
        (head, {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}, "view from 90 degrees"),
        (head, {"ImageOrientationPatient": [0, 0, 1, 1, 0, 0]}, "on their side"),
        (lambda dataset: head(dataset, 2), {"StartAngle": ...}, "Start Angle.* head 2"),
        (rotation, {"AngularStep": 0}, "Angular Step"),
        (rotation, {"AngularStep": 3}, "gap of 48 degrees"),
        (rotation, {"RotationDirection": ...}, "Rotation Direction"),
        (whole, {"RotationInformationSequence": ...}, "Rotation Information"),
        (whole, {"AngularViewVector": [1, 2]}, "Angular View Vector"),
        (whole, {"AngularViewVector": [1] * 30}, "view 1 twice"),
        (whole, {"DetectorVector": ...}, "Detector Vector"),
        (whole, {"EnergyWindowVector": [1] * 29 + [2]}, "missing frames"),
        (whole, {"ImageType": ["DERIVED", "PRIMARY", "RECON TOMO"]}, "reconstructed slices"),
        (whole, {"ImageType": ["ORIGINAL", "PRIMARY", "DYNAMIC"]}, "planar"),
        (whole, {"SOPClassUID": uid.CTImageStorage}, "not an NM emission scan"),
        (whole, {"RescaleIntercept": -5}, "rescaled"),
        (whole, {"PixelData": ...}, "no pixel data"),
    ],
)
def test_a_scan_that_cannot_be_reconstructed_is_refused_by_name(part, attributes, reason):
    dataset = spect((0, 90), 90)
    changed(part(dataset), **attributes)
    with pytest.raises(RefusedError, match=reason):
        scintra.reconstruct(dataset)


def test_wrong_arguments_and_too_many_voxels_are_refused(monkeypatch):
    dataset = spect(arc=180)
    for name, values in {
        "window": (0, 2, 1.0, "1"),
        "gate": (0, 2),
        "iterations": (0, 1001, 2.5, True, None),
        "subsets": (0, 31),
        "scatter": (True, "no"),
        "filter_mm": (-1, 101, float("nan"), "5"),
    }.items():
        for value in values:
            with pytest.raises(RefusedError, match=name):
                scintra.reconstruct(dataset, **{name: value})
    with pytest.raises(RefusedError, match="Pixel Spacing"):
        scintra.reconstruct(changed(dataset, PixelSpacing=...), filter_mm=8)
    monkeypatch.setattr(limits, "VOXELS", 1000)
    with pytest.raises(RefusedError, match="12 x 25 x 25 voxels"):
        scintra.reconstruct(dataset)
    with pytest.raises(RefusedError, match="2 to 1024 columns"):
        osem.osem(np.ones((1, 1, 1025), np.float32), Geometry(np.zeros(1)), 1, 1)


def test_the_real_heart_is_on_the_left_and_in_front():
    volume = scintra.reconstruct(dcmread(real_file("raw/cardiac-tomo.dcm")), filter_mm=12)
    chest = volume[20:45]
    _, row, column = np.unravel_index(chest.argmax(), chest.shape)
    assert row < 30
    assert column > 38


def test_the_real_liver_is_on_the_right_in_the_208_kev_window():
    dataset = dcmread(real_file("raw/lu177-tomo-6-windows.dcm"))
    volume = scintra.reconstruct(dataset, iterations=1)
    assert volume.shape == (128, 128, 128)
    assert volume.sum() == pytest.approx(1_387_855 / 60, rel=0.02)
    assert volume[98:106, :, 40:60].sum() > 1.5 * volume[98:106, :, 72:92].sum()
    corrected = scintra.reconstruct(dataset, iterations=1, scatter=True)
    assert 0.4 < corrected.sum() / volume.sum() < 0.8
