from functools import partial

import numpy as np
import pytest
from scipy.ndimage import median_filter

import scintra
from scintra.denoising.clip import Clip, smoothed
from scintra.denoising.kuan import kuan
from scintra.denoising.rounding import round_counts
from scintra.denoising.stored import stored_clip
from scintra.evidence.scores.lesions import contrast_kept, spot_grid
from scintra.phantoms.measurements import ejection_fraction, renogram
from scintra.phantoms.studies import study_of
from scintra.reconstruction.osem import osem
from scintra.reconstruction.projector import Geometry, project
from tests.support.efficiency import efficiencies, stored
from tests.support.moving_scene import moving_scene
from tests.support.tools import long

RNG = np.random.default_rng
TEMPORAL = ["auto", "llmmse", "llmmse-recursive"]


def error(estimate, truth):
    return np.square(estimate - truth).sum()


@pytest.mark.parametrize(
    ("sigma", "background"),
    [(2, 4)]
    + [pytest.param(*each, marks=pytest.mark.long) for each in ((1.5, 4), (2, 1), (3, 30), (4, 4))],
)
@pytest.mark.parametrize(("snr", "min_contrast"), [(4, 0.7), (6, 0.8), (10, 0.85)])
@pytest.mark.long
def test_auto_keeps_the_contrast_of_hot_and_cold_lesions(sigma, background, snr, min_contrast):
    hot = spot_grid(snr, sigma, background, 16)
    for spots in (hot, -hot) if hot.max() <= background else (hot,):
        assert contrast_kept(scintra.denoise, spots, background) >= min_contrast


@pytest.mark.long
@pytest.mark.parametrize(("sigma", "background", "snr"), [(1.5, 1, 3), (2, 4, 2)])
def test_the_stored_pixels_keep_faint_lesions_detectable(sigma, background, snr):
    assert efficiencies([stored], sigma, background, snr)[0] >= 0.85


@pytest.mark.parametrize("level", [0.3, 4])
def test_rounding_adds_little_noise_at_the_width_of_a_lesion(level):
    frame = level * np.exp(smoothed(RNG(0).normal(size=(1, 128, 128)).astype(np.float32), 2))
    added = round_counts(frame, 1, 65535, np.dtype("u2")) - frame
    # Independent errors would keep 1 / (4 pi sigma^2) of their variance.
    assert smoothed(added, 1.5).var() < 0.06 * added.var() / (4 * np.pi * 1.5**2)


def test_a_small_lesion_keeps_its_counts_in_slices_from_stored_views():
    geometry = Geometry(np.arange(0.0, 360, 6))
    z, y, x = np.ogrid[:24, -24:24, -24:24]
    body = np.broadcast_to(np.hypot(y, x) < 20, (24, 48, 48)) * np.float32(0.1)
    squared = np.min([(z - 5 - 7 * n) ** 2 + (y - 7 * n) ** 2 + x**2 for n in range(3)], 0)
    counts = RNG(0).poisson(project(body, geometry))
    added = RNG(1).poisson(project(0.4 * np.exp(-squared / 4.5, dtype=np.float32), geometry))

    def recovered(treat):
        without, with_lesions = (
            osem(treat(views).astype(np.float32), geometry, 4, 10)
            for views in (counts, counts + added)
        )
        return (with_lesions - without)[squared <= 5].sum()

    def denoised(views):
        return stored_clip(Clip(views, np.ones(60), cyclic=True, views=True), "auto")

    assert recovered(denoised) >= 0.75 * recovered(np.asarray)


@pytest.mark.long
@pytest.mark.parametrize(("method", "views"), [*((m, False) for m in TEMPORAL), ("auto", True)])
def test_a_renogram_keeps_its_peak(method, views):
    truth = study_of("DYNAMIC").frames[:30] / 2
    curve = np.mean(
        [renogram(scintra.denoise(RNG(n).poisson(truth), method, views=views)) for n in range(8)], 0
    )
    assert curve.max() == pytest.approx(renogram(truth).max(), rel=0.03)
    assert abs(curve.argmax() - renogram(truth).argmax()) <= 1


@pytest.mark.parametrize(("method", "views"), [*((m, False) for m in TEMPORAL), ("auto", True)])
@pytest.mark.parametrize("fraction", [0.25, *long([1])])
def test_a_gated_study_keeps_its_ejection_fraction(method, fraction, views):
    truth = study_of("GATED").frames * fraction
    estimates = [
        scintra.denoise(RNG(n).poisson(truth), method, cyclic=True, views=views) for n in range(6)
    ]
    assert np.mean(list(map(ejection_fraction, estimates))) == pytest.approx(
        ejection_fraction(truth), abs=2
    )


@pytest.mark.parametrize("motion", ["blocks", "pel-recursive"])
@pytest.mark.parametrize(("method", "factor"), [("llmmse", 2), ("llmmse-recursive", 1.7)])
def test_motion_compensation_gives_less_error_than_kuans_filter(method, factor, motion):
    truth = moving_scene(frames=12)
    counts = RNG(0).poisson(truth)
    with_motion = error(scintra.denoise(counts, method, motion=motion), truth)
    assert factor * with_motion < error(kuan(counts.astype(np.float32)), truth)
    assert with_motion < 0.8 * error(scintra.denoise(counts, method, motion="none"), truth)


@pytest.mark.parametrize("method", ["llmmse", "llmmse-recursive"])
def test_a_low_dose_frame_is_improved_by_its_high_dose_neighbours(method):
    levels, doses = moving_scene(100, 9), np.array([1, 0.1] * 4 + [1])
    noisy = scintra.simulate_dose(levels, doses, photons_per_level=0.5)
    assert np.var(noisy[1] - levels[1]) == pytest.approx(levels[1].mean() / 0.05, rel=0.1)
    estimate = scintra.denoise(noisy, method, dose=doses, photons_per_level=0.5)
    alone = scintra.denoise(noisy[3], method, dose=0.1, photons_per_level=0.5)
    assert 2 * error(estimate[3], levels[3]) < error(alone, levels[3])


@pytest.mark.parametrize("method", TEMPORAL)
def test_tracer_does_not_arrive_early(method):
    truth = np.full((12, 48, 48), 5.0)
    truth[6:, 16:32, 16:32] = 60
    curve = partial(np.mean, axis=(1, 2))
    found = curve(scintra.denoise(RNG(0).poisson(truth), method)[:, 19:29, 19:29])
    assert found[5] < 7
    assert found[6] > 56


@pytest.mark.parametrize("frames", [1, 12])
@pytest.mark.parametrize("level", [2, *long([8, 30])])
def test_auto_leaves_no_isolated_noisy_pixels_on_a_flood(frames, level):
    flood = scintra.denoise(RNG(0).poisson(level, (frames, 1200 // frames, 400)))
    specks = abs(flood - median_filter(flood, 3, axes=(1, 2)))[:, 4:-4, 4:-4]
    assert specks.max() < np.sqrt(level)
