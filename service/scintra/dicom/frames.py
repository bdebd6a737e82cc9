"""Which frames are neighbours. Windows, heads, phases and rotations never are."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from pydicom import Dataset

from scintra.dicom.attributes import integer, items, numbers

_SLOT, _VIEW, _SLICE = "TimeSlotVector", "AngularViewVector", "TimeSliceVector"
_APART = {
    "EnergyWindowVector": "NumberOfEnergyWindows",
    "DetectorVector": "NumberOfDetectors",
    "PhaseVector": "NumberOfPhases",
    "RotationVector": "NumberOfRotations",
    "RRIntervalVector": "NumberOfRRIntervals",
}
_ALONG = {"DYNAMIC": (_SLICE,), "GATED": (_SLOT,), "TOMO": (_VIEW,), "GATED TOMO": (_SLOT, _VIEW)}
SEQUENCE_TYPES = tuple(_ALONG)

_FRAME_COUNTS = {
    "PhaseInformationSequence": "NumberOfFramesInPhase",
    "RotationInformationSequence": "NumberOfFramesInRotation",
}


@dataclass(frozen=True)
class Run:
    frames: list[int]  # in order of time or angle
    cyclic: bool = False


def holds_only_some_frames(dataset: Dataset, acquisition_type: str, frames: int) -> bool:
    """Whether the header shows that a sequence of times or angles goes on in other objects."""
    along = _ALONG.get(acquisition_type, ())
    if not along:
        return False
    if frames == 1:
        return True
    declared = {name: integer(dataset, count) or 1 for name, count in _APART.items()}
    del declared["RRIntervalVector"]  # an interval that no beat fell in may have no frames
    if _VIEW in along:
        del declared["DetectorVector"]  # both heads' views may be filed as one detector's
    if _SLOT in along:
        declared[_SLOT] = integer(dataset, "NumberOfTimeSlots") or 1
    for name in {*declared, *along}:
        held = set(numbers(dataset, name))
        if held and (min(held) > 1 or len(held) < declared.get(name, 1)):
            return True
    return any(
        frames < sum(integer(item, count) or 0 for item in items(dataset, sequence))
        for sequence, count in _FRAME_COUNTS.items()
    )


def why_no_target(finding: str) -> str:
    return (
        f"{finding}. Target counts would give each object its own fraction, and change how "
        "frames compare; give a fraction instead"
    )


def runs_of(dataset: Dataset, acquisition_type: str, frames: int) -> list[list[Run]]:
    """For each direction in which frames have neighbours, runs that hold every frame once."""
    alone = [[Run([frame]) for frame in range(frames)]]
    along = _ALONG.get(acquisition_type, ())
    vectors = {name: numbers(dataset, name) for name in (*_APART, *along)}
    sound = {name: values for name, values in vectors.items() if len(values) == frames}
    # If the header can't say which frames belong apart, none are mixed.
    for name, count in _APART.items():
        if name not in sound and max(integer(dataset, count) or 1, len(set(vectors[name]))) > 1:
            return alone
    if len(along) == 1:
        sound.setdefault(along[0], list(map(float, range(frames))))
    if not along or not sound.keys() >= set(along):
        return alone
    return [_runs_along(dataset, name, sound) for name in along]


def _runs_along(dataset: Dataset, along: str, vectors: dict[str, list[float]]) -> list[Run]:
    groups: defaultdict[tuple[float, ...], list[int]] = defaultdict(list)
    seen: Counter[tuple[float, ...]] = Counter()
    for frame, position in enumerate(vectors[along]):
        key = tuple(values[frame] for name, values in vectors.items() if name != along)
        # Positions that start again are a second head's, filed under the first one's number.
        seen[*key, position] += 1
        groups[*key, seen[*key, position]].append(frame)
    rotations, runs = items(dataset, "RotationInformationSequence"), []
    for frames in groups.values():
        cyclic = along == _SLOT
        if along == _VIEW and rotations:
            number = int(vectors["RotationVector"][frames[0]]) if "RotationVector" in vectors else 1
            step = abs(sum(numbers(rotations[(number - 1) % len(rotations)], "AngularStep")))
            cyclic = abs(step * len(frames) - 360) < step / 2
        runs.append(Run(sorted(frames, key=vectors[along].__getitem__), cyclic))
    return runs
