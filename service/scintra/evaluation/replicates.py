"""The bias and spread of a measurement, as real scans at a fraction of the counts would give it.

A real scan at fraction p has the variance v / p. Replicates of one scan share that scan's noise, v,
and so vary by only v (1 - p) / p. Their variance is therefore divided by 1 - p. This is exact for
sums of counts, and holds to first order for ratios and for denoised images.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import stats

from scintra.evaluation.estimate import Estimate
from scintra.evaluation.gain import Denoiser
from scintra.evaluation.lesions import Floats
from scintra.thinning.counts import Counts
from scintra.thinning.draws import thin

NOT_DENOISED = "none"

Measure = Callable[[Floats], Floats]  # from frames at the full scan's scale, to several figures


class Variation(NamedTuple):
    bias: Estimate
    sd: Estimate  # between real scans at this fraction
    replicate_sd: float | None  # which understates that


def variations(
    counts: Counts,
    measure: Measure,
    fraction: float,
    denoisers: Mapping[str, Denoiser],
    replicates: int,
    seed: int = 0,
) -> dict[str, list[Variation]]:
    """For the thinned scan and for each denoiser: the variation of each of `measure`'s figures."""
    found: dict[str, list[Floats]] = {name: [] for name in (NOT_DENOISED, *denoisers)}
    for replicate in range(replicates):
        part = thin(counts, fraction, seed=seed * replicates + replicate)
        for name, figures in found.items():
            figures.append(
                measure((denoisers[name](part) if name in denoisers else part) / fraction)
            )
    plain, full = np.array(found.pop(NOT_DENOISED)), measure(counts.astype(np.float64))
    result = {NOT_DENOISED: list(_summary(plain, plain - full, 0, fraction))}
    for name, figures in found.items():
        # What a denoiser changes depends on this scan's own noise too, and no replicate shows that.
        values = np.array(figures)
        result[name] = list(_summary(values, values - plain, fraction / (1 - fraction), fraction))
    return result


def _summary(values: Floats, errors: Floats, unseen: float, fraction: float) -> Iterator[Variation]:
    count = len(values)
    with np.errstate(invalid="ignore"):
        seen, bias = values.std(0, ddof=1), errors.mean(0)
        margin = stats.t.ppf(0.975, count - 1) * errors.std(0, ddof=1) * np.sqrt(1 / count + unseen)
    widths = np.sqrt((count - 1) / stats.chi2.ppf([0.975, 0.025], count - 1))
    for s, b, m in zip(seen.tolist(), bias.tolist(), margin.tolist(), strict=True):
        if not np.isfinite([s, b, m]).all():  # a ratio to a region that had no counts
            yield Variation(Estimate(None, None, None), Estimate(None, None, None), None)
            continue
        sd = s / (1 - fraction) ** 0.5
        yield Variation(Estimate(b, b - m, b + m), Estimate(sd, *(sd * widths).tolist()), s)
