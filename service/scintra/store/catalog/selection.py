"""Choose objects and deliveries by a filter, to list them or to act on them."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, and_, exists, func, or_, select, true, union_all

from scintra.errors import UsageError
from scintra.store.catalog import origins
from scintra.store.catalog.browsing import in_study
from scintra.store.catalog.deliveries import WITH_OBJECTS
from scintra.store.catalog.history import TABLES
from scintra.store.catalog.reading import CatalogConnection, reads
from scintra.store.catalog.rows import DeliveryRow, ObjectRow
from scintra.store.catalog.schema import deliveries, objects
from scintra.store.catalog.selecting import OBJECTS, rows_from
from scintra.store.catalog.states import DeliveryState, ObjectState, Relation
from scintra.store.catalog.status import count_rows
from scintra.store.catalog.times import timestamp

_Query = Select[*tuple[Any, ...]]
_NO_VERSION = (Relation.REPEAT, Relation.UNCHECKED)
# Made once, since aliases of these wide tables are slow to make.
_SENT, _ORIGINALS = objects.alias().c, [table.alias().c for table in TABLES]


@dataclass(frozen=True)
class Filter:
    """Every part that is given must match. A result's delivery matches if its original does."""

    study_of: ObjectRow | None = None  # only that patient's part, if two share the study's UID
    study_uid: str = ""
    series_uid: str | None = None
    patient_id: str = ""
    sender: str = ""  # a peer's name or a calling AE title
    called_ae: str = ""
    since: date | None = None  # days of arrival, in the node's time zone; both are included
    until: date | None = None
    destination: str = ""  # with this, it matches only deliveries

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise UsageError(f"the first day, {self.since}, is after the last, {self.until}")

    @property
    def has_index(self) -> bool:
        return bool(self.study_of or self.study_uid or self.series_uid or self.patient_id)


def read_day(written: str) -> date | None:
    """Only with the year first, since acting on the wrong day would be worse than asking again."""
    if not written:
        return None
    if parts := re.fullmatch(r"(19\d\d|2\d{3})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))", written):
        with suppress(ValueError):
            return date(*(int(part) for part in parts.groups() if part))
    raise UsageError(f"{written!r} is not a day; write it with the year first, as in 2027-01-31")


class Match(NamedTuple):
    """An object, or one of its deliveries, with only what a preview needs."""

    id: int
    object_id: int
    destination: str  # empty for an object
    state: str
    patient_id: str
    patient_name: str
    study_uid: str
    study_date: str
    shares_uid: bool  # with an object that has other content


@reads
def page_of_objects(
    connection: CatalogConnection, wanted: Filter, state: ObjectState, before: int | None, most: int
) -> list[ObjectRow]:
    """Newest first."""
    listed = _listed(connection, wanted, state)
    page = select(listed).where(listed < (before or 2**62)).order_by(listed.desc()).limit(most)
    query = OBJECTS.where(objects.c.id.in_(connection.scalars(page).all()))
    return rows_from(ObjectRow, connection.execute(query.order_by(objects.c.id.desc())))


@reads
def page_of_deliveries(
    connection: CatalogConnection,
    wanted: Filter,
    state: DeliveryState,
    after: int | None,
    most: int,
) -> list[DeliveryRow]:
    """Oldest first."""
    listed = _listed(connection, wanted, state)
    page = select(listed).where(listed > (after or 0)).order_by(listed).limit(most)
    query = WITH_OBJECTS.where(deliveries.c.id.in_(connection.scalars(page).all()))
    return rows_from(DeliveryRow, connection.execute(query.order_by(deliveries.c.id)))


@reads
def count_listed(
    connection: CatalogConnection, wanted: Filter, state: ObjectState | DeliveryState, most: int
) -> int:
    return count_rows(connection, select(_listed(connection, wanted, state)), most)


@reads
def matching_objects(
    connection: CatalogConnection,
    wanted: Filter,
    states: Collection[ObjectState],
    most: int | None,
    *,
    only_current: bool = False,
) -> list[Match]:
    """Oldest first. `only_current` leaves out what was replaced or set aside."""
    columns = objects.c
    query = select(columns.id, columns.id.label("object"), columns.fate, *_about_object())
    query = _objects(query, wanted, states)
    if only_current:
        query = query.where(
            columns.replaced_by.is_(None), columns.relation.is_distinct_from(Relation.SET_ASIDE)
        )
    rows = connection.execute(query.order_by(columns.id).limit(most))
    return [Match(row[0], row[1], "", *row[2:]) for row in rows]


@reads
def matching_deliveries(
    connection: CatalogConnection,
    wanted: Filter,
    states: Collection[DeliveryState],
    most: int | None,
    *,
    only_current: bool = False,
    only_to: Collection[str] | None = None,
) -> list[Match]:
    """Oldest first. `only_current` leaves out objects that queries no longer find."""
    query = select(*deliveries.c["id", "object_id", "destination", "state"], *_about_object())
    query = _deliveries(query.join_from(deliveries, objects), wanted, states)
    if only_current:
        query = query.where(objects.c.audience.is_not(None))
    if only_to is not None:
        query = query.where(deliveries.c.destination.in_(only_to))
    return rows_from(Match, connection.execute(query.order_by(deliveries.c.id).limit(most)))


def _listed(
    connection: CatalogConnection, wanted: Filter, state: ObjectState | DeliveryState
) -> ColumnElement[int]:
    """The numbers of the objects or of the deliveries that match, as a subquery's column."""
    is_object = isinstance(state, ObjectState)
    marked = origins.OBJECTS if is_object else origins.DELIVERIES
    whole_list = Filter(destination=wanted.destination)

    def numbers(column: Any, among: Filter) -> Select[Any]:
        query = select(column.label("number"))
        if isinstance(state, ObjectState):
            return _objects(query, among, [state])
        return _deliveries(query, among, [state])

    def test(of: Filter) -> ColumnElement[bool]:
        return and_(true(), *_tests(objects.c, of)) if is_object else _of_the_original(of)

    # Given a sum, the planner can't read the whole list in order, to save sorting a few rows.
    number, unindexed = marked.table.c.id, marked.table.c.id + 0
    if wanted.has_index or wanted == whole_list or state in marked.left_out:
        return numbers(unindexed if wanted.has_index else number, wanted).subquery().c.number
    way = test(replace(wanted, since=None, until=None))
    rows = numbers(unindexed, whole_list)
    return marked.narrow(connection, rows, way, test(wanted), _span(wanted)).subquery().c.number


def _about_object() -> list[Any]:
    has_other = (
        exists().where(
            other.sop_uid == objects.c.sop_uid,
            other.id != objects.c.id,
            func.coalesce(other.relation, "").not_in(_NO_VERSION),
        )
        for other in (table.alias().c for table in TABLES)
    )
    return [*objects.c["patient_id", "patient_name", "study_uid", "study_date"], or_(*has_other)]


def _objects(query: _Query, wanted: Filter, states: Collection[ObjectState]) -> _Query:
    state = _state_column(objects.c.fate, wanted)
    return query.where(state.in_(() if wanted.destination else states), *_tests(objects.c, wanted))


def _deliveries(query: _Query, wanted: Filter, states: Collection[DeliveryState]) -> _Query:
    """What the node has withdrawn, with a reason, does not count as cancelled."""
    state = _state_column(deliveries.c.state, wanted)
    query = query.where(state.in_(states))
    if DeliveryState.CANCELLED in states:
        query = query.where((state != DeliveryState.CANCELLED) | deliveries.c.reason.is_(None))
    if wanted.destination:
        query = query.where(deliveries.c.destination == wanted.destination)
    return query.where(_of_the_original(wanted))


def _of_the_original(wanted: Filter) -> ColumnElement[bool]:
    """The test for a delivery."""
    if not list(_tests(objects.c, wanted)):
        return true()
    sent, originals = _SENT, _ORIGINALS
    if wanted.has_index:
        own = [select(columns.id).where(*_tests(columns, wanted)) for columns in originals]
        results = (select(sent.id).where(sent.source_id.in_(ids)) for ids in own)
        return deliveries.c.object_id.in_(union_all(own[0], *results))
    original = func.coalesce(sent.source_id, sent.id)
    matches = (
        exists().where(
            sent.id == deliveries.c.object_id, columns.id == original, *_tests(columns, wanted)
        )
        for columns in originals
    )
    return or_(*matches)


def _state_column(column: Any, wanted: Filter) -> Any:
    """A study's index finds far fewer rows than a state's, so the planner is kept from that."""
    return column.concat("") if wanted.has_index else column


def _tests(columns: Any, wanted: Filter) -> Iterator[ColumnElement[bool]]:
    if wanted.study_of:
        yield in_study(columns, wanted.study_of)
    for name in ("study_uid", "patient_id"):
        if value := getattr(wanted, name):
            yield columns[name] == value
    if wanted.series_uid is not None:
        yield columns.series_uid == wanted.series_uid
    if sender := wanted.sender:
        yield or_(*(_same_text(columns[name], sender) for name in ("peer", "calling_ae")))
    if wanted.called_ae:
        yield _same_text(columns.called_ae, wanted.called_ae)
    if wanted.since or wanted.until:
        yield origins.within(columns.created.concat(""), _span(wanted))


def _span(wanted: Filter) -> tuple[str, str]:
    first = timestamp(datetime.combine(wanted.since, time.min)) if wanted.since else ""
    last = timestamp(datetime.combine(wanted.until, time.max)) if wanted.until else "9999"
    return first, last


def _same_text(column: Any, text: str) -> ColumnElement[bool]:
    return or_(column == text, func.upper(column) == text.upper())
