"""Gather the readers' files of answers into one set of answers for each reader."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from scintra.errors import UsageError
from scintra.evidence.reading_study.formats import Answers

_FEWEST_TO_SUSPECT_A_COPY = 10


@dataclass(frozen=True)
class Reader[T]:
    typed_name: str
    scripted: bool
    answers: list[T | None]
    notes: tuple[str, ...] = ()  # for the terminal: they name the files

    @property
    def name(self) -> str:
        return self.typed_name + " (scripted)" * self.scripted


def gather[T](files: Sequence[Path], read: Callable[[Path], Answers[T]]) -> list[Reader[T]]:
    """Files of one reader, such as an early and a late save, are combined if they agree."""
    readers: dict[str, Reader[T]] = {}
    for path in files:
        given = read(path)
        person = _person(given.reader)
        if (earlier := readers.get(person)) is None:
            readers[person] = Reader(" ".join(given.reader.split()), given.scripted, given.answers)
            continue
        second = f"{path} is a second file from {earlier.typed_name}"
        answers = []
        for number, both in enumerate(zip(earlier.answers, given.answers, strict=True), 1):
            try:
                answers.append(_combined(*both))
            except _DisagreementError:
                raise UsageError(
                    f"{second}, and the two differ on case {number}. Nothing was scored; give only "
                    "their newest file. If these are two people, each needs a name of their own"
                ) from None
        notes = (*earlier.notes, f"{second}. They agree, so they count as one reader's answers")
        scripted = earlier.scripted or given.scripted
        readers[person] = Reader(earlier.typed_name, scripted, answers, notes)
    return list(_with_notes_on_copies(list(readers.values())))


def _with_notes_on_copies[T](readers: list[Reader[T]]) -> Iterator[Reader[T]]:
    """A copied file with another name would count as a reader who agrees."""
    for place, reader in enumerate(readers):
        given = [answer for answer in reader.answers if answer is not None]
        same = [other.typed_name for other in readers[:place] if other.answers == reader.answers]
        if same and len(given) >= _FEWEST_TO_SUSPECT_A_COPY:
            note = (
                f"{reader.typed_name} and {same[0]} gave the same answer on every case. "
                "They count as two readers; if one file is a copy, leave it out"
            )
            yield replace(reader, notes=(*reader.notes, note))
        else:
            yield reader


class _DisagreementError(Exception):
    pass


def _person(name: str) -> str:
    """The name without what differs when it is typed again: case, spacing and punctuation."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(c for c in folded if unicodedata.category(c)[0] not in "PCZ") or folded.strip()


def _combined(first: Any, second: Any) -> Any:
    if isinstance(first, list) and isinstance(second, list):  # a grade for each criterion
        return [_combined(*grades) for grades in zip(first, second, strict=True)]
    if first is None or second is None or first == second:
        return second if first is None else first
    raise _DisagreementError
