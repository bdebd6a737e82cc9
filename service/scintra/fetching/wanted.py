"""The studies that a fetch looks for, and the dates that people write for them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase

from dateutil import parser

from scintra.errors import UsageError


@dataclass(frozen=True)
class Study:
    study_uid: str
    patient_id: str
    accession: str
    date: str  # YYYYMMDD
    description: str
    patient_name: str = ""  # only for a patient without an ID

    @property
    def patient(self) -> tuple[str, str]:
        return self.patient_id.casefold(), self.patient_name.casefold()


@dataclass(frozen=True)
class Wanted:
    patient_id: str = ""
    accession: str = ""
    study_uid: str = ""
    description: str = ""  # a part of it, or a pattern
    since: date | None = None
    until: date | None = None
    origin: str = ""  # the line of a list

    def __post_init__(self) -> None:
        for value in self.identifiers.values():
            if re.search(r"[*?\\\x00-\x1f]", value):
                raise UsageError(
                    f"{self.place}{value!r} would match other patients too; give the full value"
                )
            if re.fullmatch(r"\d[.,]\d+E\+\d+", value, re.IGNORECASE):
                raise UsageError(
                    f"{self.place}{value!r} is a number that a spreadsheet has rounded; "
                    "format the column as text, and enter it again"
                )
        if self.since and self.until and self.since > self.until:
            raise UsageError(f"{self.place}the first date is after the last")

    @property
    def place(self) -> str:
        return self.origin and f"{self.origin}: "

    @property
    def identifiers(self) -> dict[str, str]:
        keys = {
            "patient_id": self.patient_id,
            "accession": self.accession,
            "study_uid": self.study_uid,
        }
        return {name: value for name, value in keys.items() if value}

    @property
    def pattern(self) -> str:
        return self.description if re.search("[*?]", self.description) else f"*{self.description}*"

    def fits(self, study: Study) -> bool:
        """Checked here too, since an archive ignores the keys that it doesn't support."""
        day = study.date.replace(".", "")
        return (
            all(getattr(study, k).casefold() == v.casefold() for k, v in self.identifiers.items())
            and fnmatchcase(
                study.description.casefold(), self.pattern.casefold().replace("[", "[[]")
            )
            and (not self.since or day >= f"{self.since:%Y%m%d}")
            and (not self.until or "" < day <= f"{self.until:%Y%m%d}")
        )

    def __str__(self) -> str:
        terms = {**self.identifiers, "description": self.description}
        days = " to ".join(dict.fromkeys(str(day or "any") for day in (self.since, self.until)))
        parts = [f"{name.replace('_', ' ')} {value}" for name, value in terms.items() if value]
        return self.place + ", ".join(parts + [days] * (days != "any"))


def read_date(written: str, place: str = "", day_first: bool | None = None) -> date:
    """Accepts any form with a four-digit year that can mean only one day."""
    advice = f"{place}write the date {written!r} in the form 2026-01-31"
    if re.fullmatch(r"\d{5}([.,]\d+)?", written):
        raise UsageError(f"{advice}: it is a spreadsheet's day number; format the column as dates")
    year_first = bool(re.match(r"\d{4}", written.strip()))
    orders = (False, True) if day_first is None else (day_first,)
    try:
        # Reading it against two different defaults reveals a missing day or month.
        readings = {
            parser.parse(written, dayfirst=order and not year_first, default=default).date()
            for order in orders
            for default in (parser.isoparse("2000-01-01"), parser.isoparse("2004-03-02"))
        }
    except (ValueError, OverflowError):
        raise UsageError(advice) from None
    if len(readings) > 1 or not re.search(r"\d{4}", written) or min(readings).year < 1900:
        raise UsageError(f"{advice}: as it is, it could mean more than one day")
    return readings.pop()


def is_day_first(dates: Iterable[str]) -> bool | None:
    """Judged by dates such as 31/01/2026. None if there is no such date, or they disagree."""
    pairs = filter(None, (re.match(r"(\d\d?)[-./](\d\d?)[-./]\d{4}", day) for day in dates))
    shown = {int(pair[1]) > 12 for pair in pairs if max(map(int, pair.groups())) > 12}
    return shown.pop() if len(shown) == 1 else None
