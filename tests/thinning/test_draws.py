import hashlib
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, strategies
from hypothesis.extra import numpy as arrays
from scipy import stats

import scintra
from scintra.thinning.alias_tables import HIGH_BITS, LOW_BITS, high_table, low_table

SAMPLES = 200_000


def binomial_p_value(draws, n, p):
    """The chi-squared p-value against Binomial(n, p), in bins of about equal probability."""
    edges = np.unique(stats.binom.ppf(np.linspace(0.0005, 0.9995, 60), n, p))
    edges = edges[edges < n] if edges[0] < n else np.array([n - 1])
    expected = np.diff(stats.binom.cdf(edges, n, p), prepend=0, append=1) * draws.size
    found = np.bincount(np.searchsorted(edges, draws.ravel()), minlength=len(expected))
    return stats.chisquare(found, expected).pvalue


def assert_uncorrelated(one, other):
    assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 4.5 / np.sqrt(one.size)


@pytest.mark.parametrize("p", [0.01, 0.1, 0.25, 0.5, 0.9, 0.99])
@pytest.mark.parametrize("n", [1, 2, 7, 40, 255, 256, 257, 1000, 4096, 30_000, 65_535])
def test_draws_fit_the_binomial(n, p):
    assert binomial_p_value(scintra.thin(np.full(SAMPLES, n, np.uint16), p), n, p) > 1e-4


@pytest.mark.parametrize("n", [65_536, 1_000_003, 2**40])
def test_counts_beyond_sixteen_bits_fit_too(n):
    assert binomial_p_value(scintra.thin(np.full(50_000, n), 0.3), n, 0.3) > 1e-4


def test_the_goodness_of_fit_test_detects_a_one_percent_bias():
    assert binomial_p_value(scintra.thin(np.full(SAMPLES, 40), 0.505), 40, 0.5) < 1e-9


@pytest.mark.parametrize("p", [1e-6, 0.01, 1 / 3, 0.5, 0.99])
def test_every_table_row_holds_the_exact_probabilities(p):
    for table, bits, step in ((low_table(p), LOW_BITS, 1), (high_table(p, 256), HIGH_BITS, 256)):
        width = 1 << bits
        for row, entries in enumerate(table.entries.reshape(-1, width)):
            stays = (entries >> np.uint64(bits)) / 2.0 ** (64 - bits)
            moved = np.bincount((entries % width).astype(int), 1 - stays, width)
            exact = stats.binom.pmf(np.arange(width) + int(table.first[row]), row * step, p)
            assert np.abs((stays + moved) / width - exact).max() < 1e-12


@pytest.mark.parametrize("n", [3, 700])
def test_draws_are_independent_across_pixels_frames_and_seeds(n):
    counts = np.full((4, 256, 256), n)
    kept = scintra.thin(counts, 0.5)
    for lag in (1, 2, 255, 256, 257, 65_536):
        assert_uncorrelated(kept.ravel()[lag:], kept.ravel()[:-lag])
    for one, other in combinations([scintra.thin(counts, 0.5, seed=s) for s in range(-1, 4)], 2):
        assert_uncorrelated(one, other)


def test_two_scans_share_no_noise_even_with_one_seed():
    one = np.full(SAMPLES, 50)
    other = np.append(one[1:], 51)
    assert_uncorrelated(scintra.thin(one, 0.5), scintra.thin(other, 0.5))


def test_thinning_twice_equals_thinning_by_the_product_of_the_fractions():
    assert (
        binomial_p_value(scintra.thin(scintra.thin(np.full(SAMPLES, 30), 0.5), 0.5), 30, 0.25)
        > 1e-4
    )


def test_draws_stay_as_they_were_released():
    kept = scintra.thin(np.arange(65_536), 0.37, seed=5).astype("<u2")
    assert hashlib.sha256(kept.tobytes()).hexdigest()[:16] == "3c472aabac26340a"


@given(
    arrays.arrays(
        arrays.integer_dtypes() | arrays.unsigned_integer_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0),
    ),
    strategies.floats(0, 1),
)
def test_any_integer_array_keeps_its_shape_and_type_and_gains_no_count(values, fraction):
    counts = np.asarray(np.maximum(values, 0), values.dtype)
    before = counts.copy()
    kept = scintra.thin(counts, fraction)
    assert (kept.shape, kept.dtype) == (counts.shape, counts.dtype)
    assert ((kept >= 0) & (kept <= counts)).all()
    assert (counts == before).all()


def test_draws_depend_on_values_and_not_on_their_type_or_layout():
    counts = np.random.default_rng(0).poisson(300, (40, 50))
    for same_values in (counts.astype(">u2"), counts.astype(np.int16), np.asfortranarray(counts)):
        assert (scintra.thin(same_values, 0.3) == scintra.thin(counts, 0.3)).all()


def test_each_frame_can_have_its_own_fraction():
    fractions = [0.1, 0.5, 0.5, 0.9]
    kept = scintra.thin(np.full((4, 300, 300), 20), fractions)
    assert (
        min(binomial_p_value(frame, 20, p) for frame, p in zip(kept, fractions, strict=True)) > 1e-4
    )
    assert_uncorrelated(kept[1], kept[2])


def test_independent_draws_are_uncorrelated():
    assert_uncorrelated(*scintra.thin_several(np.full(SAMPLES, 40), [0.5, 0.25]))


def test_nested_draws_are_subsets():
    more, fewer = scintra.thin_several(np.full(SAMPLES, 40), [0.6, 0.2], draw="nested")
    assert (fewer <= more).all()
    assert (
        min(
            binomial_p_value(more, 40, 0.6),
            binomial_p_value(fewer, 40, 0.2),
            binomial_p_value(more - fewer, 40, 0.4),
        )
        > 1e-4
    )


def test_split_parts_add_up_and_are_independent_poisson_scans():
    counts = np.random.default_rng(1).poisson(20, SAMPLES)
    parts = list(scintra.thin_several(counts, [0.7, 0.2, 0.1], draw="split"))
    assert (sum(parts) == counts).all()
    assert [part.var() for part in parts] == pytest.approx([14, 4, 2], rel=0.02)
    for one, other in combinations(parts, 2):
        assert_uncorrelated(one, other)


@pytest.mark.parametrize(
    ("counts", "fraction", "cause"),
    [
        ([1.0], 0.5, "integers"),
        ([True], 0.5, "integers"),
        ([-1], 0.5, "negative"),
        ([1], 50, "from 0 to 1"),
        ([1], float("nan"), "from 0 to 1"),
        ([[1], [2]], [0.5] * 3, "one for each frame"),
    ],
)
def test_bad_input_is_refused_with_the_cause(counts, fraction, cause):
    with pytest.raises(ValueError, match=cause):
        scintra.thin(counts, fraction)


@pytest.mark.parametrize("fraction", ["50%", 50, float("nan")])
def test_a_fraction_that_is_not_a_number_from_0_to_1_is_refused(fraction):
    with pytest.raises(scintra.RefusedError, match=f"from 0 to 1.*got {fraction}"):
        scintra.thin([4], fraction)
