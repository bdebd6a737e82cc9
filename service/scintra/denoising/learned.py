"""Scintra's own networks, one for single frames and one for sequences. See docs/model-card.md."""

import os
from functools import cache, partial
from importlib.resources import files
from itertools import pairwise
from typing import Any

import numpy as np

from scintra.denoising.clip import Clip, Frames, in_parts, smoothed
from scintra.denoising.features import features
from scintra.system.worker import usable_cores

_REACH = 6  # frames: each of the sequence network's blocks looks one frame further
_SHORTEST_SEQUENCE = 4
_RESTORED, _RESTORED_SIGMA = 0.3, 1.8
_MOST_MISFIT = 3.0  # noise alone gives 1


def denoise(clip: Clip) -> Frames:
    # The networks have not learned that a sudden change of level can be only one of dose.
    jumps = np.flatnonzero(abs(np.diff(np.log(clip.doses))) > 0.3) + 1
    if not jumps.size:
        return _denoise_alike(clip)
    runs = pairwise([0, *jumps, len(clip)])
    return np.concatenate([_denoise_alike(clip.part(np.arange(*run))) for run in runs])


def _denoise_alike(clip: Clip) -> Frames:
    if len(clip) < _SHORTEST_SEQUENCE:
        return in_parts(clip, partial(_run, "planar"))
    return in_parts(clip, partial(_run, "sequence"), _REACH)


def _run(network: str, clip: Clip) -> Frames:
    counts = clip.counts
    _, rows, columns = counts.shape
    channels, base, unit = features(counts)
    channels = np.pad(channels, ((0, 0), (0, 0), (0, -rows % 8), (0, -columns % 8)))
    (correction,) = _session(network).run(None, {"channels": channels})
    estimate = base + unit * correction[:, :rows, :columns]
    # Giving back some of what was taken keeps the faint lesions that a network doubts.
    estimate += _RESTORED * smoothed(counts - estimate, _RESTORED_SIGMA)
    # Where more was taken than noise explains, the network met something that it has never seen.
    taken = counts - estimate
    misfit = smoothed(taken**2 / ((counts + np.maximum(estimate, 0)) / 2 + 0.5), 1)
    result: Frames = counts - taken * (_MOST_MISFIT / np.maximum(misfit, _MOST_MISFIT)) ** 2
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
