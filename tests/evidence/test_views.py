"""The panels that a person sees of a scan, and lesions inserted into its counts."""

import numpy as np
import pytest

from scintra.cli.view_options import ViewOptions
from scintra.config.recipe import Denoise
from scintra.errors import RefusedError, UsageError
from scintra.evidence.views.insertion import random_place
from scintra.evidence.views.settings import HeartAxes
from scintra.evidence.views.view import Lesion
from scintra.phantoms.datasets import nm_object
from scintra.phantoms.studies import PhantomStudy
from scintra.pipeline.denoise import stored_pixels
from scintra.thinning.draws import thin
from tests.support.objects import changed, item, with_pixels
from tests.support.spect_scans import SHAPE, VOXEL_MM, cylinder, spect_of, view


def planar(means):
    """`means` is (windows, heads)."""
    expected = np.array(means, float)[..., None, None] * np.ones((48, 48))
    return nm_object(PhantomStudy("STATIC", "Test", "HDP", 4, expected, 1000))


def peak(values):
    return np.unravel_index(values.argmax(), values.shape)


def test_the_photopeaks_anterior_view_stands_before_its_posterior_one():
    dataset = planar([[20, 40], [5, 10]])
    for head, name in zip(
        dataset.DetectorInformationSequence, ["L dorsal R", "Doe ANT"], strict=True
    ):
        head.ViewCodeSequence = [item(CodeMeaning=name)]
    for window, means in ((None, [40, 20]), (2, [10, 5])):
        shown = view(dataset, window=window)
        panels = shown.panels(shown.counts)
        assert [(p.name, p.kind, p.pixel_mm) for p in panels] == [
            ("Anterior", "still", (4, 4)),
            ("Posterior", "still", (4, 4)),
        ]
        assert [p.frames.mean() for p in panels] == pytest.approx(means, rel=0.03)
    with pytest.raises(RefusedError, match=r"no energy window 3; choose from \[1, 2\]"):
        view(dataset, window=3)
    with pytest.raises(RefusedError, match="frame 3 is in energy window 2, and not in 1"):
        view(dataset, window=1, frame=3)


@pytest.mark.parametrize("contrast", [1.5, -0.6])
def test_a_planar_lesion_has_its_contrast_and_poisson_noise(contrast):
    shown, rng = view(planar([[40, 40]])), np.random.default_rng(0)
    lesion = Lesion((1, 20, 30), 24, contrast)
    drawn = np.array(
        [shown.insert(rng.poisson(20, shown.counts.shape), lesion, 0.5, rng) for _ in range(300)]
    )
    centre, half_height = drawn[:, 1, 20, 30], drawn[:, 1, 20, 33]
    assert centre.mean() == pytest.approx(20 * (1 + contrast), rel=0.06)
    assert half_height.mean() == pytest.approx(20 * (1 + contrast / 2), rel=0.06)
    near = drawn[:, 1, 18:23, 28:33]
    assert (near.var(0) / near.mean(0)).mean() == pytest.approx(1, abs=0.06)
    assert drawn[:, 0, 20, 30].mean() == pytest.approx(20, rel=0.06)
    assert shown.marks(lesion.place) == [(1, None, 20, 30)]


@pytest.mark.parametrize("feet_at_top", [False, True])
def test_the_planes_show_a_marker_on_the_side_that_their_labels_name(feet_at_top):
    volume = cylinder()
    volume[4, 9, 23] = 400  # toward the head, the front and the left
    dataset = spect_of(volume)
    if feet_at_top:
        dataset = with_pixels(dataset, dataset.pixel_array[:, ::-1])
        dataset.DetectorInformationSequence[0].ImageOrientationPatient = [-1, 0, 0, 0, 0, 1]
    shown = view(dataset)
    *planes, mip = shown.panels(shown.counts)
    assert shown.centre == (4, 9, 23)
    for plane in planes:
        frame, row, column = peak(plane.frames)
        _, rows, columns = plane.frames.shape
        sides = {plane.sides[int(column > columns / 2)], plane.sides[2 + int(row > rows / 2)]}
        assert frame == plane.start
        assert sides < {"head", "anterior", "left"}
    assert peak(mip.frames[0]) == (4, 23)  # from the front, the patient's left is on the right
    assert peak(mip.frames[3]) == (4, 9)  # from the left, the front is on the left


@pytest.mark.parametrize("contrast", [6, -1])
def test_a_lesion_in_spect_appears_where_its_marks_are(contrast):
    shown, place = view(spect_of(cylinder(40)), filter_mm=0), (15, 20, 10)
    counts = shown.insert(shown.counts, Lesion(place, 32, contrast), 1, np.random.default_rng(0))
    before, after = shown.panels(shown.counts), shown.panels(counts)
    for mark in shown.marks(place):
        change = after[mark.panel].frames - before[mark.panel].frames
        if mark.panel < 3:
            assert np.allclose(peak(change * contrast), mark[1:], atol=1)
            at_mark = change[tuple(map(round, mark[1:]))]
            assert at_mark == pytest.approx(40 * contrast, rel=0.25)
        elif contrast > 0:
            assert np.allclose(peak(change[mark.frame]), mark[2:], atol=1)


def test_a_heart_is_found_beside_a_hotter_organ_and_turned_to_its_axes():
    # On the volume's axes, which run toward the feet, the back and the left.
    apex = np.array([0.5, -0.866 * 0.766, 0.866 * 0.643])  # 40 degrees left, and 30 down
    lateral = np.array([0, 0.643, 0.766])
    anterior = np.array([-0.866, -0.5 * 0.766, 0.5 * 0.643])
    offsets = (np.moveaxis(np.indices(SHAPE), 0, -1) - (9, 14, 19)) * VOXEL_MM
    x, y, z = offsets @ lateral, offsets @ anterior, offsets @ apex
    wall = np.exp(-(((np.sqrt(x**2 + y**2 + (z / 1.45) ** 2) - 28) / 7) ** 2) / 2) * (z > -25)
    volume = cylinder(1) + 30 * wall * np.exp((x + y) / 90)  # hotter lateral and anterior walls
    volume[18:23, 12:20, 6:14] = 80
    shown = view(spect_of(volume), heart_axes=HeartAxes(40, 30))
    assert np.allclose(shown.centre, (9, 14, 19), atol=1)
    for plane in shown.panels(shown.counts)[:3]:
        image, middle = plane.frames[plane.start], plane.start
        across, down = image[middle, middle - 7 :], image[middle - 7 :, middle]
        rays = (across[:6], across[9:15], down[:6], down[9:15])
        walls = dict(zip(plane.sides, (ray.max() for ray in rays), strict=True))
        for hot, cold in (("lateral", "septal"), ("anterior", "inferior"), ("apex", "base")):
            if hot in walls:
                assert walls[hot] > 1.3 * walls[cold], plane.name
    allowed = shown.lesion_places(20, cold=True)
    places = [random_place(allowed, np.random.default_rng(n)) for n in range(5)]
    assert min(wall[place] for place in places) > 0.3


def test_gated_spect_is_denoised_as_it_is_stored_and_shows_each_plane_beating():
    shown = view(spect_of(cylinder(), gates=2))
    stored = stored_pixels(shown.scan, Denoise(method="auto"))
    assert np.array_equal(shown.denoise(shown.counts, "auto"), stored)
    panels = shown.panels(shown.counts)
    assert [(p.name, len(p.frames)) for p in panels[4:]] == [
        (f"{name}, gated", 2) for name in ("Transverse", "Coronal", "Sagittal")
    ]
    assert panels[4].frames.mean() == pytest.approx(panels[0].frames[panels[0].start].mean(), 0.05)


def test_every_other_view_gives_slices_of_the_same_size_place_and_level():
    volume = cylinder()
    volume[4, 9, 23] = 400
    whole = view(spect_of(volume))
    fewer = whole.with_view_step(2)
    assert fewer.frames == list(range(0, 30, 2))
    assert fewer.iterations * fewer.subsets == 40
    for one, other in zip(whole.panels(whole.counts), fewer.panels(fewer.counts), strict=True):
        assert one.frames.shape == other.frames.shape
        assert peak(one.frames[one.start]) == peak(other.frames[other.start])
    assert fewer.reconstruct(fewer.counts).sum() == pytest.approx(volume.sum(), rel=0.02)
    assert fewer.denoise(thin(fewer.counts, 0.5), "gaussian").shape == fewer.counts.shape
    with pytest.raises(RefusedError, match="gap of 36 degrees"):
        whole.with_view_step(6)


def test_spect_without_slices_is_shown_as_projections_with_the_reason():
    dataset = spect_of(cylinder(), gates=2)
    dataset.DetectorInformationSequence[0].CollimatorType = "FANB"
    shown = view(dataset)
    assert "fan-beam" in shown.why_no_slices
    (panel,) = shown.panels(shown.counts)
    assert (panel.name, panel.kind) == ("Projections", "cine")
    assert np.array_equal(panel.frames, shown.counts[:30] + shown.counts[30:])
    fewer = shown.with_view_step(2)
    assert np.array_equal(fewer.panels(fewer.counts)[0].frames, panel.frames[::2])
    assert "Pixel Spacing" in view(changed(spect_of(cylinder()), PixelSpacing=None)).why_no_slices


def typed(**options):
    return ViewOptions(**options).settings()


@pytest.mark.parametrize("text", ["42.5,-20", " 42.5, -20 ", "42,5; -20", "42.5° -20°"])
def test_heart_axes_are_read_as_people_type_them(text):
    assert typed(heart_axes=text).heart_axes == (42.5, -20)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("heart_axes", text) for text in ("45", "42,5,20", "45,95", "nan,0", "")),
        *(("centre", text) for text in ("1,2", "1,2,-3", "1,2,3.5", "a,b,c")),
        ("filter_mm", float("nan")),
    ],
)
def test_a_wrong_option_is_named(option, value):
    with pytest.raises(UsageError, match=option.replace("_", "-")):
        typed(**{option: value})
