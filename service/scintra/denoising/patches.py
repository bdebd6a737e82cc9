"""The LLMMSE estimate of each frequency in a group of patches from neighbouring frames.

The signal variance of each frequency comes from a first pass, which keeps only what stands clear
of the noise. The two passes and their weights follow Dabov et al.'s BM3D.

An X-ray image is a sum of layers that move separately, so no single vector fits a pixel. Each patch
is therefore filtered in a group that stays still and, where there is motion, in one that follows
it. The group that fewer frequencies describe gets more weight.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from scintra.denoising.clip import Clip, Frames
from scintra.denoising.faint_lines import faint_lines
from scintra.denoising.noise_spectrum import noise_spectrum
from scintra.denoising.patch_groups import (
    Corners,
    add_back,
    cosines,
    gathered,
    grid,
    transformed,
)
from scintra.denoising.registration import guide_of, motion_between
from scintra.denoising.thin_lines import restore_thin_lines

_FRAMES, _FRAME_STEP = 8, 2  # in a group, and from one group's first frame to the next one's
_FIRST_SIDE, _SECOND_SIDE = 16, 12
_THRESHOLD = 2.9  # standard deviations
_BATCH = 64  # groups, few enough for the CPU's cache


def denoise(clip: Clip) -> Frames:
    if clip.cyclic and len(clip) >= _FRAMES:
        margin = _FRAMES // 2
        return denoise(clip.part(np.arange(-margin, len(clip) + margin) % len(clip)))[
            margin:-margin
        ]
    clip = replace(clip, doses=clip.doses / clip.doses.mean())
    result = np.empty(clip.counts.shape, np.float32)
    _filter(clip, result, _FIRST_SIDE, first_pass=True)
    _filter(clip, result, _SECOND_SIDE, first_pass=False)
    restore_thin_lines(result, clip)
    for index, estimate in enumerate(result):
        estimate += faint_lines(clip.frame(index) - estimate)
    return result


def _filter(clip: Clip, result: Frames, side: int, *, first_pass: bool) -> None:
    """One pass. The second reads the first one's `result`, and replaces it frame by frame."""
    shape, length = result.shape[1:], min(_FRAMES, len(clip))
    side = min(side, *shape)
    middle = clip.part(np.arange(length) + (len(clip) - length) // 2)
    spectrum = noise_spectrum(middle, side)
    taper = np.kaiser(side, 2).astype(np.float32)
    sums = np.zeros((2, length, *shape), np.float32)

    @lru_cache(_FRAMES)
    def field(index: int) -> Frames:
        """From this frame to the next, at every fourth pixel."""
        pair = clip.part(np.arange(index, index + 2))
        guides = map(guide_of, pair.counts, pair.doses.tolist(), [clip.motion] * 2, strict=True)
        return motion_between(*guides)[:, ::4, ::4].copy()

    starts = [*range(0, len(clip) - length, _FRAME_STEP), len(clip) - length]
    for number, (start, following) in enumerate(zip(starts, [*starts[1:], len(clip)], strict=True)):
        part = clip.part(np.arange(start, start + length))
        temporal = _temporal_basis(part.doses.astype(np.float32))
        # Each window has its own grid. With few windows, the grid is finer.
        step = max(side // (2 if len(starts) > 2 else 4), 1)
        offset = (number * step // 2, number // 2 * step // 2)
        fields = [field(index) for index in range(start, start + length - 1)]
        for corners in _groups(grid(shape, side, step, offset), fields, shape, side):
            batch = gathered(part.counts, corners, side)
            pilot = None if first_pass else gathered(result[start : start + length], corners, side)
            batch, weights = _shrunk(
                batch, pilot, part.doses.astype(np.float32), temporal, spectrum
            )
            add_back(batch, corners, weights, taper, sums)
        done = following - start
        result[start:following] = sums[0, :done] / sums[1, :done]
        sums[:, : length - done] = sums[:, done:]
        sums[:, length - done :] = 0


def _groups(
    still: Corners, fields: list[Frames], shape: tuple[int, ...], side: int
) -> Iterator[Corners]:
    """Batches of the groups that stay still, and of those that follow the motion."""
    path, highest = [still.astype(np.float64)], np.array(shape)[:, None] - side
    for field in fields:
        row, column = (path[-1].astype(np.int64) + side // 2) // 4
        path.append((path[-1] + field[:, row, column]).clip(0, highest))
    moving = np.rint(path).astype(np.int64)
    moving = moving[:, :, (moving != still).any((0, 1))]
    groups = np.concatenate([np.tile(still, (len(path), 1, 1)), moving], axis=2)
    for first in range(0, groups.shape[2], _BATCH):
        yield np.ascontiguousarray(groups[:, :, first : first + _BATCH])


def _temporal_basis(doses: Frames) -> Frames:
    """Cosines, made orthonormal for counts / sqrt(dose): those have one variance in all frames."""
    basis = cosines(len(doses)) * np.sqrt(doses, dtype=np.float64)
    for index, row in enumerate(basis):
        for earlier in basis[:index]:
            row -= (row * earlier).sum() * earlier
        row /= np.sqrt((row * row).sum())
    return np.asarray(basis, np.float32)


def _shrunk(
    batch: Frames, pilot: Frames | None, doses: Frames, temporal: Frames, spectrum: Frames
) -> tuple[Frames, Frames]:
    """The filtered batch, and a weight for each of its groups."""
    side = len(spectrum)
    forward = np.asarray(temporal / np.sqrt(doses), np.float32)
    back = np.ascontiguousarray((temporal * np.sqrt(doses)).T, np.float32)
    values = transformed(batch, cosines(side), forward)
    rate = np.maximum(values[0, 0, 0] / (side * np.sqrt(doses.sum())), 1e-6)
    noise = spectrum[:, :, None] * rate
    if pilot is None:
        gain = (values * values > _THRESHOLD**2 * noise).astype(np.float32)
    else:
        gain = np.square(transformed(pilot, cosines(side), forward))
        gain /= gain + noise
    gain[0, 0, 0] = 1  # the group's mean
    values *= gain
    remaining = (gain.sum(0) * noise).sum((0, 1))
    return transformed(values, cosines(side).T.copy(), back), 1 / remaining
