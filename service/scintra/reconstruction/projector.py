"""Project slices through parallel holes, with no attenuation and no blur.

A volume is (slices, rows, columns): rows run toward the patient's back, and columns toward the
left. Projections are (views, slices, bins). A voxel is as wide as a bin.

An angle is the detector's position: 0 degrees is behind the patient, 90 at the left and 180 in
front. A view shows the patient as seen from the detector with the head at the top. So a point that
is x to the left of the axis and y behind it falls at  y sin(angle) - x cos(angle).

The weights are distance-driven (De Man and Basu 2004): a voxel's shadow is a box of width
max(|sin|, |cos|), so that the shadows of a line of voxels meet with no gap and no overlap.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scintra.errors import RefusedError
from scintra.system.jit import kernel

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class Geometry:
    angles_deg: Doubles  # one for each view
    # How many bins the axis of rotation lies to the right of a view's centre.
    axis_offsets: Doubles | float = 0.0

    def directions(self) -> Doubles:
        """For each view: bins moved per column, bins moved per row, and the axis offset."""
        angles = np.radians(self.angles_deg)
        offsets = np.broadcast_to(self.axis_offsets, angles.shape)
        return np.stack([-np.cos(angles), np.sin(angles), offsets], axis=1)


def field_of_view(bins: int) -> NDArray[np.bool_]:
    """The voxels of a slice that every view sees: a circle as wide as the detector."""
    from_axis = np.arange(bins) - (bins - 1) / 2
    inside: NDArray[np.bool_] = np.hypot(from_axis[:, None], from_axis) <= bins / 2
    return inside


def voxel_positions(inside: NDArray[np.bool_]) -> Doubles:
    """The row and column of each chosen voxel, measured from the axis."""
    return np.ascontiguousarray(np.argwhere(inside) - (len(inside) - 1) / 2, np.float64)


def project(volume: ArrayLike, geometry: Geometry) -> Floats:
    """The expected counts in each view. A voxel gives its whole value to each view that sees it."""
    values = np.asarray(volume, np.float32)
    if values.ndim != 3 or not 2 <= values.shape[1] == values.shape[2]:
        raise RefusedError(f"a volume must be a stack of square slices, not {values.shape}")
    slices, bins, _ = values.shape
    inside, directions = np.asarray(values.any(axis=0)), geometry.directions()
    views = np.zeros((len(directions), bins, slices), np.float32)
    add_forward(
        np.ascontiguousarray(values[:, inside].T), voxel_positions(inside), directions, views
    )
    return np.ascontiguousarray(views.transpose(0, 2, 1))


# All slices have the same weights. So the kernels take voxels as (voxels, slices) and views as
# (views, bins, slices): they compute a weight once, and the CPU applies it to many slices at once.


@kernel
def _shadow(
    positions: Doubles, voxel: int, directions: Doubles, view: int, bins: int
) -> tuple[int, np.float32, np.float32]:
    """The first of the two bins that a voxel can reach, and its share in each."""
    per_column, per_row = directions[view, 0], directions[view, 1]
    centre = positions[voxel, 1] * per_column + positions[voxel, 0] * per_row + directions[view, 2]
    width = max(abs(per_column), abs(per_row))
    start = centre + (bins - width) / 2
    first = math.floor(start)
    share = min((first + 1 - start) / width, 1.0)
    if 0 <= first < bins - 1:
        return first, np.float32(share), np.float32(1 - share)
    # Part or all of the shadow misses the detector.
    if first < 0:
        return 0, np.float32(1 - share if first == -1 else 0), np.float32(0)
    return bins - 2, np.float32(0), np.float32(share if first == bins - 1 else 0)


@kernel
def add_forward(voxels: Floats, positions: Doubles, directions: Doubles, views: Floats) -> None:
    """Add the projection of `voxels` to `views`."""
    for voxel in range(len(voxels)):
        for view in range(len(views)):
            first, share, next_share = _shadow(positions, voxel, directions, view, views.shape[1])
            for z in range(voxels.shape[1]):
                views[view, first, z] += share * voxels[voxel, z]
            for z in range(voxels.shape[1]):
                views[view, first + 1, z] += next_share * voxels[voxel, z]


@kernel
def multiply_by_backward(
    voxels: Floats, positions: Doubles, directions: Doubles, views: Floats, least: np.float32
) -> None:
    """Multiply each voxel by the weighted mean of its bins, but keep it at `least` or more."""
    total = np.empty(voxels.shape[1], np.float32)
    for voxel in range(len(voxels)):
        total[:] = 0
        sensitivity = np.float32(0)
        for view in range(len(views)):
            first, share, next_share = _shadow(positions, voxel, directions, view, views.shape[1])
            sensitivity += share + next_share
            for z in range(len(total)):
                total[z] += share * views[view, first, z] + next_share * views[view, first + 1, z]
        if sensitivity > 0:
            for z in range(len(total)):
                voxels[voxel, z] = max(voxels[voxel, z] * total[z] / sensitivity, least)
