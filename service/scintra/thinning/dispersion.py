"""Measure whether pixel values have the variance of raw Poisson counts.

For a 2 x 2 block of Poisson counts a, b / c, d, the statistic (a - b - c + d)^2 / (a + b + c + d)
is close to chi-squared with one degree of freedom. Constant levels and slopes cancel in it, so in
most images it measures only the noise.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scintra.system.jit import kernel
from scintra.thinning.counts import Counts, flat_unsigned

_CHI_SQUARED_MEDIAN = 0.454936
_MIN_COUNTS = 8
_MIN_BLOCKS = 200
_ENOUGH_BLOCKS = 3000


@dataclass(frozen=True, eq=False)
class Dispersion:
    """The variance divided by the mean, estimated from a median. It is about 1 for raw counts.

    At low counts the median moves in steps of up to 15%, so this is for telling processed scans.
    """

    totals: NDArray[np.float64]  # of each block
    statistics: NDArray[np.float64]

    @cached_property
    def overall(self) -> float:
        return _median(self.statistics) / _CHI_SQUARED_MEDIAN

    @property
    def dim_half(self) -> float:
        """The same for the half of the blocks with the fewest counts.

        Anatomy raises the statistic in proportion to the counts, so it affects these blocks least.
        """
        is_dim = self.totals <= _median(self.totals)
        return _median(self.statistics[is_dim]) / _CHI_SQUARED_MEDIAN


def dispersion(frames: Counts) -> Dispersion | None:
    """The dispersion of (frames, rows, columns) counts; None if too few blocks hold counts."""
    values = flat_unsigned(frames).reshape(frames.shape)
    stride = (frames.size // (16 * _ENOUGH_BLOCKS)) | 1
    totals, statistics = _blocks(values, stride)
    while len(totals) < _ENOUGH_BLOCKS and stride > 1:
        stride = (stride // 4) | 1
        totals, statistics = _blocks(values, stride)
    return Dispersion(totals, statistics) if len(totals) >= _MIN_BLOCKS else None


def block_statistics(frames: Counts) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The total and the statistic of every block with enough counts."""
    return _blocks(flat_unsigned(frames).reshape(frames.shape), 1)


def common_divisor(counts: Counts) -> int:
    """The greatest common divisor of the values, or 1 if too few pixels have counts to tell."""
    return _common_divisor(flat_unsigned(counts))


def _median(values: NDArray[np.float64]) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


@kernel
def _blocks(frames: Counts, stride: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The total and the statistic of each block with enough counts, in every `stride`-th row."""
    row_pairs, blocks_per_row = frames.shape[1] // 2, frames.shape[2] // 2
    visited = range(0, len(frames) * row_pairs, stride)
    totals = np.empty(len(visited) * blocks_per_row)
    statistics = np.empty(len(visited) * blocks_per_row)
    found = 0
    for pair in visited:
        frame, row = pair // row_pairs, 2 * (pair % row_pairs)
        upper, lower = frames[frame, row], frames[frame, row + 1]
        for block in range(blocks_per_row):
            diagonal = float(upper[2 * block]) + float(lower[2 * block + 1])
            antidiagonal = float(upper[2 * block + 1]) + float(lower[2 * block])
            if diagonal + antidiagonal >= _MIN_COUNTS:
                totals[found] = diagonal + antidiagonal
                statistics[found] = (diagonal - antidiagonal) ** 2 / (diagonal + antidiagonal)
                found += 1
    return totals[:found], statistics[:found]


@kernel
def _common_divisor(values: Counts) -> int:
    divisor = occupied = 0
    for value in values:
        if value:
            occupied += 1
            divisor = math.gcd(divisor, int(np.int64(value)))
            if divisor == 1:
                break
    return divisor if occupied >= 50 else 1
