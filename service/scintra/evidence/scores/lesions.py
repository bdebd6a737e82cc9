"""How a denoiser treats faint spots: the contrast that it keeps, and false spots that it makes."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter

from scintra.evidence.scores.gain import Denoiser

Floats = NDArray[np.float64]

SPACING = 64


def spot(size: int, sigma: float) -> Floats:
    """A Gaussian of height 1, at the middle pixel of a square."""
    y, x = np.ogrid[:size, :size]
    shape: Floats = np.exp(-((y - size // 2) ** 2 + (x - size // 2) ** 2) / (2 * sigma**2))
    return shape


def height_for(snr: float, sigma: float, background: float) -> float:
    """The height of a spot that a matched filter sees at this signal-to-noise ratio."""
    return snr * float(np.sqrt(background / (np.pi * sigma**2)))


def spot_grid(snr: float, sigma: float, background: float, across: int) -> Floats:
    """A grid of `across` x `across` spots. A negative `snr` makes cold spots.

    Each spot is shifted at random, so the result does not depend on how the spots line up with a
    network's downsampling grid.
    """
    one_spot = height_for(snr, sigma, background) * spot(SPACING, sigma)
    rng = np.random.default_rng(0)
    return np.block(
        [
            [np.roll(one_spot, rng.integers(-4, 4, 2), (0, 1)) for _ in range(across)]
            for _ in range(across)
        ]
    )


def contrast_kept(
    denoiser: Denoiser, spots: Floats, background: Floats | float, draws: int = 1
) -> float:
    """The fraction of the spots' contrast that remains after denoising.

    It is the change that the spots make in the output, projected onto the spots themselves.
    """
    rng, kept = np.random.default_rng(1), 0.0
    for _ in range(draws):
        # The two scans share all the counts that they can, so that the background's noise cancels.
        shared = rng.poisson(background + np.minimum(spots, 0))
        with_spots = shared + rng.poisson(np.maximum(spots, 0))
        without_spots = background
        if not isinstance(background, float | int):
            without_spots = denoiser(shared + rng.poisson(np.maximum(-spots, 0)))
        kept += float(((denoiser(with_spots) - without_spots) * spots).sum())
    return kept / draws / float(np.square(spots).sum())


def false_spots(denoiser: Denoiser, background: float, height: float, draws: int) -> float:
    """The number of peaks more than `height` above a denoised flat field, per million pixels."""
    rng, found = np.random.default_rng(2), 0
    for _ in range(draws):
        field = denoiser(rng.poisson(background, (1000, 1000)))
        found += int(((field == maximum_filter(field, 7)) & (field > background + height)).sum())
    return found / draws
