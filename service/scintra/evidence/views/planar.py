"""A scan shown as its own frames: each view as a still image, and each sequence as a cine."""

import re
from copy import copy

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from scipy.ndimage import gaussian_filter

from scintra.dicom.io.attributes import items, numbers, text
from scintra.dicom.nm.acquisition import Acquisition
from scintra.dicom.nm.frames import frame_runs
from scintra.evidence.views import insertion
from scintra.evidence.views.frames import frames_of_window, pixel_mm, vector
from scintra.evidence.views.view import Lesion, Mark, Panel, Place, ScanView
from scintra.thinning.counts import Counts

_SIDES = {
    "Anterior": re.compile(r"(?<![A-Z])(ANT|ANTERIOR|VENTRAL)(?![A-Z])"),
    "Posterior": re.compile(r"(?<![A-Z])(POST|POSTERIOR|DORSAL)(?![A-Z])"),
}
_OBLIQUE = re.compile(r"OBL|LAT")


class PlanarView(ScanView):
    def __init__(self, scan: Acquisition, window: int, frame: int | None) -> None:
        allowed = {frame - 1} if frame else set(frames_of_window(scan, window))
        runs = frame_runs(scan.source.dataset, scan.type, len(scan.counts))[-1]
        sequences = [run.frames for run in runs if allowed.intersection(run.frames)]
        super().__init__(scan, window, sorted(i for frames in sequences for i in frames))
        own = {frame: index for index, frame in enumerate(self.frames)}
        # The gates of a SPECT scan that has no slices are summed: each alone has too few counts.
        gated, heads = scan.type == "GATED TOMO", vector(scan, "DetectorVector")
        groups: dict[object, list[list[int]]] = {}
        for frames in sequences:
            key = (heads[frames[0]], len(frames)) if gated else frames[0]
            groups.setdefault(key, []).append(frames)
        names = _names(scan, [group[0][0] for group in groups.values()])
        named = sorted(zip(names, groups.values(), strict=True), key=lambda pair: _order(pair[0]))
        self._names = [name for name, _ in named]
        # For each panel, indexes into `counts`, with the shape (summed frames, shown frames).
        self._indexes = [np.array([[own[i] for i in run] for run in group]) for _, group in named]
        self._pixel_mm = pixel_mm(scan)

    def with_view_step(self, step: int) -> PlanarView:
        if step == 1:
            return self
        view = copy(self)
        kept = view._keep_every_nth_view(step)
        renumbered = kept.cumsum() - 1
        view._indexes = [renumbered[indexes[:, kept[indexes[0]]]] for indexes in self._indexes]
        return view

    def panels(self, counts: Counts) -> list[Panel]:
        totals, phases = self.scan.statistics.totals[self.frames], vector(self.scan, "PhaseVector")
        return [
            Panel(
                name,
                "cine" if indexes.shape[1] > 1 else "still",
                counts[indexes].sum(0, np.float32),
                self._pixel_mm,
                int(totals[indexes].sum(0).argmax()),
                f"phase {phases[self.frames[indexes[0, 0]]]}",  # phases differ in time per frame
            )
            for name, indexes in zip(self._names, self._indexes, strict=True)
        ]

    def lesion_places(self, size_mm: float, cold: bool = False) -> NDArray[np.bool_]:
        sigmas = insertion.sigmas_in_pixels(size_mm, self._pixel_mm)
        sums = [self.counts[indexes.ravel()].sum(0, np.float32) for indexes in self._indexes]
        smooth = gaussian_filter(np.array(sums), (0, *sigmas))
        inside = [
            insertion.away_from_edges(image, sigmas)
            for image in insertion.inside_patient(smooth, cold)
        ]
        return np.array(inside)

    def insert(
        self, counts: Counts, lesion: Lesion, fraction: float, rng: np.random.Generator
    ) -> Counts:
        """The lesion is in one panel. In a cine it follows the activity around it."""
        sigmas = insertion.sigmas_in_pixels(lesion.size_mm, self._pixel_mm)
        frames, centre = self._indexes[lesion.place[0]].ravel(), lesion.place[1:]
        change = np.zeros(counts.shape, np.float32)
        change[frames] = abs(lesion.contrast) * insertion.gaussian(counts.shape[1:], centre, sigmas)
        if lesion.contrast < 0:
            return insertion.with_removed(counts, change, rng)
        around = insertion.gaussian(counts.shape[1:], centre, tuple(2 * s for s in sigmas))
        levels = np.tensordot(self.counts[frames], around / around.sum(), 2)
        change[frames] *= fraction * levels[:, None, None]
        return insertion.with_added(counts, change, rng)

    def marks(self, place: Place) -> list[Mark]:
        return [Mark(place[0], None, *place[1:])]


def _order(name: str) -> int:
    return next((rank for rank, side in enumerate(_SIDES) if name.startswith(side)), len(_SIDES))


def _names(scan: Acquisition, first_frames: list[int]) -> list[str]:
    """A name for each panel. It never repeats the header's free text, which may name a patient."""
    heads, phases = vector(scan, "DetectorVector"), vector(scan, "PhaseVector")
    described = dict(enumerate(items(scan.source.dataset, "DetectorInformationSequence"), 1))
    used = sorted({heads[frame] for frame in first_frames})
    spect = "TOMO" in scan.type
    sides = {head: None if spect else _side(described.get(head, Dataset())) for head in used}
    if len(set(sides.values())) < len(sides):  # one head's description was copied to the other
        sides = dict.fromkeys(sides)
    plain = "Projections" if spect else "View"
    several_phases = len({phases[frame] for frame in first_frames}) > 1
    names = [
        (sides[heads[frame]] or (f"{plain} {heads[frame]}" if len(used) > 1 else plain))
        + (f", phase {phases[frame]}" if several_phases else "")
        for frame in first_frames
    ]
    return [
        name if names.count(name) == 1 else f"{name} ({names[: index + 1].count(name)})"
        for index, name in enumerate(names)
    ]


def _side(head: Dataset) -> str | None:
    meaning = " ".join(text(v, "CodeMeaning") for v in items(head, "ViewCodeSequence")).upper()
    if _OBLIQUE.search(meaning):
        return None
    if len(named := [side for side, words in _SIDES.items() if words.search(meaning)]) == 1:
        return named[0]
    cosines = numbers(head, "ImageOrientationPatient")
    if len(cosines) == 6 and abs(cosines[0]) > 0.98 and abs(cosines[5]) > 0.98:
        return "Anterior" if cosines[0] * cosines[5] < 0 else "Posterior"
    return None
