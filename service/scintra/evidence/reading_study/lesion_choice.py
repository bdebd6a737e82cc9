"""Choose a search's lesion: a place where it can be seen, and a contrast that suits that place.

Fewer counts can make a difference only to a lesion that is near the limit set by counting noise.
One contrast for all scans would be plain to see in one, and lost in the noise of another.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from scintra.evidence.reading_study.design import MOST_CONTRAST, Search
from scintra.evidence.reading_study.pictures import ScanPictures
from scintra.evidence.views.insertion import random_place, sigmas_in_pixels
from scintra.evidence.views.view import Lesion, Panel, Place
from scintra.thinning.draws import thin_several

Image = NDArray[np.float32]  # in shares of the grey scale

_DRAWS = 30
_DARKEST_PLACE = 0.75  # in a darker place, a hot lesion would be black on black
_LEAST_NOISE = 0.007  # the eye needs some contrast even where there is no noise
_MOST_TEXTURE = 2.5  # over the noise; with more, it is the anatomy that hides a lesion
_GOOD_ENOUGH = 0, 1.5  # a place's hindrance
_TINY = 1e-9
_REACH = 7  # sigmas around the lesion in which noise and texture are measured
_FILTER_REACH = 8  # the surroundings' Gaussian is twice as wide, and SciPy ends it at 4 sigmas
_SD_PER_MEDIAN = 1.4826  # of the absolute values of normal noise
_CORRECTIONS = 2  # a reconstruction is not linear, so one is not enough


def choose_lesion(shown: ScanPictures, search: Search, rng: np.random.Generator) -> Lesion:
    view, size = shown.view, search.lesion_mm
    if search.contrast and search.is_cold:
        return Lesion(random_place(view.lesion_places(size, cold=True), rng), size, search.contrast)
    split = thin_several(view.counts, [0.5, 0.5], draw="split", seed=int(rng.integers(2**52)))
    halves = [view.panels(half) for half in split]
    places = view.lesion_places(size)
    spots: list[_Spot] = []
    while len(spots) < _DRAWS and all(spot.hindrance > _GOOD_ENOUGH for spot in spots):
        spots.append(_Spot(shown, halves, random_place(places, rng), size))
    spot = min(spots, key=lambda spot: spot.hindrance)
    return Lesion(spot.place, size, search.contrast or spot.contrast_for(search.snr, rng))


class _Spot:
    """A place at full counts: in its first slice, or in the frame that a cine starts on."""

    def __init__(
        self, shown: ScanPictures, halves: list[list[Panel]], place: Place, size_mm: float
    ) -> None:
        self._view, self.place, self._size_mm = shown.view, place, size_mm
        mark = shown.view.marks(place)[0]
        panel = shown.full_panels[mark.panel]
        self._panel, self._black = mark.panel, shown.black[panel.scale]
        self._frame = panel.start if mark.frame is None else round(mark.frame)
        self._sigmas = np.array(sigmas_in_pixels(size_mm, panel.pixel_mm))
        # Pixels beyond the reach of the widest filter change nothing, so they are cut off.
        pixel = np.array([round(mark.row), round(mark.column)])
        reach = np.ceil((_REACH + _FILTER_REACH) * self._sigmas).astype(int) + 1
        (top, left), (bottom, right) = np.maximum(pixel - reach, 0), pixel + reach + 1
        self._part, self._pixel = np.s_[top:bottom, left:right], tuple(pixel - (top, left))
        self._image = self._image_in(shown.full_panels)
        smooth = gaussian_filter(self._image, self._sigmas)
        darkness = float(smooth[self._pixel])
        around = self._near() & (smooth >= darkness / 2)  # the air beside a limb is quieter
        # The difference of two halves has the noise of their sum, and none of the anatomy.
        difference = self._image_in(halves[0]) - self._image_in(halves[1])
        noise = max(float(np.sqrt(np.mean(self._spots_in(difference)[around] ** 2))), _TINY)
        texture = _SD_PER_MEDIAN * float(np.median(abs(self._spots_in(self._image)[around])))
        self._noise = max(noise, texture / _MOST_TEXTURE, _LEAST_NOISE)
        # Lower is better: first a light place, and then one where counting noise is the limit.
        self.hindrance = max(darkness - _DARKEST_PLACE, 0), self._noise / noise

    def contrast_for(self, snr: float, rng: np.random.Generator) -> float:
        view, contrast = self._view, 2.0
        for _ in range(_CORRECTIONS):
            counts = view.insert(view.counts, Lesion(self.place, self._size_mm, contrast), 1, rng)
            added = self._image_in(view.panels(counts)) - self._image
            signal = max(float(self._spots_in(added)[self._pixel]), _TINY)
            contrast = min(contrast * snr * self._noise / signal, MOST_CONTRAST)
        return float(f"{contrast:.3g}")

    def _image_in(self, panels: list[Panel]) -> Image:
        image: Image = panels[self._panel].frames[self._frame][self._part] / self._black
        return image

    def _near(self) -> NDArray[np.bool_]:
        rows, columns = np.arange(len(self._image))[:, None], np.arange(self._image.shape[1])
        (row, column), (height, width) = self._pixel, _REACH * self._sigmas
        near: NDArray[np.bool_] = (abs(rows - row) <= height) & (abs(columns - column) <= width)
        return near

    def _spots_in(self, image: Image) -> Image:
        """What stands out from its surroundings, and is about as wide as the lesion."""
        spots: Image = gaussian_filter(image, self._sigmas)
        spots -= gaussian_filter(image, 2 * self._sigmas)
        return spots
