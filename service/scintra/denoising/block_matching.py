"""Motion estimation by exhaustive matching of overlapping blocks."""

import numpy as np
from scipy.ndimage import median_filter, uniform_filter

from scintra.denoising.clip import Frames
from scintra.system.jit import kernel

SEARCH_RADIUS = 10  # pixels
_CELL, _BLOCK_CELLS = 8, 5  # blocks of 40 pixels, 8 apart
_SHIFTS = (
    np.mgrid[-SEARCH_RADIUS : SEARCH_RADIUS + 1, -SEARCH_RADIUS : SEARCH_RADIUS + 1]
    .reshape(2, -1)
    .astype(np.float32)
)
# In a block without features, noise would decide the vector. This penalty favours no motion.
_PENALTY = (1 + 0.25 * np.hypot(*_SHIFTS).clip(0, 1) + 0.02 * np.hypot(*_SHIFTS))[:, None, None]


def estimate(frame: Frames, other: Frames) -> Frames:
    """(2, rows, columns): the displacement, down and right, of each pixel of `frame` in `other`."""
    margins = [(0, -size % _CELL) for size in frame.shape]
    current = np.pad(frame, margins, "edge")
    errors = _cell_errors(current, np.pad(other, np.add(margins, SEARCH_RADIUS), "edge"))
    errors = uniform_filter(errors, _BLOCK_CELLS, axes=(1, 2))
    vectors = _SHIFTS[:, ((errors + 1e-3) * _PENALTY).argmin(0)]
    return _interpolated(median_filter(vectors, 3, axes=(1, 2), mode="nearest"), *frame.shape)


@kernel
def _cell_errors(frame: Frames, padded: Frames) -> Frames:
    """The sum of squared differences in each cell, for each shift in the search range."""
    rows, columns = frame.shape
    span = 2 * SEARCH_RADIUS + 1
    errors = np.zeros((span * span, rows // _CELL, columns // _CELL), np.float32)
    sums = np.empty(columns, np.float32)
    for cell_row in range(rows // _CELL):
        for shift in range(span * span):
            sums[:] = 0
            for row in range(cell_row * _CELL, (cell_row + 1) * _CELL):
                current, moved = frame[row], padded[row + shift // span, shift % span :]
                for column in range(columns):
                    sums[column] += (current[column] - moved[column]) ** 2
            for cell in range(columns // _CELL):
                total = np.float32(0)
                for column in range(_CELL):
                    total += sums[cell * _CELL + column]
                errors[shift, cell_row, cell] = total
    return errors


@kernel
def _interpolated(vectors: Frames, rows: int, columns: int) -> Frames:
    """Interpolate bilinearly between block centres, so that no block edges show."""
    field = np.empty((2, rows, columns), np.float32)
    _, down, across = vectors.shape
    for row in range(rows):
        y = min(max((row + 0.5) / _CELL - 0.5, 0.0), down - 1.0)
        line = vectors[:, int(y)] * (1 - y % 1) + vectors[:, min(int(y) + 1, down - 1)] * (y % 1)
        for column in range(columns):
            x = min(max((column + 0.5) / _CELL - 0.5, 0.0), across - 1.0)
            left, right = int(x), min(int(x) + 1, across - 1)
            for axis in range(2):
                step = line[axis, right] - line[axis, left]
                field[axis, row, column] = line[axis, left] + (x - left) * step
    return field
