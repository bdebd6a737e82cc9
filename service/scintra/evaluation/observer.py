"""A channelised Hotelling observer, for a round lesion at a known place."""

import numpy as np
from scipy import special, stats

from scintra.evaluation.estimate import Estimate
from scintra.evaluation.lesions import Floats
from scintra.evaluation.readers import exact_share

_CHANNELS = 6


def channel_outputs(patches: Floats, sigma: float) -> Floats:
    """Laguerre-Gauss channels (Gallas and Barrett 2003), matched to a lesion of this width."""
    size = patches.shape[-1]
    y, x = np.ogrid[:size, :size]
    radial = ((y - size // 2) ** 2 + (x - size // 2) ** 2) / (1.5 * sigma**2)
    channels = [np.exp(-radial / 2) * special.eval_laguerre(n, radial) for n in range(_CHANNELS)]
    return np.tensordot(patches, np.array(channels), ((-2, -1), (1, 2)))


def roc_area(present: Floats, absent: Floats) -> Estimate:
    """From (places, channels) outputs, with and without a lesion at each place.

    An observer that learns from few places does too well on those, and about as much too badly on
    others. So it learns on each half in turn, and is tried on all.
    The interval is DeLong's for paired cases, on the logit scale.
    """
    by_place = np.zeros(len(present))
    for half in (slice(0, None, 2), slice(1, None, 2)):
        scatter = np.cov(present[half].T) + np.cov(absent[half].T)
        template = np.linalg.pinv(scatter) @ (present[half] - absent[half]).mean(0)
        hits, misses = present @ template, absent @ template
        # A place is not set against itself, since its two images may share their noise.
        wins = _below(hits, misses) + _below(-misses, -hits) - 1 - np.sign(hits - misses)
        by_place += wins / (len(wins) - 1) / 2
    area, places = float(by_place.mean() / 2), len(by_place)
    if area in (0, 1):
        return Estimate(area, *exact_share(int(area * places), places)[1:])
    margin = stats.t.ppf(0.975, places - 2) * stats.sem(by_place) / (area * (1 - area))
    return Estimate(
        area, *special.expit(special.logit(area) + np.array([-margin, margin])).tolist()
    )


def _below(scores: Floats, others: Floats) -> Floats:
    """For each score, how many of the others are lower. A tie counts as a half."""
    ordered = np.sort(others)
    return (np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, "right")) / 2
