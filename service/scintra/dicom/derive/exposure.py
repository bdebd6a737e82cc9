"""Make a header describe less activity or less time. Never both: counts/MBq/s must not change."""

from dataclasses import replace
from typing import Literal

from pydicom import Dataset

from scintra.dicom.io.attributes import items, numbers
from scintra.dicom.io.draft import Draft, new_item
from scintra.dicom.nm.acquisition import Acquisition

Simulate = Literal["activity", "time"]

_RADIOPHARMACEUTICAL = "RadiopharmaceuticalInformationSequence"
_GATING = ("GatedInformationSequence", "DataInformationSequence")

# The path to each attribute that is in proportion to the counts.
_PROPORTIONAL: dict[Simulate, tuple[tuple[str, ...], ...]] = {
    "activity": (
        ("CountRate",),
        ("RadionuclideTotalDose",),
        (_RADIOPHARMACEUTICAL, "RadionuclideTotalDose"),
        (_RADIOPHARMACEUTICAL, "CalibrationDataSequence", "SyringeCounts"),
        (_RADIOPHARMACEUTICAL, "CalibrationDataSequence", "ResidualSyringeCounts"),
    ),
    "time": (
        ("ActualFrameDuration",),
        ("RotationInformationSequence", "ActualFrameDuration"),
        (*_GATING, "IntervalsAcquired"),
        (*_GATING, "IntervalsRejected"),
        (*_GATING, "TimeSlotInformationSequence", "TimeSlotTime"),
    ),
}
# The attributes from which a workstation reads the activity or the time for quantification.
_READ_BY_WORKSTATIONS = (
    "RadionuclideTotalDose",
    "ActualFrameDuration",
    "IntervalsAcquired",
    "TimeSlotTime",
)
_QUANTITY = {"activity": "injected activity (dose)", "time": "scan duration"}


def reduce_exposure(draft: Draft, simulate: Simulate, fraction: float) -> None:
    _scale(draft, _PROPORTIONAL[simulate], fraction)
    if simulate == "time":
        draft.scale("ScanVelocity", 1 / fraction)


def scale_heartbeats(interval: Draft, factor: float) -> None:
    """Scale the beats and times that an item of Gated Information Sequence adds up."""
    paths = tuple(path[1:] for path in _PROPORTIONAL["time"] if path[:2] == _GATING)
    _scale(interval, paths, factor)


def with_activity(scan: Acquisition, activity_mbq: float) -> Acquisition:
    """The scan, with the injected activity that its header lacks."""
    draft = Draft(scan.source.dataset)
    first, *others = items(draft.dataset, _RADIOPHARMACEUTICAL) or [
        new_item(RadionuclideCodeSequence=[])
    ]
    injection = Draft(first)
    injection.put_numbers("RadionuclideTotalDose", [activity_mbq])
    draft.put_items(_RADIOPHARMACEUTICAL, [injection.dataset, *others])
    if "RadionuclideTotalDose" in draft.dataset:
        draft.put_numbers("RadionuclideTotalDose", [activity_mbq])
    return replace(scan, source=replace(scan.source, dataset=draft.dataset))


def exposure_notes(source: Dataset, simulate: Simulate, fraction: float) -> tuple[str, ...]:
    """Notes that say what was simulated, and what to enter on a workstation if the header can't."""
    if fraction == 1:
        return ("Every count was kept.",)
    simulated = f"Less {simulate} was simulated."
    paths = (path for path in _PROPORTIONAL[simulate] if path[-1] in _READ_BY_WORKSTATIONS)
    if any(_has_value(source, path) for path in paths):
        return (simulated,)
    return simulated, (
        f"The header gives no {_QUANTITY[simulate]} to scale. If a station asks for it, enter "
        f"{100 * fraction:.4g}% of the real value, and change nothing else."
    )


def _has_value(dataset: Dataset, path: tuple[str, ...]) -> bool:
    if len(path) == 1:
        return any(numbers(dataset, path[0]))
    return any(_has_value(item, path[1:]) for item in items(dataset, path[0]))


def _scale(draft: Draft, paths: tuple[tuple[str, ...], ...], factor: float) -> None:
    for name in dict.fromkeys(path[0] for path in paths):
        inner = tuple(path[1:] for path in paths if path[0] == name and path[1:])
        if inner:
            draft.edit_items(name, lambda item, inner=inner: _scale(item, inner, factor))  # type: ignore[misc]
        else:
            draft.scale(name, factor)
