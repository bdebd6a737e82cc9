"""Regions of interest, as users give them."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scintra.errors import RefusedError, UsageError

Mask = NDArray[np.bool_]

_SYNTAX = "NAME=rectangle:LEFT,TOP,WIDTH,HEIGHT, the same with ellipse, or NAME=mask:FILE.png"


@dataclass(frozen=True)
class Region:
    name: str
    shape: str
    box: tuple[float, ...] = ()  # left, top, width and height, in pixels from the top left corner
    drawn: Mask | None = None  # read from a mask file

    @classmethod
    def parse(cls, argument: str) -> "Region":
        parsed = re.fullmatch(
            r"(?i)\s*([^=/]*[^=/\s])\s*=\s*(rectangle|ellipse|mask)\s*:(.+)", argument
        )
        if not parsed:
            raise UsageError(f"write the region {argument!r} as {_SYNTAX}")
        name, shape, details = parsed[1], parsed[2].lower(), parsed[3].strip()
        if shape == "mask":
            return cls(name, shape, drawn=_read_mask(Path(details).expanduser()))
        numbers = re.split(r"\s*[,;\s]\s*", details)
        if len(numbers) != 4 or not all(re.fullmatch(r"\d+(\.\d+)?", n) for n in numbers):
            raise UsageError(f"the region {name!r} needs four numbers: left, top, width, height")
        return cls(name, shape, tuple(map(float, numbers)))

    def mask(self, rows: int, columns: int) -> Mask:
        does_not_fit = RefusedError(
            f"the region {self.name!r} does not fit its {columns} x {rows} matrix"
        )
        if self.drawn is not None:
            if self.drawn.shape != (rows, columns):
                raise does_not_fit
            return self.drawn
        left, top, width, height = self.box
        if left + width > columns or top + height > rows or min(width, height) < 1:
            raise does_not_fit
        y = (np.arange(rows)[:, None] + 0.5 - top) / height * 2 - 1
        x = (np.arange(columns) + 0.5 - left) / width * 2 - 1
        inside: Mask = (
            np.hypot(x, y) <= 1 if self.shape == "ellipse" else np.maximum(abs(x), abs(y)) < 1
        )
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
