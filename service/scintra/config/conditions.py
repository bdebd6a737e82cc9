"""The `when` of a rule. Conditions are data, and are never evaluated as code."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator
from pydicom.datadict import keyword_dict

from scintra.config.values import AeTitle, OneOrMore, Section, suggestion
from scintra.dicom.io.attributes import standard_vr
from scintra.dicom.nm.kinds import ACQUISITION_TYPES, standard_type

_HEX = "[0-9A-Fa-f]"
_NUMBERED = re.compile(rf"\(?({_HEX}{{4}}), ?({_HEX}{{4}})\)?")
_PRIVATE = re.compile(rf"\(({_HEX}{{3}}[13579BDFbdf]), ?([^,]+), ?({_HEX}{{2}})\)")
_DAYS = {"D": 1, "W": 7, "M": 365.25 / 12, "Y": 365.25}


@dataclass(frozen=True)
class PathStep:
    """One attribute on a path. With a `creator`, the tag holds only its group and offset."""

    tag: int
    creator: str | None = None


@cache
def parse_path(path: str) -> tuple[PathStep, ...]:
    """Read `Keyword`, `(gggg,eeee)` or `(gggg,CREATOR,ee)`, joined by dots for nested ones."""
    steps = tuple(_step(part.strip()) for part in re.split(r"\.(?![^(]*\))", path))
    if any(standard_vr(step.tag) not in ("SQ", "UN") and not step.creator for step in steps[:-1]):
        raise ValueError(f"only a sequence can come before a dot, and {path!r} has something else")
    if standard_vr(steps[-1].tag) == "SQ":
        raise ValueError(f"{path!r} is a sequence; name an attribute within it, after a dot")
    return steps


def _step(name: str) -> PathStep:
    if match := _NUMBERED.fullmatch(name):
        return PathStep(int(match[1] + match[2], 16))
    if match := _PRIVATE.fullmatch(name):
        return PathStep(int(f"{match[1]}00{match[3]}", 16), match[2].strip("\"' "))
    if tag := _tags_by_keyword().get(name.replace(" ", "").lower()):
        return PathStep(tag)
    raise ValueError(f"{name!r} is not a DICOM keyword; {suggestion(name, keyword_dict)}")


@cache
def _tags_by_keyword() -> dict[str, int]:
    return {keyword.lower(): tag for keyword, tag in keyword_dict.items() if keyword}


def magnitude(value: str, vr: str) -> float | None:
    """A number that orders values of this VR: dates and times as digits, and ages in years."""
    if vr in ("DA", "DT"):
        match = re.fullmatch(r"(\d{4})[-./]?(\d\d)[-./]?(\d\d)([T ]?[\d:.+-]*)", value)
        return float("".join(match.groups()[:3])) if match else None
    if vr == "TM":
        match = re.fullmatch(r"(\d\d|\d(?=:)):?(\d\d)?:?(\d\d(?:\.\d+)?)?", value)
        return float(f"{match[1]}{match[2] or '00'}{match[3] or '00'}") if match else None
    if vr == "AS" and (match := re.fullmatch(r"(\d+) ?([DWMY])", value.upper())):
        return int(match[1]) * _DAYS[match[2]] / 365.25
    return float(value) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", value) else None


class Condition(Section):
    """A test of one attribute. Every part that is given must match."""

    value: str | None = None
    glob: str | None = None
    regex: str | None = None
    range: tuple[str | None, str | None] | None = None
    any: tuple[Condition, ...] | None = Field(None, min_length=1)
    negated: Condition | None = Field(None, alias="not")

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"glob" if re.search("[*?]", data) else "value": data}
        return {"any": data} if isinstance(data, list) else data

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not self.model_fields_set:
            raise ValueError('this tests nothing; give a value, or "" for an empty attribute')
        return self

    @field_validator("regex")
    @classmethod
    def _compiles(cls, regex: str) -> str:
        try:
            re.compile(regex)
        except re.error as error:
            raise ValueError(f"this is not a regular expression: {error}") from None
        return regex

    def check_bounds(self, vr: str) -> None:
        if self.range:
            bounds = [magnitude(bound, vr) for bound in self.range if bound is not None]
            known = [bound for bound in bounds if bound is not None]
            if len(known) < max(len(bounds), 1):
                example = {"DA": "2026-01-31", "DT": "2026-01-31", "TM": "08:30"}.get(vr, "1.5")
                raise ValueError(f"write the ends of this range in the form {example}")
            if known != sorted(known):
                raise ValueError("this range is empty; give its lower end first")
        for inner in (*(self.any or ()), *filter(None, [self.negated])):
            inner.check_bounds(vr)


def _checked_path(path: str) -> str:
    parse_path(path)
    return path


def _acquisition(name: str) -> str:
    if not (standard := standard_type(name)):
        raise ValueError(
            f"{name!r} is not an acquisition type; {suggestion(name, ACQUISITION_TYPES)}"
        )
    return standard


class When(Section):
    """Which objects a rule takes. Every part that is given must match."""

    called_ae: OneOrMore[AeTitle] = Field((), min_length=1)
    calling_ae: Condition | None = None
    acquisition: OneOrMore[Annotated[str, AfterValidator(_acquisition)]] = Field((), min_length=1)
    tags: dict[Annotated[str, AfterValidator(_checked_path)], Condition] = Field(
        default_factory=dict
    )
    any: tuple[When, ...] = Field((), min_length=1)
    negated: When | None = Field(None, alias="not")

    @classmethod
    def never_blank(cls) -> tuple[str, ...]:
        return ("called_ae", "acquisition", "tags", "any")

    @model_validator(mode="before")
    @classmethod
    def _no_blank_caller(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("calling_ae", "") is None:
            raise ValueError("calling_ae has no value; give it one, or remove the line")
        return data

    @field_validator("tags")
    @classmethod
    def _check_ranges(cls, tags: dict[str, Condition]) -> dict[str, Condition]:
        for path, condition in tags.items():
            condition.check_bounds(standard_vr(parse_path(path)[-1].tag))
        return tags

    @property
    def called_ae_titles(self) -> list[str]:
        return [*self.called_ae, *(title for inner in self.any for title in inner.called_ae_titles)]

    def without_ae_titles(self) -> When:
        choices = tuple(choice.without_ae_titles() for choice in self.any)
        return self.model_copy(update={"called_ae": (), "calling_ae": None, "any": choices})
