"""Dates as people write them."""

import re
from collections.abc import Iterable
from datetime import date

from dateutil import parser

from scintra.errors import UsageError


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
    except ValueError, OverflowError:
        raise UsageError(advice) from None
    if len(readings) > 1 or not re.search(r"\d{4}", written) or min(readings).year < 1900:
        raise UsageError(f"{advice}: as it is, it could mean more than one day")
    return readings.pop()


def is_day_first(dates: Iterable[str]) -> bool | None:
    """Judged by dates such as 31/01/2026. None if there is no such date, or they disagree."""
    pairs = filter(None, (re.match(r"(\d\d?)[-./](\d\d?)[-./]\d{4}", day) for day in dates))
    shown = {int(pair[1]) > 12 for pair in pairs if max(map(int, pair.groups())) > 12}
    return shown.pop() if len(shown) == 1 else None
