"""Measure one scan for the report of `scintra evaluate`. This runs in a worker process."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from scintra import denoising
from scintra.denoising import Method
from scintra.denoising.methods import denoise
from scintra.dicom.io.attributes import numbers, text
from scintra.dicom.nm.acquisition import Acquisition
from scintra.errors import RefusedError
from scintra.evidence.reports import plots
from scintra.evidence.reports.scans import FrameSequence, read_scan
from scintra.evidence.reports.writing import Row
from scintra.evidence.scores.detectability import FWHM_OVER_SIGMA, InsertedLesions
from scintra.evidence.scores.gain import HIGHEST_FRACTION, Denoiser, gains
from scintra.evidence.scores.lesions import Floats
from scintra.evidence.scores.pictures import black_level
from scintra.evidence.scores.regions import Mask, Region
from scintra.evidence.scores.replicates import NOT_DENOISED, variations
from scintra.thinning.dispersion import dispersion
from scintra.thinning.draws import thin_several

TABLES = ("counts", "gains", "detectability", "regions", "curves")

_MAX_PIXELS_SCORED = 2**19  # more pixels would hardly narrow the intervals


@dataclass(frozen=True)
class EvaluationSettings:
    fractions: tuple[float, ...]  # below 1, largest first
    denoiser: Method
    lesion_mm: float
    contrast: float
    regions: tuple[Region, ...]
    ratios: tuple[tuple[str, str], ...]
    replicates: int
    frame: int | None
    seed: int
    identify: bool


@dataclass
class Assessment:
    description: Row
    tables: dict[str, list[Row]] = field(default_factory=lambda: {name: [] for name in TABLES})
    pictures: dict[str, bytes] = field(default_factory=dict)
    omitted: dict[str, str] = field(default_factory=dict)  # for each missing table, the reason


def assess(path: Path, settings: EvaluationSettings) -> Assessment:
    scan = read_scan(path)
    full_sequence = FrameSequence.of(scan, settings.frame)
    sequence = full_sequence.limited_to(_MAX_PIXELS_SCORED)
    assessment = Assessment(_description(scan, full_sequence, settings))
    assessment.tables["counts"] = list(_count_rows(scan, full_sequence, settings))
    assessment.tables["gains"] = list(_gain_rows(sequence, settings))
    try:
        assessment.tables["detectability"] = list(_detectability_rows(scan, sequence, settings))
    except RefusedError as error:
        assessment.omitted["detectability"] = str(error)
    masks: dict[str, Mask] = {}
    try:
        masks = {region.name: region.mask(*scan.counts.shape[1:]) for region in settings.regions}
    except RefusedError as error:
        assessment.omitted["regions"] = str(error)
    if masks:
        with_curves = scan.type in ("DYNAMIC", "GATED")
        for row in _region_rows(full_sequence, masks, with_curves, settings):
            assessment.tables["curves" if "frame" in row else "regions"].append(row)
    assessment.pictures["montage"] = _montage(sequence, masks, settings)
    if assessment.tables["curves"]:
        assessment.pictures["curves"] = plots.curve_plots(assessment.tables["curves"])
    return assessment


def _description(scan: Acquisition, sequence: FrameSequence, settings: EvaluationSettings) -> Row:
    frames, rows, columns = scan.counts.shape
    description: Row = {"type": scan.type, "frames": frames, "rows": rows, "columns": columns}
    description |= {
        "frames_measured": len(sequence.counts),
        "frame_shown": sequence.run.frames[sequence.shown] + 1,
    }
    if settings.identify:
        keywords = {"patient_name": "PatientName", "patient_id": "PatientID"}
        keywords |= {"date": "StudyDate", "description": "SeriesDescription"}
        description |= {
            key: text(scan.source.dataset, keyword) for key, keyword in keywords.items()
        }
    return description


def _count_rows(
    scan: Acquisition, sequence: FrameSequence, settings: EvaluationSettings
) -> Iterator[Row]:
    all_fractions = (1.0, *settings.fractions)
    draws = thin_several(scan.counts, all_fractions, seed=settings.seed)
    for fraction, counts in zip(all_fractions, draws, strict=True):
        noise = dispersion(counts)
        yield {
            "fraction": fraction,
            "counts": int(counts.sum()),
            "counts_measured": int(counts[sequence.run.frames].sum()),
            "dispersion": noise and noise.overall,
        }


def _gain_rows(sequence: FrameSequence, settings: EvaluationSettings) -> Iterator[Row]:
    # On a single frame, llmmse-recursive gives the same result as llmmse.
    methods = [m for m in denoising.VERSIONS if len(sequence.counts) > 1 or m != "llmmse-recursive"]
    denoisers: dict[str, Denoiser] = {m: partial(sequence.denoise, method=m) for m in methods}
    for fraction in [f for f in settings.fractions if f <= HIGHEST_FRACTION] or [HIGHEST_FRACTION]:
        for name, gain in gains(sequence.counts, denoisers, fraction, draws=2).items():
            yield {"fraction": fraction, "denoiser": name, **gain.as_columns("gain")}


def _detectability_rows(
    scan: Acquisition, sequence: FrameSequence, settings: EvaluationSettings
) -> Iterator[Row]:
    spacing = numbers(scan.source.dataset, "PixelSpacing")
    if not (spacing and 0 < min(spacing) <= max(spacing) < 1000):
        raise RefusedError(
            "the scan has no valid Pixel Spacing, so a lesion can't be drawn to scale"
        )
    sigma = settings.lesion_mm / FWHM_OVER_SIGMA / float(np.mean(spacing))
    lesions = InsertedLesions(sequence.counts, sigma, settings.contrast, settings.seed)
    denoisers: dict[str, Denoiser] = {
        NOT_DENOISED: np.asarray,
        # Frame by frame, so that each frame's cases stay independent of the next one's.
        settings.denoiser: lambda counts: np.array([denoise(f, settings.denoiser) for f in counts]),
    }
    for fraction, anatomy, name, area in lesions.roc_areas((1.0, *settings.fractions), denoisers):
        row = {"fraction": fraction, "anatomy": anatomy, "denoiser": name, "lesions": len(lesions)}
        yield row | area.as_columns("roc_area")


def _region_rows(
    sequence: FrameSequence, masks: dict[str, Mask], curves: bool, settings: EvaluationSettings
) -> Iterator[Row]:
    labels: list[Row] = [{"region": name} for name in (*masks, *map("/".join, settings.ratios))]
    if curves := curves and len(sequence.counts) > 1:
        labels += [{"region": name, "frame": n + 1} for name in masks for n in sequence.run.frames]

    def measure(frames: Floats) -> Floats:
        by_frame = {name: frames[:, mask].sum(1, np.float64) for name, mask in masks.items()}
        totals = {name: curve.sum() for name, curve in by_frame.items()}
        ratios = [
            totals[numerator] / totals[denominator] if totals[denominator] else np.nan
            for numerator, denominator in settings.ratios
        ]
        return np.concatenate([[*totals.values(), *ratios], *(by_frame.values() if curves else ())])

    full = [
        None if np.isnan(v) else v for v in measure(sequence.counts.astype(np.float64)).tolist()
    ]
    denoisers: dict[str, Denoiser] = {
        settings.denoiser: partial(sequence.denoise, method=settings.denoiser)
    }
    for fraction in settings.fractions:
        by_denoiser = variations(
            sequence.counts, measure, fraction, denoisers, settings.replicates, settings.seed
        )
        for name, per_label in by_denoiser.items():
            for label, value, (bias, sd, replicate_sd) in zip(labels, full, per_label, strict=True):
                row = label | {"fraction": fraction, "denoiser": name, "full": value}
                row |= bias.as_columns("bias") | sd.as_columns("sd")
                yield row | {"replicate_sd": replicate_sd}


def _montage(
    sequence: FrameSequence, masks: dict[str, Mask], settings: EvaluationSettings
) -> bytes:
    all_fractions = (1.0, *settings.fractions)
    draws = thin_several(sequence.counts, all_fractions, seed=settings.seed)
    thinned = dict(zip(all_fractions, draws, strict=True))
    images = {
        NOT_DENOISED: {fraction: counts[sequence.shown] for fraction, counts in thinned.items()},
        settings.denoiser: {
            fraction: sequence.denoise(counts_at_fraction, settings.denoiser)[sequence.shown]
            for fraction, counts_at_fraction in thinned.items()
        },
    }
    return plots.montage(images, black_level(sequence.counts[[sequence.shown]]), masks)
