"""A SPECT scan shown as reconstructed slices. Lesions are placed in the volume, and projected."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scintra.dicom.derive.views import with_every_nth_view
from scintra.dicom.nm.acquisition import Acquisition
from scintra.dicom.nm.projections import read_projections
from scintra.errors import RefusedError
from scintra.evidence.views import insertion, landmarks
from scintra.evidence.views.frames import frames_of_window, pixel_mm
from scintra.evidence.views.planes import MIP_FRAMES, Orientation, mip_column, rotating_mip
from scintra.evidence.views.settings import ViewSettings
from scintra.evidence.views.view import Lesion, Mark, Panel, Place, ScanView
from scintra.pipeline.reconstruct import geometry_of
from scintra.reconstruction.osem import osem
from scintra.reconstruction.post_filter import gaussian_post_filter
from scintra.reconstruction.projector import Floats, Geometry, project
from scintra.thinning.counts import Counts

_LEAST_VIEWS_IN_A_SUBSET = 3
_AROUND_HEART_MM = 100
_LEAST_PIXEL_MM = 0.5  # a smaller Pixel Spacing is a placeholder, or is not in mm
_SMOOTH_MM = 16  # FWHM; enough that the full scan's noise hardly shows in a lesion's size


class SpectView(ScanView):
    """Volumes run toward the patient's feet, back and left, whichever way up the views are."""

    def __init__(self, scan: Acquisition, window: int, settings: ViewSettings) -> None:
        """Raises RefusedError if the scan can't be reconstructed."""
        super().__init__(scan, window, frames_of_window(scan, window))
        projections = read_projections(scan.source)
        projections.counts(projections.window(window), None)  # refuses missing frames
        self.settings, self.geometry = settings, geometry_of(projections)
        spacing = pixel_mm(scan)
        if not spacing or min(spacing) < _LEAST_PIXEL_MM:
            raise RefusedError("it has no valid Pixel Spacing, so its slices have no scale")
        self.voxel_mm = (*spacing, spacing[1])
        frames = [projections.frames[index] for index in self.frames]
        order = {view: index for index, view in enumerate(projections.views)}
        self._views = np.array([order[frame.view] for frame in frames])
        self._gates = np.unique([frame.gate for frame in frames], return_inverse=True)[1]
        self._flipped = np.not_equal(projections.orbit.upside_down, projections.orbit.feet_at_top)
        self.gates = int(self._gates.max()) + 1
        self.full = self.reconstruct(self.counts)  # from all views, with no post-filter
        self.smooth = self.filtered(self.full, _SMOOTH_MM)  # the activity, with little noise

    @property
    def views(self) -> int:
        return len(self._flipped)

    @property
    def subsets(self) -> int:
        return min(self.settings.subsets, max(self.views // _LEAST_VIEWS_IN_A_SUBSET, 1))

    @property
    def iterations(self) -> int:
        """With fewer subsets than were asked for, more iterations give as many updates."""
        return round(self.settings.iterations * self.settings.subsets / self.subsets)

    def with_view_step(self, step: int) -> SpectView:
        if step == 1:
            return self
        read_projections(with_every_nth_view(self.scan, step).source)  # refuses too wide a gap
        view = copy(self)
        kept = view._keep_every_nth_view(step)
        views, view._views = np.unique(self._views[kept], return_inverse=True)
        view._gates, view._flipped = self._gates[kept], self._flipped[views]
        offsets = np.broadcast_to(self.geometry.axis_offsets, self.views)
        view.geometry = Geometry(self.geometry.angles_deg[views], offsets[views])
        return view

    def slab(self, slices: slice) -> SpectView:
        """Only these slices, and the rows of the views that they need. It is not for pictures."""
        view = copy(self)
        view.full, view.smooth = self.full[slices], self.smooth[slices]
        flipped = self._flipped[self._views, None, None]
        view.counts = np.where(
            flipped, self.counts[:, ::-1][:, slices][:, ::-1], self.counts[:, slices]
        )
        return view

    def projections(self, counts: NDArray[Any], gate: int | None = None) -> Floats:
        """One gate, counted from 0, or the sum of them all: (views, slices, bins)."""
        views = np.zeros((self.views, *counts.shape[1:]), np.float32)
        for frame, view, own_gate in zip(counts, self._views, self._gates, strict=True):
            if gate in (None, own_gate):
                views[view] += frame[::-1] if self._flipped[view] else frame
        return views

    def reconstruct(self, counts: NDArray[Any], gate: int | None = None) -> Floats:
        views = self.projections(counts, gate)
        return osem(views, self.geometry, self.iterations, self.subsets)

    def filtered(self, volume: Floats, fwhm_mm: float | None = None) -> Floats:
        """After a Gaussian post-filter: by default, the one in the settings."""
        fwhm_mm = self.settings.filter_mm if fwhm_mm is None else fwhm_mm
        return gaussian_post_filter(volume, fwhm_mm, *self.voxel_mm[:2]) if fwhm_mm else volume

    @cached_property
    def box(self) -> tuple[slice, ...]:
        """What the MIP shows: the patient, or the heart and the organs next to it."""
        if not self.settings.heart_axes:
            return landmarks.body_box(self.smooth, self.voxel_mm)
        reaches = (round(_AROUND_HEART_MM / size) for size in self.voxel_mm)
        return tuple(
            slice(max(n - reach, 0), min(n + reach + 1, size))
            for n, reach, size in zip(self.centre, reaches, self.full.shape, strict=True)
        )

    @cached_property
    def centre(self) -> Place:
        """Where the planes cross at first."""
        if given := self.settings.centre:
            if any(n >= size for n, size in zip(given, self.full.shape[::-1], strict=True)):
                sizes = " x ".join(map(str, self.full.shape[::-1]))
                raise RefusedError(f"--centre lies outside its {sizes} voxels")
            return given[::-1]
        if axes := self.settings.heart_axes:
            return landmarks.left_ventricle(self.filtered(self.full, 8), self.voxel_mm, axes)
        return landmarks.hottest(self.smooth)

    @cached_property
    def orientation(self) -> Orientation:
        if axes := self.settings.heart_axes:
            return Orientation.of_heart(axes, self.centre, self.voxel_mm)
        box = tuple(
            slice(min(part.start, n), max(part.stop, n + 1))
            for part, n in zip(self.box, self.centre, strict=True)
        )
        return Orientation.of_body(box, self.voxel_mm)

    def panels(self, counts: Counts) -> list[Panel]:
        """Three stacks and the MIP. A gated scan also has a cine of each plane's first slice."""
        panels = self.panels_of(self.filtered(self.reconstruct(counts)))
        if self.gates == 1:
            return panels
        by_gate = [
            self.planes_of(self.filtered(self.reconstruct(counts, gate)))
            for gate in range(self.gates)
        ]
        for stacks in zip(*by_gate, strict=True):
            beat = np.array([stack.frames[stack.start] for stack in stacks]) * self.gates
            name = f"{stacks[0].name}, gated"
            panels.append(replace(stacks[0], name=name, kind="cine", frames=beat, start=0))
        return panels

    def panels_of(self, volume: Floats) -> list[Panel]:
        size = self.voxel_mm[0], self.voxel_mm[2]
        mip = Panel("MIP", "cine", rotating_mip(volume[self.box]), size, scale="MIP")
        return [*self.planes_of(volume), mip]

    def planes_of(self, volume: Floats) -> list[Panel]:
        grid = self.orientation
        turned, centre = grid.turn(volume), grid.locate(self.centre)
        return [
            Panel(
                plane.name,
                "slices",
                plane.cut(turned),
                (grid.voxel_mm[plane.axes[1]], grid.voxel_mm[plane.axes[2]]),
                round(centre[plane.axes[0]]),
                "slices",
                plane.sides,
            )
            for plane in grid.planes
        ]

    def allowed_places(self, size_mm: float, cold: bool, in_heart: bool) -> NDArray[np.bool_]:
        """Voxels in the patient. `in_heart` keeps to the ventricle's wall, given its axes."""
        sigmas = insertion.sigmas_in_pixels(size_mm, self.voxel_mm)
        if in_heart and (axes := self.settings.heart_axes):
            inside = landmarks.heart_wall(self.smooth, self.voxel_mm, axes, self.centre)
        else:
            inside = insertion.inside_patient(self.smooth, cold)
        return insertion.away_from_edges(inside, sigmas)

    def lesion_places(self, size_mm: float, cold: bool = False) -> NDArray[np.bool_]:
        return self.allowed_places(size_mm, cold, in_heart=True)

    def insert(
        self, counts: Counts, lesion: Lesion, fraction: float, rng: np.random.Generator
    ) -> Counts:
        change = self.change_of([lesion.place], lesion.size_mm, lesion.contrast)
        if lesion.contrast < 0:
            return insertion.with_removed(counts, change, rng)
        return insertion.with_added(counts, fraction * change, rng)

    def change_of(self, places: Sequence[Place], size_mm: float, contrast: float) -> Floats:
        """For each pixel of `counts`: the mean that hot lesions add to the full scan, or the
        share of its counts that cold ones remove."""
        sigmas, volume = (
            insertion.sigmas_in_pixels(size_mm, self.voxel_mm),
            np.zeros_like(self.full),
        )
        for place in places:
            near = tuple(
                slice(max(n - int(4 * sigma), 0), n + int(4 * sigma) + 1)
                for n, sigma in zip(place, sigmas, strict=True)
            )
            centre = tuple(n - part.start for n, part in zip(place, near, strict=True))
            level = self.smooth[near] if contrast < 0 else self.smooth[place]
            volume[near] += level * insertion.gaussian(volume[near].shape, centre, sigmas)
        views = project(abs(contrast) * volume, self.geometry)
        if contrast < 0:
            # Each ray loses the defects' share of all the activity along it.
            along_rays = np.maximum(project(self.smooth, self.geometry), np.float32(1e-12))
            return self._as_frames(np.minimum(views / along_rays, np.float32(1)))
        # A gate, or an R-R interval, gets its share of the view's counts.
        totals = self.scan.statistics.totals[self.frames]
        shares = totals / np.maximum(np.bincount(self._views, totals), 1)[self._views]
        added: Floats = self._as_frames(views) * shares.astype(np.float32)[:, None, None]
        return added

    def marks(self, place: Place) -> list[Mark]:
        grid = self.orientation
        point = grid.locate(place)
        marks = [Mark(n, *plane.position(point, grid.shape)) for n, plane in enumerate(grid.planes)]
        index, row, column = np.subtract(place, [part.start for part in self.box], dtype=float)
        shape, mip = self.full[self.box].shape, len(grid.planes)
        in_mip = [
            Mark(mip, frame, float(index), float(mip_column(shape, frame, row, column)))
            for frame in range(MIP_FRAMES)
        ]
        shown = [
            abs(point - grid.locate(self.centre))[plane.axes[0]] <= 1.5 for plane in grid.planes
        ]
        in_gated = [
            mark._replace(panel=mip + 1 + mark.panel, frame=None)
            for mark in marks
            if self.gates > 1 and shown[mark.panel]
        ]
        return [*marks, *in_mip, *in_gated]

    def _as_frames(self, views: Floats) -> Floats:
        """For each frame, its view as the scan stores it."""
        stored = np.where(self._flipped[:, None, None], views[:, ::-1], views)
        frames: Floats = stored[self._views]
        return frames
