"""How an index at fewer counts agrees with the index at full counts. This is our own derivation.

Replicates of one scan share that scan's noise, so their variance s² is too small. A real scan at
their level has s² + v, where v is the variance of a full scan. Replicates at half the counts give
v: for them s² = v. A real scan at the level and a separate full scan then differ with the variance
s² + 2 v, and 95% of those differences are within the limits of agreement. This is exact for a sum
of counts, and approximate for the indices.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from scintra.evidence.scores.estimate import Estimate
from scintra.evidence.scores.lesions import Floats

# If more replicates than this give no value, the rest say nothing about the limit on that side.
MOST_UNDEFINED = 0.025
_REPLICATES_TO_TELL = 120  # with this many, a share of MOST_UNDEFINED would hardly go unseen
# A peak or a crossing depends on one scan's noise in ways that its replicates don't show. This
# allowance was chosen on generated scans, so that the intervals hold 95%.
_ROUGHNESS_FACTOR = 6

_UNKNOWN = Estimate(None, None, None)


@dataclass(frozen=True)
class FullScan:
    value: float
    variance: float  # between real scans
    roughness: float  # the variance to allow because the index is not linear in the counts

    @classmethod
    def of(cls, value: float, halves: Floats, other_halves: Floats) -> FullScan:
        """From the index on many random halves of the counts, and on what each half leaves."""
        both = np.isfinite(halves + other_halves)
        if both.sum() < 2 or np.isnan(value):
            return cls(value, np.nan, np.nan)
        variance = float(np.concatenate([halves[both], other_halves[both]]).var(ddof=1))
        # For a linear index, the mean of the two halves is exactly the full scan's value.
        remainder = (halves + other_halves)[both] / 2 - value
        return cls(value, variance, _ROUGHNESS_FACTOR * float(np.mean(remainder**2)))

    def roughness_at(self, fraction: float) -> float:
        """Below half the counts it grows, as the noise does."""
        return float(self.roughness * max(1 / fraction - 1, 1) ** 0.5)


@dataclass(frozen=True)
class Agreement:
    bias: Estimate = _UNKNOWN
    limits: tuple[float, float] | tuple[None, None] = (None, None)
    sd: float | None = None  # between real scans at this level
    difference_sd: float | None = None  # of a real scan at this level, less a separate full scan
    undefined: float = 0  # the share of the replicates that gave no value

    def as_columns(self) -> dict[str, float | None]:
        return self.bias.as_columns("bias") | {
            "lower_limit": self.limits[0],
            "upper_limit": self.limits[1],
            "sd": self.sd,
            "difference_sd": self.difference_sd,
            "undefined": self.undefined,
        }


def of_replicates(full: FullScan, values: Floats, fraction: float) -> Agreement:
    """`values` are the index on replicates that were not denoised."""
    if not _is_defined(full, values):
        return Agreement(undefined=_undefined(values))
    found = values[np.isfinite(values)]
    error = found.var(ddof=1) / len(found) + full.roughness_at(fraction)
    return _agreement(full, values, found.mean() - full.value, error)


def of_denoised(
    full: FullScan, values: Floats, before: Floats, many: Floats, fraction: float
) -> Agreement:
    """`before` has the same replicates as `values`, not denoised; `many` has more of those."""
    changes = values - before
    # Where the index is often lost without denoising, a few replicates can keep it by chance.
    is_safe = _is_defined(full, many) or len(values) >= _REPLICATES_TO_TELL
    if not (is_safe and _is_defined(full, values)):
        return Agreement(undefined=_undefined(values))
    if not (_is_defined(full, changes) and _is_defined(full, many)):
        error = np.nanvar(values, ddof=1) / len(values) + full.variance
        return _agreement(full, values, np.nanmean(values) - full.value, error)
    # What a denoiser changes also depends on this scan's own noise, which all replicates share.
    shared = fraction / (1 - fraction)
    error = np.nanvar(changes, ddof=1) * (1 / len(changes) + shared)
    error += np.nanvar(many, ddof=1) / len(many) + full.roughness_at(fraction)
    return _agreement(full, values, np.nanmean(changes) + np.nanmean(many) - full.value, error)


def of_cohort(biases: Sequence[float], difference_sds: Sequence[float]) -> Agreement:
    """For a new patient like these. It needs two patients, each with a bias and a noise."""
    count, mean, between = len(biases), float(np.mean(biases)), float(np.var(biases, ddof=1))
    noise = float(np.mean(np.square(difference_sds)))
    margin = float(stats.t.ppf(0.975, count - 1) * np.sqrt(between / count))
    variance = noise + between * (1 + 1 / count)
    # Satterthwaite's degrees of freedom, since both parts are estimated from few scans.
    doubt = (2 * between**2 + np.var(np.square(difference_sds), ddof=1)) / (count - 1)
    freedom = max(2 * variance**2 / doubt, count - 1) if doubt else np.inf
    reach = float(stats.t.ppf(0.975, freedom) * np.sqrt(variance))
    return Agreement(
        Estimate(mean, mean - margin, mean + margin),
        (mean - reach, mean + reach),
        difference_sd=(noise + between) ** 0.5,
    )


def _undefined(values: Floats) -> float:
    return float(np.isnan(values).mean())


def _is_defined(full: FullScan, values: Floats) -> bool:
    return bool(np.isfinite(full.variance)) and _undefined(values) <= MOST_UNDEFINED


def _agreement(full: FullScan, values: Floats, bias: float, bias_variance: float) -> Agreement:
    found, bias = values[np.isfinite(values)], float(bias)
    factor, spread = float(stats.t.ppf(0.975, len(found) - 1)), float(found.var(ddof=1))
    margin, difference = factor * float(bias_variance) ** 0.5, spread + 2 * full.variance
    reach = factor * (difference + float(bias_variance)) ** 0.5
    return Agreement(
        Estimate(bias, bias - margin, bias + margin),
        (bias - reach, bias + reach),
        (spread + full.variance) ** 0.5,
        difference**0.5,
        _undefined(values),
    )
