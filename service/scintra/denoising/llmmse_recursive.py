"""The recursive form of the LLMMSE filter (Chan, Katsaggelos and Sahakian). The derivation is ours.

It carries an estimate and its error variance from frame to frame, and so needs one motion field
for each frame and sees only the past. The variance is kept as the dose D at which one frame would
be as certain: for a rate f, it is f / D.
"""

import numpy as np

from scintra.denoising.clip import Clip, Frames
from scintra.denoising.kuan import kuan, kuan_of_several, local_mean
from scintra.denoising.registration import (
    change,
    motion_between,
    moved,
    prefiltered,
    with_regional_counts,
)

_MEMORY = 0.9  # errors of registration add up, so the past fades even where nothing shows it
_SHARED_ERROR = 6  # the spatial step averages noise down, but not an error shared by its window


def denoise(clip: Clip) -> Frames:
    if len(clip) == 1:
        return kuan(clip.counts.astype(np.float32))
    result = np.empty(clip.counts.shape, np.float32)
    doses = (clip.doses / clip.doses.mean()).tolist()
    state = np.zeros((2, *result.shape[1:]), np.float32)  # the estimate, and its dose
    last_guide = None
    for index in range(1 - min(len(clip), 8) if clip.cyclic else 0, len(clip)):
        counts, dose = clip.counts[index].astype(np.float32), doses[index]
        own, guide = counts / dose, prefiltered(counts, dose)
        if last_guide is not None:
            state = moved(state, motion_between(guide, last_guide, clip.motion), 0.0)
        known = _MEMORY * state[1]
        prior = np.where(known > 0, state[0], own)
        level = np.maximum(local_mean((own * dose + prior * known) / (dose + known)), 1e-6)
        noise = level / dose + level / np.maximum(known, dose / 4)
        known = known / (1 + known * _SHARED_ERROR * change(own, prior, noise) / level)
        state = np.stack([(counts + known * prior) / (dose + known), dose + known])
        result[index] = with_regional_counts(kuan_of_several(state[0], state[1]) * dose, counts)
        last_guide = guide
    return result
