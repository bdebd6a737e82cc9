"""Chan, Katsaggelos and Sahakian's simulator of quantum mottle in X-ray frames."""

import numpy as np
from numpy.typing import ArrayLike

from scintra.denoising.clip import Frames
from scintra.denoising.methods import as_doses, as_frames, photons_per_level_by_frame


def simulate_dose(
    frames: ArrayLike, dose: ArrayLike, *, photons_per_level: float = 1.0, seed: int = 0
) -> Frames:
    """Simulate grey levels f at a relative dose d, as Poisson(d f) / d.

    `dose` is one number, or one for each frame. The input is assumed to be free of noise. For
    counts, use `scintra.thin`, which is exact; this function is not.
    """
    levels = as_frames(frames)
    photons = photons_per_level_by_frame(as_doses(dose, len(levels)), photons_per_level)
    noisy = np.random.default_rng(seed).poisson(levels * photons) / photons
    return np.asarray(noisy, np.float32).reshape(np.shape(frames))
