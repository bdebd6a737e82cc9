"""A baseline: the Gaussian whose width gives the least estimated squared error."""

import numpy as np

from scintra.denoising.clip import Clip, Frames, in_parts, smoothed

WIDTHS = tuple(0.4 * 1.2**step for step in range(16))  # sigma, in pixels
_SAMPLE_FRAMES = 8


def denoise(clip: Clip) -> Frames:
    sample = clip.part(np.arange(0, len(clip), -(-len(clip) // _SAMPLE_FRAMES))).counts
    best_sigma, lowest_risk = WIDTHS[0], np.inf
    for sigma in WIDTHS:
        if (risk := _risk(sample, sigma)) > lowest_risk:
            break
        best_sigma, lowest_risk = sigma, risk
    return in_parts(clip, lambda part: smoothed(part.counts, best_sigma))


def _risk(counts: Frames, sigma: float) -> float:
    """For a linear filter of Poisson counts, the expected squared error, up to a constant."""
    impulse = np.zeros((41, 41), np.float32)
    impulse[20, 20] = 1
    centre_weight = smoothed(impulse, sigma)[20, 20]
    squared_residual = np.square(smoothed(counts, sigma) - counts).sum(dtype=np.float64)
    return float(squared_residual + 2 * centre_weight * counts.sum(dtype=np.float64))
