"""Bayesian wavelet shrinkage (Khlifa et al. 2009, doi 10.1155/2009/506120).

After Anscombe's transform, three levels of the undecimated wavelet transform are taken. Each detail
band is split into four sets, by the parity of row and column. Each set gets a soft threshold that
is adapted to the shape of a generalised Gaussian.
training/fit_wavelet.py derives the shapes and the thresholds.
"""

import json
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Any

import numpy as np
import pywt

from scintra.denoising import anscombe
from scintra.denoising.clip import Clip, Frames, in_parts

WAVELET, LEVELS = "db2", 3
DIRECTIONS = {"horizontal": "da", "vertical": "ad", "diagonal": "dd"}  # and PyWavelets' names
_MARGIN = 8  # the transform is periodic, so padding keeps opposite edges from mixing


def denoise(clip: Clip) -> Frames:
    return in_parts(clip, lambda part: _denoise(part.counts))


def decompose(frames: Frames) -> list[Any]:
    """The approximation, then detail bands from the coarsest level. Noise keeps its variance."""
    sides = [(_MARGIN, _MARGIN + -size % 2**LEVELS) for size in frames.shape[1:]]
    padded = np.pad(frames, [(0, 0), *sides], "symmetric")
    bands: list[Any] = pywt.swtn(padded, WAVELET, LEVELS, axes=(1, 2), trim_approx=True)
    return bands


def _denoise(counts: Frames) -> Frames:
    approximation, *details = bands = decompose(anscombe.forward(counts))
    # The usual median estimate of the noise gives zero on an empty background, so the noise is
    # calculated from the local count level.
    local_level = centred(approximation) / 2**LEVELS
    noise = np.sqrt(anscombe.noise_variance(local_level))
    weight = anscombe.inverse(local_level)
    for level, level_bands in zip(range(LEVELS, 0, -1), details, strict=True):
        local = [centred(values, level, back=True) for values in (noise, weight)]
        for (direction, name), rows, columns in product(DIRECTIONS.items(), (0, 1), (0, 1)):
            one_set = np.s_[:, rows::2, columns::2]
            _shrink(
                level_bands[name][one_set], local[0][one_set], local[1][one_set], direction, level
            )
    restored = pywt.iswtn(bands, WAVELET, axes=(1, 2))
    return anscombe.inverse(
        restored[:, _MARGIN:, _MARGIN:][:, : counts.shape[1], : counts.shape[2]]
    )


def centred(band: Frames, level: int = LEVELS, back: bool = False) -> Frames:
    """Shift a band to line up with the image, or `back` again. The filters are not symmetric."""
    shift = _delay(level) * (1 if back else -1)
    return np.roll(band, (shift, shift), (1, 2))


@cache
def _delay(level: int) -> int:
    impulse = np.eye(64)[32]
    response = pywt.swt(impulse, WAVELET, level, trim_approx=True)[1 if level < LEVELS else 0] ** 2
    return round(float(np.average(np.arange(64) - 32, weights=response)))


def _shrink(values: Frames, noise: Frames, weight: Frames, direction: str, level: int) -> None:
    """Soft-threshold one set in place.

    `weight` is the local count level: after the inverse transform, errors grow with the counts.
    """

    def total(terms: Frames) -> Any:
        return (weight * terms).sum((1, 2), dtype=np.float64, keepdims=True)

    signal_to_noise = np.sqrt(np.maximum(total(values**2) / (total(noise**2) + 1e-12) - 1, 1e-6))
    fitted = _fitted()
    shape = np.polyval(fitted["shape_quadratics"][direction], level)
    by_ratio = [np.interp(shape, fitted["shapes"], row) for row in fitted["thresholds"]]
    threshold = np.interp(np.log(signal_to_noise), np.log(fitted["signal_to_noise"]), by_ratio)
    limit = threshold.astype(np.float32) * noise
    values -= np.clip(values, -limit, limit)


@cache
def _fitted() -> Any:
    return json.loads(files(__package__).joinpath("models", "wavelet.json").read_bytes())
