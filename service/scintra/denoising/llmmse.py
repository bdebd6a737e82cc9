"""The motion-compensated 3-D LLMMSE filter (Chan, Katsaggelos and Sahakian).

Registered frames have counts g_i ~ Poisson(d_i f). Their mean y = sum(g_i) / sum(d_i) holds all
that they say of f, so the paper's K x K system at each pixel comes down to Kuan's filter of y, at
the summed dose. That reduction is ours. For one frame it is Kuan's filter.
"""

from functools import cache

import numpy as np

from scintra.denoising.clip import Clip, Frames, in_parts
from scintra.denoising.kuan import WINDOW, kuan, kuan_of_several, local_mean
from scintra.denoising.registration import (
    change,
    motion_between,
    moved,
    prefiltered,
    with_regional_counts,
)

_REACH = 3  # frames on either side


def denoise(clip: Clip) -> Frames:
    if len(clip) == 1:
        return kuan(clip.counts.astype(np.float32))
    # Round a short cycle, no frame may be met from both sides.
    reach = min(_REACH, (len(clip) - 1) // 2) if clip.cyclic else _REACH
    return in_parts(clip, lambda part: _denoise(part, reach), reach)


def _denoise(clip: Clip, reach: int) -> Frames:
    counts, doses = clip.counts, (clip.doses / clip.doses.mean()).tolist()
    guides = list(map(prefiltered, counts, doses))

    @cache
    def step(start: int, end: int) -> Frames:
        return motion_between(guides[start], guides[end], clip.motion)

    result = np.empty_like(counts)
    for index, dose in enumerate(doses):
        own = counts[index] / dose
        # Sums of w g, of w d and of w^2 d, for weights w of 0 to 1.
        total, exposure, spread = (
            counts[index].copy(),
            np.full_like(own, dose),
            np.full_like(own, dose),
        )
        for way in (-1, 1):
            field = np.zeros((2, *own.shape), np.float32)
            for other in range(index + way, index + way * (reach + 1), way):
                if not 0 <= other < len(clip):
                    break
                field += moved(step(other - way, other), field, 0.0)
                (found,) = moved(counts[other : other + 1], field, -1.0)
                rate = np.where(found < 0, own, found / doses[other])
                noise = (own * dose + rate * doses[other]) / (dose * doses[other]) + 1e-6
                # The spatial step averages noise down, but not a shared error: so that counts more.
                weight = (found >= 0) / (
                    1 + WINDOW**2 * change(own, rate, noise) / np.maximum(local_mean(noise), 1e-6)
                )
                total += weight * found
                exposure += weight * doses[other]
                spread += weight**2 * doses[other]
        estimate = kuan_of_several(total / exposure, exposure**2 / spread) * dose
        result[index] = with_regional_counts(estimate, counts[index])
    return result
