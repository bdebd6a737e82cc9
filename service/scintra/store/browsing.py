"""What the console lists. No query here takes longer as the catalog grows."""

import re
from collections.abc import Collection
from datetime import datetime
from itertools import pairwise

from sqlalchemy import ColumnElement, Connection, exists, func, select

from scintra.store.audit import timestamp
from scintra.store.catalog import ObjectRow
from scintra.store.deliveries import WITH_OBJECTS, DeliveryRow
from scintra.store.keys import name_groups, storable
from scintra.store.schema import DeliveryState, Fate, deliveries, objects
from scintra.store.search import any_of, like

MOST_IN_A_STUDY = 2000

_RECEIVED = objects.c.source_id.is_(None)


def studies(connection: Connection, words: str, before: int | None, most: int) -> list[ObjectRow]:
    """The last object received of each study, newest first."""
    later = objects.alias()
    is_last = ~exists().where(
        later.c.study_uid == objects.c.study_uid,
        later.c.id > objects.c.id,
        later.c.patient_id.concat("") == objects.c.patient_id,  # not by the patient's index
        later.c.source_id.is_(None),
    )
    query = select(objects).where(_RECEIVED, is_last).order_by(objects.c.id.desc()).limit(most)
    if words:
        query = query.where(_mentions(storable(words)))
    return list(connection.execute(query.where(objects.c.id < before) if before else query))


def _mentions(words: str) -> ColumnElement[bool]:
    name = re.sub(r"[\s,^]+", "?", name_groups(words)[0]) + "*"
    results = select(objects.c.source_study_uid).where(objects.c.study_uid == words)
    return any_of(
        like(objects.c.name_key, name),
        (objects.c.other_names > "") & like(objects.c.other_names, f"*={name}"),
        *(column.in_({words, words.upper()}) for column in objects.c["patient_id", "accession"]),
        objects.c.study_date == re.sub("[-./]", "", words),
        objects.c.study_uid == words,
        objects.c.study_uid.in_(results.correlate(None)),
    )


def fates_in(connection: Connection, study_uids: Collection[str]) -> dict[str, dict[str, int]]:
    keys = objects.c["study_uid", "fate"]
    query = select(*keys, func.count().label("objects")).group_by(*keys)
    query = query.where(objects.c.study_uid.in_(study_uids))
    found: dict[str, dict[str, int]] = {uid: {} for uid in study_uids}
    for row in connection.execute(query):
        if row.fate:
            found[row.study_uid][row.fate] = row.objects
    return found


def study_of(connection: Connection, member: ObjectRow) -> list[ObjectRow]:
    query = select(objects).where(_RECEIVED, objects.c.study_uid == member.study_uid)
    rows = connection.execute(query.order_by(objects.c.id).limit(MOST_IN_A_STUDY))
    return [row for row in rows if row.patient_id == member.patient_id]


def related(connection: Connection, column: str, ids: Collection[int]) -> list[ObjectRow]:
    """By `source_id`, the results of these objects; by `twin_id`, what came with their UIDs."""
    return list(
        connection.execute(select(objects).where(objects.c[column].in_(ids)).order_by("id"))
    )


def deliveries_of(connection: Connection, ids: Collection[int]) -> list[DeliveryRow]:
    query = WITH_OBJECTS.where(deliveries.c.object_id.in_(ids)).order_by(deliveries.c.id)
    return list(connection.execute(query))


def with_fate(connection: Connection, fate: Fate, before: int | None, most: int) -> list[ObjectRow]:
    query = select(objects).where(objects.c.fate == fate, objects.c.id < (before or 2**62))
    return list(connection.execute(query.order_by(objects.c.id.desc()).limit(most)))


def in_queue(
    connection: Connection, destination: str, state: DeliveryState, most: int
) -> list[DeliveryRow]:
    query = WITH_OBJECTS.where(deliveries.c.state == state, deliveries.c.destination == destination)
    return list(connection.execute(query.order_by(deliveries.c.id).limit(most)))


def stored_between(connection: Connection, moments: list[datetime]) -> list[int]:
    """Objects stored from each moment to the next. Ids rise with time, so none is counted."""
    end = (connection.scalar(select(func.max(objects.c.id))) or 0) + 1
    first = select(objects.c.id).order_by(objects.c.created, objects.c.id).limit(1)
    marks = (connection.scalar(first.where(objects.c.created >= timestamp(m))) for m in moments)
    return [max(b - a, 0) for a, b in pairwise(mark or end for mark in marks)]
