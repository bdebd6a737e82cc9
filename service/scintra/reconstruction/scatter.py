"""Estimate the scatter in a photopeak window from the windows beside it (Ogawa et al. 1991)."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter

from scintra.reconstruction.projector import Floats

_SIGMA_PIXELS = 1.5  # scatter is smooth, but a narrow window has few counts


def estimate_scatter(peak_width_kev: float, sides: Sequence[tuple[Floats, float]]) -> Floats:
    """The area of a trapezoid under the photopeak, from each side window's views and width in keV.

        scatter = (lower / lower width + upper / upper width) * peak width / 2

    With two windows, the upper term is zero.
    """
    per_kev = np.sum([views / np.float32(width_kev) for views, width_kev in sides], axis=0)
    smooth: Floats = gaussian_filter(per_kev, (0, _SIGMA_PIXELS, _SIGMA_PIXELS))
    return smooth * np.float32(peak_width_kev / 2)
