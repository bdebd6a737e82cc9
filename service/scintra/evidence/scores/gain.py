"""Score a denoiser on a real scan, for which there is no clean image.

Split the counts into a and b, which are independent. With k = p / (1 - p), k b is an unbiased copy
of a's mean, so sum((f - k b)^2) - k^2 sum(b) estimates the squared error of f = denoise(a).
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from scintra.evidence.scores.estimate import Estimate
from scintra.thinning.counts import Counts
from scintra.thinning.draws import thin

Denoiser = Callable[[Counts], NDArray[Any]]

HIGHEST_FRACTION = 0.25  # above this, too few counts remain to serve as the reference

_TILE = 4


def gains(
    counts: Counts,
    denoisers: Mapping[str, Denoiser],
    fraction: float = HIGHEST_FRACTION,
    draws: int = 4,
) -> dict[str, Estimate]:
    """Each denoiser's gain at `fraction` of the counts, all on the same draws.

    Gain is the raw image's squared error over the denoised one's. It is a ratio of pixel errors,
    which any blur raises, and not a factor by which dose can fall.
    """
    k = fraction / (1 - fraction)
    errors = {name: np.zeros(counts.shape) for name in denoisers}
    for seed in range(draws):
        kept = thin(counts, fraction, seed=seed)
        rest = k * (counts - kept)
        for name, denoiser in denoisers.items():
            errors[name] += ((denoiser(kept) - rest) ** 2 - k * rest) / draws
    raw_error = fraction * float(counts.sum())
    return {name: _gain(raw_error, error) for name, error in errors.items()}


def _gain(raw_error: float, errors: NDArray[np.float64]) -> Estimate:
    """All draws share the scan's noise, so the interval comes from the scatter between tiles."""
    rows, columns = errors.shape[-2:]
    tiles = np.add.reduceat(errors.reshape(-1, rows, columns), range(0, rows, _TILE), 1)
    tiles = np.add.reduceat(tiles, range(0, columns, _TILE), 2).ravel()
    # Neighbouring tiles have similar means, so their differences are mostly noise.
    differences = np.diff(tiles, append=0)
    standard_error = float(np.sqrt(np.square(differences).sum() / 2))
    # The Welch-Satterthwaite approximation.
    degrees_of_freedom = 8 * standard_error**4 / max(float((differences**4).sum()), 1e-300)
    margin = float(stats.t.ppf(0.975, max(degrees_of_freedom, 1))) * standard_error
    total = float(tiles.sum())
    value, low, high = (
        raw_error / error if error > 0 else None
        for error in (total, total + margin, total - margin)
    )
    return Estimate(value, low, high)
