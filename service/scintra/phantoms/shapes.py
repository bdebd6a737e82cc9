"""Activity as a sum of ellipsoids, in mm: x to the patient's left, y to the back, z to the feet."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Shapes:
    centres: Floats  # (n, 3)
    forms: Floats  # (n, 3, 3): each one's axes, squared, as a symmetric matrix
    # (n,): activity concentration; a negative one makes a hollow in another ellipsoid.
    levels: Floats

    def __add__(self, other: Shapes) -> Shapes:
        return join(self, other)

    def __mul__(self, factor: float | Floats) -> Self:
        return type(self)(self.centres, self.forms, self.levels * factor)

    def transformed(self, matrix: ArrayLike, shift: ArrayLike = (0, 0, 0)) -> Self:
        linear = np.asarray(matrix, float)
        moved = self.centres @ linear.T + np.asarray(shift, float)
        return type(self)(moved, linear @ self.forms @ linear.T, self.levels)

    def on_both_sides(self) -> Shapes:
        return self + self.transformed(np.diag([-1, 1, 1]))


def join(*parts: Shapes) -> Shapes:
    return Shapes(
        np.concatenate([part.centres for part in parts]),
        np.concatenate([part.forms for part in parts]),
        np.concatenate([part.levels for part in parts]),
    )


def ellipsoid(
    centre: ArrayLike, radii: ArrayLike, level: float = 1, axis: ArrayLike = (0, 0, 1)
) -> Shapes:
    """The third radius lies along `axis`."""
    along = np.asarray(axis, float) / np.linalg.norm(axis)
    across = np.cross([1e-6, 1, 2e-6], along)
    across /= np.linalg.norm(across)
    axes = np.stack([across, np.cross(along, across), along], axis=1) * np.asarray(radii, float)
    return Shapes(np.asarray([centre], float), (axes @ axes.T)[None], np.array([float(level)]))


def shell(
    centre: ArrayLike, radii: ArrayLike, wall: float, level: float = 1, axis: ArrayLike = (0, 0, 1)
) -> Shapes:
    inner = np.asarray(radii, float) - wall
    return ellipsoid(centre, radii, level, axis) + ellipsoid(centre, inner, -level, axis)


def tube(points: ArrayLike, radius: float, level: float = 1) -> Shapes:
    """Overlapping beads along a line of points, which blur into an even tube."""
    beads = []
    for start, end in pairwise(np.asarray(points, float)):
        length = float(np.linalg.norm(end - start))
        count = max(round(length / radius), 1)
        step = length / count
        bead = ellipsoid((0, 0, 0), (radius, radius, 2 * step), level * 3 / 8, end - start)
        centres = start + (end - start) * ((np.arange(count) + 0.5) / count)[:, None]
        beads.append(Shapes(centres, bead.forms.repeat(count, 0), bead.levels.repeat(count)))
    return join(*beads)
