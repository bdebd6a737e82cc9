"""On scans whose truth is known, 95% of the 95% intervals should contain the true value."""

import numpy as np
import pytest
from scipy import stats
from scipy.ndimage import gaussian_filter

import scintra
from scintra.denoising.clip import smoothed
from scintra.evidence.scores.detectability import InsertedLesions
from scintra.evidence.scores.gain import gains
from scintra.evidence.scores.lesions import spot
from scintra.evidence.scores.reader_statistics import agreement, exact_share
from scintra.evidence.scores.replicates import variations
from scintra.phantoms.studies import study_of

RNG = np.random.default_rng
DENOISERS = {
    "blur": lambda counts: smoothed(counts.astype(np.float32), 1.5),
    "auto": scintra.denoise,
}


def assert_covers(estimates, truth):
    """Coverage must be 95%, within chance. Intervals that are too wide also fail."""
    covered = sum(low <= truth <= (np.inf if high is None else high) for _, low, high in estimates)
    assert stats.binomtest(covered, len(estimates), 0.95).pvalue > 0.001, (covered, len(estimates))


def bone(size):
    return study_of("STATIC").frames[:, 90 : 90 + size, 90 : 90 + size]


@pytest.mark.parametrize("name", ["blur", pytest.param("auto", marks=pytest.mark.long)])
def test_the_interval_of_gain_covers_the_true_gain(name):
    truth, denoiser = bone(96), DENOISERS[name]
    scans = [RNG(n).poisson(truth) for n in range(200)]
    errors = [np.square(denoiser(RNG(n).poisson(truth / 4)) - truth / 4).sum() for n in range(200)]
    found = [gains(scan, {name: denoiser}, draws=2)[name] for scan in scans]
    assert_covers(found, truth.sum() / 4 / np.mean(errors))


@pytest.mark.parametrize(
    ("name", "fraction"),
    [("blur", 0.75), ("blur", 0.1), pytest.param("auto", 0.5, marks=pytest.mark.long)],
)
@pytest.mark.long
def test_the_intervals_of_bias_and_spread_cover_the_true_values(name, fraction):
    truth, denoiser = bone(48), DENOISERS[name]

    def measure(frames):
        spine, beside = frames[0, 10:20, 33:43].sum(), frames[0, 30:40, 5:15].sum()
        return np.array([spine, spine / beside])

    real = [RNG(n).poisson(truth * fraction) for n in range(2000)]
    scans = (RNG([n, 1]).poisson(truth) for n in range(200))
    found = [variations(scan, measure, fraction, {name: denoiser}, 10) for scan in scans]
    plain = np.array([measure(scan / fraction) for scan in real])
    denoised = np.array([measure(denoiser(scan) / fraction) for scan in real])
    for method, values, bias in (
        ("none", plain, [0, 0]),
        (name, denoised, (denoised - plain).mean(0)),
    ):
        for figure in (0, 1):
            assert_covers([each[method][figure].bias for each in found], bias[figure])
            assert_covers([each[method][figure].sd for each in found], values[:, figure].std())
    understated = np.mean([each["none"][0].replicate_sd ** 2 for each in found]) / plain[:, 0].var()
    assert understated == pytest.approx(1 - fraction, rel=0.15)


@pytest.mark.parametrize("anatomy", ["known", pytest.param("unknown", marks=pytest.mark.long)])
@pytest.mark.long
def test_the_interval_of_roc_area_covers_the_true_area(anatomy):
    def lumpy_scan(seed, frames):
        lumps = gaussian_filter(RNG(seed).normal(size=(frames, 144, 144)), (0, 3, 3))
        return RNG([seed, 1]).poisson(12 * np.exp(1.5 * lumps))

    def area(seed, frames):
        lesions = InsertedLesions(lumpy_scan(seed, frames), 2, 0.25, seed)
        found = lesions.roc_areas([0.25], {"none": np.asarray})
        return next(each.roc_area for each in found if each.anatomy == anatomy)

    truth = np.mean([area(seed, 27).value for seed in range(1000, 1010)])
    assert 0.7 < truth < 0.95
    assert_covers([area(seed, 2) for seed in range(300)], truth)


@pytest.mark.parametrize(("level", "contrast"), [(0.8, 2), (5, 0.5), (40, 0.25)])
def test_the_calculated_roc_area_is_that_of_an_observer_on_new_scans(level, contrast):
    shape, rng = spot(12, 2), RNG(0)
    absent, present = (
        (rng.poisson(level / 4 * (1 + c * shape), (4000, 12, 12)) * (shape - shape.mean())).sum(
            (1, 2)
        )
        for c in (0, contrast)
    )
    drawn = stats.mannwhitneyu(present, absent).statistic / 4000**2
    (found,) = InsertedLesions(rng.poisson(level, (8, 96, 96)), 2, contrast).roc_areas([0.25], {})
    assert 0.7 < drawn < 0.95
    assert found.roc_area.value == pytest.approx(drawn, abs=0.015)


def test_shares_and_agreement_match_worked_examples():
    assert exact_share(0, 10) == pytest.approx((0, 0, 1 - 0.025**0.1))
    cases = [["a", "a"]] * 4 + [["b", "b"]] * 4 + [["a", "b"]] * 2
    assert agreement(cases) == pytest.approx((0.8, 0.6))
    assert agreement([["a", "a", "a"]]) == (1, None)


def test_with_known_anatomy_a_quarter_of_the_counts_halves_detectability():
    truth = np.tile(bone(72), (20, 1, 1)) / 3
    found = InsertedLesions(RNG(0).poisson(truth), 2, 0.25).roc_areas([1, 0.25], {})
    full, quarter = (stats.norm.ppf(each.roc_area.value) for each in found)
    assert full / quarter == pytest.approx(2, rel=0.2)
