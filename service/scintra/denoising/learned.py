"""Scintra's own networks, one for single frames and one for sequences. See docs/model-card.md."""

import os
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any

import numpy as np

from scintra.denoising.clip import Clip, Frames, in_parts, smoothed
from scintra.denoising.features import features
from scintra.system.worker import usable_cores

_TEMPORAL_RADIUS = 6  # frames; each block of the sequence network sees one frame further
_MIN_SEQUENCE_FRAMES = 4
_RESTORED_FRACTION, _RESTORED_SIGMA = 0.3, 2.5
_SPOT_SIGMA, _SPOT_THRESHOLD, _SPOT_GAIN = 1.5, 2.35, 30  # the threshold is in standard deviations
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
        return in_parts(clip, lambda part: _restore_signal(part.counts, _planar(part.counts)))
    return in_parts(
        clip,
        lambda part: _restore_signal(part.counts, _run("sequence", part.counts)),
        _TEMPORAL_RADIUS,
    )


def _planar(counts: Frames) -> Frames:
    """The mean of two estimates. For the second, the image is rotated 180 degrees and shifted.

    The shift makes it line up differently with the network's downsampling grid.
    """
    rotated = np.pad(counts[:, ::-1, ::-1], ((0, 0), (3, 0), (5, 0)), "reflect")
    estimate = (_run("planar", counts) + _run("planar", rotated)[:, :2:-1, :4:-1]) / 2
    return estimate + _lost_spots(counts, estimate)


def _run(network: str, counts: Frames) -> Frames:
    _, rows, columns = counts.shape
    channels, base, unit = features(counts)
    channels = np.pad(channels, ((0, 0), (0, 0), (0, -rows % 8), (0, -columns % 8)))
    (correction,) = _session(network).run(None, {"channels": channels})
    estimate: Frames = base + unit * correction[:, :rows, :columns]
    return estimate


def _lost_spots(counts: Frames, estimate: Frames) -> Frames:
    """The small, faint spots that the network removed, to be added back.

    With no other frame to confirm it, the network mistakes such a lesion for noise.
    """
    spots = smoothed(counts - estimate, _SPOT_SIGMA)
    level = smoothed(np.maximum(estimate, 0), _SPOT_SIGMA) + 0.2
    noise = _SPOT_THRESHOLD * np.sqrt(level / (4 * np.pi * _SPOT_SIGMA**2))
    full_height = 3 * abs(spots)  # smoothed twice, a spot has about a third of its height
    excess = _SPOT_GAIN * (spots - spots.clip(-noise, noise))
    return smoothed(
        np.asarray(excess.clip(-full_height, full_height), np.float32), 0.8 * _SPOT_SIGMA
    )


def _restore_signal(counts: Frames, estimate: Frames) -> Frames:
    """Add back the part of the residual, `counts - estimate`, that does not look like noise."""
    estimate += _RESTORED_FRACTION * smoothed(counts - estimate, _RESTORED_SIGMA)
    # A residual far larger than noise means that the input is unlike the training data. There, the
    # result stays close to the raw counts.
    residual = counts - estimate
    variance = np.add(np.maximum(counts, estimate), 0.5, dtype=np.float32)
    misfit = smoothed(np.square(residual) / variance, 1)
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
