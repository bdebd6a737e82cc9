"""Cut a volume into the stacks of slices that a reader sees, and make its rotating MIP.

A volume is (slices, rows, columns), which run toward the patient's feet, back and left.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import affine_transform

from scintra.evidence.views.settings import HeartAxes
from scintra.reconstruction.projector import Doubles, Floats

Box = tuple[slice, ...]

MIP_FRAMES = 12

_HEART_FIELD_MM = 150


class Plane(NamedTuple):
    name: str
    axes: tuple[int, int, int]  # the turned volume's axes for its frames, rows and columns
    sides: tuple[str, str, str, str]  # left, right, top and bottom
    rows_reversed: bool = False
    columns_reversed: bool = False

    def cut(self, turned: Floats) -> Floats:
        stack = turned.transpose(self.axes)
        return stack[:, :: -1 if self.rows_reversed else 1, :: -1 if self.columns_reversed else 1]

    def position(self, point: Doubles, shape: tuple[int, ...]) -> tuple[float, float, float]:
        """The frame, row and column of a point in the turned volume."""
        frame, row, column = (float(point[axis]) for axis in self.axes)
        if self.rows_reversed:
            row = shape[self.axes[1]] - 1 - row
        if self.columns_reversed:
            column = shape[self.axes[2]] - 1 - column
        return frame, row, column


_BODY_PLANES = (
    Plane("Transverse", (0, 1, 2), ("right", "left", "anterior", "posterior")),
    Plane("Coronal", (1, 0, 2), ("right", "left", "head", "feet")),
    Plane("Sagittal", (2, 0, 1), ("anterior", "posterior", "head", "feet")),
)
# The turned volume's axes run toward the inferior wall, the base and the lateral wall.
_HEART_PLANES = (
    Plane("Short axis", (1, 0, 2), ("septal", "lateral", "anterior", "inferior")),
    Plane("Vertical long axis", (2, 0, 1), ("base", "apex", "anterior", "inferior"), False, True),
    Plane("Horizontal long axis", (0, 1, 2), ("septal", "lateral", "apex", "base")),
)


@dataclass(frozen=True)
class Orientation:
    """A grid in the volume: its voxel `i` lies at `steps @ i + origin`."""

    planes: tuple[Plane, ...]
    shape: tuple[int, ...]
    voxel_mm: tuple[float, ...]
    steps: Doubles
    origin: Doubles

    @classmethod
    def of_body(cls, box: Box, voxel_mm: tuple[float, ...]) -> Orientation:
        shape = tuple(part.stop - part.start for part in box)
        origin = np.array([part.start for part in box], float)
        return cls(_BODY_PLANES, shape, voxel_mm, np.eye(3), origin)

    @classmethod
    def of_heart(
        cls, axes: HeartAxes, centre: tuple[int, ...], voxel_mm: tuple[float, ...]
    ) -> Orientation:
        size = min(voxel_mm)
        half = round(_HEART_FIELD_MM / 2 / size)
        steps = heart_directions(axes).T * size / np.array(voxel_mm)[:, None]
        origin = centre - steps @ np.full(3, half)
        return cls(_HEART_PLANES, (2 * half + 1,) * 3, (size,) * 3, steps, origin)

    def turn(self, volume: Floats) -> Floats:
        if self.planes is _BODY_PLANES:
            return volume[
                tuple(map(slice, start := self.origin.astype(int), start + self.shape, strict=True))
            ]
        turned: Floats = affine_transform(volume, self.steps, self.origin, self.shape, order=1)
        return turned

    def locate(self, voxel: tuple[int, ...]) -> Doubles:
        return np.linalg.solve(self.steps, voxel - self.origin).astype(np.float64)


def heart_directions(axes: HeartAxes) -> Doubles:
    """Unit vectors toward the inferior wall, the base and the lateral wall."""
    azimuth, elevation = np.radians(axes)
    forward, feet = np.array([0, -np.cos(azimuth), np.sin(azimuth)]), np.array([1, 0, 0])
    apex = np.cos(elevation) * forward + np.sin(elevation) * feet
    inferior = np.cos(elevation) * feet - np.sin(elevation) * forward
    return np.array([inferior, -apex, [0, np.sin(azimuth), np.cos(azimuth)]])


def rotating_mip(volume: Floats) -> Floats:
    """The highest value along each ray: from the front first, and then round by the left."""
    slices, rows, columns = volume.shape
    by_ray = np.ascontiguousarray(volume.reshape(slices, -1).T)
    width = max(rows, columns)
    row, column = np.divmod(np.arange(rows * columns), columns)
    result = np.zeros((MIP_FRAMES, width, slices), np.float32)
    for frame in range(MIP_FRAMES):
        bins = np.floor(mip_column(volume.shape, frame, row, column) + 0.5001).astype(int)
        order = np.argsort(bins, kind="stable")
        reached, starts = np.unique(bins[order], return_index=True)
        seen = (reached >= 0) & (reached < width)
        result[frame, reached[seen]] = np.maximum.reduceat(by_ray[order], starts)[seen]
    return result.transpose(0, 2, 1)


def mip_column(shape: tuple[int, ...], frame: int, row: Doubles, column: Doubles) -> Doubles:
    angle, (_, rows, columns) = 2 * np.pi * frame / MIP_FRAMES, shape
    across = (column - (columns - 1) / 2) * np.cos(angle) + (row - (rows - 1) / 2) * np.sin(angle)
    return np.asarray(across + (max(rows, columns) - 1) / 2, np.float64)
