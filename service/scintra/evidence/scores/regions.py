"""Regions of interest, as users give them."""

import re
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scintra.errors import RefusedError, UsageError

Mask = NDArray[np.bool_]

_SYNTAX = (
    "NAME=rectangle:LEFT,TOP,WIDTH,HEIGHT, the same with ellipse, or NAME=mask:FILE.png; in SPECT "
    "slices, NAME=box:COLUMN,ROW,SLICE,WIDTH,HEIGHT,DEPTH, or the same with ellipsoid"
)
_SOLID = ("box", "ellipsoid")


@dataclass(frozen=True)
class Region:
    name: str
    shape: str
    # Its first column, row and (if solid) slice, from 0; then its size along each, in pixels.
    box: tuple[float, ...] = ()
    drawn: Mask | None = None  # read from a mask file

    @classmethod
    def parse(cls, argument: str) -> Region:
        parsed = re.fullmatch(
            r"(?i)\s*([^=/]*[^=/\s])\s*=\s*(rectangle|ellipse|mask|box|ellipsoid)\s*:(.+)", argument
        )
        if not parsed:
            raise UsageError(f"write the region {argument!r} as {_SYNTAX}")
        name, shape, details = parsed[1], parsed[2].lower(), parsed[3].strip()
        if shape == "mask":
            return cls(name, shape, drawn=_read_mask(Path(details).expanduser()))
        numbers = re.split(r"\s*[,;\s]\s*", details)
        count, needs = 4, "four numbers: left, top, width, height"
        if shape in _SOLID:
            count, needs = 6, "six numbers: first column, row and slice; width, height, depth"
        if len(numbers) != count or not all(re.fullmatch(r"\d+(\.\d+)?", n) for n in numbers):
            raise UsageError(f"the region {name!r} needs {needs}")
        return cls(name, shape, tuple(map(float, numbers)))

    @property
    def is_solid(self) -> bool:
        return self.shape in _SOLID

    def mask(self, *shape: int) -> Mask:
        """In a matrix of (rows, columns); or, for a solid region, of (slices, rows, columns)."""
        if self.is_solid and len(shape) == 2:
            raise RefusedError(
                f"the region {self.name!r} is a {self.shape}, which needs SPECT slices; "
                "in an image, use a rectangle, an ellipse or a mask"
            )
        does_not_fit = RefusedError(
            f"the region {self.name!r} does not fit its {' x '.join(map(str, shape[::-1]))} matrix"
        )
        if self.drawn is not None:
            if self.drawn.shape != shape:
                raise does_not_fit
            return self.drawn
        starts, sizes = np.reshape(self.box, (2, -1))[:, ::-1]
        if (starts + sizes > shape).any() or sizes.min() < 1:
            raise does_not_fit
        axes = zip(np.indices(shape, sparse=True), starts, sizes, strict=True)
        squares = [((index + 0.5 - start) / size * 2 - 1) ** 2 for index, start, size in axes]
        is_round = self.shape in ("ellipse", "ellipsoid")
        inside: Mask = reduce(np.add, squares) <= 1 if is_round else reduce(np.maximum, squares) < 1
        return inside


def _read_mask(path: Path) -> Mask:
    try:
        with Image.open(path) as image:
            coloured = image.convert("RGBA") if image.mode in ("P", "LA") else image
            bands = np.atleast_3d(np.asarray(coloured))
    except (OSError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or "it is not a picture"
        raise UsageError(f"the mask {path} can't be read: {cause}") from None
    mask: Mask = np.asarray(bands[..., :3].any(-1) & bands[..., 3:].all(-1))
    if (
        len(np.unique(bands.reshape(-1, bands.shape[-1]), axis=0)) != 2
        or mask.all()
        or not mask.any()
    ):
        raise UsageError(f"the mask {path} must be black outside the region, and one colour inside")
    return mask
