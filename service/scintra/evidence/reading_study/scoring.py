"""Score the readers' answers against a study's key."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from scintra.errors import UsageError
from scintra.evidence.reading_study.making import KEY_FILE, Form
from scintra.evidence.reports.writing import Row, write_report
from scintra.evidence.scores.reader_statistics import agreement, exact_share
from scintra.system.access import Access

Model = TypeVar("Model", bound=BaseModel)
Choices = dict[str, list[str | None]]  # for each reader and case: tested, other or neither


class _Case(BaseModel):
    question: str
    tested: Literal["left", "right"]


class _StudyKey(BaseModel):
    format: Literal[1]
    study: str
    form: Form
    cases: list[_Case]


class _Answers(BaseModel):
    study: str
    reader: str
    scripted: bool  # the browser was under a program's control
    answers: list[Literal["left", "right", "neither"] | None]


def score(folder: Path, answer_files: Sequence[Path]) -> dict[str, Any]:
    key = _read(folder / KEY_FILE, _StudyKey, "a study's key")
    choices: Choices = {}
    for path in answer_files:
        given = _read(path, _Answers, "a reader's answers")
        if (given.study, len(given.answers)) != (key.study, len(key.cases)):
            raise UsageError(f"{path} holds answers to another study; leave it out, or check STUDY")
        name = " ".join(given.reader.split()) + " (scripted)" * given.scripted
        if name.casefold() in map(str.casefold, choices):
            raise UsageError(f"{path} is a second file from {name}; give only their newest file")
        choices[name] = [
            {case.tested: "tested", "neither": "neither"}.get(side, "other") if side else None
            for case, side in zip(key.cases, given.answers, strict=True)
        ]
    tables = {
        "shares": list(_share_rows(key, choices)),
        "agreement": list(_agreement_rows(choices)),
        "answers": [
            {"reader": name, "case": number, "question": case.question, "chose": choice}
            for name, chosen in choices.items()
            for number, (case, choice) in enumerate(zip(key.cases, chosen, strict=True), 1)
        ],
    }
    summary = {"study": key.study, "form": key.form, "cases": len(key.cases)}
    summary["scripted"] = any(name.endswith(" (scripted)") for name in choices)
    page = write_report(folder, "scores", tables, Access.of(folder / KEY_FILE, folder), **summary)
    return summary | tables | {"report": str(page)}


def _read(path: Path, model: type[Model], what: str) -> Model:
    try:
        return model.model_validate_json(path.read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except (ValidationError, UnicodeDecodeError):
        raise UsageError(f"{path} is not {what}; give the file exactly as it was saved") from None


def _share_rows(key: _StudyKey, choices: Choices) -> Iterator[Row]:
    """A row for each question and reader, and one for the majority choice.

    All readers see the same cases, so their answers are not independent and are not pooled.
    """
    readers = list(choices.items())
    if len(readers) > 1:
        readers.append(("the majority", list(map(_majority, zip(*choices.values(), strict=True)))))
    for question in sorted({case.question for case in key.cases}):
        for name, chosen in readers:
            pairs = zip(key.cases, chosen, strict=True)
            votes = Counter(choice for case, choice in pairs if case.question == question)
            row = {"question": question, "reader": name, "unanswered": votes[None]}
            row |= {choice: votes[choice] for choice in ("tested", "other", "neither")}
            share = exact_share(votes["tested"], votes["tested"] + votes["other"])
            yield row | share.as_columns("share")


def _majority(chosen: Sequence[str | None]) -> str | None:
    if not any(chosen):
        return None
    difference = chosen.count("tested") - chosen.count("other")
    return "tested" if difference > 0 else "other" if difference else "neither"


def _agreement_rows(choices: Choices) -> Iterator[Row]:
    groups = [*combinations(choices, 2), *([tuple(choices)] if len(choices) > 2 else [])]
    for names in groups:
        by_case = zip(*(choices[name] for name in names), strict=True)
        cases = [list(map(str, case)) for case in by_case if all(case)]
        agreed, kappa = agreement(cases)
        readers = " and ".join(names) if len(names) == 2 else "all"
        yield {"readers": readers, "cases": len(cases), "agreed": agreed, "kappa": kappa}
