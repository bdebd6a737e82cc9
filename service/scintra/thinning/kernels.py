"""The compiled draws. A pixel's random 64-bit word depends only on a key and the pixel's index."""

import math

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from scintra.system.jit import kernel
from scintra.thinning.alias_tables import HIGH_BITS, LOW_BITS

_BLOCK = 256
_SPARSE = 160  # with at most this many pixels that have counts, it pays to find them first
_GOLDEN_RATIO = uint64(0x9E3779B97F4A7C15)


@kernel
def random_word(key: uint64, index: uint64) -> uint64:
    """Output `index` of SplitMix64 (Steele, Lea and Flood 2014) seeded with `key`."""
    z = key + index * _GOLDEN_RATIO
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))


@kernel
def _look_up(entries: NDArray[uint64], bits: int, row: uint64, word: uint64) -> uint64:
    mask = uint64((1 << bits) - 1)
    column = word & mask
    entry: uint64 = entries[(row << uint64(bits)) | column]
    return column if (word | mask) < entry else entry & mask


@kernel
def draw_small(
    counts: NDArray[np.uint16],
    kept: NDArray[np.uint16],
    keys: NDArray[uint64],
    low: NDArray[uint64],
    high: NDArray[uint64],
    high_first: NDArray[uint64],
) -> None:
    """Fill `kept` with a binomial draw for each count, at the p that the tables were made for."""
    # Separate simple loops over a short block let the compiler use vector instructions.
    words, places = np.empty(_BLOCK, uint64), np.empty(_BLOCK, np.uint16)
    low_key, high_key = keys[0], keys[1]
    for start in range(0, len(counts), _BLOCK):
        block, out = counts[start : start + _BLOCK], kept[start : start + _BLOCK]
        size = len(block)
        bits_used = occupied = np.uint16(0)
        for i in range(size):
            bits_used = np.uint16(bits_used | block[i])
            occupied = np.uint16(occupied + (block[i] != 0))
            out[i] = 0
        if not occupied:
            continue
        if occupied <= _SPARSE and bits_used <= 255:
            found = uint64(0)
            for i in range(size):  # without a branch, which the processor could not predict
                places[found] = i
                found += uint64(block[i] != 0)
            for i in range(occupied):
                words[i] = random_word(low_key, uint64(start) + places[i])
            for i in range(occupied):
                place = places[i]
                out[place] = _look_up(low, LOW_BITS, uint64(block[place]), words[i])
            continue
        for i in range(size):
            words[i] = random_word(low_key, uint64(start + i))
        for i in range(size):
            out[i] = _look_up(low, LOW_BITS, uint64(block[i] & 255), words[i])
        if bits_used > 255:
            for i in range(size):
                words[i] = random_word(high_key, uint64(start + i))
            for i in range(size):
                row = uint64(block[i] >> 8)
                out[i] += high_first[row] + _look_up(high, HIGH_BITS, row, words[i])


@kernel
def draw_large(counts: NDArray[uint64], p: float, key: uint64) -> NDArray[uint64]:
    """Binomial draws for counts too large for a table (Devroye 1986, X.4.3).

    Give each count a uniform number, as the paper does. Their median follows a beta distribution,
    and comparing it with p decides half of the counts at once.
    """
    kept = np.zeros(len(counts), uint64)
    stream = np.empty(2, uint64)
    for i in range(len(counts)):
        stream[0], stream[1] = random_word(key, uint64(i)), 0
        n, q = counts[i], p
        while n:
            rank = n // uint64(2) + uint64(1)
            below = _gamma(float(rank), stream)
            median = below / (below + _gamma(float(n - rank) + 1, stream))
            if median < q:
                kept[i] += rank
                n, q = n - rank, (q - median) / (1 - median)
            else:
                n, q = rank - uint64(1), q / median
    return kept


@kernel
def _uniform(stream: NDArray[uint64]) -> float:
    stream[1] += uint64(1)
    return (float(random_word(stream[0], stream[1]) >> uint64(12)) + 0.5) * 2.0**-52


@kernel
def _gamma(shape: float, stream: NDArray[uint64]) -> float:
    """A gamma variate for shape >= 1, by rejection (Marsaglia and Tsang 2000)."""
    d = shape - 1 / 3
    while True:
        x = math.sqrt(-2 * math.log(_uniform(stream))) * math.cos(2 * math.pi * _uniform(stream))
        t = x / math.sqrt(9 * d)
        if t > -1:
            cube_minus_one = t * (3 + t * (3 + t))  # (1 + t)**3 - 1, without cancellation
            if math.log(_uniform(stream)) < x * x / 2 + d * (3 * math.log1p(t) - cube_minus_one):
                return d * (1 + cube_minus_one)
