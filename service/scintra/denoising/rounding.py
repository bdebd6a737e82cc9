"""Round to integers so that regional sums hold. Plain rounding would erase a faint background."""

import numpy as np

from scintra.denoising.clip import Frames
from scintra.system.jit import kernel
from scintra.thinning.counts import Counts


@kernel
def diffuse_errors(frames: Frames, scale: float, highest: int, out: Counts) -> None:
    """Floyd and Steinberg's error diffusion, to and fro, with nothing lost at the edges."""
    _, rows, columns = frames.shape
    for index in range(len(frames)):
        below = np.zeros(columns)
        for row in range(rows):
            here, below, way = below, np.zeros(columns), 1 - 2 * (row % 2)
            for step in range(columns):
                column = step if way > 0 else columns - 1 - step
                wanted = frames[index, row, column] * scale + here[column]
                value = min(max(np.floor(wanted + 0.5), 0.0), highest)
                out[index, row, column] = value
                error = wanted - value
                if step == columns - 1:
                    below[column] += error
                elif row == rows - 1:
                    here[column + way] += error
                else:
                    here[column + way] += error * 7 / 16
                    below[column - way if step else column] += error * 3 / 16
                    below[column] += error * 5 / 16
                    below[column + way] += error / 16
