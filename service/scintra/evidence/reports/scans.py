"""Read a raw scan from a file, and choose the frames that a report measures."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scintra.denoising import Method
from scintra.denoising.clip import Clip, Frames
from scintra.denoising.methods import denoise_clip
from scintra.dicom.io.reading import read_file
from scintra.dicom.nm.acquisition import Acquisition, read_acquisition
from scintra.dicom.nm.frames import FrameRun, frame_runs
from scintra.dicom.nm.kinds import ObjectKind, kind_of
from scintra.errors import NotDicomError, RefusedError
from scintra.thinning.counts import Counts


class NotAScanError(RefusedError):
    """A file that is not an NM emission scan, such as a CT slice. In a folder it is skipped."""


def read_scan(path: Path) -> Acquisition:
    try:
        if not path.is_file():
            raise NotAScanError("it is not a regular file")
        source = read_file(path)
    except NotDicomError as error:
        raise NotAScanError(str(error)) from None
    if (kind := kind_of(source.dataset)) is ObjectKind.MADE_BY_SCINTRA:
        raise RefusedError("it was made by Scintra; use the original scan")
    if kind is not ObjectKind.EMISSION:
        raise NotAScanError("it is not an NM emission scan")
    return read_acquisition(source)


@dataclass(frozen=True)
class FrameSequence:
    """A planar image; or the views, time slices or gates of one energy window and detector."""

    counts: Counts
    run: FrameRun
    shown: int  # the index in `counts` of the frame that pictures show

    @classmethod
    def of(cls, scan: Acquisition, frame: int | None) -> "FrameSequence":
        """The sequence that has `frame` (numbered from 1), or else the one with most counts."""
        totals = scan.statistics.totals
        runs = frame_runs(scan.source.dataset, scan.type, len(scan.counts))[-1]
        if frame and frame > len(totals):
            raise RefusedError(f"it has no frame {frame}; choose one from 1 to {len(totals)}")
        runs = [run for run in runs if not frame or frame - 1 in run.frames]
        run = max(runs, key=lambda run: int(totals[run.frames].sum()))
        if not totals[run.frames].any():
            raise RefusedError("it holds no counts")
        shown = run.frames.index(frame - 1) if frame else int(totals[run.frames].argmax())
        return cls(scan.counts[run.frames], run, shown)

    def limited_to(self, pixels: int) -> "FrameSequence":
        """The frames around the one shown, up to `pixels` in total, but at least one frame."""
        size = max(pixels // self.counts[0].size, 1)
        if size >= len(self.counts):
            return self
        start = min(max(self.shown - size // 2, 0), len(self.counts) - size)
        kept = slice(start, start + size)
        return FrameSequence(self.counts[kept], FrameRun(self.run.frames[kept]), self.shown - start)

    def denoise(self, counts: Counts, method: Method) -> Frames:
        return denoise_clip(Clip(counts, np.ones(len(counts)), self.run.cyclic), method)
