"""Measure one scan for the report of `scintra evaluate`. This runs in a worker process."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from pydicom import Dataset

from scintra.dicom.derive.views import with_every_nth_view
from scintra.dicom.io.attributes import items, text
from scintra.dicom.nm.acquisition import Acquisition
from scintra.dicom.nm.protocol import RADIOPHARMACEUTICALS, photopeak_counts
from scintra.errors import RefusedError
from scintra.evidence.indices.measuring import Replication, ScanIndices, measure_indices
from scintra.evidence.reports import planar_figures
from scintra.evidence.reports.cohort import ScanFile
from scintra.evidence.reports.equipment import camera_of
from scintra.evidence.reports.region_figures import region_rows
from scintra.evidence.reports.scan_pictures import PictureRows
from scintra.evidence.reports.scans import read_scan
from scintra.evidence.reports.settings import FULL, EvaluationSettings
from scintra.evidence.reports.shelf import Shelf, Shelved
from scintra.evidence.reports.slice_assessment import SliceAssessment, assess_slices
from scintra.evidence.reports.slice_pictures import slice_pictures
from scintra.evidence.reports.writing import Row
from scintra.evidence.scores.noise import measured_dispersion
from scintra.evidence.scores.regions import Mask
from scintra.evidence.views.choice import view_of
from scintra.evidence.views.frames import frames_of_window
from scintra.evidence.views.sequences import FrameSequence
from scintra.evidence.views.spect import SpectView
from scintra.evidence.views.view import ScanView
from scintra.pipeline.levels import levels_of, protocol_of
from scintra.system.words import percent
from scintra.thinning.draws import thin_several

TABLES = (
    "counts",
    "gains",
    "detectability",
    "lesions_kept",
    "slice_errors",
    "regions",
    "curves",
    "levels_refused",
)

Levels = Mapping[str, float]  # the fraction of this scan for each label


@dataclass
class Assessment:
    description: Row
    protocol: Row
    photopeak_counts: dict[str, float]  # expected at full counts, and at each level that it reaches
    tables: dict[str, list[Row]] = field(default_factory=lambda: {name: [] for name in TABLES})
    slices: SliceAssessment | None = None  # it has tables of its own
    indices: ScanIndices = field(default_factory=ScanIndices)
    pictures: PictureRows = field(default_factory=dict)
    omitted: dict[str, str] = field(default_factory=dict)  # for each missing table, the reason
    curves: Shelved[list[Row]] | None = None
    index_picture: Shelved[bytes] | None = None

    def lightened(self, shelf: Shelf) -> Assessment:
        """With its bulky parts moved to the shelf."""
        if rows := self.tables.pop("curves"):
            self.curves = shelf.put(rows)
        if self.indices.picture:
            self.index_picture, self.indices.picture = shelf.put(self.indices.picture), b""
        return self

    @property
    def all_omitted(self) -> dict[str, str]:
        return self.omitted | (self.slices.omitted if self.slices else {})

    def all_rows(self, table: str) -> list[Row]:
        return self.tables[table] + (self.slices.tables.get(table, []) if self.slices else [])

    def pooled_rows(self, table: str) -> list[Row]:
        """Slices get hot and cold lesions, and only one of those is pooled over a cohort."""
        if self.slices and table == "detectability":
            return self.slices.main_detectability()
        return self.all_rows(table)

    def known_anatomy(self, level: str) -> Row | None:
        """The row of detectability on which the verdict rests."""
        rows = (row for row in self.pooled_rows("detectability") if row["anatomy"] == "known")
        return next((row for row in rows if row["level"] == level), None)


def assess(file: ScanFile, settings: EvaluationSettings, with_pictures: bool) -> Assessment:
    scan = read_scan(file)
    levels, refusals = _levels(scan, settings)
    view, protocol = _view(scan, settings), protocol_of(scan, settings.thin.patients)
    kept = with_every_nth_view(scan, settings.thin.view_step)
    assessment = Assessment(
        _description(view, settings),
        {"camera": camera_of(scan), **asdict(protocol), "mbq_per_kg": protocol.mbq_per_kg},
        {FULL: _in_photopeak(scan)} | {n: _in_photopeak(kept) * f for n, f in levels.items()},
    )
    assessment.tables["levels_refused"] = refusals
    assessment.tables["counts"] = [
        *_by_level(_count_rows(scan, view, [1.0], settings), {FULL: 1.0}),
        *_by_level(_count_rows(kept, view, _falling(levels), settings), levels),
    ]
    if isinstance(view, SpectView):
        assessment.slices = assess_slices(view, levels, settings.for_slices)
        assessment.description |= assessment.slices.description
    else:
        _add_planar_figures(assessment, _sequence(scan, settings), levels, settings)
    try:
        _add_regions(assessment, view, levels, settings)
    except RefusedError as error:
        assessment.omitted["regions"] = str(error)
    replication = Replication(levels, settings.denoiser, settings.replicates, settings.seed)
    assessment.indices = measure_indices(
        scan, file, settings.indices, replication, settings.view.frame, settings.view.window
    )
    if with_pictures:
        assessment.pictures = _pictures(view, levels, settings)
    return assessment


def pictures_of(file: ScanFile, settings: EvaluationSettings) -> PictureRows:
    scan = read_scan(file)
    return _pictures(_view(scan, settings), _levels(scan, settings)[0], settings)


def _pictures(view: ScanView, levels: Levels, settings: EvaluationSettings) -> PictureRows:
    if isinstance(view, SpectView):
        return slice_pictures(view, levels, settings.for_slices)
    masks = {}
    with suppress(RefusedError):  # the regions' table gives the reason
        masks = _flat_masks(view, settings)
    sequence = _sequence(view.scan, settings)
    return planar_figures.pictures(sequence, {FULL: 1.0, **levels}, masks, settings)


def _levels(scan: Acquisition, settings: EvaluationSettings) -> tuple[Levels, list[Row]]:
    """The levels that the scan reaches, most counts first, and why it misses the others."""
    asked = [level for level in levels_of(scan, settings.thin) if level.label != FULL]
    reached = {level.label: level.fraction for level in asked if level.fraction}
    missed = [{"level": level.label, "reason": level.refusal} for level in asked if level.refusal]
    if not reached:
        raise RefusedError("; and ".join(dict.fromkeys(row["reason"] for row in missed)))
    return dict(sorted(reached.items(), key=lambda level: -level[1])), missed


def _view(scan: Acquisition, settings: EvaluationSettings) -> ScanView:
    view = view_of(scan, settings.view)
    if view.why_no_slices and settings.thin.view_step > 1:
        raise RefusedError(f"fewer views can be judged only on slices, and {view.why_no_slices}")
    return view


def _sequence(scan: Acquisition, settings: EvaluationSettings) -> FrameSequence:
    return FrameSequence.of(scan, settings.view.frame, settings.view.window)


def _add_planar_figures(
    assessment: Assessment, sequence: FrameSequence, levels: Levels, settings: EvaluationSettings
) -> None:
    assessment.description |= {
        "frames_measured": len(sequence.counts),
        "frames_scored": len(planar_figures.scored_part(sequence).counts),
        "frame_shown": sequence.run.frames[sequence.shown] + 1,
    }
    gain_rows = planar_figures.gain_rows(sequence, _falling(levels), settings.denoiser)
    with_full = {FULL: 1.0, **levels}
    assessment.tables["gains"] = _by_level(gain_rows, levels) or [
        {"level": percent(row["fraction"]), **row} for row in gain_rows
    ]
    try:
        rows = planar_figures.detectability_rows(sequence, _falling(with_full), settings)
        assessment.tables["detectability"] = _by_level(rows, with_full)
    except RefusedError as error:
        assessment.omitted["detectability"] = str(error)


def _add_regions(
    assessment: Assessment, view: ScanView, levels: Levels, settings: EvaluationSettings
) -> None:
    if not (masks := _flat_masks(view, settings)):
        return
    if settings.thin.view_step > 1:
        raise RefusedError("with --view-step, give regions in the slices, as a box or an ellipsoid")
    fractions = [fraction for fraction in _falling(levels) if fraction < 1]
    rows = region_rows(_sequence(view.scan, settings), masks, fractions, settings)
    for row in _by_level(rows, levels):
        assessment.tables["curves" if "frame" in row else "regions"].append(row)


def _flat_masks(view: ScanView, settings: EvaluationSettings) -> dict[str, Mask]:
    """The regions in the scan's own frames. Solid ones belong to the slices, if there are any."""
    flat = (r for r in settings.regions if not (r.is_solid and isinstance(view, SpectView)))
    return {region.name: region.mask(*view.scan.counts.shape[1:]) for region in flat}


def _falling(levels: Levels) -> list[float]:
    return sorted(set(levels.values()), reverse=True)


def _by_level(rows: Iterable[Row], levels: Levels) -> list[Row]:
    """Label the rows, which were measured once for each fraction. Two levels may share one."""
    measured = list(rows)
    return [
        {"level": label, **row}
        for label, fraction in levels.items()
        for row in measured
        if row["fraction"] == fraction
    ]


def _in_photopeak(scan: Acquisition) -> int:
    return photopeak_counts(scan) or scan.statistics.total


def _description(view: ScanView, settings: EvaluationSettings) -> Row:
    scan = view.scan
    frames, rows, columns = scan.counts.shape
    tracer = "" if settings.by_type else _tracer(scan)
    kind = ", ".join(filter(None, (scan.type, tracer, view.why_no_slices and "as projections")))
    description: Row = {"kind": kind, "type": scan.type}
    description |= {"frames": frames, "rows": rows, "columns": columns}
    description["frames_measured"] = len(view.frames)
    if view.why_no_slices:
        description["no_slices"] = view.why_no_slices
    if settings.identify:
        keywords = {"patient_name": "PatientName", "patient_id": "PatientID"}
        keywords |= {"date": "StudyDate", "description": "SeriesDescription"}
        description |= {
            key: text(scan.source.dataset, keyword) for key, keyword in keywords.items()
        }
    return description


def _tracer(scan: Acquisition) -> str:
    """The radiopharmaceutical, or else the radionuclide. A thyroid static is no bone static."""

    def meanings(injection: Dataset, sequence: str) -> list[str]:
        return [text(code, "CodeMeaning") for code in items(injection, sequence)]

    names = (
        name
        for injection in items(scan.source.dataset, RADIOPHARMACEUTICALS)
        for name in (
            *meanings(injection, "RadiopharmaceuticalCodeSequence"),
            text(injection, "Radiopharmaceutical"),
            *meanings(injection, "RadionuclideCodeSequence"),
        )
    )
    return " ".join(next(filter(None, names), "").replace("^", " ").split())


def _count_rows(
    scan: Acquisition, view: ScanView, fractions: list[float], settings: EvaluationSettings
) -> Iterator[Row]:
    """`scan` is that of `view`, or some of its views."""
    if isinstance(view, SpectView):
        frames = frames_of_window(scan, view.window)
    else:
        frames = _sequence(scan, settings).run.frames
    draws = thin_several(scan.counts, fractions, draw="nested", seed=settings.seed)
    for fraction, counts in zip(fractions, draws, strict=True):
        yield {
            "fraction": fraction,
            "counts": int(counts.sum()),
            "counts_measured": int(counts[frames].sum()),
            **measured_dispersion(counts[frames]).as_columns("dispersion"),
        }
