from functools import partial

import numpy as np
import pytest
from scipy.ndimage import median_filter

import scintra
from scintra.denoising.kuan import kuan
from scintra.evidence.scores.lesions import contrast_kept, spot_grid
from scintra.phantoms.measurements import ejection_fraction, renogram
from scintra.phantoms.studies import study_of
from tests.support.moving_scene import moving_scene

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
def test_auto_keeps_the_contrast_of_hot_and_cold_lesions(sigma, background, snr, min_contrast):
    hot = spot_grid(snr, sigma, background, 16)
    for spots in (hot, -hot) if hot.max() <= background else (hot,):
        assert contrast_kept(scintra.denoise, spots, background) >= min_contrast


@pytest.mark.long
@pytest.mark.parametrize("method", TEMPORAL)
def test_a_renogram_keeps_its_peak(method):
    truth = study_of("DYNAMIC").frames[:30] / 2
    curve = np.mean([renogram(scintra.denoise(RNG(n).poisson(truth), method)) for n in range(8)], 0)
    assert curve.max() == pytest.approx(renogram(truth).max(), rel=0.03)
    assert abs(curve.argmax() - renogram(truth).argmax()) <= 1


@pytest.mark.parametrize("method", TEMPORAL)
@pytest.mark.parametrize("fraction", [1, 0.25])
def test_a_gated_study_keeps_its_ejection_fraction(method, fraction):
    truth = study_of("GATED").frames * fraction
    estimates = [scintra.denoise(RNG(n).poisson(truth), method, cyclic=True) for n in range(6)]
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
@pytest.mark.parametrize("level", [2, 8, 30])
def test_auto_leaves_no_isolated_noisy_pixels_on_a_flood(frames, level):
    flood = scintra.denoise(RNG(0).poisson(level, (frames, 1200 // frames, 400)))
    specks = abs(flood - median_filter(flood, 3, axes=(1, 2)))[:, 4:-4, 4:-4]
    assert specks.max() < np.sqrt(level)
