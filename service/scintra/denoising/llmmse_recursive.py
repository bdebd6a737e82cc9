"""The recursive form of the LLMMSE filter (Chan, Katsaggelos and Sahakian), as we derived it.

It carries an estimate and its error variance from frame to frame. So it needs one motion field for
each frame, and uses only earlier frames. The variance is stored as an equivalent dose D, the dose
at which a single frame would be as precise: for a rate f, the variance is f / D.
"""

import numpy as np

from scintra.denoising.clip import Clip, Frames
from scintra.denoising.kuan import kuan, kuan_of_several, local_mean
from scintra.denoising.registration import (
    excess_variance,
    motion_between,
    prefiltered,
    warped,
    with_regional_counts,
)

# Registration errors accumulate, so earlier frames lose weight even where no change is detected.
_FORGETTING_FACTOR = 0.9
# The spatial filter reduces noise, but not an error common to its whole window.
_COMMON_ERROR_WEIGHT = 6


def denoise(clip: Clip) -> Frames:
    if len(clip) == 1:
        return kuan(clip.counts.astype(np.float32))
    result = np.empty(clip.counts.shape, np.float32)
    doses = (clip.doses / clip.doses.mean()).tolist()
    state = np.zeros((2, *result.shape[1:]), np.float32)  # the estimate, and its dose
    last_guide = None
    for index in range(1 - min(len(clip), 8) if clip.cyclic else 0, len(clip)):
        counts, dose = clip.counts[index].astype(np.float32), doses[index]
        own_rate, guide = counts / dose, prefiltered(counts, dose)
        if last_guide is not None:
            state = warped(state, motion_between(guide, last_guide, clip.motion), 0.0)
        prior_dose = _FORGETTING_FACTOR * state[1]
        prior = np.where(prior_dose > 0, state[0], own_rate)
        level = np.maximum(
            local_mean((own_rate * dose + prior * prior_dose) / (dose + prior_dose)), 1e-6
        )
        noise = level / dose + level / np.maximum(prior_dose, dose / 4)
        prior_dose = prior_dose / (
            1 + prior_dose * _COMMON_ERROR_WEIGHT * excess_variance(own_rate, prior, noise) / level
        )
        state = np.stack([(counts + prior_dose * prior) / (dose + prior_dose), dose + prior_dose])
        result[index] = with_regional_counts(kuan_of_several(state[0], state[1]) * dose, counts)
        last_guide = guide
    return result
