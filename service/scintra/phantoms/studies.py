"""One noise-free study of each acquisition type."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from scintra.phantoms import anatomy
from scintra.phantoms.camera import Camera
from scintra.phantoms.shapes import Floats, Shapes, ellipsoid, join

EJECTION_FRACTION = 0.6
BLOOD_POOL_ANGLE = 40
BLOOD_POOL_CAMERA = Camera(64, 64, 4.4, 440, 5)
RENAL_CAMERA = Camera(64, 64, 7.0, 700, fwhm_mm=12)


@dataclass(frozen=True)
class PhantomStudy:
    type: str
    description: str
    drug: str
    pixel_mm: float
    # Mean counts. The leading axes are the standard's vectors for this type, in its order.
    expected: Floats
    frame_ms: int
    start_angle_deg: float = 180  # of SPECT, as DICOM measures it: 180 minus the camera's angle

    @property
    def frames(self) -> Floats:
        return self.expected.reshape(-1, *self.expected.shape[-2:])

    def acquire(self, seed: int = 0) -> NDArray[np.uint16]:
        """Poisson counts, as (frames, rows, columns)."""
        return np.random.default_rng(seed).poisson(self.frames).astype(np.uint16)


def _scaled_to_total(images: list[Floats], total: float, *vectors: int) -> Floats:
    stack = np.array(images).reshape(*vectors, *images[0].shape)
    scaled: Floats = stack * (total / stack.sum())
    return scaled


def _bone_tracer() -> Shapes:
    lesions = [((-128, -40, 455), 9, 14), ((8, 50, 690), 12, 7), ((104, 20, 790), 11, 6)]
    return join(
        anatomy.skeleton(),
        anatomy.soft_tissue() * 0.035,
        anatomy.kidney_cortex() * 0.5,
        anatomy.bladder() * 1.2,
        *(ellipsoid(centre, [radius] * 3, level) for centre, radius, level in lesions),
    )


def whole_body() -> PhantomStudy:
    camera = Camera(1024, 256, 2.2, 870, fwhm_mm=9)
    heads = [camera.view(_bone_tracer(), angle) for angle in (0, 180)]
    return PhantomStudy(
        "WHOLE BODY", "Bone sweep", "HDP", 2.2, _scaled_to_total(heads, 3e6, 1, 2), 900_000
    )


def static() -> PhantomStudy:
    view = Camera(256, 256, 2.0, 430, fwhm_mm=8).view(_bone_tracer(), 180)
    return PhantomStudy(
        "STATIC", "Bone thorax", "HDP", 2.0, _scaled_to_total([view], 7e5, 1, 1), 300_000
    )


def dynamic() -> PhantomStudy:
    """A renogram, in frames of 20 s."""
    minutes = (np.arange(60) + 0.5) / 3
    blood = (1 - np.exp(-minutes / 0.2)) * (
        0.6 * np.exp(-minutes / 2) + 0.4 * np.exp(-minutes / 15)
    )
    cortex = 16 * (np.exp(-minutes / 5) - np.exp(-minutes / 1.8))
    pelvis = np.convolve(cortex, np.exp(-minutes / 2) / 4)[:60]
    pool = anatomy.great_vessels() + anatomy.liver() * 0.3 + anatomy.spleen() * 0.4
    parts = [
        (pool + anatomy.soft_tissue() * 0.12, blood),
        (anatomy.kidney_cortex(), cortex),
        (anatomy.kidney_drainage(), pelvis),
        (anatomy.bladder(), np.cumsum(pelvis) / 12),
    ]
    frames = sum(RENAL_CAMERA.view(organ, 180) * curve[:, None, None] for organ, curve in parts)
    expected = _scaled_to_total(list(np.asarray(frames)), 1.8e6, 1, 1, 1, 60)
    return PhantomStudy("DYNAMIC", "Renogram", "MAG3", RENAL_CAMERA.pixel_mm, expected, 20_000)


def gated() -> PhantomStudy:
    """A blood-pool study in 16 gates, from the left anterior oblique."""
    stationary = anatomy.great_vessels() + anatomy.soft_tissue() * 0.05
    stationary += anatomy.spleen() * 0.5 + anatomy.liver() * 0.15
    volumes = [anatomy.ventricle_volume(gate / 16, EJECTION_FRACTION) for gate in range(16)]
    frames = [
        BLOOD_POOL_CAMERA.view(
            stationary + anatomy.left_ventricle(volume) + anatomy.other_chambers(volume),
            BLOOD_POOL_ANGLE,
        )
        for volume in volumes
    ]
    expected = _scaled_to_total(frames, 3e6, 1, 1, 1, 16)
    return PhantomStudy(
        "GATED", "Blood pool", "Red cells", BLOOD_POOL_CAMERA.pixel_mm, expected, 50
    )


def tomo() -> PhantomStudy:
    """Bone SPECT with two heads, a photopeak window and a scatter window."""
    peak = Camera(128, 128, 4.4, 640, fwhm_mm=12)
    views = [
        camera.view(_bone_tracer(), angle) * share
        for camera, share in ((peak, 1), (replace(peak, scatter_share=0.9), 0.3))
        for angle in range(0, 360, 6)
    ]
    return PhantomStudy(
        "TOMO", "Bone SPECT", "HDP", 4.4, _scaled_to_total(views, 6e6, 2, 2, 1, 30), 15_000
    )


def gated_tomo() -> PhantomStudy:
    camera = Camera(64, 64, 6.4, 490, fwhm_mm=13)
    stationary = anatomy.soft_tissue() * 0.04 + anatomy.liver() * 0.22 + anatomy.bowel() * 0.3
    hearts = [
        anatomy.myocardium(anatomy.ventricle_volume(gate / 8, EJECTION_FRACTION))
        for gate in range(8)
    ]
    views = [camera.view(stationary + heart, 6 * n - 45) for heart in hearts for n in range(30)]
    expected = _scaled_to_total(views, 4e6, 1, 1, 1, 1, 8, 30)
    return PhantomStudy("GATED TOMO", "Perfusion stress", "Tetrofosmin", 6.4, expected, 25_000, 225)


_FACTORIES: dict[str, Callable[[], PhantomStudy]] = {
    "STATIC": static,
    "WHOLE BODY": whole_body,
    "DYNAMIC": dynamic,
    "GATED": gated,
    "TOMO": tomo,
    "GATED TOMO": gated_tomo,
}


@cache
def study_of(acquisition_type: str) -> PhantomStudy:
    study = _FACTORIES[acquisition_type]()
    study.expected.flags.writeable = False
    return study
