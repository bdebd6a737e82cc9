"""Detect saturated pixels. Thinning would hide them by adding realistic noise to them."""

import numpy as np

from scintra.errors import RefusedError
from scintra.thinning.counts import Counts

_TOLERATED_SHARE = 0.01  # of the pixels that hold counts
# From this many counts up, Poisson noise makes neighbouring values about equally common. So if
# the highest value is far more common than the one below it, something cut the higher ones off.
_LOWEST_PLATEAU = 63
_MIN_PLATEAU_PIXELS = 10  # fewer can have the highest value by chance


def check_saturation(frames: Counts, highest_in_frames: Counts, ceiling: int) -> tuple[str, ...]:
    """A note if a few pixels are saturated. Raises RefusedError if many are.

    `ceiling` is the most that a pixel can store. A camera may have stopped at less, as when it
    counted in bytes and exported 16 bits.
    """
    highest = int(highest_in_frames.max())
    if highest < _LOWEST_PLATEAU:  # no camera stops so low, whatever Bits Stored says
        return ()
    saturated = _pixels_at(highest, frames, highest_in_frames)
    if highest < ceiling and (
        saturated < _MIN_PLATEAU_PIXELS
        or saturated < 3 * _pixels_at(highest - 1, frames, highest_in_frames)
    ):
        return ()
    share = saturated / np.count_nonzero(frames)
    if share > _TOLERATED_SHARE:
        raise RefusedError(
            f"it is saturated: {share:.1%} of the pixels that hold counts are stuck at "
            f"{highest:,}, where at most {_TOLERATED_SHARE:.0%} may be. Their true counts are "
            "unknown, and a result would hide that; use a scan that did not overflow, and that has "
            "no text drawn in it"
        )
    pixels = "1 pixel was" if saturated == 1 else f"{saturated:,} pixels were"
    return (f"{pixels} saturated at {highest:,} in the source, so counts there are too low.",)


def _pixels_at(value: int, frames: Counts, highest_in_frames: Counts) -> int:
    reaching = np.flatnonzero(highest_in_frames >= value)
    return sum(int(np.count_nonzero(frames[index] == value)) for index in reaching)
