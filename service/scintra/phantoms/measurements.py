"""What a physicist would measure on the phantom studies, with regions drawn from the truth."""

import numpy as np
from scipy.ndimage import binary_dilation

from scintra.phantoms import anatomy
from scintra.phantoms.shapes import Floats
from scintra.phantoms.studies import BLOOD_POOL_ANGLE, BLOOD_POOL_CAMERA, RENAL_CAMERA


def renogram(frames: Floats) -> Floats:
    """The counts in both kidneys, frame by frame."""
    kidneys = RENAL_CAMERA.view(anatomy.kidney_cortex(), 180)
    curve: Floats = frames[:, kidneys > 0.3 * kidneys.max()].sum(1)
    return curve


def ejection_fraction(frames: Floats) -> float:
    """In percent, from a fixed region over the left ventricle, with background subtracted."""
    ventricle = BLOOD_POOL_CAMERA.view(anatomy.left_ventricle(1), BLOOD_POOL_ANGLE)
    region = ventricle > 0.25 * ventricle.max()
    background = binary_dilation(region, iterations=6) & ~binary_dilation(region, iterations=2)
    background[:, : int(np.nonzero(region)[1].mean()) + 4] = False
    curve = frames[:, region].sum(1) - frames[:, background].mean() * region.sum()
    return float(100 * (1 - curve.min() / curve.max()))
