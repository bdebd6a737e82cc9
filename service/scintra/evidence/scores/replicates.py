"""The bias and spread of a measurement, as real scans at a fraction of the counts would give it.

A real scan at fraction p has the variance v / p. Replicates of one scan share that scan's noise, v,
and so vary by only v (1 - p) / p. Their variance is therefore divided by 1 - p. This is exact for
sums of counts, and holds to first order for ratios and for denoised images.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import stats

from scintra.evidence.scores.estimate import Estimate
from scintra.evidence.scores.gain import Denoiser
from scintra.evidence.scores.lesions import Floats
from scintra.thinning.counts import Counts
from scintra.thinning.draws import thin

NOT_DENOISED = "none"

Measure = Callable[[Floats], Floats]  # takes frames scaled to full counts; returns several values


class Variation(NamedTuple):
    bias: Estimate
    sd: Estimate  # between real scans at this fraction
    replicate_sd: float | None  # between replicates of this scan; smaller than `sd`


def variations(
    counts: Counts,
    measure: Measure,
    fraction: float,
    denoisers: Mapping[str, Denoiser],
    replicates: int,
    seed: int = 0,
) -> dict[str, list[Variation]]:
    """The variation of each value that `measure` returns, without denoising and per denoiser."""
    measured: dict[str, list[Floats]] = {name: [] for name in (NOT_DENOISED, *denoisers)}
    for replicate in range(replicates):
        thinned = thin(counts, fraction, seed=seed * replicates + replicate)
        for name, measurements in measured.items():
            measurements.append(
                measure((denoisers[name](thinned) if name in denoisers else thinned) / fraction)
            )
    not_denoised, full = np.array(measured.pop(NOT_DENOISED)), measure(counts.astype(np.float64))
    result = {NOT_DENOISED: list(_summary(not_denoised, not_denoised - full, 0, fraction))}
    for name, measurements in measured.items():
        # A denoiser's bias also depends on this scan's own noise, which all replicates share. The
        # interval is widened to allow for that.
        values = np.array(measurements)
        result[name] = list(
            _summary(values, values - not_denoised, fraction / (1 - fraction), fraction)
        )
    return result


def _summary(
    values: Floats, errors: Floats, shared_variance: float, fraction: float
) -> Iterator[Variation]:
    count = len(values)
    with np.errstate(invalid="ignore"):
        replicate_sds, biases = values.std(0, ddof=1), errors.mean(0)
        margins = (
            stats.t.ppf(0.975, count - 1)
            * errors.std(0, ddof=1)
            * np.sqrt(1 / count + shared_variance)
        )
    sd_interval_factors = np.sqrt((count - 1) / stats.chi2.ppf([0.975, 0.025], count - 1))
    for replicate_sd, bias, margin in zip(
        replicate_sds.tolist(), biases.tolist(), margins.tolist(), strict=True
    ):
        # A ratio to a region without counts is not finite.
        if not np.isfinite([replicate_sd, bias, margin]).all():
            yield Variation(Estimate(None, None, None), Estimate(None, None, None), None)
            continue
        sd = replicate_sd / (1 - fraction) ** 0.5
        yield Variation(
            Estimate(bias, bias - margin, bias + margin),
            Estimate(sd, *(sd * sd_interval_factors).tolist()),
            replicate_sd,
        )
