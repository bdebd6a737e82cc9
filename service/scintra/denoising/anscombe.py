"""Anscombe's transform, and its exact unbiased inverse (Makitalo and Foi 2011)."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from scintra.denoising.clip import Frames

_TABLE_END = 20.0  # about 100 counts, where the asymptotic inverse is right to 1 in 100,000
_STEPS = 4000
_AT_ZERO = 2 * (3 / 8) ** 0.5


def forward(counts: Frames) -> Frames:
    return np.asarray(np.sqrt(4 * counts + 3 / 2), np.float32)


def inverse(level: Frames) -> Frames:
    """The Poisson mean whose transformed counts have the average `level`."""
    means, _ = _tables()
    return np.where(
        level < _TABLE_END, _look_up(means, level), level * level / 4 - np.float32(1 / 8)
    )


def noise_variance(level: Frames) -> Frames:
    """The variance of the transformed counts: 1, but falling to 0 under about 4 counts."""
    return _look_up(_tables()[1], level)


def _look_up(table: Frames, level: Frames) -> Frames:
    position = np.clip((level - _AT_ZERO) * (_STEPS / (_TABLE_END - _AT_ZERO)), 0, _STEPS - 0.01)
    below = position.astype(np.int32)
    interpolated: Frames = table[below] + (position - np.floor(position)) * np.diff(table)[below]
    return interpolated


@cache
def _tables() -> tuple[Frames, Frames]:
    """The mean and the variance, at even steps of the transformed level."""
    means, counts = np.linspace(1e-6, 10.2, 1500) ** 2, np.arange(200)
    log_factorials = np.log(np.maximum(counts, 1)).cumsum()
    pmf = np.exp(counts * np.log(means[:, None]) - means[:, None] - log_factorials)
    levels = (pmf * 2 * np.sqrt(counts + 3 / 8)).sum(1)

    def by_level(values: NDArray[np.float64]) -> Frames:
        steps = np.linspace(_AT_ZERO, _TABLE_END, _STEPS + 1)
        return np.interp(steps, levels, values).astype(np.float32)

    return by_level(means), by_level(np.maximum(4 * (means + 3 / 8) - levels**2, 0))
