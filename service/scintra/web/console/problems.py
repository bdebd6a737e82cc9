"""The page of objects and deliveries that are not finished, or that need an administrator."""

from itertools import chain

from starlette.responses import Response

from scintra.routing.replacements import SameUid, replaced_by_delivery
from scintra.routing.settling import read_conflict
from scintra.store.catalog import browsing
from scintra.store.catalog.states import DeliveryState, ObjectState, Relation
from scintra.store.catalog.status import read_queues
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


def page(visit: Visit) -> Response:
    """A few problems of each kind, or a whole page of the kind that the address names.

    In the address, `fate` is an object's state; `state` and `to` select deliveries.
    """
    object_state, delivery_state, to = visit.text("fate"), visit.text("state"), visit.text("to")
    shows_all_kinds = not (object_state or delivery_state)
    before, after = visit.number("before"), visit.number("after")
    most = _FEW if shows_all_kinds else PAGE_ROWS
    to_read = most + 1  # the extra row shows whether there is a next page
    with visit.store.snapshot() as snapshot:
        objects = {
            state.value: browsing.in_state(snapshot, state, before, to_read)
            for state in _UNFINISHED
            if shows_all_kinds or state == object_state
        }
        previews = {
            row.id: SameUid(snapshot, row).preview(
                snapshot, visit.config, read_conflict(snapshot, row)
            )
            for row in objects.get(ObjectState.CONFLICT, ())
            if row.relation == Relation.CONFLICT
        }
        queues = {} if object_state else read_queues(snapshot, visit.config.destinations, _UNSENT)
        unsent = {
            (name, state.value): browsing.in_queue(snapshot, name, state, after, to_read)
            for name in queues
            for state in _UNSENT
            if to in ("", name) and delivery_state in ("", state)
        }
        replaces = {
            delivery.id: replaced_by_delivery(snapshot, delivery.object_id, delivery.destination)
            for delivery in chain(*unsent.values())
            if delivery.state != DeliveryState.WAITING
        }
    return visit.page(
        "problems",
        troubles=visit.site.node.health.check().troubles if shows_all_kinds else [],
        objects=objects,
        previews=previews,
        queues=queues,
        unsent=unsent,
        replaces=replaces,
        destinations=visit.config.destinations,
        most=most,
    )
