"""White and Lawson's validation (2015): do half-count floods have the statistics that they should?

Thinning a flood of mean m, variance v and third moment t by p, with q = 1 - p, should give the mean
p m, the variance p^2 v + p q m and the third moment p^3 t + 3 p^2 q v + p q (q - p) m. On a Poisson
flood these are the paper's factors of 2 and sqrt(2). They also hold where a camera is not uniform.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft, stats

from scintra.errors import RefusedError
from scintra.evidence.scores.lesions import Floats
from scintra.thinning.counts import Counts
from scintra.thinning.draws import thin

Halver = Callable[[Counts, int], Counts]  # takes the counts and a seed; returns half of the counts

STATISTICS = ("mean", "standard deviation", "skewness")
SCINTRA, CAMERA = "Scintra", "the camera"
CONFIDENCE = 0.999  # the probability that a correct method passes all of its checks

_LEVELS = (0.2, 0.5, 1.5, 4, 10, 30, 100, 300, 700)
_FLOOD_SHAPE = (2, 345, 345)  # heads, rows, columns: the paper's 238,000 pixels
_BATCHES, _MIN_PIXELS = 50, 2000


@dataclass(frozen=True)
class Flood:
    full: Counts
    half: Counts | None = None  # as the camera acquired it


@dataclass(frozen=True)
class Check:
    method: str
    statistic: str
    level: float  # mean counts per pixel in the full-count flood
    deviation: float  # percent; for independence, the largest correlation in standard errors
    limit: float

    @property
    def passed(self) -> bool:
        return abs(self.deviation) <= self.limit


def scintra_half(counts: Counts, seed: int) -> Counts:
    return thin(counts, 0.5, seed=seed)


def redraw_then_halve(counts: Counts, seed: int) -> Counts:
    return (np.random.default_rng([seed, 1]).poisson(counts) + 1) // 2


def halve_then_redraw(counts: Counts, seed: int) -> Counts:
    return np.random.default_rng([seed, 2]).poisson(counts / 2)


WRONG_METHODS = {"wrong method A": redraw_then_halve, "wrong method B": halve_then_redraw}


def generated_floods(seed: int) -> list[Flood]:
    rng = np.random.default_rng([seed, 0])
    return [Flood(rng.poisson(level, _FLOOD_SHAPE)) for level in _LEVELS]


def acquired_flood(full: Counts, half: Counts) -> Flood:
    """Crop both floods to the central 70% of the field of view, which fits inside a round one."""
    if full.shape != half.shape:
        raise RefusedError(
            "the two floods differ in matrix size or number of frames; use a matching pair"
        )
    if not 0.4 < (share := int(half.sum()) / max(int(full.sum()), 1)) < 0.6:
        raise RefusedError(
            f"the half-count flood has {share:.0%} of the full one's counts, and must have "
            "between 40% and 60%; check the files given as --full and --half"
        )
    middle = [slice(None)]
    for profile in (full.sum((0, 2)), full.sum((0, 1))):
        first, *_, last = np.flatnonzero(profile > np.percentile(profile, 90) / 2).repeat(2)
        margin = round(0.15 * (last - first))
        middle.append(slice(first + margin, last + 1 - margin))
    if full[*middle].size < _MIN_PIXELS:
        raise RefusedError(
            f"the centre of the flood has fewer than {_MIN_PIXELS:,} pixels; use a larger matrix"
        )
    return Flood(full[*middle].astype(np.int64), half[*middle].astype(np.int64))


def validate(floods: Sequence[Flood], seed: int = 0, halver: Halver = scintra_half) -> list[Check]:
    alpha = (1 - CONFIDENCE) / (len(floods) * (len(STATISTICS) + 1))
    checks: list[Check] = []
    for flood in floods:
        for name, method in {SCINTRA: halver, **WRONG_METHODS}.items():
            checks += _moment_checks(name, flood.full, method(flood.full, seed), 0.5, alpha)
        checks.append(
            _independence(flood.full, [halver(flood.full, seed + n) for n in (0, 1)], alpha)
        )
        if flood.half is not None:
            # This makes the expected mean exact, so the check of the mean is skipped.
            share = flood.half.sum() / flood.full.sum()
            checks += list(_moment_checks(CAMERA, flood.full, flood.half, share, alpha))[1:]
    return checks


def verdicts(checks: Sequence[Check]) -> dict[str, bool]:
    """Whether each method passed all of its checks."""
    methods = dict.fromkeys(check.method for check in checks)
    return {name: all(c.passed for c in checks if c.method == name) for name in methods}


def is_commissioned(checks: Sequence[Check]) -> bool:
    """Whether every wrong method failed, and every other method passed."""
    return all(passed != (name in WRONG_METHODS) for name, passed in verdicts(checks).items())


def _moment_checks(
    name: str, full: Counts, half: Counts, p: float, alpha: float
) -> Iterator[Check]:
    full_values, half_values = full.ravel().astype(np.float64), half.ravel().astype(np.float64)
    observed, expected = _observed_and_expected(full_values, half_values, p)
    # The sampling error is read from the scatter between batches of pixels.
    batches = (
        values[: len(values) - len(values) % _BATCHES].reshape(-1, _BATCHES)
        for values in (full_values, half_values)
    )
    errors = stats.sem(
        np.subtract(*_observed_and_expected(next(batches), next(batches), p)), axis=1
    )
    limits = stats.t.isf(alpha / 2, _BATCHES - 1) * errors
    scales = expected[0], expected[1], expected[0] ** -0.5
    for row in zip(STATISTICS, observed - expected, limits, scales, strict=True):
        statistic, deviation, limit, scale = row
        yield Check(
            name,
            statistic,
            float(full_values.mean()),
            *(float(100 * value / scale) for value in (deviation, limit)),
        )


def _observed_and_expected(full: Floats, half: Floats, p: float) -> tuple[Floats, Floats]:
    def moments(values: Floats) -> tuple[Floats, Floats, Floats]:
        squares = (centred := values - values.mean(0)) ** 2
        return values.mean(0), squares.mean(0), (squares * centred).mean(0)

    def statistics(mean: Floats, variance: Floats, third: Floats) -> Floats:
        return np.array([mean, variance**0.5, third / np.maximum(variance, 1e-12) ** 1.5])

    (m, v, t), q = moments(full), 1 - p
    third = p**3 * t + 3 * p**2 * q * v + p * q * (q - p) * m
    return statistics(*moments(half)), statistics(p * m, p**2 * v + p * q * m, third)


def _independence(full: Counts, halves: list[Counts], alpha: float) -> Check:
    """Draws must not correlate at any offset: between pixels, between heads or between seeds."""
    residuals = (np.array(halves) - full / 2) / np.sqrt(np.maximum(full, 1) / 4)

    def autocorrelation(values: Floats) -> Floats:
        sums: Floats = fft.irfftn(abs(fft.rfftn(values)) ** 2, values.shape)
        return sums

    variance = autocorrelation(residuals**2)
    # An offset of 0, or of half an axis, is its own opposite, so it counts each pair twice.
    variance[np.ix_(*([0, n // 2][: 2 - n % 2] for n in variance.shape))] *= 2
    scores = (autocorrelation(residuals) / np.sqrt(np.maximum(variance, 1))).ravel()[1:]
    # Every offset is listed twice, once in each direction, so this limit is two-sided.
    limit = float(stats.norm.isf(alpha / len(scores)))
    return Check(SCINTRA, "independence", float(full.mean()), float(abs(scores).max()), limit)
