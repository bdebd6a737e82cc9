"""A channelised Hotelling observer, for a round lesion at a known place."""

import numpy as np
from scipy import special, stats

from scintra.evaluation.lesions import Floats

_CHANNELS = 6


def channel_outputs(patches: Floats, sigma: float) -> Floats:
    """Laguerre-Gauss channels (Gallas and Barrett 2003), matched to a lesion of this width."""
    size = patches.shape[-1]
    y, x = np.ogrid[:size, :size]
    radial = ((y - size // 2) ** 2 + (x - size // 2) ** 2) / (1.5 * sigma**2)
    channels = [np.exp(-radial / 2) * special.eval_laguerre(n, radial) for n in range(_CHANNELS)]
    return np.tensordot(patches, np.array(channels), ((-2, -1), (1, 2)))


def roc_area(present: Floats, absent: Floats) -> float:
    """From (cases, channels) outputs. It learns on half of the cases and is tried on the rest."""
    areas = []
    for learn, test in ((0, 1), (1, 0)):
        scatter = np.cov(present[learn::2].T) + np.cov(absent[learn::2].T)
        template = np.linalg.pinv(scatter) @ (present[learn::2].mean(0) - absent[learn::2].mean(0))
        hits, misses = present[test::2] @ template, absent[test::2] @ template
        areas.append(stats.mannwhitneyu(hits, misses).statistic / (len(hits) * len(misses)))
    return float(np.mean(areas))
