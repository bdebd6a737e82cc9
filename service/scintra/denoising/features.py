"""The networks' input. Training and inference must use the same, so both import it from here."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from scintra.denoising.clip import Frames


class Features(NamedTuple):
    """A network maps `channels` to a correction, and the estimate is base + unit * correction."""

    channels: Frames  # (frames, 3, rows, columns)
    base: Frames
    unit: Frames


def features(counts: Frames) -> Features:
    """Detail at two scales in units of the local noise, and the local level."""
    base = gaussian_filter(counts, 1.5, axes=(1, 2), truncate=3)
    wide = gaussian_filter(base, 3.5, axes=(1, 2), truncate=2.5)
    level = (base + wide) / 2 + 0.1
    unit = np.sqrt(level)
    channels = [(counts - base) / unit, 3 * (base - wide) / unit, np.log(level) / 2 - 0.5]
    return Features(np.stack(channels, axis=1), base, unit)
