"""Lesions that are placed in a SPECT volume, projected, and then scored on reconstructed slices.

With the anatomy known, the observer weighs the voxels with the lesion's shape. Its signal is the
change that a lesion makes in the full scan's slices, and its noise is that of the same slices. At a
fraction p, their ratio is sqrt(p) times as high. That holds to first order, because OSEM is not
linear. With the anatomy unknown, a channelised Hotelling observer sees each level's own slices.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats
from scipy.ndimage import gaussian_filter

from scintra.errors import RefusedError
from scintra.evidence.scores.detectability import mean_area, smallest_contrast
from scintra.evidence.scores.estimate import Estimate
from scintra.evidence.scores.observer import channel_outputs, roc_area
from scintra.evidence.views import insertion
from scintra.evidence.views.spect import SpectView
from scintra.evidence.views.view import Place
from scintra.reconstruction.projector import Doubles, Floats
from scintra.thinning.counts import Counts
from scintra.thinning.draws import thin

_MIN_PLACES, _MAX_PLACES = 3, 1000
_NOISE_DRAWS = 3
_NOISE_STEP = 0.25  # small enough that OSEM responds in proportion
_NOISE_REACH = 2.5  # the noise is averaged over this many times the lesion's sigma


def patch_radii(sigmas: tuple[float, ...]) -> tuple[int, ...]:
    return tuple(max(round(2.5 * sigma), 2) for sigma in sigmas)


def spread_places(
    allowed: NDArray[np.bool_], uptake: Floats | None, radii: Sequence[int]
) -> list[Place]:
    """Places a patch apart: in raster order, or those with most `uptake` first."""
    free = np.zeros_like(allowed)
    inner = tuple(slice(radius, -radius) for radius in radii)
    free[inner] = allowed[inner]
    order = np.flatnonzero(free)
    offsets = np.moveaxis(np.indices([4 * radius + 1 for radius in radii]), 0, -1)
    offsets = offsets.reshape(-1, 3) - np.multiply(2, radii)
    if uptake is not None:
        order = order[np.argsort(-uptake.ravel()[order], kind="stable")]
        # High uptake is scarce, so there the corners of patches may overlap.
        offsets = offsets[np.linalg.norm(offsets / radii, axis=1) <= 2]
    places: list[Place] = []
    while order.size and len(places) < _MAX_PLACES:
        index, row, column = map(int, np.unravel_index(order[0], free.shape))
        places.append((index, row, column))
        free[tuple(np.clip(offsets + places[-1], 0, np.subtract(free.shape, 1)).T)] = False
        order = order[free.ravel()[order]]
    return sorted(places)


class FullScan(NamedTuple):
    volume: Floats  # with no post-filter
    variance: Floats  # at each voxel, of the slices when they are weighed with a lesion's shape

    @classmethod
    def of(cls, view: SpectView, size_mm: float, seed: int) -> FullScan:
        sigmas = insertion.sigmas_in_pixels(size_mm, view.voxel_mm)
        counts, squares = view.counts, np.zeros_like(view.full)
        volume = view.reconstruct(counts)
        for draw in range(_NOISE_DRAWS):
            # The difference of two halves has all of a scan's noise, and none of its anatomy.
            noise = counts - np.float32(2) * thin(counts, 0.5, seed=_NOISE_DRAWS * seed + draw)
            change = view.reconstruct(counts + _NOISE_STEP * noise) - volume
            squares += (gaussian_filter(view.filtered(change), sigmas) / _NOISE_STEP) ** 2
        # The variance follows the activity, so it is their ratio that is averaged.
        reach = [_NOISE_REACH * sigma for sigma in sigmas]
        around = np.maximum(gaussian_filter(view.smooth, reach), 1e-12)
        ratio = gaussian_filter(squares / _NOISE_DRAWS, reach) / around
        return cls(volume, ratio * view.smooth)


class SliceLesions:
    """Many lesions of one size and contrast. A negative contrast makes cold defects."""

    def __init__(
        self, view: SpectView, places: list[Place], size_mm: float, contrast: float, full: FullScan
    ) -> None:
        if len(places) < _MIN_PLACES:
            raise RefusedError(
                f"the scan has room for only {len(places)} of this size, and {_MIN_PLACES} are "
                "needed; try a smaller --lesion-mm"
            )
        self._places, self._contrast = places, contrast
        self._sigmas = insertion.sigmas_in_pixels(size_mm, view.voxel_mm)
        self._radii = patch_radii(self._sigmas)
        shape = tuple(2 * radius + 1 for radius in self._radii)
        self._spot = insertion.gaussian(shape, self._radii, self._sigmas).astype(np.float64)
        at_places = tuple(np.transpose(places))
        self._levels = np.maximum(view.smooth[at_places].astype(np.float64), 1e-12)
        self._change = view.change_of(places, size_mm, contrast)
        mean_change = self._change if contrast > 0 else -self._change * view.counts
        response = view.reconstruct(view.counts + mean_change) - full.volume
        signals = self._weighed(view.filtered(response)) / contrast
        self._snrs = np.maximum(signals, 1e-12) / np.sqrt(
            np.maximum(full.variance[at_places], 1e-24)
        )

    def __len__(self) -> int:
        return len(self._places)

    def insert(self, counts: Counts, fraction: float, rng: np.random.Generator) -> Counts:
        if self._contrast < 0:
            return insertion.with_removed(counts, self._change, rng)
        return insertion.with_added(counts, fraction * self._change, rng)

    def known_anatomy(self, fraction: float) -> tuple[Estimate, float | None]:
        """The ROC area, and the smallest contrast that is detectable, if there is one."""

        def error_rates(contrast: float) -> Doubles:
            return np.asarray(special.ndtr(-self._snrs * contrast * np.sqrt(fraction / 2)))

        smallest = smallest_contrast(error_rates)
        possible = self._contrast > 0 or smallest <= 1
        return mean_area(error_rates(abs(self._contrast))), smallest if possible else None

    def unknown_anatomy(self, present: Floats, absent: Floats) -> Estimate:
        return roc_area(self._outputs(present), self._outputs(absent))

    def contrast_kept(self, present: Floats, absent: Floats) -> Estimate:
        """The share of the inserted contrast that is in the slices, which are at full scale."""
        inserted = self._contrast * self._levels * (self._spot**2).sum() / self._spot.sum()
        shares = self._weighed(present - absent) / inserted
        mean = float(shares.mean())
        margin = float(stats.t.ppf(0.975, len(self) - 1) * stats.sem(shares))
        return Estimate(mean, mean - margin, mean + margin)

    def _weighed(self, volume: Floats) -> Doubles:
        return np.tensordot(self._patches(volume), self._spot / self._spot.sum(), 3)

    def _outputs(self, volume: Floats) -> Doubles:
        patches = self._patches(volume)
        patches -= patches.mean((1, 2, 3), keepdims=True)
        # Noise in slices grows with the activity, and so does each lesion.
        return channel_outputs(patches / self._levels[:, None, None, None], self._sigmas)

    def _patches(self, volume: Floats) -> Doubles:
        windows = np.lib.stride_tricks.sliding_window_view(volume, self._spot.shape)
        return np.array(windows[tuple(np.subtract(self._places, self._radii).T)], np.float64)
