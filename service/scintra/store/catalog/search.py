"""Find objects for queries and retrievals, matching as PS3.4 C.2.2.2 asks."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Select,
    and_,
    bindparam,
    case,
    distinct,
    exists,
    func,
    literal_column,
    or_,
    select,
    union_all,
)

from scintra.dicom.io.attributes import standard_vr, tag_of
from scintra.errors import RefusedError
from scintra.store.audit_records import Subject
from scintra.store.catalog.keys import KEYS, LEVELS, comparable_time, name_groups
from scintra.store.catalog.prepared import Prepared
from scintra.store.catalog.reading import CatalogConnection, Reader, connect, reads
from scintra.store.catalog.rows import InstanceRow
from scintra.store.catalog.schema import deliveries, objects
from scintra.store.catalog.selecting import OBJECTS, rows_from
from scintra.store.catalog.states import Audience, DeliveryState

Wanted = Mapping[str, Sequence[str]]  # keyword -> values; none means any
_Select = Select[*tuple[Any, ...]]

# What makes one entity at each level. Senders reuse IDs and UIDs, so neither is enough alone.
_IDENTITY = {
    "PATIENT": ("person", "patient_id"),
    "STUDY": ("person", "patient_id", "study_uid"),
    "SERIES": ("person", "patient_id", "study_uid", "series_uid"),
    "IMAGE": ("id",),
}
_RELATED = {  # keyword -> (what is counted, at which level)
    "NumberOfPatientRelatedStudies": ("study_uid", "PATIENT"),
    "NumberOfPatientRelatedSeries": ("series_uid", "PATIENT"),
    "NumberOfPatientRelatedInstances": ("id", "PATIENT"),
    "NumberOfStudyRelatedSeries": ("series_uid", "STUDY"),
    "NumberOfStudyRelatedInstances": ("id", "STUDY"),
    "NumberOfSeriesRelatedInstances": ("id", "SERIES"),
}
_GATHERED = {"ModalitiesInStudy": "modality", "SOPClassesInStudy": "sop_class"}
_IDENTIFIERS = (
    "PatientID",
    "AccessionNumber",
    "StudyInstanceUID",
    "SeriesInstanceUID",
    "SOPInstanceUID",
)
_BATCH_SIZE = 200
_MOST_VALUES = 100
_NAME_COMPONENTS = 5
_MOST_STATEMENTS = 256

# Each keyword that can be asked for, and the level that it belongs to.
SUPPORTED: dict[str, str] = {
    **{keyword: key.level for keyword, key in KEYS.items()},
    **{keyword: level for keyword, (_, level) in _RELATED.items()},
    **dict.fromkeys(_GATHERED, "STUDY"),
}

_SENT_DEIDENTIFIED = (
    select(deliveries.c.id)
    .join(objects)
    .where(objects.c.deidentified, deliveries.c.destination.in_(bindparam("to")))
    .where(deliveries.c.state.in_(DeliveryState))  # naming every state lets the index be used
    .limit(1)
)


@dataclass(frozen=True)
class Scope:
    """What a peer may find and retrieve: by default, every result."""

    originals: bool = False
    # If there are any: only the de-identified results that have a delivery to one of these.
    deidentified_for: tuple[str, ...] = ()


class Match(NamedTuple):
    patient: Subject
    values: dict[str, str]  # by keyword


@cache
def supported_at(level: str) -> tuple[str, ...]:
    return tuple(key for key, own in SUPPORTED.items() if LEVELS.index(own) <= LEVELS.index(level))


def find(reader: Reader, level: str, wanted: Wanted, scope: Scope) -> Iterator[Match]:
    """The wanted values of each patient, study, series or instance that matches.

    A faulty key raises RefusedError at once, before any answer is read. The answers are read in
    batches, and no connection is held between them.
    """
    return _answers(reader, iter(_matching_ids(reader, level, wanted, scope)), wanted, scope)


def find_page(
    reader: Reader, level: str, wanted: Wanted, scope: Scope, page: slice
) -> tuple[Iterator[Match], int]:
    """As `find`, with the number of matches after the page. New matches go to the last page."""
    ids = _matching_ids(reader, level, wanted, scope)
    return _answers(reader, iter(ids[page]), wanted, scope), len(ids[page.stop :])


@reads
def _matching_ids(
    connection: CatalogConnection, level: str, wanted: Wanted, scope: Scope
) -> Sequence[int]:
    """The first object of each match."""
    if exact := _exact_values(wanted, scope):
        return [
            first for (first,) in _exact_ids(level, tuple(exact), scope).rows(connection, exact)
        ]
    conditions = list(_conditions(wanted, scope))
    if patterns := [value for value in wanted.get("ImageType", ()) if value.strip("*")]:
        so_far = [_visible(objects, scope), *conditions]
        conditions.append(_image_type_has(connection, patterns[:_MOST_VALUES], so_far))
    return connection.scalars(_select_first_ids(level, scope).where(*conditions)).all()


@reads
def instances(connection: CatalogConnection, wanted: Wanted, scope: Scope) -> list[InstanceRow]:
    """For a retrieval, in which keys must match exactly."""
    if all(wanted.values()) and (exact := _exact_values(wanted, scope)):
        return rows_from(InstanceRow, _exact_instances(tuple(exact), scope).rows(connection, exact))
    query = _select_instances(tuple(wanted), scope)
    return rows_from(InstanceRow, connection.execute(query, dict(wanted)))


@reads
def was_sent_deidentified(connection: CatalogConnection, destinations: Collection[str]) -> bool:
    return connection.scalar(_SENT_DEIDENTIFIED, {"to": list(destinations)}) is not None


def _answers(
    reader: Reader, numbers: Iterator[int], wanted: Wanted, scope: Scope
) -> Iterator[Match]:
    stored = tuple(keyword for keyword in wanted if keyword in KEYS)
    others = [keyword for keyword in wanted if keyword not in KEYS]
    while batch := list(islice(numbers, _BATCH_SIZE)):
        with connect(reader) as connection:
            rows = connection.execute(_select_values(stored), {"ids": batch}).mappings().all()
            worked_out = _related(connection, others, rows, scope)
        for index, row in enumerate(rows):
            values = {keyword: row[KEYS[keyword].column] for keyword in stored}
            values |= {keyword: found[index] for keyword, found in worked_out.items()}
            yield Match(Subject(row["patient_id"], row["patient_name"], row["study_uid"]), values)


def _person(table: Any) -> ColumnElement[str]:
    """What tells patients apart beside the ID: the name, and without an ID the date of birth."""
    empty: ColumnElement[str] = literal_column("''")  # PostgreSQL can't group by a parameter
    name, in_other_scripts = table.c.name_key, table.c.other_names
    return case(
        (table.c.patient_id == empty, table.c.birth_date + name + in_other_scripts),
        (name == empty, in_other_scripts),
        else_=name,
    ).label("person")


def _identity(table: Any, level: str) -> list[ColumnElement[Any]]:
    return [table.c[name] if name in table.c else _person(table) for name in _IDENTITY[level]]


def _visible(table: Any, scope: Scope) -> Any:
    if scope.deidentified_for:
        has_delivery = exists().where(
            deliveries.c.object_id == table.c.id,
            deliveries.c.destination.in_(scope.deidentified_for),
            deliveries.c.state != DeliveryState.CANCELLED,
        )
        return and_(table.c.audience.is_not(None), table.c.deidentified, has_delivery)
    return table.c.audience.is_not(None) if scope.originals else table.c.audience == Audience.ALL


def _related(
    connection: CatalogConnection, keywords: Collection[str], rows: Sequence[Any], scope: Scope
) -> dict[str, list[str]]:
    """For each keyword, each row's value. One query gives all the counts of a level."""
    together: dict[str, list[str]] = {}
    for keyword in keywords:
        shared_by = keyword if keyword in _GATHERED else SUPPORTED[keyword]
        together.setdefault(shared_by, []).append(keyword)
    worked_out = {}
    for group in together.values():
        identity = _IDENTITY[SUPPORTED[group[0]]]
        owners = [tuple(row[name] for name in identity) for row in rows]
        asked = {"owners": list({owner[-1] for owner in owners})}
        found: dict[tuple[str, ...], list[Sequence[Any]]] = {}
        for row in connection.execute(_select_related(tuple(group), scope), asked):
            found.setdefault(row[: len(identity)], []).append(row[len(identity) :])
        for at, keyword in enumerate(group):
            values = ((str(one[at]) for one in found.get(owner, ())) for owner in owners)
            worked_out[keyword] = ["\\".join(filter(None, own)) for own in values]
    return worked_out


# Building a statement takes longer than running it, so each of these is built once.
@lru_cache(maxsize=_MOST_STATEMENTS)
def _select_related(keywords: tuple[str, ...], scope: Scope) -> _Select:
    """Of one gathered keyword, or of the counts of one level."""
    owner = _identity(objects, SUPPORTED[keywords[0]])
    if keywords[0] in _GATHERED:
        what = objects.c[_GATHERED[keywords[0]]]
        query = select(*owner, what).distinct().order_by(what)
    else:
        counts = (func.count(distinct(objects.c[_RELATED[key][0]])) for key in keywords)
        query = select(*owner, *counts).group_by(*owner)
    return query.where(_visible(objects, scope), owner[-1].in_(bindparam("owners")))


@lru_cache(maxsize=_MOST_STATEMENTS)
def _select_first_ids(level: str, scope: Scope) -> _Select:
    first = func.min(objects.c.id)
    visible = select(first).where(_visible(objects, scope))
    return visible.group_by(*_identity(objects, level)).order_by(first)


@lru_cache(maxsize=_MOST_STATEMENTS)
def _select_values(keywords: tuple[str, ...]) -> _Select:
    names = {KEYS[key].column for key in (*keywords, "PatientName")} - {*_IDENTITY["SERIES"]}
    columns = *_identity(objects, "SERIES"), *(objects.c[name] for name in names)
    return select(*columns).where(objects.c.id.in_(bindparam("ids"))).order_by(objects.c.id)


@lru_cache(maxsize=_MOST_STATEMENTS)
def _select_instances(keywords: tuple[str, ...], scope: Scope) -> _Select:
    exact = (objects.c[KEYS[keyword].column].in_(bindparam(keyword)) for keyword in keywords)
    query = OBJECTS.add_columns(_person(objects)).where(_visible(objects, scope), *exact)
    return query.order_by(objects.c.id)


def _exact_values(wanted: Wanted, scope: Scope) -> dict[str, str]:
    """Most requests give only an ID or UIDs, which a prepared statement can match. Else empty."""
    given = {keyword: values[0] for keyword, values in wanted.items() if values}
    is_exact = all(
        keyword in _IDENTIFIERS and len(wanted[keyword]) == 1 and re.fullmatch("[^*?]+", value)
        for keyword, value in given.items()
    )
    return given if is_exact and not scope.deidentified_for else {}


def _equal(keywords: tuple[str, ...]) -> Iterator[ColumnElement[bool]]:
    return (objects.c[KEYS[keyword].column] == bindparam(keyword) for keyword in keywords)


@lru_cache(maxsize=_MOST_STATEMENTS)
def _exact_ids(level: str, keywords: tuple[str, ...], scope: Scope) -> Prepared:
    return Prepared(_select_first_ids(level, scope).where(*_equal(keywords)))


@lru_cache(maxsize=_MOST_STATEMENTS)
def _exact_instances(keywords: tuple[str, ...], scope: Scope) -> Prepared:
    return Prepared(_select_instances((), scope).where(*_equal(keywords)))


def _conditions(wanted: Wanted, scope: Scope) -> Iterator[ColumnElement[bool]]:
    for keyword, values in wanted.items():
        if not any(value.strip("*") for value in values) or keyword in (*_RELATED, "ImageType"):
            continue
        if keyword in _GATHERED:
            other = objects.alias()
            alike = or_(*(like(other.c[_GATHERED[keyword]], v) for v in values[:_MOST_VALUES]))
            pairs = zip(_identity(other, "STUDY"), _identity(objects, "STUDY"), strict=True)
            same_study = (theirs == ours for theirs, ours in pairs)
            yield select(other.c.id).where(*same_study, _visible(other, scope), alike).exists()
        elif (vr := standard_vr(tag_of(keyword))) == "UI":
            yield objects.c[KEYS[keyword].column].in_(values)
        else:
            yield or_(*(_match(keyword, vr, value) for value in values[:_MOST_VALUES]))


def _image_type_has(
    connection: CatalogConnection,
    patterns: Sequence[str],
    conditions: Sequence[ColumnElement[bool]],
) -> ColumnElement[bool]:
    """Each pattern must match one of the values. In SQL, a wildcard would run across values."""
    in_use = connection.scalars(select(objects.c.image_type).where(*conditions).distinct())
    return objects.c.image_type.in_(
        stored
        for stored in in_use.all()
        if all(
            any(fnmatchcase(value, pattern.replace("[", "[[]")) for value in stored.split("\\"))
            for pattern in patterns
        )
    )


def _match(keyword: str, vr: str, value: str) -> ColumnElement[bool]:
    column = objects.c[KEYS[keyword].column]
    if vr in ("DA", "TM"):
        return _range(keyword, column, vr, value)
    if keyword == "PatientName":
        return _patient_name(value)
    if vr == "PN":
        forms = _name_forms(name_groups(value)[0])
        return or_(*(like(objects.c.referrer_key, form) for form in forms))
    return like(column, str(int(value)) if vr == "IS" and value.isdecimal() else value)


def _patient_name(pattern: str) -> ColumnElement[bool]:
    """A name in one script may match in any. A name in several must match in each."""

    def in_others(group: str) -> ColumnElement[bool]:
        forms = (like(objects.c.other_names, f"*={form}=*") for form in _name_forms(group) if form)
        return and_(objects.c.other_names > "", or_(*forms))

    main, *others = name_groups(pattern)[:3]
    in_main = [like(objects.c.name_key, form) for form in _name_forms(main or "*")]
    if others := [group for group in others if group.strip("*^")]:
        return and_(or_(*in_main), *map(in_others, others))
    return any_of(*in_main, in_others(main or "*"))


def _name_forms(pattern: str) -> list[str]:
    """With and without last components that are only `*`, since a name may leave those out."""
    forms = [pattern]
    while len(forms) < _NAME_COMPONENTS and (last := re.search(r"\^\*+$", forms[-1])):
        forms.append(forms[-1][: last.start()].rstrip("^ "))
    return forms


def like(column: Any, pattern: str) -> ColumnElement[bool]:
    condition: ColumnElement[bool] = column == pattern
    if re.search("[*?]", pattern):
        escaped = re.sub(r"[%_/]", r"/\g<0>", pattern).replace("?", "_")
        condition = column.like(re.sub(r"\*+", "%", escaped), escape="/")
    return condition


def any_of(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """An OR that makes the planner use each condition's own index."""
    ids = (select(objects.c.id).where(condition).correlate(None) for condition in conditions)
    return objects.c.id.in_(union_all(*ids))  # for a UNION, new SQLite reads every row


def _range(keyword: str, column: Any, vr: str, value: str) -> ColumnElement[bool]:
    low, dash, high = (part.strip() for part in value.partition("-"))
    high = high if dash else low
    form = r"\d{4}\.?\d\d\.?\d\d" if vr == "DA" else r"\d\d(:?\d\d(:?\d\d(\.\d{1,6})?)?)?"
    if not all(re.fullmatch(form, end) for end in (low, high) if end):
        raise RefusedError(f"{keyword} is not a valid {'date' if vr == 'DA' else 'time'} or range")
    if vr == "DA":
        ends = low.replace(".", "") or "0", high.replace(".", "") or "99999999"
    else:  # an upper end of 1030 includes all of that minute
        ends = comparable_time(low or "00"), comparable_time(high or "99", filler="9")
    return and_(column >= ends[0], column <= ends[1])  # PostgreSQL's BETWEEN takes no collation
