"""Each index, from curves of net counts. NaN means that a curve does not give the index."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from scintra.errors import RefusedError
from scintra.evidence.scores.lesions import Floats

_FEWEST_FRAMES = 4
_SMOOTHING_FRAMES = 1.5  # the standard deviation of the weights of a local fit
_SYSTOLE_SHARE = 0.75  # of the cycle. Later gates can lack counts because some beats were short


@dataclass(frozen=True)
class TimeAxis:
    starts_s: Floats
    durations_s: Floats
    window_s: tuple[float, float] | None = None

    def require_whole_window(self) -> None:
        end = self.starts_s[-1] + self.durations_s[-1]
        if self.window_s and self.window_s[1] > end + self.durations_s[-1] / 2:
            raise RefusedError(f"it ends at {end / 60:.4g} min, before the window does")

    @cached_property
    def shares_in_window(self) -> Floats:
        """The share of each frame that is in the window, which must be within the scan."""
        self.require_whole_window()
        ends = self.starts_s + self.durations_s
        start, end = self.window_s or (0, ends[-1])
        overlap = np.minimum(ends, end) - np.maximum(self.starts_s, start)
        if overlap.max() <= 0:
            raise RefusedError("it has no frame in the window")
        return np.asarray(overlap.clip(0) / self.durations_s)

    @cached_property
    def _inside(self) -> NDArray[np.bool_]:
        start, end = self.window_s or (0, np.inf)
        middles = self.starts_s + self.durations_s / 2
        inside = (start <= middles) & (middles <= end)
        if inside.sum() < _FEWEST_FRAMES:
            self.require_whole_window()
            raise RefusedError(f"a curve needs {_FEWEST_FRAMES} frames, and it has {inside.sum()}")
        return np.asarray(inside)

    @cached_property
    def middles_s(self) -> Floats:
        """Of the frames whose middles are in the window."""
        return np.asarray((self.starts_s + self.durations_s / 2)[self._inside])

    def rates(self, counts: Floats) -> Floats:
        return np.asarray((counts / self.durations_s)[self._inside])

    def smooth_rates(self, counts: Floats) -> Floats:
        return np.asarray(self._smoother @ self.rates(counts))

    @cached_property
    def _smoother(self) -> sparse.csr_array:
        """At each frame, the value of a parabola fitted to its neighbours.

        Unlike a moving average, it hardly lowers or moves a peak, and frames can be uneven.
        """
        times, durations = self.middles_s, self.durations_s[self._inside]
        ordered = np.sort(durations)
        usual = ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)]
        matrix = sparse.lil_array((len(times), len(times)))
        for frame, time in enumerate(times):
            offsets = (times - time) / (_SMOOTHING_FRAMES * usual)
            near = np.flatnonzero(abs(offsets) <= 3)
            roots = np.sqrt(durations[near] * np.exp(-(offsets[near] ** 2) / 2))
            powers = np.vander(offsets[near], min(len(near), 3), increasing=True)
            matrix[frame, near] = np.linalg.pinv(powers * roots[:, None])[0] * roots
        return matrix.tocsr()


def split_function(axis: TimeAxis, *views: tuple[Floats, Floats]) -> float:
    """The first region's percentage of both. With two views, each region's geometric mean."""
    totals = np.array(views) @ axis.shares_in_window
    # A kidney without function has net counts around 0, and must be free to fall below it.
    first, second = totals[0] if len(views) == 1 else np.sqrt(totals.clip(0).prod(0))
    return float(100 * first / (first + second)) if first + second > 0 else np.nan


def time_to_peak(axis: TimeAxis, counts: Floats) -> float:
    """In minutes from the start of the scan. A highest point at either end is no peak."""
    rates = axis.smooth_rates(counts)
    top = int(rates.argmax())
    if top in (0, len(rates) - 1) or rates[top] <= 0:
        return np.nan
    return _peak(axis.middles_s, rates)[0] / 60


def half_time(axis: TimeAxis, counts: Floats) -> float:
    """The minutes from the curve's highest point until it first falls to half of that."""
    times, rates = axis.middles_s, axis.smooth_rates(counts)
    top, (peak_time, peak) = int(rates.argmax()), _peak(times, rates)
    below = np.flatnonzero(rates[top + 1 :] <= peak / 2)
    if not len(below) or rates[top] <= max(peak / 2, 0):
        return np.nan
    pair = [top + 1 + below[0], top + below[0]]
    return float(np.interp(peak / 2, rates[pair], times[pair]) - peak_time) / 60


def ejection_fraction(axis: TimeAxis, diastole: Floats, systole: Floats) -> float:
    """In percent, from gates. The two curves are the same if one region serves for both."""
    early = systolic_gates(len(diastole))
    return _fall(axis.rates(diastole)[early].max(), axis.rates(systole)[early].min())


def systolic_gates(gates: int) -> slice:
    """The gates in which end-diastole and end-systole are looked for."""
    return slice(int(np.ceil(gates * _SYSTOLE_SHARE)))


def emptied_fraction(axis: TimeAxis, full: Floats, empty: Floats) -> float:
    """In percent, from the highest point of a dynamic curve to the lowest point after it."""
    axis.require_whole_window()  # a shorter scan has emptied less
    rates = axis.smooth_rates(full)
    return _fall(rates.max(), axis.smooth_rates(empty)[rates.argmax() :].min())


def _fall(highest: float, lowest: float) -> float:
    return float(100 * (1 - lowest / highest)) if highest > 0 else np.nan


def _peak(times: Floats, rates: Floats) -> tuple[float, float]:
    """Its time and height, from a parabola through the highest point and its neighbours."""
    top = int(rates.argmax())
    if top in (0, len(rates) - 1):
        return float(times[top]), float(rates[top])
    before, after = np.diff(times[top - 1 : top + 2])
    if max(before, after) > 3 * min(before, after):  # a parabola would invent a peak in the gap
        return float(times[top]), float(rates[top])
    rise, fall = np.diff(rates[top - 1 : top + 2]) / (before, after)
    bend = (fall - rise) / (before + after)
    slope = rise + bend * before
    return float(times[top] - slope / (2 * bend)), float(rates[top] - slope**2 / (4 * bend))
