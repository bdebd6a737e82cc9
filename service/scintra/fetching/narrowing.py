"""Get every match from an archive that truncates long answers, often without saying so."""

import string
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, timedelta
from statistics import median_low
from typing import NamedTuple

from scintra.query.answers import FindResult, Keys

_DAY_SECONDS = 86_400
_ID_CHARACTERS = set(string.digits + string.ascii_letters + string.punctuation + " ") - set("*?\\")
_MOST_ID_QUERIES = 5000


class _KeyRange(NamedTuple):
    """A narrower value for a key, and a test of whether a match belongs to it."""

    value: str
    contains: Callable[[str], bool]


class Narrower:
    """Splits a query into narrower ones, for as long as its answer may be truncated.

    The peer's limit can't be below its longest answer, so shorter answers are complete.
    """

    def __init__(self, find: Callable[[Keys], FindResult]) -> None:
        self._find = find
        self._longest = 0
        self._limit: int | None = None  # once a narrower query has shown that there is one
        self._id_queries = 0

    def find_all(self, query: Keys) -> FindResult:
        return self._complete(query, self._send(query))

    def _send(self, query: Keys) -> FindResult:
        answer = self._find(query)
        self._longest = max(self._longest, len(answer.matches))
        return answer

    def _complete(self, query: Keys, answer: FindResult) -> FindResult:
        length = len(answer.matches)
        if not length or (not answer.fault and length < self._longest):
            return answer
        found = list(answer.matches)
        for keyword, split in _SPLITS.items():
            if keyword == "PatientID" and length % 5 and not self._seems_truncated(answer):
                break  # nothing suggests a limit, and this key needs hundreds of queries
            parts = list(split(query.get(keyword, ""), [m[keyword] for m in answer.matches]))
            answers = self._send_each_part(query, keyword, parts)
            seen = [match for _, narrower in answers for match in narrower.matches]
            if any(match not in answer.matches for match in seen):
                self._limit = length
            completed = [self._complete(*asked) for asked in answers]
            found_again = [match for narrower in completed for match in narrower.matches]
            found += found_again
            fault = next((narrower.fault for narrower in completed if narrower.fault), "")
            # Studies that lack this key are in no part, and then another key must be tried.
            if fault or all(match in found_again for match in answer.matches):
                return FindResult(_without_repeats(found), fault)
        suspicion = (
            f"the peer seems to stop at {length} answers, and no narrower query got past that"
        )
        fault = (answer.fault or suspicion) if self._seems_truncated(answer) else ""
        return FindResult(_without_repeats(found), fault)

    def _send_each_part(
        self, query: Keys, keyword: str, parts: Sequence[_KeyRange]
    ) -> list[tuple[Keys, FindResult]]:
        """Empty, if the peer does not narrow by this key."""
        if keyword == "PatientID":
            self._id_queries += len(parts)
            if self._id_queries > _MOST_ID_QUERIES:
                return []
        answers: list[tuple[Keys, FindResult]] = []
        for part in parts:
            narrower = query | {keyword: part.value}
            answer = self._send(narrower)
            refused = answer.fault and not answer.matches
            if refused or not all(part.contains(match[keyword]) for match in answer.matches):
                return []
            # An archive that ignores letter case gives one answer to a* and A*.
            if keyword != "PatientID" or all(answer != earlier for _, earlier in answers):
                answers.append((narrower, answer))
        return answers

    def _seems_truncated(self, answer: FindResult) -> bool:
        """Without other evidence, a round number of matches is assumed to be a limit."""
        length = len(answer.matches)
        is_round = length % 10 == 0 or length % 25 == 0 or length % 64 == 0
        return bool(answer.fault) or (
            length == self._longest and (length == self._limit or is_round)
        )


def _by_date(asked: str, seen: Sequence[str]) -> Iterator[_KeyRange]:
    """Before, on and after the middle one of the days seen."""
    first, _, last = asked.partition("-")
    if not (days := list(filter(None, map(_day, seen)))) or (first and first == last):
        return
    middle = median_low(days)
    before, on, after = (f"{middle + timedelta(step):%Y%m%d}" for step in (-1, 0, 1))
    if on < first or (last and on > last):
        return

    def part(low: str, high: str) -> _KeyRange:
        return _KeyRange(f"{low}-{high}", lambda day: low <= day.replace(".", "") <= (high or "9"))

    for low, high in ((first, before), (on, on), (after, last)):
        if low <= (high or "9"):
            yield part(low, high)


def _by_time(asked: str, seen: Sequence[str]) -> Iterator[_KeyRange]:
    """The parts share their ends, since archives differ on whether 0830 includes 08:30:00.5."""
    start, _, end = asked.partition("-")
    first, last = _second(start) or 0, _second(end) or _DAY_SECONDS
    if not (seconds := [second for second in map(_second, seen) if second is not None]):
        return
    cuts = [cut for step in (-1, 1) if first < (cut := median_low(seconds) + step) < last]

    def as_time(second: int) -> str:
        clock = f"{second // 3600:02}{second // 60 % 60:02}{second % 60:02}"
        return clock if 0 < second < _DAY_SECONDS else ""

    def part(low: int, high: int) -> _KeyRange:
        def contains(time: str) -> bool:
            return (second := _second(time)) is not None and low - 60 < second <= high

        return _KeyRange(f"{as_time(low)}-{as_time(high)}", contains)

    if cuts:
        yield from map(part, [first, *cuts], [*cuts, last], strict=True)


def _by_patient_id(asked: str, seen: Sequence[str]) -> Iterator[_KeyRange]:
    """One more character of the ID. This takes many queries, so it is tried last."""
    if asked and not asked.endswith("*"):
        return
    start = asked.removesuffix("*")

    def part(prefix: str, wildcard: str) -> _KeyRange:
        return _KeyRange(
            prefix + wildcard, lambda id_: id_.casefold().startswith(prefix.casefold())
        )

    if start.strip():
        yield part(start, "")
    used = {id_[len(start) : len(start) + 1] for id_ in seen} - {"", "*", "?", "\\"}
    for character in sorted(_ID_CHARACTERS | used):
        if (start + character).strip():
            yield part(start + character, "*")


_SPLITS = {"StudyDate": _by_date, "StudyTime": _by_time, "PatientID": _by_patient_id}


def _day(value: str) -> date | None:
    try:
        day = datetime.strptime(value.replace(".", ""), "%Y%m%d").date()
    except ValueError:
        return None
    return day if 1000 < day.year < 9000 else None


def _second(value: str) -> int | None:
    digits = value.replace(":", "").partition(".")[0]
    if not digits.isdecimal():
        return None
    hours, minutes, seconds = (int(digits.ljust(6, "0")[at : at + 2]) for at in (0, 2, 4))
    return 3600 * hours + 60 * minutes + seconds


def _without_repeats(matches: Sequence[Keys]) -> list[Keys]:
    return list({tuple(match.items()): match for match in matches}.values())
