"""A scan's pictures for a report. Each has all the scan's pixels: shrinking would hide noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scintra.evidence.scores.pictures import greys, png
from scintra.evidence.scores.regions import Mask

_SCREEN_WIDTH = 236  # small pictures are enlarged by a whole factor, so that five fill a row
_ALWAYS_ENLARGED = 128
_PAPER_WIDTH_MM, _PAPER_HEIGHT_MM = 170, 215  # fits A4 and Letter, under a heading
_PAPER_SMALL_MM = 33  # five in a row
_PAPER_PIXEL_MM = 0.21  # a printer's dot pattern can show pixels of this size


@dataclass(frozen=True)
class Outline:
    name: str
    path: str  # SVG, in pixels
    left: int
    top: int

    @classmethod
    def of(cls, name: str, mask: Mask) -> Outline:
        padded = np.pad(mask, 1)
        across = (f"M{x} {y}h1" for y, x in np.argwhere(np.diff(padded, axis=0)[:, 1:]))
        down = (f"M{x} {y}v1" for y, x in np.argwhere(np.diff(padded, axis=1)[1:]))
        top, left = np.argwhere(mask).min(0).tolist()
        return cls(name, "".join([*across, *down]), left, top)


@dataclass(frozen=True)
class Picture:
    label: str
    png: bytes
    rows: int
    columns: int
    aspect: float = 1  # a pixel's height over its width
    has_ruler: bool = False  # for reading the coordinates of regions
    outlines: tuple[Outline, ...] = ()

    @classmethod
    def of(cls, label: str, image: NDArray[Any], black: float, aspect: float = 1) -> Picture:
        rows, columns = image.shape
        return cls(label, png(greys(image, black)), rows, columns, aspect)

    @property
    def zoom(self) -> int:
        width = self._size[0]
        return max(int(_SCREEN_WIDTH // width), 2 if width <= _ALWAYS_ENLARGED else 1)

    @property
    def screen_px(self) -> tuple[int, ...]:
        return tuple(round(side * self.zoom) for side in self._size)

    @property
    def paper_mm(self) -> tuple[float, ...]:
        width, height = self._size
        pixel_mm = max(_PAPER_PIXEL_MM, _PAPER_SMALL_MM / width)
        pixel_mm = min(pixel_mm, _PAPER_WIDTH_MM / width, _PAPER_HEIGHT_MM / height)
        return tuple(round(side * pixel_mm, 1) for side in self._size)

    def ticks(self, pixels: int) -> range:
        step = next(n for n in (10, 20, 50, 100) if n * self.zoom >= 50)
        return range(step, pixels - step // 3, step)

    @property
    def _size(self) -> tuple[float, float]:
        """Pixels that are not square are stretched, and never squeezed."""
        return self.columns * max(1 / self.aspect, 1), self.rows * max(self.aspect, 1)


PictureRows = dict[str, list[Picture]]  # by title


def with_regions(row: Sequence[Picture], masks: Mapping[str, Mask]) -> list[Picture]:
    """The first picture gets a ruler, and the regions' outlines."""
    outlines = tuple(Outline.of(name, mask) for name, mask in masks.items())
    return [replace(row[0], has_ruler=True, outlines=outlines), *row[1:]]
