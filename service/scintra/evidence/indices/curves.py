"""The counts in a scan's regions, frame by frame, and the index that they give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scintra.dicom.nm.acquisition import Acquisition
from scintra.dicom.nm.planar_views import PlanarView, frame_times, mirrored_axes, planar_views
from scintra.errors import RefusedError
from scintra.evidence.indices import formulas
from scintra.evidence.indices.definitions import Index, IndexKind
from scintra.evidence.indices.formulas import TimeAxis
from scintra.evidence.scores.lesions import Floats
from scintra.evidence.scores.regions import Mask, Region
from scintra.evidence.views.sequences import FrameSequence
from scintra.thinning.counts import Counts

ALL_REGIONS = ""  # the key of the background for regions that have none of their own
OPPOSITE_VIEW = ".2"  # ends the name of a region that was drawn on the opposite view

Sums = NDArray[np.int64]  # (frames, parts)


class ViewRegions:
    """The regions on one view, cut into parts that don't overlap.

    Thinning the sum of a part gives the same as thinning its pixels, and is much quicker.
    """

    def __init__(self, view: PlanarView, masks: Mapping[str, Mask]) -> None:
        self.view, self.masks = view, masks
        stack = np.array([mask.ravel() for mask in masks.values()])
        self._pixels = np.flatnonzero(stack.any(0))
        membership, part_of = np.unique(stack[:, self._pixels], axis=1, return_inverse=True)
        self._pixels = self._pixels[np.argsort(part_of.ravel())]
        sizes = np.bincount(part_of.ravel())
        self._starts = sizes.cumsum() - sizes
        self._membership = dict(zip(masks, membership.astype(np.float64), strict=True))
        self._areas = dict(zip(masks, stack.sum(1).tolist(), strict=True))

    def sums(self, frames: Counts) -> Sums:
        pixels = frames.reshape(len(frames), -1)[:, self._pixels]
        return np.asarray(np.add.reduceat(pixels, self._starts, axis=1, dtype=np.int64))

    def curve(self, sums: Sums, name: str) -> Floats:
        return np.asarray(sums @ self._membership[name])

    def background(self, sums: Sums, name: str, background: str) -> Floats:
        """The background's counts, scaled to the area of the region `name`."""
        scale: float = self._areas[name] / self._areas[background]
        return self.curve(sums, background) * scale


@dataclass(frozen=True)
class IndexOnScan:
    index: Index
    views: tuple[ViewRegions, ...]
    backgrounds: Mapping[str, str]  # for each region that has one
    axis: TimeAxis
    is_gated: bool

    @classmethod
    def of(
        cls,
        scan: Acquisition,
        index: Index,
        regions: Mapping[str, Region],
        backgrounds: Mapping[str, str],
        frame: int | None,
        window: int | None = None,
    ) -> IndexOnScan:
        """The regions are on the view that has `frame`, or else the window's with most counts."""
        chosen = {r: backgrounds.get(r) or backgrounds.get(ALL_REGIONS) for r in index.regions}
        used = {region: background for region, background in chosen.items() if background}
        names = dict.fromkeys([*index.regions, *used.values()])
        if missing := [name for name in names if name not in regions]:
            raise RefusedError(f"it has no region named {missing[0]!r}")
        views, shown = planar_views(scan), FrameSequence.of(scan, frame, window).run.frames[0]
        view = next(view for view in views if shown in view.frames)
        masks = {name: regions[name].mask(*scan.counts.shape[1:]) for name in names}
        if empty := [name for name, mask in masks.items() if not mask.any()]:
            raise RefusedError(f"the region {empty[0]!r} holds no pixel")
        on_views = [ViewRegions(view, masks)]
        if index.kind is IndexKind.GEOMETRIC_SPLIT:
            on_views.append(_on_opposite_view(scan, views, on_views[0], regions))
        axis = TimeAxis(*frame_times(scan, view), index.window_s)
        return cls(index, tuple(on_views), used, axis, scan.type == "GATED")

    def sums(self, frames: Sequence[Counts]) -> list[Sums]:
        """`frames` has the frames of each view."""
        return [view.sums(each) for view, each in zip(self.views, frames, strict=True)]

    def net_curves(self, view: ViewRegions, sums: Sums) -> list[Floats]:
        curves = [view.curve(sums, name) for name in self.index.regions]
        for curve, name in zip(curves, self.index.regions, strict=True):
            if name not in self.backgrounds:
                continue
            background = view.background(sums, name, self.backgrounds[name])
            if self.is_gated:  # it does not change with the beat, so its mean is less noisy
                early, durations = formulas.systolic_gates(len(curve)), self.axis.durations_s
                background = durations * background[early].sum() / durations[early].sum()
            curve -= background
        return curves

    def value(self, sums: Sequence[Sums]) -> float:
        curves = list(map(self.net_curves, self.views, sums, strict=True))
        first, last = curves[0][0], curves[0][-1]
        if self.index.is_split:
            return formulas.split_function(self.axis, *((one, other) for one, other in curves))
        if self.index.kind is IndexKind.TIME_TO_PEAK:
            return formulas.time_to_peak(self.axis, first)
        if self.index.kind is IndexKind.HALF_TIME:
            return formulas.half_time(self.axis, first)
        if self.is_gated:
            return formulas.ejection_fraction(self.axis, first, last)
        return formulas.emptied_fraction(self.axis, first, last)


def _on_opposite_view(
    scan: Acquisition, views: list[PlanarView], first: ViewRegions, regions: Mapping[str, Region]
) -> ViewRegions:
    others = [v for v in views if v.window == first.view.window and v is not first.view]
    if len(others) != 1 or len(others[0].frames) != len(first.view.frames):
        raise RefusedError("a geometric mean needs exactly two opposite views in one object")
    axes, masks = mirrored_axes(scan.source.dataset, first.view, others[0]), {}
    for name, mask in first.masks.items():
        if own := regions.get(name + OPPOSITE_VIEW):
            masks[name] = own.mask(*mask.shape)
        elif axes:
            masks[name] = np.flip(mask, axes)
        else:
            raise RefusedError(
                "its header does not show how its two views lie on each other; "
                f"draw the region {name + OPPOSITE_VIEW!r} on the opposite view"
            )
    return ViewRegions(others[0], masks)
