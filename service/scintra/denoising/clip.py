"""Frames that may be filtered together, and processing of long sequences in bounded memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from scintra.denoising import Motion

Frames = NDArray[np.float32]  # (frames, rows, columns)

_PIXELS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Clip:
    counts: NDArray[Any]  # (frames, rows, columns), in order of time or angle
    doses: NDArray[np.float64]  # each frame's dose or duration, relative to the others
    cyclic: bool = False  # the last frame is the first one's neighbour
    motion: Motion = "blocks"
    views: bool = False  # the frames are the views of a SPECT scan
    photons: Frames | None = None  # for X-ray grey levels: the counts in a level of each frame

    def __len__(self) -> int:
        return len(self.counts)

    def frame(self, index: int) -> Frames:
        return self.part(np.array([index])).counts.reshape(self.counts.shape[1:])

    def part(self, frames: NDArray[np.intp]) -> Clip:
        """A copy of some frames, as float32 counts. A long run is never converted all at once."""
        counts = self.counts[frames].astype(np.float32, copy=False)
        if self.photons is not None:
            counts *= self.photons[frames]
        return replace(self, counts=counts, doses=self.doses[frames], cyclic=False, photons=None)


def in_parts(clip: Clip, denoise: Callable[[Clip], Frames], overlap: int = 0) -> Frames:
    """Denoise a few frames at a time. Each part includes `overlap` more frames on either side."""
    result = np.empty(clip.counts.shape, np.float32)
    step = max(_PIXELS_AT_ONCE // clip.counts[0].size, 2 * overlap, 1)
    for start in range(0, len(clip), step):
        stop = min(start + step, len(clip))
        first, last = start - overlap, stop + overlap
        if not clip.cyclic:
            first, last = max(first, 0), min(last, len(clip))
        denoised = denoise(clip.part(np.arange(first, last) % len(clip)))
        result[start:stop] = denoised[start - first : stop - first]
    return result


def smoothed(frames: Frames, sigma: float) -> Frames:
    """Each frame after a Gaussian filter, which keeps the frame's total."""
    result: Frames = gaussian_filter(frames, sigma, axes=(-2, -1), truncate=3)
    return result
