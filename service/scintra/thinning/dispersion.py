"""Measure whether pixels scatter as raw counts do.

For a 2 x 2 block of Poisson counts a, b / c, d, the statistic (a - b - c + d)^2 / (a + b + c + d)
is close to chi-squared with one degree of freedom. Levels and slopes cancel in it, so the noise
is all that it sees of most images.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scintra.system.jit import kernel
from scintra.thinning.counts import Counts, flat_words

_CHI_SQUARED_MEDIAN = 0.454936
_LEAST_COUNTS = 8
_LEAST_BLOCKS = 200
_ENOUGH_BLOCKS = 3000


@dataclass(frozen=True)
class Dispersion:
    """Variance over mean, by the scaled median: 1 for raw counts."""

    overall: float
    # Anatomy adds to the statistic in proportion to the counts, so it shows least in dim blocks.
    dim_half: float


def dispersion(frames: Counts) -> Dispersion | None:
    """The dispersion of (frames, rows, columns) counts; None if too few blocks hold counts."""
    words = flat_words(frames).reshape(frames.shape)
    stride = (frames.size // (16 * _ENOUGH_BLOCKS)) | 1
    totals, statistics = _blocks(words, stride)
    while len(totals) < _ENOUGH_BLOCKS and stride > 1:
        stride = (stride // 4) | 1
        totals, statistics = _blocks(words, stride)
    if len(totals) < _LEAST_BLOCKS:
        return None
    return Dispersion(
        overall=_median(statistics) / _CHI_SQUARED_MEDIAN,
        dim_half=_median(statistics[totals <= _median(totals)]) / _CHI_SQUARED_MEDIAN,
    )


def common_divisor(counts: Counts) -> int:
    """A factor of every value, or 1 if too few pixels hold counts for that to mean anything."""
    return _common_divisor(flat_words(counts))


def _median(values: NDArray[np.float64]) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


@kernel
def _blocks(frames: Counts, stride: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The total and the statistic of each block with enough counts, in every `stride`-th row."""
    pairs, across = frames.shape[1] // 2, frames.shape[2] // 2
    visited = range(0, len(frames) * pairs, stride)
    totals, statistics = np.empty(len(visited) * across), np.empty(len(visited) * across)
    found = 0
    for pair in visited:
        frame, row = pair // pairs, 2 * (pair % pairs)
        upper, lower = frames[frame, row], frames[frame, row + 1]
        for block in range(across):
            rising = float(upper[2 * block]) + float(lower[2 * block + 1])
            falling = float(upper[2 * block + 1]) + float(lower[2 * block])
            if rising + falling >= _LEAST_COUNTS:
                totals[found] = rising + falling
                statistics[found] = (rising - falling) ** 2 / (rising + falling)
                found += 1
    return totals[:found], statistics[:found]


@kernel
def _common_divisor(words: Counts) -> int:
    divisor = occupied = 0
    for value in words:
        if value:
            occupied += 1
            divisor = math.gcd(divisor, int(np.int64(value)))
            if divisor == 1:
                break
    return divisor if occupied >= 50 else 1
