"""Draw one frame of a stored object. This runs in a worker process."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scintra.dicom.io.attributes import text
from scintra.dicom.io.pixels import Pixels, decode_pixels
from scintra.dicom.io.reading import read_file
from scintra.errors import RefusedError
from scintra.evidence.scores.pictures import black_level, greys, png
from scintra.store.files.local import ObjectFiles


class _Image(NamedTuple):
    values: Pixels
    mean: float
    black: float
    white: float


def picture(files: ObjectFiles, key: str, source_key: str, index: int) -> bytes:
    """A result has its source's grey scale, narrowed by its share of the counts."""
    image, source = _load(files, key), _load(files, source_key)
    if not 0 <= index < len(image.values):
        raise RefusedError(f"it has no frame {index + 1}")
    frame = image.values[index]
    if frame.ndim == 3:
        return png(greys(frame, 0, max(int(frame.max()), 255)))
    if source.white:
        return png(greys(frame, source.black, source.white))
    return png(greys(frame, source.black * image.mean / (source.mean or 1)))


@lru_cache(maxsize=10)
def _load(files: ObjectFiles, key: str) -> _Image:
    source = read_file(files.open(key))
    values, _ = decode_pixels(source)
    if text(source.dataset, "Modality") == "NM" and values.ndim == 3:
        return _Image(values, float(values.mean()), black_level(values), 0)
    low, high = np.percentile(values[len(values) // 2], (1, 99.8))
    return _Image(values, 1, low, high)
