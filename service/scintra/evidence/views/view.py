"""What every kind of scan offers to a report or a reading study."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scintra.denoising import Method
from scintra.denoising.clip import Frames
from scintra.dicom.derive.views import with_every_nth_view
from scintra.dicom.nm.acquisition import Acquisition
from scintra.dicom.nm.views import kept_frames
from scintra.evidence.views.frames import ChosenFrames
from scintra.thinning.counts import Counts

# For SPECT, a voxel's slice, row and column. Otherwise a panel's index, and a row and column in it.
Place = tuple[int, int, int]


@dataclass(frozen=True)
class Panel:
    """One picture on the screen. Its values are in proportion to the counts."""

    name: str
    kind: Literal["still", "cine", "slices"]
    frames: Frames  # (frames or slices, rows, columns)
    pixel_mm: tuple[float, float] | None  # height and width; None if the header doesn't say
    start: int = 0  # the frame to show first; it depends only on the full scan
    scale: str = "counts"  # panels with the same scale should share a grey scale
    sides: tuple[str, str, str, str] | None = None  # what lies to the left, right, top and bottom


class Lesion(NamedTuple):
    """A Gaussian change of the activity."""

    place: Place
    size_mm: float  # the full width at half maximum in the image
    contrast: float  # at its centre: 0.5 is 50% above the surroundings; -1 is a complete defect


class Mark(NamedTuple):
    """Where a place lies in a panel, as indexes into `Panel.frames`."""

    panel: int
    frame: float | None  # None if it is there in every frame
    row: float
    column: float


class ScanView(ABC):
    """Each `counts` argument has the shape of `self.counts`: thin those, and pass them in."""

    def __init__(self, scan: Acquisition, window: int, frames: list[int]) -> None:
        self.scan, self.window, self.frames = scan, window, frames
        self.counts = scan.counts[frames]
        self.why_no_slices: str | None = None  # for a SPECT scan that is shown as projections
        self._chosen = ChosenFrames.of(scan, frames)

    def _keep_every_nth_view(self, step: int) -> NDArray[np.bool_]:
        """Returns which of the frames remain. `frames` are still indexes in the whole scan."""
        scan = self.scan
        in_scan = kept_frames(scan.source.dataset, scan.type, len(scan.counts), step)
        kept = np.isin(self.frames, in_scan)
        self.frames, self.counts = np.array(self.frames)[kept].tolist(), self.counts[kept]
        renumbered = np.searchsorted(in_scan, self.frames).tolist()
        self._chosen = ChosenFrames.of(with_every_nth_view(scan, step), renumbered)
        return kept

    def denoise(self, counts: Counts, method: Method) -> Counts:
        """The pixels that the pipeline would store."""
        return self._chosen.denoise(counts, method)

    @abstractmethod
    def with_view_step(self, step: int) -> ScanView:
        """The same pictures and places, from every Nth view. Only SPECT has views to leave out."""

    @abstractmethod
    def panels(self, counts: Counts) -> list[Panel]:
        """The same names and shapes for any counts."""

    @abstractmethod
    def lesion_places(self, size_mm: float, cold: bool = False) -> NDArray[np.bool_]:
        """The places inside the patient for a lesion. A cold one goes where the uptake is high."""

    @abstractmethod
    def insert(
        self, counts: Counts, lesion: Lesion, fraction: float, rng: np.random.Generator
    ) -> Counts:
        """Raw `counts`, which are `fraction` of the scan's, with the lesion. They stay Poisson."""

    @abstractmethod
    def marks(self, place: Place) -> list[Mark]:
        """Where the place can be seen. A rotating MIP has a mark for each of its frames."""
