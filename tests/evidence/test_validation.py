import numpy as np
import pytest
from scipy.stats import binom

import scintra
from scintra.evidence.scores import validation
from scintra.evidence.scores.validation import Flood, is_commissioned, validate

RNG = np.random.default_rng


@pytest.fixture(scope="module")
def floods():
    return validation.generated_floods(0)[1::3]


def failures(checks, method=validation.SCINTRA):
    return {check.statistic for check in checks if check.method == method and not check.passed}


def test_scintra_passes_and_the_wrong_methods_fail_as_in_the_paper(floods):
    checks = validate(floods)
    assert is_commissioned(checks)
    at_ten = {(c.method[-1], c.statistic): c.deviation for c in checks if round(c.level) == 10}
    assert at_ten["A", "mean"] == pytest.approx(5, abs=0.3)
    assert at_ten["B", "standard deviation"] == pytest.approx(22.5, abs=0.7)
    assert "mean" not in failures(checks, "wrong method B")


@pytest.mark.parametrize("fraction", [0.495, 0.505])
def test_a_bias_of_one_percent_fails(floods, fraction):
    checks = validate(floods, halver=lambda counts, seed: scintra.thin(counts, fraction, seed=seed))
    assert not is_commissioned(checks)
    assert "mean" in failures(checks)


@pytest.mark.parametrize(
    "uniforms",
    [
        lambda shape, seed: RNG(7).random(shape),
        lambda shape, seed: RNG(seed).random(shape[1:]),
        lambda shape, seed: np.resize(RNG(seed).random(40_000), shape),
        lambda shape, seed: np.where(
            RNG(seed + 9).random(shape) < 0.05, np.roll(u := RNG(seed).random(shape), 1, -1), u
        ),
    ],
    ids=[
        "ignores the seed",
        "same for both heads",
        "short period",
        "sometimes copies its neighbour",
    ],
)
def test_correlated_draws_fail_though_each_is_binomial(uniforms):
    def halver(counts, seed):
        return binom.ppf(uniforms(counts.shape, seed), counts, 0.5).astype(int)

    checks = validate([Flood(RNG(99).poisson(4, (2, 200, 200)))], halver=halver)
    assert not is_commissioned(checks)
    assert "independence" in failures(checks)


@pytest.mark.long
def test_a_correct_method_rarely_fails_validation():
    def numpy_half(counts, seed):
        return RNG([seed, 5]).binomial(counts, 0.5)

    floods = (
        [Flood(RNG(n).poisson(level, (1, 70, 70))) for level in (0.2, 700)] for n in range(200)
    )
    failed = [failures(validate(each, n, numpy_half)) for n, each in enumerate(floods)]
    assert sum(map(bool, failed)) <= 2


def test_a_camera_that_is_not_uniform_passes_but_one_that_smooths_does_not():
    y, x = np.ogrid[-1:1:256j, -1:1:256j]
    rate = ((np.hypot(x, y) < 0.9) * (1 + 0.1 * np.sin(9 * x)))[None]
    pairs = [(RNG(0).poisson(2 * level * rate), RNG(1).poisson(level * rate)) for level in (2, 300)]
    assert is_commissioned(validate([validation.acquired_flood(*pair) for pair in pairs]))
    full, half = pairs[0]
    checks = validate([validation.acquired_flood(full, (half + np.roll(half, 1, -1) + 1) // 2)])
    assert "standard deviation" in failures(checks, validation.CAMERA)
