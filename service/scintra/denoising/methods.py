"""Check the input, run a method, and make sure that every frame keeps its total counts."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scintra.denoising import Method, Motion, resolved
from scintra.denoising.clip import Clip, Frames
from scintra.errors import RefusedError


def denoise(
    counts: ArrayLike,
    method: Method = "auto",
    *,
    dose: ArrayLike = 1.0,
    cyclic: bool = False,
    views: bool = True,
    motion: Motion = "blocks",
    photons_per_level: float | None = None,
) -> Frames:
    """Estimate the noise-free counts of a (rows, columns) frame, or of a sequence of frames.

    `dose` is each frame's relative dose or duration. `cyclic` joins the last frame to the first, as
    for gates or a full rotation. A sequence may be the `views` of a SPECT scan, in which lesions
    move from frame to frame; say False for a camera that stands still, and more noise is removed.
    `motion` is the sequence filters' estimator. With
    `photons_per_level`, the values are X-ray grey levels, each of that many photons at a dose of 1.
    The result has the input's shape, units and frame totals.
    """
    for name, value, choices in (("method", method, Method), ("motion", motion, Motion)):
        if value not in get_args(choices):
            raise RefusedError(
                f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}"
            )
    values = as_frames(counts)
    doses = as_doses(dose, len(values))
    if photons_per_level is None:
        return denoise_clip(Clip(values, doses, cyclic, motion, views), method).reshape(
            np.shape(counts)
        )
    photons = photons_per_level_by_frame(doses, photons_per_level).astype(np.float32)
    clip = Clip(values, doses, cyclic, motion, photons=photons)
    result = denoise_clip(clip, resolved(method, xray=True))
    result /= photons
    return result.reshape(np.shape(counts))


def denoise_clip(clip: Clip, method: Method) -> Frames:
    if not clip.counts.size:
        return np.zeros(clip.counts.shape, np.float32)
    module = import_module(f"scintra.denoising.{resolved(method).replace('-', '_')}")
    run: Callable[[Clip], Frames] = module.denoise
    result = run(clip)
    for index, frame in enumerate(result):
        source = clip.counts[index] if clip.photons is None else clip.frame(index)
        np.maximum(frame, 0, out=frame)
        if (total := frame.sum(dtype=np.float64)) > 1e-6:
            frame *= source.sum(dtype=np.float64) / total
        else:
            frame[:] = source
    return result


def as_frames(counts: ArrayLike) -> NDArray[Any]:
    values = np.asarray(counts)
    if values.dtype == object:
        raise RefusedError(
            f"expected an array, such as dataset.pixel_array, not a {type(counts).__name__}"
        )
    if values.ndim not in (2, 3):
        raise RefusedError(
            f"expected (rows, columns) or (frames, rows, columns), not {values.shape}"
        )
    if values.dtype.kind not in "iuf":
        raise RefusedError(f"counts must be numbers, not {values.dtype}")
    if values.size and not 0 <= values.min() <= values.max() < 1e15:
        raise RefusedError("counts must be finite, and can't be negative")
    return values if values.ndim == 3 else values[None]


def as_doses(dose: ArrayLike, frames: int) -> NDArray[np.float64]:
    try:
        doses = np.asarray(dose, np.float64)
    except ValueError:
        raise RefusedError(f"dose must be a number, such as 0.25, not {dose!r}") from None
    if doses.shape not in ((), (frames,)) or not (np.isfinite(doses) & (doses > 0)).all():
        raise RefusedError(f"dose must be one positive number, or one for each of {frames} frames")
    return np.broadcast_to(doses, frames)


def photons_per_level_by_frame(
    doses: NDArray[np.float64], at_full_dose: float
) -> NDArray[np.float64]:
    if not 0 < at_full_dose < np.inf:
        raise RefusedError("photons_per_level must be a positive number")
    return doses[:, None, None] * at_full_dose
