"""Choose the one image, or sequence of frames, that a report measures."""

from dataclasses import dataclass, field, replace

from scintra.denoising import Method
from scintra.dicom.nm.acquisition import Acquisition
from scintra.dicom.nm.frames import FrameRun, frame_runs
from scintra.errors import RefusedError
from scintra.evidence.views.frames import ChosenFrames, choose_window, frames_of_window
from scintra.thinning.counts import Counts


@dataclass(frozen=True)
class FrameSequence:
    """A planar image; or the views, time slices or gates of one energy window and detector."""

    counts: Counts
    run: FrameRun
    shown: int  # the index in `counts` of the frame that pictures show
    scan: Acquisition = field(repr=False)

    @classmethod
    def of(cls, scan: Acquisition, frame: int | None, window: int | None = None) -> FrameSequence:
        """The sequence that has `frame` (numbered from 1), or else the window's with most counts.

        The default window is the main photopeak.
        """
        totals = scan.statistics.totals
        allowed = set(frames_of_window(scan, choose_window(scan, window, frame)))
        runs = frame_runs(scan.source.dataset, scan.type, len(scan.counts))[-1]
        runs = [r for r in runs if (frame - 1 in r.frames if frame else r.frames[0] in allowed)]
        run = max(runs, key=lambda run: int(totals[run.frames].sum()))
        if not totals[run.frames].any():
            raise RefusedError("it holds no counts")
        shown = run.frames.index(frame - 1) if frame else int(totals[run.frames].argmax())
        return cls(scan.counts[run.frames], run, shown, scan)

    def limited_to(self, pixels: int) -> FrameSequence:
        """The frames around the one shown, up to `pixels` in total, but at least one frame."""
        size = max(pixels // self.counts[0].size, 1)
        if size >= len(self.counts):
            return self
        start = min(max(self.shown - size // 2, 0), len(self.counts) - size)
        kept = slice(start, start + size)
        run = replace(self.run, frames=self.run.frames[kept], cyclic=False)
        return FrameSequence(self.counts[kept], run, self.shown - start, self.scan)

    def denoise(self, counts: Counts, method: Method) -> Counts:
        """The pixels that the pipeline would store."""
        return ChosenFrames.of(self.scan, self.run.frames).denoise(counts, method)
