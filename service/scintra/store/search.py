"""Find objects for C-FIND, C-MOVE and C-GET, matching as PS3.4 C.2.2.2 asks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, distinct, func, or_, select, union

from scintra.dicom.attributes import standard_vr, tag_of
from scintra.errors import RefusedError
from scintra.store.catalog import ObjectRow
from scintra.store.keys import KEYS, LEVELS, comparable_time, name_groups
from scintra.store.schema import Audience, objects

Wanted = Mapping[str, Sequence[str]]  # keyword -> values; none means any

_UNIQUE = {
    "PATIENT": ("patient_id",),
    "STUDY": ("study_uid", "patient_id"),
    "SERIES": ("series_uid",),
}
_RELATED = {  # keyword -> (what is counted, within what)
    "NumberOfPatientRelatedStudies": ("study_uid", "patient_id"),
    "NumberOfPatientRelatedSeries": ("series_uid", "patient_id"),
    "NumberOfPatientRelatedInstances": ("id", "patient_id"),
    "NumberOfStudyRelatedSeries": ("series_uid", "study_uid"),
    "NumberOfStudyRelatedInstances": ("id", "study_uid"),
    "NumberOfSeriesRelatedInstances": ("id", "series_uid"),
}
_GATHERED = {"ModalitiesInStudy": "modality", "SOPClassesInStudy": "sop_class"}
_LEVEL_OF = {"patient_id": "PATIENT", "study_uid": "STUDY", "series_uid": "SERIES"}
_LOT = 200

# Each keyword that can be asked for, and the level that it belongs to.
SUPPORTED: dict[str, str] = {
    **{keyword: key.level for keyword, key in KEYS.items()},
    **{keyword: _LEVEL_OF[within] for keyword, (_, within) in _RELATED.items()},
    **dict.fromkeys(_GATHERED, "STUDY"),
}


def supported_at(level: str) -> list[str]:
    return [key for key, own in SUPPORTED.items() if LEVELS.index(own) <= LEVELS.index(level)]


def find(
    connection: Connection, level: str, wanted: Wanted, originals: bool
) -> Iterator[dict[str, str]]:
    """The wanted values of each patient, study, series or instance that matches."""
    first = func.min(objects.c.id)
    query = select(first).where(*_conditions(wanted, originals))
    query = query.group_by(*objects.c[_UNIQUE.get(level, ("id",))]).order_by(first)
    numbers = iter(connection.scalars(query).all())
    stored = [keyword for keyword in wanted if keyword in KEYS]
    columns = objects.c[tuple({*_LEVEL_OF, *(KEYS[keyword].column for keyword in stored)})]
    while lot := list(islice(numbers, _LOT)):
        by_id = select(*columns).where(objects.c.id.in_(lot)).order_by(objects.c.id)
        rows = connection.execute(by_id).mappings().all()
        worked_out = {k: _related(connection, k, rows, originals) for k in wanted if k not in KEYS}
        for index, row in enumerate(rows):
            values = {keyword: row[KEYS[keyword].column] for keyword in stored}
            yield values | {keyword: found[index] for keyword, found in worked_out.items()}


def instances(connection: Connection, wanted: Wanted, originals: bool) -> list[ObjectRow]:
    """For a retrieval, in which keys match only as they stand."""
    exact = (objects.c[KEYS[keyword].column].in_(values) for keyword, values in wanted.items())
    query = select(objects).where(_visible(objects, originals), *exact).order_by(objects.c.id)
    return list(connection.execute(query))


def _visible(table: Any, originals: bool) -> Any:
    return table.c.audience.is_not(None) if originals else table.c.audience == Audience.ALL


def _related(
    connection: Connection, keyword: str, rows: Sequence[Any], originals: bool
) -> list[str]:
    counted, within = _RELATED.get(keyword) or (_GATHERED[keyword], "study_uid")
    owner, what = objects.c[within], objects.c[counted]
    scope = _visible(objects, originals), owner.in_({row[within] for row in rows})
    found: dict[str, list[str]] = {}
    query = select(owner, what).distinct().order_by(what)
    if keyword in _RELATED:
        query = select(owner, func.count(distinct(what))).group_by(owner)
    for key, value in connection.execute(query.where(*scope)):
        found.setdefault(key, []).append(str(value))
    return ["\\".join(filter(None, found.get(row[within], ()))) for row in rows]


def _conditions(wanted: Wanted, originals: bool) -> Iterator[ColumnElement[bool]]:
    yield _visible(objects, originals)
    for keyword, values in wanted.items():
        if not any(value.strip("*") for value in values) or keyword in _RELATED:
            continue
        if keyword in _GATHERED:
            other = objects.alias()
            alike = or_(*(like(other.c[_GATHERED[keyword]], value) for value in values))
            same_study = other.c.study_uid == objects.c.study_uid
            yield select(other.c.id).where(same_study, _visible(other, originals), alike).exists()
        elif (vr := standard_vr(tag_of(keyword))) == "UI":
            yield objects.c[KEYS[keyword].column].in_(values)
        else:
            yield or_(*(_match(keyword, vr, value) for value in values[:100]))


def _match(keyword: str, vr: str, value: str) -> ColumnElement[bool]:
    column = objects.c[KEYS[keyword].column]
    if vr in ("DA", "TM"):
        return _range(keyword, column, vr, value)
    if keyword == "PatientName":
        main, *others = name_groups(value)
        anywhere = [
            like(objects.c.other_names, f"*={group}=*") for group in others or [main] if group
        ]
        in_others = and_(objects.c.other_names > "", *anywhere)
        in_main = like(objects.c.name_key, main or "*")
        return and_(in_main, in_others) if others else any_of(in_main, in_others)
    if vr == "PN":
        return like(objects.c.referrer_key, name_groups(value)[0])
    return like(column, str(int(value)) if vr == "IS" and value.isdecimal() else value)


def like(column: Any, pattern: str) -> ColumnElement[bool]:
    condition: ColumnElement[bool] = column == pattern
    if re.search("[*?]", pattern):
        escaped = re.sub(r"[%_/]", r"/\g<0>", pattern).replace("?", "_")
        condition = column.like(re.sub(r"\*+", "%", escaped), escape="/")
    return condition


def any_of(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """An OR in which each condition uses its own index, as a planner might not have it."""
    ids = (select(objects.c.id).where(condition).correlate(None) for condition in conditions)
    return objects.c.id.in_(union(*ids))


def _range(keyword: str, column: Any, vr: str, value: str) -> ColumnElement[bool]:
    low, dash, high = (part.strip() for part in value.partition("-"))
    high = high if dash else low
    form = r"\d{4}\.?\d\d\.?\d\d" if vr == "DA" else r"\d\d(:?\d\d(:?\d\d(\.\d{1,6})?)?)?"
    if not all(re.fullmatch(form, end) for end in (low, high) if end):
        raise RefusedError(f"{keyword} is not a valid {'date' if vr == 'DA' else 'time'} or range")
    if vr == "DA":
        ends = low.replace(".", "") or "0", high.replace(".", "") or "99999999"
    else:  # an upper end of 1030 takes in all of that minute
        ends = comparable_time(low or "00"), comparable_time(high or "99", filler="9")
    return and_(column >= ends[0], column <= ends[1])  # PostgreSQL's BETWEEN takes no collation
