"""The files of a reading study: the key that stays with its maker, and each reader's answers.

Both list the cases in the order in which readers see them. Case numbers count from 1.
"""

import math
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from scintra.errors import UsageError
from scintra.system.words import counted

KEY_FILE, READER_FILE = "key.json", "reader.html"

PairForm = Literal["forced-choice", "preference"]
Form = Literal["forced-choice", "preference", "grading", "search"]

# The answers to "Is there a lesion?". A reader's confidence is a place in this list, from 1.
CONFIDENCE_SCALE = ("Surely none", "Probably none", "Unsure", "Probably one", "Surely one")

_MAX_FILE_BYTES = 20 * 1024**2


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class PairCase(_Record):
    file: str
    question: str  # "<the tested image> against <the other image>"
    tested: Literal["left", "right"]
    patient: int | None = None  # as in SingleCase; keys of release 0.1.0 lack it


class SingleCase(_Record):
    """One scan under one condition."""

    file: str
    patient: int  # the same number for all scans of one patient, which are not independent
    condition: str  # one of the key's `conditions`
    fraction: float  # the share of this scan's counts; under a target it differs between scans


class GradingCase(SingleCase):
    repeat_of: int | None = None  # the number of the earlier case that has the same pixels


class Mark(_Record):
    """A place in a case's pictures. All count from 0, and a pixel's centre is a whole number."""

    view: int = Field(ge=0)
    frame: int = Field(ge=0)
    row: float
    column: float


class LesionPlace(Mark):
    """A lesion's centre in one view, and how far from it a reader's mark may be."""

    radius_px: float
    radius_frames: float = 0

    def holds(self, mark: Mark) -> bool:
        return (
            mark.view == self.view
            and abs(mark.frame - self.frame) <= self.radius_frames
            and math.hypot(mark.row - self.row, mark.column - self.column) <= self.radius_px
        )


class Lesion(_Record):
    diameter_mm: float
    contrast: float
    places: list[LesionPlace]  # one for each view that shows it

    def is_at(self, mark: Mark | None) -> bool:
        return mark is not None and any(place.holds(mark) for place in self.places)


class SearchCase(SingleCase):
    # Each scan has numbered variants, with or without a lesion. A variant is the same under
    # every condition, so (file, variant) pairs the cases of different conditions.
    variant: int
    lesion: Lesion | None


class _Key(_Record):
    study: str
    seed: int
    denoiser: str | None
    versions: dict[str, str]
    compared: list[str] = []  # what the study compares, in sentences


class PairKey(_Key):
    format: Literal[1] = 1
    form: PairForm
    cases: list[PairCase]


class _SingleKey(_Key):
    format: Literal[2] = 2
    conditions: list[str]  # the first is the reference, with which the others are compared
    margin: float | None = None  # the loss of area that is still "no worse", chosen beforehand


class GradingKey(_SingleKey):
    form: Literal["grading"] = "grading"
    criteria: list[str]
    scale: list[str]  # from worst to best; a grade is a place in this list, from 1
    cases: list[GradingCase]


class SearchKey(_SingleKey):
    form: Literal["search"] = "search"
    cases: list[SearchCase]


Key = PairKey | GradingKey | SearchKey


class Finding(_Record):
    confidence: int = Field(ge=1, le=len(CONFIDENCE_SCALE))
    mark: Mark | None  # the likeliest place; the page asks for one from "Unsure" upward


class Answers[T](_Record):
    study: str
    reader: str = Field(pattern=r"\S")
    scripted: bool  # the browser was under a program's control
    answers: list[T | None]  # None for a case that was not answered


PairAnswers = Answers[Literal["left", "right", "neither"]]
GradingAnswers = Answers[list[Annotated[int, Field(ge=1)] | None]]  # a grade for each criterion
SearchAnswers = Answers[Finding]


class _OfStudy(_Record):
    study: str
    reader: str


def read_key(path: Path) -> Key:
    adapter: TypeAdapter[Key] = TypeAdapter(Annotated[Key, Field(discriminator="form")])
    return _read(path, adapter, "a study's key")


def read_pair_answers(path: Path, key: PairKey) -> PairAnswers:
    return _read_answers(path, key, PairAnswers)


def read_grading_answers(path: Path, key: GradingKey) -> GradingAnswers:
    given = _read_answers(path, key, GradingAnswers)
    for grades in given.answers:
        if grades is not None and (
            len(grades) != len(key.criteria) or any((g or 1) > len(key.scale) for g in grades)
        ):
            raise UsageError(
                f"{path} has grades that do not fit this study's criteria and scale; "
                "give the file exactly as it was saved"
            )
    return given


def read_search_answers(path: Path, key: SearchKey) -> SearchAnswers:
    return _read_answers(path, key, SearchAnswers)


def _read_answers[T](path: Path, key: Key, model: type[Answers[T]]) -> Answers[T]:
    what = "a reader's answers"
    if _read(path, TypeAdapter(_OfStudy), what).study != key.study:
        raise UsageError(f"{path} holds answers to another study; leave it out, or check STUDY")
    given = _read(path, TypeAdapter(model), what)
    if len(given.answers) != len(key.cases):
        raise UsageError(
            f"{path} lists {counted(len(given.answers), 'case')}, and the study has "
            f"{len(key.cases)}; give the file exactly as it was saved"
        )
    return given


def _read[T](path: Path, adapter: TypeAdapter[T], what: str) -> T:
    try:
        if path.stat().st_size <= _MAX_FILE_BYTES:
            return adapter.validate_json(path.read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except ValidationError, UnicodeDecodeError:
        pass
    raise UsageError(f"{path} is not {what}; give the file exactly as it was saved")
