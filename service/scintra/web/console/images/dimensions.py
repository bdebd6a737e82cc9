"""Number and name each frame by its energy window, head, phase, gate, view, time or slice."""

from collections import Counter
from contextlib import suppress
from itertools import repeat

from pydicom import Dataset

from scintra.dicom.io.attributes import integer, items, numbers, text
from scintra.dicom.nm.energy_windows import energy_windows
from scintra.dicom.nm.orbit import View, view_angles_deg
from scintra.dicom.nm.phases import phase_items, phases_of

Vectors = dict[str, list[int]]  # for each dimension, each frame's number in it
Place = tuple[float, str]  # an angle or a time, and its name

_VECTORS = {
    "window": "EnergyWindowVector",
    "head": "DetectorVector",
    "phase": "PhaseVector",
    "rotation": "RotationVector",
    "interval": "RRIntervalVector",
    "gate": "TimeSlotVector",
    "view": "AngularViewVector",
    "time": "TimeSliceVector",
    "slice": "SliceVector",
}


def vectors_of(dataset: Dataset, count: int) -> Vectors:
    """No two frames have the same numbers. Where the header's would, "frame" tells them apart."""
    stated = {key: list(map(int, numbers(dataset, name))) for key, name in _VECTORS.items()}
    vectors = {key: values for key, values in stated.items() if len(values) == count}
    seen: Counter[tuple[int, ...]] = Counter()
    repeats = []
    for frame in range(count):
        seen[key := tuple(values[frame] for values in vectors.values())] += 1
        repeats.append(seen[key])
    if max(repeats) == 1:
        return vectors
    are_windows_known = "window" in vectors or (integer(dataset, "NumberOfEnergyWindows") or 1) == 1
    has_one_head = set(vectors.get("head", [])) == {1}
    if max(repeats) == 2 and "view" in vectors and are_windows_known and has_one_head:
        return vectors | {"head": repeats}  # two heads that have the same detector number
    return vectors | {"frame": repeats}


def names_of(dataset: Dataset, vectors: Vectors) -> dict[str, dict[int, str]]:
    names = {key: {n: f"{key} {n}" for n in sorted(set(values))} for key, values in vectors.items()}
    for window in energy_windows(dataset, list(names.get("window", ()))):
        ranges = " and ".join(f"{low:.0f}-{high:.0f}" for low, high in window.ranges_kev)
        name = f"{ranges} keV" if ranges else f"window {window.number} {window.name}".strip()
        is_scatter = ranges and window.is_named_scatter
        names["window"][window.number] = name + (" (scatter)" if is_scatter else "")
    heads = _numbered(dataset, "DetectorInformationSequence")
    for number in names.get("head", ()):
        if "view" not in vectors and (side := _side(heads.get(number, Dataset()))):
            names["head"][number] += f" ({side})"
    phases = _numbered(dataset, "PhaseInformationSequence")
    for number in names.get("phase", ()):
        if duration := _first(phases.get(number, Dataset()), "ActualFrameDuration"):
            names["phase"][number] += f" ({_duration(duration)} frames)"
    return names


def places_of(dataset: Dataset, vectors: Vectors) -> list[Place]:
    """Each frame's angle or start time. Empty unless the header gives all of them."""
    with suppress(ValueError, KeyError):  # refused, not a number, or an unknown phase
        if "view" in vectors:
            angles = _angles(dataset, vectors)
            return [(round(a, 1) % 360, f"{round(a) % 360} degrees") for a in angles]
        if "time" in vectors:
            return [(ms, _duration(ms)) for ms in _starts_ms(dataset, vectors)]
    return []


def _angles(dataset: Dataset, vectors: Vectors) -> list[float]:
    ones = [1] * len(vectors["view"])
    views = list(
        map(
            View,
            vectors.get("head", ones),
            vectors.get("rotation", ones),
            vectors["view"],
            strict=True,
        )
    )
    distinct = sorted(set(views))
    angles = dict(zip(distinct, view_angles_deg(dataset, distinct), strict=True))
    return [angles[view] for view in views]


def _starts_ms(dataset: Dataset, vectors: Vectors) -> list[float]:
    """From the start of the first frame."""
    frames = list(zip(vectors.get("phase", repeat(1)), vectors["time"], strict=True))
    last = dict(sorted(frames))  # each phase's highest time slice, if it does not state its length
    counts = (
        int(_first(item, "NumberOfFramesInPhase")) or last.get(number, 0)
        for number, item in enumerate(phase_items(dataset)[: max(last)], 1)
    )
    phases = dict(enumerate(phases_of(dataset, counts), 1))
    return [phases[phase].start_of(time - 1) for phase, time in frames]


def _side(head: Dataset) -> str:
    """The camera's own name for a view, or else what its orientation shows."""
    if meaning := " ".join(text(code, "CodeMeaning") for code in items(head, "ViewCodeSequence")):
        return meaning.strip()
    cosines = numbers(head, "ImageOrientationPatient")
    if len(cosines) == 6 and min(abs(cosines[0]), abs(cosines[5])) > 0.98:
        return "anterior" if cosines[0] * cosines[5] < 0 else "posterior"
    return ""


def _duration(ms: float) -> str:
    minutes, seconds = divmod(round(ms) / 1000, 60)
    parts = [minutes and f"{minutes:.0f} min", (seconds or not minutes) and f"{seconds:.5g} s"]
    return " ".join(part for part in parts if part)


def _numbered(dataset: Dataset, sequence: str) -> dict[int, Dataset]:
    return dict(enumerate(items(dataset, sequence), 1))


def _first(item: Dataset, name: str) -> float:
    """A time in ms, or a count. It is 0 if it is absent or absurd."""
    value = sum(numbers(item, name)[:1])
    return value if 0 < value < 1e10 else 0
