"""Make a header describe less activity or less time. Never both: counts/MBq/s must not change."""

from typing import Literal

from scintra.dicom.draft import Draft

Simulate = Literal["activity", "time"]

_DRUG = "RadiopharmaceuticalInformationSequence"
_BEATS = ("GatedInformationSequence", "DataInformationSequence")

# The path to each attribute that is in proportion to the counts.
_PROPORTIONAL: dict[Simulate, tuple[tuple[str, ...], ...]] = {
    "activity": (
        ("CountRate",),
        ("RadionuclideTotalDose",),
        (_DRUG, "RadionuclideTotalDose"),
        (_DRUG, "CalibrationDataSequence", "SyringeCounts"),
        (_DRUG, "CalibrationDataSequence", "ResidualSyringeCounts"),
    ),
    "time": (
        ("ActualFrameDuration",),
        ("RotationInformationSequence", "ActualFrameDuration"),
        (*_BEATS, "IntervalsAcquired"),
        (*_BEATS, "IntervalsRejected"),
        (*_BEATS, "TimeSlotInformationSequence", "TimeSlotTime"),
    ),
}


def reduce_exposure(draft: Draft, simulate: Simulate, fraction: float) -> None:
    _scale(draft, _PROPORTIONAL[simulate], fraction)
    if simulate == "time":
        draft.scale("ScanVelocity", 1 / fraction)


def _scale(draft: Draft, paths: tuple[tuple[str, ...], ...], factor: float) -> None:
    for name in dict.fromkeys(path[0] for path in paths):
        inner = tuple(path[1:] for path in paths if path[0] == name and path[1:])
        if inner:
            draft.edit_items(name, lambda item, inner=inner: _scale(item, inner, factor))  # type: ignore[misc]
        else:
            draft.scale(name, factor)
