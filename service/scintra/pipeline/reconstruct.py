"""SPECT slices for Python callers: it takes a pydicom Dataset and returns an array."""

from numbers import Integral, Real

import numpy as np
from pydicom import Dataset

from scintra import limits
from scintra.dicom.io.attributes import codes
from scintra.dicom.nm.energy_windows import EnergyWindow, scatter_windows
from scintra.dicom.nm.projections import Projections, read_projections
from scintra.errors import RefusedError
from scintra.pipeline.datasets import as_object
from scintra.reconstruction.osem import osem
from scintra.reconstruction.post_filter import gaussian_post_filter
from scintra.reconstruction.projector import Floats, Geometry
from scintra.reconstruction.scatter import estimate_scatter


def reconstruct(
    dataset: Dataset,
    *,
    window: int | None = None,
    iterations: int = 4,
    subsets: int = 10,
    scatter: bool = False,
    filter_mm: float = 0,
    gate: int | None = None,
) -> Floats:
    """OSEM slices of a parallel-hole SPECT scan, as float32 (slices, rows, columns).

    Slices are in the order of the projections' rows. Rows run toward the patient's back, and
    columns toward the left. The unit is counts per view.

    `window` and `gate` count from 1; the defaults are the main photopeak and the sum of all gates.
    `scatter` models scatter from the windows beside the photopeak. `filter_mm` is the full width
    at half maximum of a Gaussian post-filter. There is no attenuation correction or resolution
    recovery. Raises RefusedError for a wrong argument, or a scan that it can't reconstruct.
    """
    _check_number("iterations", iterations, limits.OSEM_ITERATIONS)
    for name, value in (("window", window), ("gate", gate)):
        _check_number(name, 1 if value is None else value)
    _check_number("subsets", subsets)
    _check_corrections(scatter, filter_mm)
    scan = read_projections(as_object(dataset))
    peak = scan.window(window)
    spacing_mm = scan.spacing_mm() if filter_mm else None
    expected_scatter = _scatter(scan, peak, gate) if scatter else None
    volume = osem(
        scan.counts(peak, gate), geometry_of(scan), int(iterations), int(subsets), expected_scatter
    )
    return gaussian_post_filter(volume, float(filter_mm), *spacing_mm) if spacing_mm else volume


def geometry_of(scan: Projections) -> Geometry:
    """The projector's geometry for `scan.views`."""
    offsets = np.array(scan.orbit.axis_offsets_mm, np.float64)
    if offsets.any():
        offsets /= scan.spacing_mm()[1]
        if np.abs(offsets).max() > scan.stored.shape[2] / 4:
            raise RefusedError("its Center of Rotation Offset is over a quarter of a view's width")
    return Geometry(np.array(scan.orbit.angles_deg), offsets)


def _scatter(scan: Projections, peak: EnergyWindow, gate: int | None) -> Floats:
    if "SCAT" in codes(scan.dataset, "CorrectedImage"):
        raise RefusedError("it is already corrected for scatter; use scatter=False")
    sides = scatter_windows(scan.windows, peak)
    return estimate_scatter(peak.width_kev, [(scan.counts(w, gate), w.width_kev) for w in sides])


def _check_number(name: str, value: object, most: int | None = None) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise RefusedError(f"{name} must be a whole number of 1 or more, not {value!r}")
    if most and int(value) > most:
        raise RefusedError(f"{name} must be at most {most}, not {value!r}")


def _check_corrections(scatter: object, filter_mm: object) -> None:
    if not isinstance(scatter, bool | np.bool_):
        raise RefusedError(f"scatter must be True or False, not {scatter!r}")
    most = limits.POST_FILTER_MM
    if isinstance(filter_mm, bool) or not (
        isinstance(filter_mm, Real) and not filter_mm < 0 and filter_mm <= most
    ):
        raise RefusedError(f"filter_mm must be a number from 0 to {most}, not {filter_mm!r}")
