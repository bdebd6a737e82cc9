"""Test an object, and the AE titles that it came with, against each rule's conditions."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from pydicom import Dataset

from scintra.config.conditions import Condition, PathStep, When, magnitude, parse_path
from scintra.config.values import same_ae_title
from scintra.dicom.io.attributes import NUMBER_FORMATS, items, private_blocks, standard_vr, texts
from scintra.dicom.nm.kinds import acquisition_type

_ORDERED_VRS = ("DS", "IS", "DA", "TM", "AS", *NUMBER_FORMATS)


@dataclass(frozen=True)
class Arrival:
    dataset: Dataset
    called_ae: str
    calling_ae: str


@dataclass(frozen=True)
class FailedCondition:
    """`found` may identify a patient, so it stays out of logs."""

    subject: str
    wanted: str
    found: str

    def __str__(self) -> str:
        return f"{self.subject} is {self.found}, but the rule wants {self.wanted}"


def matches(when: When, arrival: Arrival) -> bool:
    return next(failed_conditions(when, arrival), None) is None


def failed_conditions(when: When, arrival: Arrival) -> Iterator[FailedCondition]:
    if when.called_ae and not any(same_ae_title(arrival.called_ae, t) for t in when.called_ae):
        yield FailedCondition("called_ae", " or ".join(when.called_ae), repr(arrival.called_ae))
    if when.calling_ae and not _holds(when.calling_ae, [arrival.calling_ae], "AE"):
        yield FailedCondition("calling_ae", _describe(when.calling_ae), repr(arrival.calling_ae))
    if when.acquisition and (kind := acquisition_type(arrival.dataset)) not in when.acquisition:
        yield FailedCondition("acquisition", " or ".join(when.acquisition), kind or "not an NM one")
    for path, condition in when.tags.items():
        steps = parse_path(path)
        values = list(_values(arrival.dataset, steps))
        if not _holds(condition, values or [""], standard_vr(steps[-1].tag)):
            yield FailedCondition(
                path, _describe(condition), ", ".join(map(repr, values)) or "empty or absent"
            )
    if when.any and not any(matches(choice, arrival) for choice in when.any):
        reasons = "; ".join(str(next(failed_conditions(choice, arrival))) for choice in when.any)
        yield FailedCondition("any", "one of them", f"met by no choice ({reasons})")
    if when.negated and matches(when.negated, arrival):
        yield FailedCondition("not", "the opposite", "met")


def _values(dataset: Dataset, steps: tuple[PathStep, ...]) -> Iterator[str]:
    tag = steps[0].tag
    if creator := steps[0].creator:
        if not (block := private_blocks(dataset).get((tag >> 16, creator))):
            return
        tag = block | tag & 0xFF
    if len(steps) == 1:
        yield from texts(dataset, tag, "LO" if standard_vr(tag) == "UN" else None)
        return
    for item in items(dataset, tag, "SQ"):
        yield from _values(item, steps[1:])


def _holds(condition: Condition, values: list[str], vr: str) -> bool:
    """With several values, a test holds if it does for any of them, and `not` if for none."""
    if condition.any and not any(_holds(choice, values, vr) for choice in condition.any):
        return False
    if condition.negated and _holds(condition.negated, values, vr):
        return False
    joined = ["\\".join(values)] if len(values) > 1 else []
    return any(_passes(condition, value, vr) for value in values + joined)


def _normalised(text: str) -> str:
    """In one case and one Unicode form: some systems store an accent as a separate character."""
    return unicodedata.normalize("NFC", text).casefold()


def _passes(condition: Condition, value: str, vr: str) -> bool:
    size = magnitude(value, vr) if condition.range or vr in _ORDERED_VRS else None
    if condition.value is not None:
        same_size = size is not None and size == magnitude(condition.value, vr)
        if not (same_size or _normalised(value) == _normalised(condition.value)):
            return False
    if condition.glob is not None:
        pattern = _normalised(condition.glob).replace("[", "[[]")  # cameras put brackets in names
        if not fnmatchcase(_normalised(value), pattern):
            return False
    if condition.regex is not None and not re.search(condition.regex, value, re.IGNORECASE):
        return False
    if condition.range:
        low, high = (magnitude(bound or "", vr) for bound in condition.range)
        return size is not None and (low is None or size >= low) and (high is None or size <= high)
    return True


def _describe(condition: Condition) -> str:
    parts = [repr(text) for text in (condition.value, condition.glob) if text is not None]
    if condition.regex is not None:
        parts.append(f"a match for {condition.regex!r}")
    if condition.range:
        low, high = condition.range
        parts.append(
            " and ".join(filter(None, [low and f"at least {low}", high and f"at most {high}"]))
        )
    if condition.any:
        parts.append(" or ".join(map(_describe, condition.any)))
    if condition.negated:
        parts.append(f"anything but {_describe(condition.negated)}")
    return " and ".join(parts)
