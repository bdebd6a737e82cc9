"""Everything that the dose report says about one scan. This runs in a worker process."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from scintra import denoising
from scintra.denoising import Method
from scintra.denoising.methods import denoise
from scintra.dicom.acquisition import Acquisition
from scintra.dicom.attributes import numbers, text
from scintra.errors import RefusedError
from scintra.evaluation.detectability import FWHM_OVER_SIGMA, Lesions
from scintra.evaluation.gain import HIGHEST_FRACTION, Denoiser, gains
from scintra.evaluation.lesions import Floats
from scintra.evaluation.pictures import black_level
from scintra.evaluation.regions import Mask, Region
from scintra.evaluation.replicates import NOT_DENOISED, variations
from scintra.reports import plots
from scintra.reports.scans import Part, read_scan
from scintra.reports.writing import Row
from scintra.thinning.dispersion import dispersion
from scintra.thinning.draws import thin_several

TABLES = ("counts", "gains", "detectability", "regions", "curves")

_PIXELS_SCORED = 2**19  # more would narrow the intervals little


@dataclass(frozen=True)
class Questions:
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
    about: Row
    tables: dict[str, list[Row]] = field(default_factory=lambda: {name: [] for name in TABLES})
    pictures: dict[str, bytes] = field(default_factory=dict)
    gaps: dict[str, str] = field(default_factory=dict)  # why a table is missing


def assess(path: Path, asked: Questions) -> Assessment:
    scan = read_scan(path)
    whole = Part.of(scan, asked.frame)
    part, found = whole.at_most(_PIXELS_SCORED), Assessment(_about(scan, whole, asked))
    found.tables["counts"] = list(_counts(scan, whole, asked))
    found.tables["gains"] = list(_gains(part, asked))
    try:
        found.tables["detectability"] = list(_detectability(scan, part, asked))
    except RefusedError as error:
        found.gaps["detectability"] = str(error)
    masks: dict[str, Mask] = {}
    try:
        masks = {region.name: region.mask(*scan.counts.shape[1:]) for region in asked.regions}
    except RefusedError as error:
        found.gaps["regions"] = str(error)
    for row in _in_regions(whole, masks, scan.type in ("DYNAMIC", "GATED"), asked) if masks else ():
        found.tables["curves" if "frame" in row else "regions"].append(row)
    found.pictures["montage"] = _montage(part, masks, asked)
    if found.tables["curves"]:
        found.pictures["curves"] = plots.curve_plots(found.tables["curves"])
    return found


def _about(scan: Acquisition, part: Part, asked: Questions) -> Row:
    frames, rows, columns = scan.counts.shape
    about: Row = {"type": scan.type, "frames": frames, "rows": rows, "columns": columns}
    about |= {"frames_measured": len(part.counts), "frame_shown": part.run.frames[part.shown] + 1}
    if asked.identify:
        named = {"patient_name": "PatientName", "patient_id": "PatientID"}
        named |= {"date": "StudyDate", "description": "SeriesDescription"}
        about |= {key: text(scan.source.dataset, keyword) for key, keyword in named.items()}
    return about


def _counts(scan: Acquisition, part: Part, asked: Questions) -> Iterator[Row]:
    ladder = (1.0, *asked.fractions)
    draws = thin_several(scan.counts, ladder, seed=asked.seed)
    for fraction, counts in zip(ladder, draws, strict=True):
        noise = dispersion(counts)
        yield {
            "fraction": fraction,
            "counts": int(counts.sum()),
            "counts_measured": int(counts[part.run.frames].sum()),
            "dispersion": noise and noise.overall,
        }


def _gains(part: Part, asked: Questions) -> Iterator[Row]:
    # On a single frame, the recursive filter is the plain one.
    methods = [m for m in denoising.VERSIONS if len(part.counts) > 1 or m != "llmmse-recursive"]
    denoisers: dict[str, Denoiser] = {m: partial(part.denoise, method=m) for m in methods}
    for fraction in [f for f in asked.fractions if f <= HIGHEST_FRACTION] or [HIGHEST_FRACTION]:
        for name, gain in gains(part.counts, denoisers, fraction, draws=2).items():
            yield {"fraction": fraction, "denoiser": name, **gain.named("gain")}


def _detectability(scan: Acquisition, part: Part, asked: Questions) -> Iterator[Row]:
    spacing = numbers(scan.source.dataset, "PixelSpacing")
    if not (spacing and 0 < min(spacing) <= max(spacing) < 1000):
        raise RefusedError("its header gives no pixel size, so a lesion can't be drawn to scale")
    sigma = asked.lesion_mm / FWHM_OVER_SIGMA / float(np.mean(spacing))
    lesions = Lesions(part.counts, sigma, asked.contrast, asked.seed)
    denoisers: dict[str, Denoiser] = {
        NOT_DENOISED: np.asarray,
        # Frame by frame, so that each frame's cases stay independent of the next one's.
        asked.denoiser: lambda counts: np.array([denoise(f, asked.denoiser) for f in counts]),
    }
    for fraction, anatomy, name, area in lesions.roc_areas((1.0, *asked.fractions), denoisers):
        row = {"fraction": fraction, "anatomy": anatomy, "denoiser": name, "lesions": len(lesions)}
        yield row | area.named("roc_area")


def _in_regions(
    part: Part, masks: dict[str, Mask], curves: bool, asked: Questions
) -> Iterator[Row]:
    labels: list[Row] = [{"region": name} for name in (*masks, *map("/".join, asked.ratios))]
    if curves := curves and len(part.counts) > 1:
        labels += [{"region": name, "frame": n + 1} for name in masks for n in part.run.frames]

    def measure(frames: Floats) -> Floats:
        by_frame = {name: frames[:, mask].sum(1, np.float64) for name, mask in masks.items()}
        totals = {name: curve.sum() for name, curve in by_frame.items()}
        ratios = [totals[a] / totals[b] if totals[b] else np.nan for a, b in asked.ratios]
        return np.concatenate([[*totals.values(), *ratios], *(by_frame.values() if curves else ())])

    full = [None if np.isnan(v) else v for v in measure(part.counts.astype(np.float64)).tolist()]
    denoisers: dict[str, Denoiser] = {asked.denoiser: partial(part.denoise, method=asked.denoiser)}
    for fraction in asked.fractions:
        found = variations(part.counts, measure, fraction, denoisers, asked.replicates, asked.seed)
        for name, each in found.items():
            for label, value, (bias, sd, replicate_sd) in zip(labels, full, each, strict=True):
                row = label | {"fraction": fraction, "denoiser": name, "full": value}
                yield row | bias.named("bias") | sd.named("sd") | {"replicate_sd": replicate_sd}


def _montage(part: Part, masks: dict[str, Mask], asked: Questions) -> bytes:
    ladder = (1.0, *asked.fractions)
    thinned = dict(zip(ladder, thin_several(part.counts, ladder, seed=asked.seed), strict=True))
    images = {
        NOT_DENOISED: {f: counts[part.shown] for f, counts in thinned.items()},
        asked.denoiser: {
            f: part.denoise(c, asked.denoiser)[part.shown] for f, c in thinned.items()
        },
    }
    return plots.montage(images, black_level(part.counts[[part.shown]]), masks)
