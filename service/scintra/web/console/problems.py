"""The page of objects and deliveries that are not finished, or that need an administrator."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from starlette.responses import RedirectResponse, Response

from scintra.health.checks import MOST_COUNTED_FOR_A_PAGE
from scintra.routing.replacements import SameUid, replaced_by_delivery
from scintra.routing.settling import read_conflict
from scintra.store.audit_records import Event
from scintra.store.catalog.reading import Reader
from scintra.store.catalog.selection import (
    Filter,
    count_listed,
    page_of_deliveries,
    page_of_objects,
)
from scintra.store.catalog.states import DeliveryState, ObjectState, Relation
from scintra.web.console.filters import PageFilter
from scintra.web.console.outcomes import outcome_in_address
from scintra.web.console.visit import PAGE_ROWS, Visit

_UNFINISHED = (
    ObjectState.CONFLICT,
    ObjectState.FAILED,
    ObjectState.REFUSED,
    ObjectState.UNROUTED,
    ObjectState.WAITING,
)
_UNSENT = (DeliveryState.FAILED, DeliveryState.WAITING, DeliveryState.CANCELLED)
_FEW = 10


class _List[R](NamedTuple):
    rows: list[R]
    has_more: bool
    total: int  # on all of its pages


def page(visit: Visit) -> Response:
    """A few problems of each kind, or a whole page of the kind that the address names."""
    chosen = PageFilter.of(visit)
    if visit.request.method == "POST":
        return RedirectResponse(chosen.address(), 303)
    fate, state, to = (chosen.fields[name] for name in ("fate", "state", "to"))
    shows_all_kinds = not (fate or state)
    before, after = visit.number("before"), visit.number("after")
    most = _FEW if shows_all_kinds and not to else PAGE_ROWS
    health = visit.site.node.health.check_for_a_page()
    queues = health.backlog.queues if health.backlog and not fate else {}
    queues = {name: queue for name, queue in queues.items() if to in ("", name)}
    with visit.store.snapshot() as snapshot:
        objects = {
            kind.value: found
            for kind in (*_UNFINISHED, ObjectState.DISMISSED)
            if kind == fate or (shows_all_kinds and kind in _UNFINISHED)
            if (found := _list(page_of_objects, snapshot, chosen.wanted, kind, before, most)).rows
        }
        unsent = {
            (name, kind.value): sent
            for name, queue in queues.items()
            for wanted in [replace(chosen.wanted, destination=name)]
            for kind in _UNSENT
            if state in ("", kind) and queue[kind]
            if (sent := _list(page_of_deliveries, snapshot, wanted, kind, after, most)).rows
        }
        previews = {
            row.id: SameUid(snapshot, row).preview(
                snapshot, visit.config, read_conflict(snapshot, row)
            )
            for found in objects.values()
            for row in found.rows
            if (row.state, row.relation) == (ObjectState.CONFLICT, Relation.CONFLICT)
        }
        replaces = {
            row.id: replaced_by_delivery(snapshot, row.object_id, row.destination)
            for sent in unsent.values()
            for row in sent.rows
            if row.state != DeliveryState.WAITING
        }
    if (before or after) and not (objects or unsent):  # the last page has been dealt with
        outcome = {name: visit.text(name) for name in ("done", "repeated")}
        return RedirectResponse(chosen.address("/problems", **outcome), 303)
    return visit.page(
        "problems",
        troubles=health.troubles if chosen.is_empty else [],
        objects=objects,
        previews=previews,
        queues=queues,
        unsent=unsent,
        replaces=replaces,
        destinations=visit.config.destinations,
        config=visit.config,
        chosen=chosen,
        is_later_page=bool(before or after),
        back=chosen.address(before=before, after=after),
        outcome=outcome_in_address(visit, "done", Event.BULK_FINISHED),
        repeated=visit.text("repeated"),
    )


def _list[S: (ObjectState, DeliveryState), R](
    read_page: Callable[[Reader, Filter, S, int | None, int], list[R]],
    reader: Reader,
    wanted: Filter,
    state: S,
    past: int | None,
    most: int,
) -> _List[R]:
    """`past` is the last row of the page before."""
    rows = read_page(reader, wanted, state, past, most + 1)
    total = len(rows)
    if past or total > most:
        total = count_listed(reader, wanted, state, MOST_COUNTED_FOR_A_PAGE)
    return _List(rows[:most], len(rows) > most, total)
