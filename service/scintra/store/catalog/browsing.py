"""What the console lists. No query here takes longer as the catalog grows."""

import re
from collections import Counter
from datetime import datetime
from itertools import pairwise
from typing import Any

from sqlalchemy import ColumnElement, Table, and_, exists, func, or_, select, union

from scintra.store.catalog.deliveries import WITH_OBJECTS
from scintra.store.catalog.history import TABLES, rows_where
from scintra.store.catalog.keys import name_groups, storable
from scintra.store.catalog.reading import CatalogConnection, reads
from scintra.store.catalog.rows import DeliveryRow, ObjectRow
from scintra.store.catalog.schema import deliveries, expired_objects, objects
from scintra.store.catalog.search import like
from scintra.store.catalog.selecting import OBJECTS, rows_from, select_objects
from scintra.store.catalog.states import DeliveryState, ObjectState
from scintra.store.catalog.times import timestamp

MOST_IN_A_STUDY = 2000


@reads
def studies(
    connection: CatalogConnection, words: str, before: int | None, most: int
) -> list[ObjectRow]:
    """The last object received of each study, newest first. It may have expired."""
    found: list[ObjectRow] = []
    for table in (expired_objects, objects):
        columns = table.c
        # The sum has no index. A search has better indexes than this column's.
        source = columns.source_id + 0 if words else columns.source_id
        query = select_objects(table).where(source.is_(None), columns.id < (before or 2**62))
        for later in (other.alias().c for other in TABLES):
            query = query.where(~exists().where(_in_study(later, columns), later.id > columns.id))
        if words:
            query = query.where(_mentions(table, storable(words)))
        elif len(found) == most:  # so that it need not read the results of all that has expired
            query = query.where(columns.id > found[-1].id)
        found += rows_from(
            ObjectRow, connection.execute(query.order_by(columns.id.desc()).limit(most))
        )
    return sorted(found, key=lambda row: -row.id)[:most]


@reads
def states_in_study(connection: CatalogConnection, member: ObjectRow) -> Counter[str]:
    """How many of its received objects are in each state, or have expired."""
    states = select(_unindexed(objects.c.fate).label("fate")).where(_in_study(objects.c, member))
    state = states.subquery().c.fate
    counts = Counter(dict(connection.execute(select(state, func.count()).group_by(state)).all()))
    expired = select(func.count()).where(_in_study(expired_objects.c, member))
    return counts + Counter(expired=connection.scalar(expired) or 0)


@reads
def study_of(connection: CatalogConnection, member: ObjectRow) -> list[ObjectRow]:
    return rows_where(connection, lambda columns: _in_study(columns, member), MOST_IN_A_STUDY)


def _in_study(columns: Any, member: Any) -> ColumnElement[bool]:
    """Received objects with the member's study UID and its patient, as two can share a UID."""

    def same(name: str) -> Any:
        return _unindexed(columns[name]) == getattr(member, name)

    return and_(
        columns.study_uid == member.study_uid,
        (columns.source_id + 0).is_(None),  # the sum has no index, so the study's is used
        same("patient_id"),
        same("name_key"),
        or_(_unindexed(columns.name_key) != "", same("other_names")),
        or_(_unindexed(columns.patient_id) != "", same("birth_date")),
    )


def _unindexed(column: Any) -> Any:
    """Stops the planner from using a column's index, where another index finds far fewer rows."""
    return column.concat("")


def _mentions(table: Table, words: str) -> ColumnElement[bool]:
    name, columns = re.sub(r"[\s,^]+", "?", name_groups(words)[0]) + "*", table.c

    def of_the_study(columns: Any) -> list[ColumnElement[bool]]:
        date = re.sub("[-./]", "", words) or words
        return [columns.accession.in_({words, words.upper()}), columns.study_date == date]

    results = [select(t.c.source_study_uid).where(t.c.study_uid == words) for t in TABLES]
    own = (
        like(columns.name_key, name),
        (columns.other_names > "") & like(columns.other_names, f"*={name}"),
        columns.patient_id.in_({words, words.upper()}),
        *of_the_study(columns),
        columns.study_uid == words,
        *(columns.study_uid.in_(studies.correlate(None)) for studies in results),
    )
    ids = [select(columns.id).where(condition) for condition in own]
    if table is expired_objects:  # one that was rebuilt from the audit trail lacks these values
        sources = select(objects.c.source_id).where(~objects.c.deidentified)
        ids += map(sources.where, of_the_study(objects.c))
    return columns.id.in_(union(*(query.correlate(None) for query in ids)))


@reads
def in_state(
    connection: CatalogConnection, state: ObjectState, before: int | None, most: int
) -> list[ObjectRow]:
    query = OBJECTS.where(objects.c.fate == state, objects.c.id < (before or 2**62))
    return rows_from(ObjectRow, connection.execute(query.order_by(objects.c.id.desc()).limit(most)))


@reads
def in_queue(
    connection: CatalogConnection,
    destination: str,
    state: DeliveryState,
    after: int | None,
    most: int,
) -> list[DeliveryRow]:
    """Oldest first. What was withdrawn, with a reason, does not count as cancelled."""
    query = WITH_OBJECTS.where(deliveries.c.state == state, deliveries.c.destination == destination)
    if state is DeliveryState.CANCELLED:
        query = query.where(deliveries.c.reason.is_(None))
    query = query.where(deliveries.c.id > (after or 0))
    return rows_from(DeliveryRow, connection.execute(query.order_by(deliveries.c.id).limit(most)))


@reads
def stored_between(connection: CatalogConnection, moments: list[datetime]) -> list[int]:
    """Objects stored from each moment to the next. It subtracts ids, which rise with time."""
    end = (connection.scalar(select(func.max(objects.c.id))) or 0) + 1
    first = select(objects.c.id).order_by(objects.c.created, objects.c.id).limit(1)
    marks = (connection.scalar(first.where(objects.c.created >= timestamp(m))) for m in moments)
    return [max(b - a, 0) for a, b in pairwise(mark or end for mark in marks)]
