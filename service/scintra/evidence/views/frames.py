"""Some of a scan's frames, and what the pipeline would store after denoising them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scintra.config.recipe import Denoise
from scintra.denoising import Method
from scintra.dicom.io.attributes import numbers
from scintra.dicom.nm import bit_depth
from scintra.dicom.nm.acquisition import Acquisition
from scintra.dicom.nm.energy_windows import energy_windows, main_photopeak
from scintra.dicom.nm.frames import FrameRun, frame_runs
from scintra.dicom.nm.planar_views import frame_vector
from scintra.errors import RefusedError
from scintra.pipeline.denoise import stored_runs
from scintra.thinning.counts import Counts


@dataclass(frozen=True)
class ChosenFrames:
    directions: list[list[FrameRun]]  # the neighbours in time and in angle, among those chosen
    highest: int  # the highest value that a pixel can store

    @classmethod
    def of(cls, scan: Acquisition, indexes: Sequence[int]) -> ChosenFrames:
        dataset, chosen = scan.source.dataset, {frame: n for n, frame in enumerate(indexes)}
        directions = [
            [
                replace(run, frames=kept, cyclic=run.cyclic and len(kept) == len(run.frames))
                for run in runs
                if (kept := [chosen[frame] for frame in run.frames if frame in chosen])
            ]
            for runs in frame_runs(dataset, scan.type, len(scan.counts))
        ]
        # One gate of a gated SPECT scan has neighbours only in angle.
        directions = [runs for runs in directions if len(runs) < len(chosen)] or directions[:1]
        return cls(directions, bit_depth.highest_allowed(dataset, scan.counts.dtype))

    def denoise(self, counts: Counts, method: Method) -> Counts:
        """The stored pixels, from counts with one frame for each that was chosen."""
        highest = max(self.highest, int(counts.max()))  # an inserted lesion may be higher
        return stored_runs(counts, self.directions, Denoise(method=method), highest)


def vector(scan: Acquisition, name: str) -> list[int]:
    """Each frame's value of a vector such as DetectorVector, or 1 if the header doesn't say."""
    return frame_vector(scan.source.dataset, name, len(scan.counts))


def choose_window(scan: Acquisition, window: int | None, frame: int | None) -> int:
    """The energy window that was asked for, or that has `frame`, or else the main photopeak."""
    of_frames = vector(scan, "EnergyWindowVector")
    present = sorted(set(of_frames))
    if window and window not in present:
        raise RefusedError(f"it has no energy window {window}; choose from {present}")
    if frame:
        if frame > len(of_frames):
            raise RefusedError(f"it has no frame {frame}; choose one from 1 to {len(of_frames)}")
        if window not in (None, own := of_frames[frame - 1]):
            raise RefusedError(f"its frame {frame} is in energy window {own}, and not in {window}")
        return own
    totals = {n: float(scan.statistics.totals[np.equal(of_frames, n)].sum()) for n in present}
    return window or main_photopeak(energy_windows(scan.source.dataset, present), totals).number


def frames_of_window(scan: Acquisition, window: int) -> list[int]:
    frames = [i for i, own in enumerate(vector(scan, "EnergyWindowVector")) if own == window]
    if not scan.statistics.totals[frames].any():
        whose = "it" if len(frames) == len(scan.counts) else f"its energy window {window}"
        raise RefusedError(f"{whose} holds no counts")
    return frames


def pixel_mm(scan: Acquisition) -> tuple[float, float] | None:
    """A pixel's height and width, if the header gives them."""
    spacing = numbers(scan.source.dataset, "PixelSpacing")
    valid = len(spacing) in (1, 2) and 0 < min(spacing) <= max(spacing) < 1000
    return (spacing[0], spacing[-1]) if valid else None
