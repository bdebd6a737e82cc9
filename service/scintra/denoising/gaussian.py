"""A baseline: the Gaussian whose width gives the least estimated squared error."""

import numpy as np

from scintra.denoising.clip import Clip, Frames, in_parts, smoothed

WIDTHS = tuple(0.4 * 1.2**step for step in range(16))  # sigma, in pixels
_FRAMES_TRIED = 8


def denoise(clip: Clip) -> Frames:
    tried = clip.part(np.arange(0, len(clip), -(-len(clip) // _FRAMES_TRIED))).counts
    best, least = WIDTHS[0], np.inf
    for sigma in WIDTHS:
        if (risk := _risk(tried, sigma)) > least:
            break
        best, least = sigma, risk
    return in_parts(clip, lambda part: smoothed(part.counts, best))


def _risk(counts: Frames, sigma: float) -> float:
    """For a linear filter of Poisson counts, the expected squared error, up to a constant."""
    impulse = np.zeros((41, 41), np.float32)
    impulse[20, 20] = 1
    own_weight = smoothed(impulse, sigma)[20, 20]
    misfit = np.square(smoothed(counts, sigma) - counts).sum(dtype=np.float64)
    return float(misfit + 2 * own_weight * counts.sum(dtype=np.float64))
