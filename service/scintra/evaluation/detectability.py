"""How well a model observer finds lesions that were put into a real scan.

Each place gives one case, so every case has noise of its own. Replicates of one place would not.

An observer that knows nothing of the anatomy is misled by it far more than by noise, and so hides
what fewer counts cost. One that knows it exactly is limited by the counts alone. Both are given.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from scintra.errors import RefusedError
from scintra.evaluation.estimate import Estimate
from scintra.evaluation.gain import Denoiser
from scintra.evaluation.lesions import Floats, spot
from scintra.evaluation.observer import channel_outputs, roc_area
from scintra.evaluation.replicates import NOT_DENOISED
from scintra.thinning.counts import Counts
from scintra.thinning.draws import thin, thin_several

FWHM_OVER_SIGMA = 2.3548

_FEWEST_PLACES, _MOST_PLACES = 40, 4000


class Finding(NamedTuple):
    fraction: float
    anatomy: Literal["known", "unknown"]
    denoiser: str
    roc_area: Estimate


class Lesions:
    """One in each tile that holds activity. `contrast` is its peak over its tile's mean."""

    def __init__(self, counts: Counts, sigma: float, contrast: float, seed: int = 0) -> None:
        if sigma * FWHM_OVER_SIGMA < 1:
            raise RefusedError("the lesion is smaller than a pixel")
        self._sigma, self._side, self._seed = sigma, max(round(6 * sigma), 8), seed
        rows, columns = (size - size % self._side for size in counts.shape[1:])
        self._counts = counts[:, :rows, :columns]
        means = self._tiles(self._counts).mean((-2, -1))
        active = means > (0.25 * np.percentile(means[means > 0], 90) if means.any() else 0)
        self._chosen = active & (active.cumsum().reshape(active.shape) <= _MOST_PLACES)
        self._levels = means[self._chosen][:, None, None]
        if len(self) < _FEWEST_PLACES:
            raise RefusedError(
                f"it has room for {len(self)} lesions of this size, and {_FEWEST_PLACES} are needed"
            )
        added = np.kron(means * self._chosen, contrast * spot(self._side, sigma))
        self._added = np.random.default_rng(seed).poisson(added)

    def __len__(self) -> int:
        return len(self._levels)

    def roc_areas(
        self, fractions: Sequence[float], denoisers: Mapping[str, Denoiser]
    ) -> Iterator[Finding]:
        """`fractions` run from the largest down. They are nested, so that the trend is smooth."""
        scans, lesions = (
            thin_several(counts, fractions, draw="nested", seed=self._seed)
            for counts in (self._counts, self._added)
        )
        for fraction, absent, added in zip(fractions, scans, lesions, strict=True):
            # The difference of two halves has all of a scan's noise, and none of its anatomy.
            noise = absent - 2.0 * thin(absent, 0.5, seed=self._seed)
            seen = map(self._outputs, (noise + added, noise))
            yield Finding(fraction, "known", NOT_DENOISED, roc_area(*seen))
            for name, denoiser in denoisers.items():
                seen = map(self._outputs, map(denoiser, (absent + added, absent)))
                yield Finding(fraction, "unknown", name, roc_area(*seen))

    def _outputs(self, image: Floats) -> Floats:
        patches = self._tiles(image)[self._chosen]
        # Its own mean, since the lesion-free tile's would tell the observer that tile's noise.
        patches -= patches.mean((1, 2), keepdims=True)
        return channel_outputs(patches / np.sqrt(self._levels), self._sigma)

    def _tiles(self, image: Floats | Counts) -> Floats:
        (frames, rows, columns), side = image.shape, self._side
        shape = frames, rows // side, side, columns // side, side
        return image.astype(np.float64).reshape(shape).swapaxes(2, 3)
