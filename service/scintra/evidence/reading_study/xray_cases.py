"""Make one X-ray run's cines under each condition of a study. This runs in a worker process."""

from statistics import fmean

import numpy as np

from scintra.config.xray import FULL_DOSE, Pattern
from scintra.denoising import Method, resolved
from scintra.dicom.deidentify.xray_text import where_text_is
from scintra.dicom.io.attributes import numbers
from scintra.dicom.io.pixels import Pixels
from scintra.dicom.xray.run import Run
from scintra.errors import RefusedError
from scintra.evidence.reading_study.cases import Case, ScanCases
from scintra.evidence.reading_study.design import StudyDesign
from scintra.evidence.reading_study.pictures import Picture
from scintra.evidence.reports.cohort import ScanFile
from scintra.evidence.reports.scans import read_xray_run
from scintra.fluoroscopy.denoise import denoise_run
from scintra.fluoroscopy.reduce import reduce_dose
from scintra.pipeline.xray import noise_key, noise_of
from scintra.viewing.packing import inline_grey

_MOST_PIXELS = 2**24  # in one cine: 64 frames of 512 x 512
_CUT_SHORT = "Of a long X-ray run, only the frames around its middle, or around --frame, are shown."


def make_xray_cases(file: ScanFile, design: StudyDesign) -> ScanCases:
    run = read_xray_run(file)
    shown = _RunPictures(run, design)
    means = [fmean(pattern) for pattern in design.xray_doses]
    pictures = [[shown.picture(pattern, design.denoiser)] for pattern in design.xray_doses]
    if design.form == "forced-choice":
        others = [[shown.picture(FULL_DOSE), shown.picture(each)] for each in design.xray_doses]
    else:
        others = [[shown.picture((design.against,), design.reference_denoiser)]] * len(means)
    if design.form == "grading":
        cases = list(
            map(
                Case,
                design.conditions,
                [design.against, *means],
                others[:1] + pictures,
                strict=True,
            )
        )
    else:
        rows = [tested + other for tested, other in zip(pictures, others, strict=True)]
        cases = list(map(Case, design.questions, means, rows, strict=True))
    frame_ms = sum(numbers(run.source.dataset, "FrameTime")[:1])
    layout = {
        "views": [{"name": "Cine", "sides": None, "axis": 0}],
        "axes": [{"label": "Frame", "start": 0}],
        "rate": 1000 / frame_ms if frame_ms >= 1 else None,
    }
    return ScanCases(layout, cases, [], _CUT_SHORT if len(shown.frames) < len(run) else None)


class _RunPictures:
    """All the cines of a run have the grey scale of its full dose."""

    def __init__(self, run: Run, design: StudyDesign) -> None:
        self._noise = noise_of(run)
        # One key for every dose, so that a lower dose has the noise of a higher one, and more.
        self._key = noise_key(run, FULL_DOSE, design.seed)
        self.frames = _frames_around(run, design.view.frame)
        if where_text_is(self.frames, run.white_is_high):
            raise RefusedError(
                "it seems to have text burned into its pixels, which readers would see; "
                "export the run without annotations"
            )
        low, high = np.percentile(self.frames[len(self.frames) // 2], (0.1, 99.9))
        margin = 0.05 * (high - low) + 1
        self._black, self._white = float(low - margin), float(high + margin)
        if not run.white_is_high:
            self._black, self._white = self._white, self._black

    def picture(self, doses: Pattern, denoiser: Method | None = None) -> Picture:
        frames = reduce_dose(self.frames, self._noise, doses, self._key)
        if denoiser:
            frames = denoise_run(frames, self._noise, doses, resolved(denoiser, xray=True))
        return [inline_grey(np.stack(list(frames)), self._black, self._white)]


def _frames_around(run: Run, frame: int | None) -> list[Pixels]:
    if frame and frame > len(run):
        raise RefusedError(f"it has {len(run)} frames, so it has no frame {frame}")
    count = min(max(_MOST_PIXELS // (run.shape[1] * run.shape[2]), 2), len(run))
    middle = frame - 1 if frame else len(run) // 2
    first = min(max(middle - count // 2, 0), len(run) - count)
    return [run[index] for index in range(first, first + count)]
