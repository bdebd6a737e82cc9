"""Tell photopeak windows from scatter windows. DICOM has no attribute that says which is which."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydicom import Dataset

from scintra.dicom.io.attributes import items, numbers, text
from scintra.errors import RefusedError

_SCATTER_NAME = re.compile(r"SCAT|(?<![A-Z])SC(?![A-Z])")  # "Lower Scatter", "Tc99m_SC"
_PEAK_NAME = re.compile(r"PEAK|_EM$")
_LARGEST_GAP = 0.05  # between windows that are side by side, as a share of the energy
_LU177_LOW_KEV, _LU177_MAIN_KEV = 113, 208


@dataclass(frozen=True)
class EnergyWindow:
    number: int  # from 1
    name: str  # in upper case
    ranges_kev: tuple[tuple[float, float], ...]  # empty if they are unknown

    @property
    def width_kev(self) -> float:
        return sum(high - low for low, high in self.ranges_kev)

    @property
    def is_named_scatter(self) -> bool:
        return bool(_SCATTER_NAME.search(self.name))

    def holds(self, energy_kev: float) -> bool:
        return any(low <= energy_kev <= high for low, high in self.ranges_kev)

    def is_just_below(self, other: EnergyWindow) -> bool:
        if len(self.ranges_kev) != 1 or len(other.ranges_kev) != 1:
            return False
        (low, high), (other_low, other_high) = *self.ranges_kev, *other.ranges_kev
        near = abs(other_low - high) <= _LARGEST_GAP * other_low
        return near and low < other_low and high < other_high


def energy_windows(dataset: Dataset, present: Sequence[int]) -> list[EnergyWindow]:
    """The windows with these numbers."""
    described = dict(enumerate(items(dataset, "EnergyWindowInformationSequence"), 1))
    return [_window(number, described.get(number, Dataset())) for number in present]


def _window(number: int, item: Dataset) -> EnergyWindow:
    limits = (
        numbers(part, "EnergyWindowLowerLimit") + numbers(part, "EnergyWindowUpperLimit")
        for part in items(item, "EnergyWindowRangeSequence")
    )
    ranges = tuple((pair[0], pair[1]) for pair in limits if len(pair) == 2 and pair[0] < pair[1])
    return EnergyWindow(number, text(item, "EnergyWindowName").upper(), ranges)


def main_photopeak(windows: Sequence[EnergyWindow], totals: Mapping[int, float]) -> EnergyWindow:
    """The photopeak window with the most counts per keV, given each window's total by its number.

    Lu-177 is the exception: its 113 keV window has more counts, but most of them are scatter.
    """
    peaks = [window for window in windows if not window.is_named_scatter] or list(windows)
    if len(peaks) == len(windows):  # the names don't help
        peaks = [
            window
            for window in peaks
            if not any(
                window.is_just_below(above)
                and above.width_kev > window.width_kev
                and totals[above.number] > totals[window.number]
                for above in windows
            )
        ]
    if any(window.holds(_LU177_LOW_KEV) for window in peaks):
        peaks = [window for window in peaks if window.holds(_LU177_MAIN_KEV)] or peaks
    if all(window.ranges_kev for window in peaks):
        return max(peaks, key=lambda window: totals[window.number] / window.width_kev)
    return max(peaks, key=lambda window: totals[window.number])


def scatter_windows(windows: Sequence[EnergyWindow], peak: EnergyWindow) -> list[EnergyWindow]:
    """The window just below a photopeak, and the one just above it if there is one."""
    if peak.is_named_scatter:
        raise RefusedError(f"window {peak.number} is a scatter window; choose a photopeak")
    others = [window for window in windows if window.is_named_scatter] or [
        window for window in windows if not _PEAK_NAME.search(window.name)
    ]
    below = [window for window in others if window.is_just_below(peak)]
    above = [window for window in others if peak.is_just_below(window)]
    if not below:
        raise RefusedError(
            f"it has no scatter window just below window {peak.number} (each of the two must have "
            "one energy range in Energy Window Information Sequence); use scatter=False"
        )
    return [min(side, key=lambda window: window.width_kev) for side in (below, above) if side]
