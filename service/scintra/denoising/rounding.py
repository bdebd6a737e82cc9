"""Round to integers so that counts stay where they were.

Plain rounding would erase a faint background, and error diffusion carries it to the frame's edge.
Here values are rounded one binary digit at a time, in pairs of which one goes up and the other
down. Each pixel has one partner in reading order and another along a Hilbert curve, so sums hold
along both. Chance decides which goes up, so no place gains or loses over many frames.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scintra.denoising.clip import Frames
from scintra.system.jit import kernel
from scintra.thinning.counts import Counts

Integers = NDArray[np.int64]

_DIGITS = 6  # binary digits after the point


def round_counts(
    frames: Frames, scale: int, highest: int, dtype: np.dtype[np.integer[Any]]
) -> Counts:
    """`frames` times `scale`, as integers up to `highest`.

    Each frame keeps its total, and each row and each square of the curve to about two steps.
    """
    curve = _hilbert_order(frames.shape[1], frames.shape[2])
    stored = np.empty(frames.shape, dtype)
    for index, frame in enumerate(frames):
        values = _rounded(frame.reshape(-1), float(scale), highest, curve, index)
        stored[index] = values.reshape(frame.shape)
    return stored


@lru_cache(maxsize=4)
def _hilbert_order(rows: int, columns: int) -> Integers:
    """The pixels' indexes, in the order in which the curve passes through them."""
    y, x = np.divmod(np.arange(rows * columns), columns)
    distance = np.zeros(rows * columns, np.int64)
    for level in reversed(range((max(rows, columns) - 1).bit_length())):
        right, lower = x >> level & 1, y >> level & 1
        distance = 4 * distance + (3 * right ^ lower)
        # The curve is mirrored in the two upper quarters.
        x, y = np.where(lower, x, y ^ -right), np.where(lower, y, x ^ -right)
    return np.argsort(distance)


@kernel
def _rounded(frame: Frames, scale: float, highest: int, curve: Integers, seed: int) -> Integers:
    values = _fixed_point(frame, scale, highest, _chance(seed, 0, 0))
    reading_order = np.arange(len(frame))
    in_row, on_curve = np.empty_like(curve), np.empty_like(curve)
    for digit in range(_DIGITS):
        _pair_odd_values(values, curve, on_curve)
        for start in _pair_odd_values(values, reading_order, in_row):
            if values[start] & 1:
                step = 1 if _chance(seed, digit + 1, start) < 0.5 else -1
                _make_ring_even(values, start, step, in_row, on_curve)
        values >>= 1
    return values


@kernel
def _fixed_point(frame: Frames, scale: float, highest: int, carried: float) -> Integers:
    """Values in units of the last binary digit. They add up to a whole number of steps."""
    total = 0.0
    for value in frame:
        total += value
    whole = int(np.floor(total * scale + 0.5)) << _DIGITS
    factor = whole / total if whole else 0.0
    values, left = np.empty(len(frame), np.int64), whole
    for at in range(len(frame)):
        carried += frame[at] * factor
        values[at] = min(int(carried), highest << _DIGITS, left)
        carried -= values[at]
        left -= values[at]
    # What the last pixels had no room for goes to the nearest that have.
    for at in range(len(frame) - 1, -1, -1):
        if not left:
            break
        taken = min(left, (highest << _DIGITS) - values[at])
        values[at] += taken
        left -= taken
    return values


@kernel
def _pair_odd_values(values: Integers, order: Integers, partners: Integers) -> Integers:
    """Pair them as they come in `order`, and give their indexes. Their number is always even."""
    odd, count = np.empty(len(values) + 1, np.int64), 0
    for at in order:
        odd[count] = at
        count += values[at] & 1
    for index in range(count):
        partners[odd[index]] = odd[index ^ 1]
    return odd[:count]


@kernel
def _make_ring_even(
    values: Integers, at: int, step: int, in_row: Integers, on_curve: Integers
) -> None:
    """Going to each kind of partner in turn leads back to the start."""
    while values[at] & 1:
        values[at] += step
        values[in_row[at]] -= step
        at = on_curve[in_row[at]]


@kernel
def _chance(seed: int, digit: int, place: int) -> float:
    """A number from 0 to 1 that is the same on every machine: SplitMix64's mixing function."""
    bits = np.uint64((seed << 40) + (digit << 36) + place + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(bits >> np.uint64(11)) / 2.0**53
