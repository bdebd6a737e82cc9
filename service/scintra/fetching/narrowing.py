"""Get every match from an archive that cuts long answers short, often without saying so."""

import string
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from statistics import median_low
from typing import NamedTuple

Keys = dict[str, str]  # by keyword: a query, or one match

_DAY_SECONDS = 86_400
_ID_CHARACTERS = set(string.digits + string.ascii_letters + string.punctuation + " ") - set("*?\\")
_MOST_ID_QUERIES = 5000


@dataclass
class Answer:
    matches: list[Keys] = field(default_factory=list)
    fault: str = ""  # why matches may be missing


class _Part(NamedTuple):
    """A narrower value for a key, and a test of whether a match belongs to it."""

    value: str
    holds: Callable[[str], bool]


class Narrower:
    """No limit is lower than the longest answer, so only an answer of that length is in doubt."""

    def __init__(self, ask: Callable[[Keys], Answer]) -> None:
        self._ask = ask
        self._longest = 0
        self._limit: int | None = None  # once a narrower query has shown that there is one
        self._id_queries = 0

    def find_all(self, query: Keys) -> Answer:
        return self._completed(query, self._asked(query))

    def _asked(self, query: Keys) -> Answer:
        answer = self._ask(query)
        self._longest = max(self._longest, len(answer.matches))
        return answer

    def _completed(self, query: Keys, answer: Answer) -> Answer:
        length = len(answer.matches)
        if not length or (not answer.fault and length < self._longest):
            return answer
        found = list(answer.matches)
        for keyword, split in _SPLITS.items():
            if keyword == "PatientID" and length % 5 and not self._looks_cut(answer):
                break  # no sign of a limit, and so not worth hundreds of queries
            parts = list(split(query.get(keyword, ""), [m[keyword] for m in answer.matches]))
            answers = self._ask_each(query, keyword, parts)
            seen = [match for _, narrower in answers for match in narrower.matches]
            if any(match not in answer.matches for match in seen):
                self._limit = length
            deeper = [self._completed(*asked) for asked in answers]
            again = [match for narrower in deeper for match in narrower.matches]
            found += again
            fault = next((narrower.fault for narrower in deeper if narrower.fault), "")
            # Studies that lack this key are in no part, and then another key must be tried.
            if fault or all(match in again for match in answer.matches):
                return Answer(_without_repeats(found), fault)
        doubt = f"the peer seems to stop at {length} answers, and no narrower query got past that"
        fault = (answer.fault or doubt) if self._looks_cut(answer) else ""
        return Answer(_without_repeats(found), fault)

    def _ask_each(
        self, query: Keys, keyword: str, parts: Sequence[_Part]
    ) -> list[tuple[Keys, Answer]]:
        """Nothing, if the peer does not narrow by this key."""
        if keyword == "PatientID":
            self._id_queries += len(parts)
            if self._id_queries > _MOST_ID_QUERIES:
                return []
        answers: list[tuple[Keys, Answer]] = []
        for part in parts:
            narrower = query | {keyword: part.value}
            answer = self._asked(narrower)
            refused = answer.fault and not answer.matches
            if refused or not all(part.holds(match[keyword]) for match in answer.matches):
                return []
            # An archive that ignores letter case gives one answer to a* and A*.
            if keyword != "PatientID" or all(answer != earlier for _, earlier in answers):
                answers.append((narrower, answer))
        return answers

    def _looks_cut(self, answer: Answer) -> bool:
        """Where there is no proof either way, a round number is taken to be a limit."""
        length = len(answer.matches)
        is_round = length % 10 == 0 or length % 25 == 0 or length % 64 == 0
        return bool(answer.fault) or (
            length == self._longest and (length == self._limit or is_round)
        )


def _by_date(asked: str, seen: Sequence[str]) -> Iterator[_Part]:
    """Before, on and after the middle one of the days seen."""
    first, _, last = asked.partition("-")
    if not (days := list(filter(None, map(_day, seen)))) or (first and first == last):
        return
    middle = median_low(days)
    before, on, after = (f"{middle + timedelta(step):%Y%m%d}" for step in (-1, 0, 1))
    if on < first or (last and on > last):
        return

    def part(low: str, high: str) -> _Part:
        return _Part(f"{low}-{high}", lambda day: low <= day.replace(".", "") <= (high or "9"))

    for low, high in ((first, before), (on, on), (after, last)):
        if low <= (high or "9"):
            yield part(low, high)


def _by_time(asked: str, seen: Sequence[str]) -> Iterator[_Part]:
    """The parts share their ends, since archives differ on whether 0830 includes 08:30:00.5."""
    start, _, end = asked.partition("-")
    first, last = _second(start) or 0, _second(end) or _DAY_SECONDS
    if not (seconds := [second for second in map(_second, seen) if second is not None]):
        return
    cuts = [cut for step in (-1, 1) if first < (cut := median_low(seconds) + step) < last]

    def written(second: int) -> str:
        clock = f"{second // 3600:02}{second // 60 % 60:02}{second % 60:02}"
        return clock if 0 < second < _DAY_SECONDS else ""

    def part(low: int, high: int) -> _Part:
        def holds(time: str) -> bool:
            return (second := _second(time)) is not None and low - 60 < second <= high

        return _Part(f"{written(low)}-{written(high)}", holds)

    if cuts:
        yield from map(part, [first, *cuts], [*cuts, last])


def _by_patient_id(asked: str, seen: Sequence[str]) -> Iterator[_Part]:
    """One more character of the ID. This takes many queries, so it is the last resort."""
    if asked and not asked.endswith("*"):
        return
    start = asked.removesuffix("*")

    def part(prefix: str, wildcard: str) -> _Part:
        return _Part(prefix + wildcard, lambda id_: id_.casefold().startswith(prefix.casefold()))

    if start.strip():
        yield part(start, "")
    used = {id_[len(start) : len(start) + 1] for id_ in seen} - {"", "*", "?", "\\"}
    for character in sorted(_ID_CHARACTERS | used):
        if (start + character).strip():
            yield part(start + character, "*")


_SPLITS = {"StudyDate": _by_date, "StudyTime": _by_time, "PatientID": _by_patient_id}


def _day(written: str) -> date | None:
    try:
        day = datetime.strptime(written.replace(".", ""), "%Y%m%d").date()
    except ValueError:
        return None
    return day if 1000 < day.year < 9000 else None


def _second(written: str) -> int | None:
    digits = written.replace(":", "").partition(".")[0]
    if not digits.isdecimal():
        return None
    hours, minutes, seconds = (int(digits.ljust(6, "0")[at : at + 2]) for at in (0, 2, 4))
    return 3600 * hours + 60 * minutes + seconds


def _without_repeats(matches: Sequence[Keys]) -> list[Keys]:
    return list({tuple(match.items()): match for match in matches}.values())
