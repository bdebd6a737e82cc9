import numpy as np
import pytest
from scipy import stats
from scipy.ndimage import gaussian_filter

from scintra.evidence.scores.gain import gains
from scintra.evidence.scores.lesions import contrast_kept, false_spots, height_for, spot, spot_grid
from scintra.evidence.scores.observer import channel_outputs, roc_area
from scintra.phantoms.studies import study_of

RNG = np.random.default_rng


def blur(counts, sigma=1.8):
    return gaussian_filter(counts.astype(float), sigma, axes=(-2, -1))


def test_an_unfiltered_image_has_a_gain_of_one():
    found = gains(study_of("STATIC").acquire(), {"none": lambda counts: counts})["none"]
    assert found.low < 1 < found.high < 1.1


def test_too_few_counts_give_no_upper_bound():
    assert gains(RNG(0).poisson(0.05, (32, 32)), {"blur": blur})["blur"].high is None


def test_a_gaussian_keeps_the_contrast_that_theory_gives():
    assert contrast_kept(blur, spot_grid(6, 2, 4, 12), 4) == pytest.approx(
        8 / (8 + 1.8**2), abs=0.02
    )


def test_less_smoothing_makes_more_false_spots():
    assert false_spots(lambda x: blur(x, 1.2), 4, 1.1, 1) > 10 * false_spots(blur, 4, 1.1, 1) > 0


def test_the_observer_comes_close_to_the_ideal_one():
    lesion = height_for(1.5, 2, 100) * spot(24, 2)
    outputs = [channel_outputs(RNG(n).poisson(100 + n * lesion, (3000, 24, 24)), 2) for n in (1, 0)]
    assert roc_area(*outputs).value == pytest.approx(stats.norm.cdf(1.5 / 2**0.5), abs=0.015)
