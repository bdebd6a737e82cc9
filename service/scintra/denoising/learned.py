"""Scintra's own networks, one for single frames and one for sequences. See docs/model-card.md."""

import os
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any, cast

import numpy as np

from scintra.denoising.clip import Clip, Frames, in_parts, smoothed
from scintra.denoising.features import RESTORED_SHARE, RESTORED_SIGMA, Features, features
from scintra.system.worker import usable_cores

_TEMPORAL_RADIUS = 6  # frames; each block of the sequence network sees one frame further
_MIN_SEQUENCE_FRAMES = 4
_MAX_MISFIT = 4.0  # the squared residual over its variance, which is 1 for pure noise


def denoise(clip: Clip) -> Frames:
    # The networks would mistake a sudden change of dose for a change of activity, so the clip is
    # split at each such change.
    jumps = np.flatnonzero(abs(np.diff(np.log(clip.doses))) > 0.3) + 1
    if not jumps.size:
        return _denoise_at_one_dose(clip)
    runs = pairwise([0, *jumps, len(clip)])
    return np.concatenate([_denoise_at_one_dose(clip.part(np.arange(*run))) for run in runs])


def _denoise_at_one_dose(clip: Clip) -> Frames:
    if len(clip) < _MIN_SEQUENCE_FRAMES:
        return in_parts(clip, _planar)
    return in_parts(clip, _sequence, _TEMPORAL_RADIUS)


def _planar(clip: Clip) -> Frames:
    estimate = _run("planar", features(clip.counts))
    estimate += RESTORED_SHARE * smoothed(clip.counts - estimate, RESTORED_SIGMA)
    return _near_to_counts(clip.counts, estimate)


def _sequence(clip: Clip) -> Frames:
    return _near_to_counts(clip.counts, _run("sequence", features(clip.counts, clip.views)))


def _run(network: str, given: Features) -> Frames:
    _, rows, columns = given.base.shape
    channels = np.pad(given.channels, ((0, 0), (0, 0), (0, -rows % 8), (0, -columns % 8)))
    (correction,) = _session(network).run(None, {"channels": channels})
    estimate: Frames = given.base + given.unit * correction[:, :rows, :columns]
    return estimate


def _near_to_counts(counts: Frames, estimate: Frames) -> Frames:
    """The estimate, or nearly the counts where the two differ by far more than noise.

    Such a difference means that the input is unlike the training data.
    """
    residual = counts - estimate
    variance = np.add(np.maximum(counts, estimate), 0.5, dtype=np.float32)
    misfit = smoothed(cast(Frames, np.square(residual) / variance), 1)
    result: Frames = counts - residual * (_MAX_MISFIT / np.maximum(misfit, _MAX_MISFIT)) ** 2
    return result


@cache
def _session(network: str) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library starts
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("SCINTRA_THREADS") or usable_cores())
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # it would keep a plan, and its memory, for each shape
    model = files(__package__).joinpath("models", f"{network}.onnx").read_bytes()
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
