"""Chan, Katsaggelos and Sahakian's simulator of quantum mottle in X-ray frames."""

import numpy as np
from numpy.typing import ArrayLike

from scintra.denoising.clip import Frames
from scintra.denoising.methods import as_doses, as_frames, photons_in_a_level


def simulate_dose(
    frames: ArrayLike, dose: ArrayLike, *, photons_per_level: float = 1.0, seed: int = 0
) -> Frames:
    """Grey levels f at a relative dose d, for all frames or for each: Poisson(d f) / d.

    It takes the input to be free of noise. For counts, `scintra.thin` is exact and this is not.
    """
    levels = as_frames(frames)
    photons = photons_in_a_level(as_doses(dose, len(levels)), photons_per_level)
    noisy = np.random.default_rng(seed).poisson(levels * photons) / photons
    return np.asarray(noisy, np.float32).reshape(np.shape(frames))
