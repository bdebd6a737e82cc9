"""A parallel-hole gamma camera: projection, attenuation by depth, blur and scatter."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from scintra.phantoms.shapes import Floats, Shapes
from scintra.system.jit import kernel


@dataclass(frozen=True)
class Camera:
    rows: int
    columns: int
    pixel_mm: float
    centre_z_mm: float
    centre_across_mm: float = 0
    fwhm_mm: float = 10
    scatter_share: float = 0.25
    attenuation_per_mm: float = 0.011

    def view(self, shapes: Shapes, angle_deg: float = 0) -> Floats:
        """Relative counts. Angle 0 is the anterior view, 90 the left lateral, 180 the posterior."""
        cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
        in_camera_axes = shapes.transformed(
            np.array([[0, 0, 1], [cos, sin, 0], [-sin, cos, 0]]) / self.pixel_mm,
            (
                (self.rows - 1) / 2 - self.centre_z_mm / self.pixel_mm,
                (self.columns - 1) / 2 - self.centre_across_mm / self.pixel_mm,
                0,
            ),
        )
        depth_mm = np.maximum(in_camera_axes.centres[:, 2] * self.pixel_mm + 100, 0)
        levels = in_camera_axes.levels * np.exp(-self.attenuation_per_mm * depth_mm)
        image = np.zeros((self.rows, self.columns))
        _project(in_camera_axes.centres, np.ascontiguousarray(in_camera_axes.forms), levels, image)
        sharp = gaussian_filter(np.maximum(image, 0), self.fwhm_mm / 2.355 / self.pixel_mm)
        scattered = gaussian_filter(sharp, 22 / self.pixel_mm, truncate=3)
        blurred: Floats = (1 - self.scatter_share) * sharp + self.scatter_share * scattered
        return blurred


@kernel
def _project(centres: Floats, forms: Floats, levels: Floats, image: Floats) -> None:
    """Add each ellipsoid's chord lengths to `image`.

    Each outline is widened by a pixel, so that a small ellipsoid can't fall between pixel centres.
    """
    for n in range(len(levels)):
        form = forms[n]
        volume_squared = (
            form[0, 0] * (form[1, 1] * form[2, 2] - form[1, 2] ** 2)
            - form[0, 1] * (form[0, 1] * form[2, 2] - form[1, 2] * form[0, 2])
            + form[0, 2] * (form[0, 1] * form[1, 2] - form[1, 1] * form[0, 2])
        )
        tall, slant, wide = form[0, 0] + 1, form[0, 1], form[1, 1] + 1
        area_squared = tall * wide - slant**2
        peak = 2 * levels[n] * math.sqrt(max(volume_squared, 0) / area_squared)
        y, x = centres[n, 0], centres[n, 1]
        left, right = max(int(x - wide**0.5), 0), min(int(x + wide**0.5) + 1, image.shape[1])
        for row in range(max(int(y - tall**0.5), 0), min(int(y + tall**0.5) + 1, image.shape[0])):
            for column in range(left, right):
                dy, dx = row - y, column - x
                inside = 1 - (wide * dy * dy - 2 * slant * dy * dx + tall * dx * dx) / area_squared
                if inside > 0:
                    image[row, column] += peak * math.sqrt(inside)
