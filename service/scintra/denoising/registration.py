"""For both LLMMSE filters: register a neighbouring frame, and measure how well it fits."""

import numpy as np

from scintra.denoising import Motion, block_matching, pel_recursive
from scintra.denoising.clip import Frames, smoothed
from scintra.denoising.kuan import kuan, local_mean
from scintra.system.jit import kernel

_COMPARISON_WINDOW = 7  # the side of the square over which two frames are compared
_REGION_SIGMA = 2.5


def prefiltered(counts: Frames, dose: float) -> Frames:
    """A frame to estimate motion on: spatially filtered, with its noise variance stabilised."""
    guide: Frames = 2 * np.sqrt(np.maximum(smoothed(kuan(counts), 1), 0) / dose)
    return guide


def motion_between(frame: Frames, other: Frames, estimator: Motion) -> Frames:
    if estimator == "none":
        return np.zeros((2, *frame.shape), np.float32)
    estimate = block_matching.estimate if estimator == "blocks" else pel_recursive.estimate
    return estimate(frame, other)


@kernel
def warped(images: Frames, field: Frames, outside: float) -> Frames:
    """Take each pixel from where `field` points: the nearest one, so that counts stay Poisson."""
    _, rows, columns = images.shape
    result = np.full(images.shape, outside, np.float32)
    for row in range(rows):
        for column in range(columns):
            y, x = row + 0.5 + field[0, row, column], column + 0.5 + field[1, row, column]
            if 0 <= y < rows and 0 <= x < columns:
                for index in range(len(images)):
                    result[index, row, column] = images[index, int(y), int(x)]
    return result


def excess_variance(rate: Frames, other: Frames, noise: Frames) -> Frames:
    """The variance of the difference between two frames, beyond the expected `noise`.

    Arriving tracer is not motion, so no vector can register it. It appears as a shift in the local
    mean. A wrong vector appears in the mean square.
    """
    difference, noise = rate - other, local_mean(noise, _COMPARISON_WINDOW)
    shift = local_mean(difference, _COMPARISON_WINDOW) ** 2 - 3 * noise / _COMPARISON_WINDOW**2
    scatter = local_mean(difference**2, _COMPARISON_WINDOW) - (1 + 3.5 / _COMPARISON_WINDOW) * noise
    result: Frames = np.maximum(np.maximum(shift, scatter), 0)
    return result


def with_regional_counts(estimate: Frames, counts: Frames) -> Frames:
    """Restore changes too small to detect locally, so that time-activity curves stay correct."""
    return estimate + smoothed(counts - estimate, _REGION_SIGMA)
