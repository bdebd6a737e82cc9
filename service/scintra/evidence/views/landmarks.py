"""Find the patient, and the left ventricle, in a reconstructed volume."""

import numpy as np
from numpy.typing import NDArray

from scintra.evidence.views.insertion import inside_patient
from scintra.evidence.views.planes import Box, heart_directions
from scintra.evidence.views.settings import HeartAxes
from scintra.evidence.views.view import Place
from scintra.reconstruction.projector import Doubles, Floats

_MARGIN_MM = 25
_WALL_RADII_MM = (20, 25, 31, 38)  # to the middle of the wall, across the ventricle
_WALL_SIGMA_MM = 7
_LENGTH_OVER_WIDTH = 1.45


def body_box(smooth: Floats, voxel_mm: tuple[float, ...]) -> Box:
    """The part of the volume that holds the patient, with a margin."""
    inside = inside_patient(smooth, cold=False)
    box = []
    for axis, size in enumerate(voxel_mm):
        used = np.flatnonzero(inside.any(tuple({0, 1, 2} - {axis})))
        first, last = (used[0], used[-1]) if used.size else (0, smooth.shape[axis])
        margin = round(_MARGIN_MM / size)
        box.append(
            slice(int(max(first - margin, 0)), int(min(last + 1 + margin, smooth.shape[axis])))
        )
    return tuple(box)


def hottest(volume: Floats) -> Place:
    index, row, column = map(int, np.unravel_index(volume.argmax(), volume.shape))
    return index, row, column


def left_ventricle(volume: Floats, voxel_mm: tuple[float, ...], axes: HeartAxes) -> Place:
    """The place that best matches a cup with these axes: a hot wall round a colder cavity."""
    from scipy.signal import fftconvolve  # it takes half a second to import

    # The root keeps a very hot gall bladder or bowel from outweighing the shape.
    values, best = np.sqrt(volume), np.full(volume.shape, -np.inf, np.float32)
    reach = np.minimum(1.7 * max(_WALL_RADII_MM) // np.array(voxel_mm), volume.shape).astype(int)
    shape = tuple(2 * n + 1 for n in reach)
    distance, toward_base = _from_centre(shape, tuple(reach), voxel_mm, axes)
    for radius in _WALL_RADII_MM:
        near = (distance < radius + 2.5 * _WALL_SIGMA_MM) & (toward_base < 0.7 * radius)
        wall = np.exp(-(((distance - radius) / _WALL_SIGMA_MM) ** 2) / 2)
        # The cavity and the surroundings weigh the same, so a solid organ matches no better.
        cavity, outside = near & (distance < radius), near & (distance >= radius)
        template = wall * near / (wall * near).sum()
        for part in (cavity, outside):
            cold = (1 - wall) ** 2 * part
            template -= cold / max(cold.sum(), 1e-9) / 2
        match = fftconvolve(values, template[::-1, ::-1, ::-1].astype(np.float32), "same")
        np.maximum(best, match, out=best)
    return hottest(best)


def heart_wall(
    smooth: Floats, voxel_mm: tuple[float, ...], axes: HeartAxes, centre: Place
) -> NDArray[np.bool_]:
    """The voxels near the ventricle's centre that have high uptake."""
    distance, toward_base = _from_centre(smooth.shape, centre, voxel_mm, axes)
    near = (distance < max(_WALL_RADII_MM)) & (toward_base < max(_WALL_RADII_MM))
    wall: NDArray[np.bool_] = near & (smooth > 0.75 * np.percentile(smooth[near], 90))
    return wall


def _from_centre(
    shape: tuple[int, ...], centre: tuple[int, ...], voxel_mm: tuple[float, ...], axes: HeartAxes
) -> tuple[Doubles, Doubles]:
    """In mm: each voxel's distance, as if the ventricle were round, and its part along the axis."""
    offsets = (np.moveaxis(np.indices(shape), 0, -1) - centre) * voxel_mm
    turned = offsets @ heart_directions(axes).T / (1, _LENGTH_OVER_WIDTH, 1)
    return np.linalg.norm(turned, axis=-1), turned[..., 1]
