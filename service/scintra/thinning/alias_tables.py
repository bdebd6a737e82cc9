"""Alias tables (Walker 1977) that turn one random word into one draw from Binomial(n, p).

A 16-bit count is n = 256 * high + low, and a sum of binomials with one p is binomial. So one
table has a row for each `low`, another a row for each `high`, and two look-ups serve any n.

A row has 2**bits columns. An entry holds a threshold in its upper bits and, in its lower `bits`,
the column to take instead when the random word is not under that threshold.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scintra.system.jit import kernel

LOW_BITS = 8
# 4096 columns span 16 standard deviations each way at worst. Less than 1e-56 lies beyond.
HIGH_BITS = 12


class Table(NamedTuple):
    entries: NDArray[np.uint64]  # the rows, end to end
    first: NDArray[np.uint64]  # the outcome that each row's column 0 stands for


@lru_cache(maxsize=64)
def low_table(p: float) -> Table:
    return Table(*_build(p, 256, 1, LOW_BITS))


@lru_cache(maxsize=16)
def high_table(p: float, rows: int) -> Table:
    return Table(*_build(p, rows, 256, HIGH_BITS))


@kernel
def _build(
    p: float, rows: int, step: int, bits: int
) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    width = 1 << bits
    entries = np.empty(rows * width, np.uint64)
    first = np.empty(rows, np.uint64)
    for row in range(rows):
        n = row * step
        mode = min(int((n + 1) * p), n)
        start = max(0, min(mode - width // 2, n + 1 - width))
        first[row] = start
        weights = _weights(n, p, mode, start, width)
        _fill_row(weights, bits, entries[row * width : (row + 1) * width])
    return entries, first


@kernel
def _weights(n: int, p: float, mode: int, start: int, width: int) -> NDArray[np.int64]:
    """The probabilities of outcomes `start` onward, as integers that add up to 2**62."""
    # The ratio of neighbouring terms needs no logarithm, so no maths library can change a draw.
    pmf = np.zeros(width)
    pmf[mode - start] = total = 1.0
    for k in range(mode, min(n, start + width - 1)):
        pmf[k + 1 - start] = pmf[k - start] * ((n - k) * p) / ((k + 1) * (1 - p))
        total += pmf[k + 1 - start]
        if pmf[k + 1 - start] < 2.0**-64:
            break
    for k in range(mode, start, -1):
        pmf[k - 1 - start] = pmf[k - start] * (k * (1 - p)) / ((n - k + 1) * p)
        total += pmf[k - 1 - start]
        if pmf[k - 1 - start] < 2.0**-64:
            break
    weights = np.empty(width, np.int64)
    remainder = 1 << 62
    for column in range(width):
        weights[column] = int(pmf[column] / total * 2.0**62)
        remainder -= weights[column]
    weights[mode - start] += remainder
    return weights


@kernel
def _fill_row(weights: NDArray[np.int64], bits: int, row: NDArray[np.uint64]) -> None:
    """Vose's construction, in integers: fill each light column with weight from a heavy one."""
    width = len(weights)
    share = (1 << 62) // width
    light, heavy = np.empty(width, np.int64), np.empty(width, np.int64)
    light_count = heavy_count = 0
    for column in range(width):
        row[column] = column
        if weights[column] < share:
            light[light_count] = column
            light_count += 1
        else:
            heavy[heavy_count] = column
            heavy_count += 1
    while light_count:
        light_count -= 1
        column, donor = light[light_count], heavy[heavy_count - 1]
        row[column] = (np.uint64(weights[column]) << np.uint64(bits + 2)) | np.uint64(donor)
        weights[donor] -= share - weights[column]
        if weights[donor] < share:
            heavy_count -= 1
            light[light_count] = donor
            light_count += 1
