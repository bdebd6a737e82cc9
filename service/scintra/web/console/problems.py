"""The page of objects and deliveries that are not finished, or that need an administrator."""

from itertools import chain

from starlette.responses import Response

from scintra.store.catalog import browsing
from scintra.store.catalog.schema import DeliveryState, ObjectState
from scintra.store.catalog.status import read_queues
from scintra.web.console.conflicts import SameUid, replaced_by_delivery
from scintra.web.console.visit import PAGE, Visit

_TROUBLES = (
    ObjectState.CONFLICT,
    ObjectState.FAILED,
    ObjectState.REFUSED,
    ObjectState.UNROUTED,
    ObjectState.WAITING,
)
_UNSENT = (DeliveryState.FAILED, DeliveryState.WAITING, DeliveryState.CANCELLED)
_FEW = 10


def page(visit: Visit) -> Response:
    """A few of each kind; or with `fate`, or `state` and `to`, a page of that kind."""
    fate, state, to = visit.text("fate"), visit.text("state"), visit.text("to")
    before, after = visit.number("before"), visit.number("after")
    most = PAGE if fate or state else _FEW
    with visit.reading() as connection:  # one more than is shown tells whether there are more
        objects = {
            kind.value: browsing.with_fate(connection, kind, before, most + 1)
            for kind in _TROUBLES
            if fate == kind or not (fate or state)
        }
        conflicts = {
            row.id: SameUid(connection, row).conflict_of(row)
            for row in objects.get(ObjectState.CONFLICT, ())
        }
        queues = {} if fate else read_queues(connection, visit.config.destinations, _UNSENT)
        unsent = {
            (name, kind.value): browsing.in_queue(connection, name, kind, after, most + 1)
            for name in queues
            for kind in _UNSENT
            if to in ("", name) and state in ("", kind)
        }
        replaces = {
            delivery.id: replaced_by_delivery(connection, delivery)
            for delivery in chain(*unsent.values())
            if delivery.state != DeliveryState.WAITING
        }
    values = {"objects": objects, "conflicts": conflicts, "queues": queues, "unsent": unsent}
    values["troubles"] = [] if fate or state else visit.site.node.health.check().troubles
    return visit.page(
        "problems", most=most, replaces=replaces, destinations=visit.config.destinations, **values
    )
