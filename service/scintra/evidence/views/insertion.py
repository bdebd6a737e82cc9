"""Add a lesion to counts so that they stay exactly Poisson, and choose where to put one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scintra.errors import RefusedError
from scintra.evidence.views.view import Place
from scintra.reconstruction.post_filter import FWHM_PER_SIGMA
from scintra.thinning.counts import Counts

Values = NDArray[np.floating[Any]]


def with_added(counts: Counts, expected: Values, rng: np.random.Generator) -> Counts:
    """The sum of two Poisson numbers is Poisson. The type is widened only if it must be."""
    result, reached = counts.astype(np.int64), expected > 1e-6
    result[reached] += rng.poisson(expected[reached])
    return result.astype(counts.dtype) if result.max() <= np.iinfo(counts.dtype).max else result


def with_removed(counts: Counts, share: Values, rng: np.random.Generator) -> Counts:
    """Thin each pixel: each of its counts is removed with the probability `share`."""
    result, reached = counts.copy(), (share > 1e-6) & (counts > 0)
    result[reached] = rng.binomial(counts[reached], 1 - share[reached].clip(0, 1).astype(float))
    return result


def sigmas_in_pixels(size_mm: float, pixel_mm: tuple[float, ...] | None) -> tuple[float, ...]:
    if not pixel_mm:
        raise RefusedError(
            "the scan has no valid Pixel Spacing, so a lesion can't be drawn to scale"
        )
    if size_mm < max(pixel_mm):
        raise RefusedError("the lesion is smaller than a pixel; use a larger --lesion-mm")
    return tuple(size_mm / FWHM_PER_SIGMA / size for size in pixel_mm)


def gaussian(shape: tuple[int, ...], centre: tuple[int, ...], sigmas: tuple[float, ...]) -> Values:
    """1 at the centre, and 0 beyond four sigmas along any axis."""
    result = np.ones((), np.float32)
    for size, middle, sigma in zip(shape, centre, sigmas, strict=True):
        distance = (np.arange(size, dtype=np.float32) - middle) / sigma
        result = np.multiply.outer(result, np.exp(-(distance**2) / 2) * (abs(distance) <= 4))
    return result


def inside_patient(smooth: Values, cold: bool) -> NDArray[np.bool_]:
    """Where a lesion may go. A defect needs high uptake, or there is nothing to remove."""
    values = np.sort(smooth[smooth > 0])
    if not values.size:
        return np.zeros(smooth.shape, bool)
    # Half of the counts lie above this level, however much empty space surrounds the patient.
    running = values.cumsum(dtype=np.float64)
    typical = values[np.searchsorted(running, running[-1] / 2)]
    # In a scan with a few very hot organs, the level of the body is far below theirs.
    body = np.median(values[values >= 0.1 * typical])
    inside: NDArray[np.bool_] = smooth >= (0.8 * typical if cold else 0.5 * body)
    return inside


def random_place(allowed: NDArray[np.bool_], rng: np.random.Generator) -> Place:
    if not allowed.any():
        raise RefusedError("the scan has no room for a lesion of this size; try a smaller one")
    layer, row, column = np.unravel_index(rng.choice(np.flatnonzero(allowed)), allowed.shape)
    return int(layer), int(row), int(column)


def away_from_edges(allowed: NDArray[np.bool_], sigmas: tuple[float, ...]) -> NDArray[np.bool_]:
    result = np.zeros_like(allowed)
    inner = tuple(slice(int(2 * sigma) + 1, -int(2 * sigma) - 1) for sigma in sigmas)
    result[inner] = allowed[inner]
    return result
