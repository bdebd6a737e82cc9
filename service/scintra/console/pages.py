"""The pages about the node itself: its problems and its peers."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from scintra.console.visit import PAGE, Visit
from scintra.errors import ScintraError
from scintra.network.client import Client
from scintra.store import browsing
from scintra.store.audit import Event
from scintra.store.schema import DeliveryState, Fate
from scintra.store.status import read_queues

_TROUBLES = (Fate.CONFLICT, Fate.FAILED, Fate.REFUSED, Fate.UNROUTED, Fate.WAITING)


def problems(visit: Visit) -> Response:
    """A few of each kind; or with `fate`, a page of that kind."""
    only, before = visit.text("fate"), visit.number("before")
    most = PAGE if only else 10
    with visit.reading() as connection:
        objects = {
            fate.value: browsing.with_fate(connection, fate, before, most)
            for fate in _TROUBLES
            if only in ("", fate)
        }
        queues = {} if only else read_queues(connection, visit.config.destinations)
        stopped = {
            name: browsing.in_queue(connection, name, DeliveryState.FAILED, PAGE)
            + browsing.in_queue(connection, name, DeliveryState.WAITING, most)
            for name in queues
        }
    return visit.page("problems", objects=objects, queues=queues, stopped=stopped, most=most)


def peers(visit: Visit) -> Response:
    return visit.page("peers", peers=visit.config.peers, echoed={})


def echo(visit: Visit) -> Response:
    config, name, fault = visit.config, visit.text("peer"), None
    if name not in config.peers:
        raise HTTPException(404, "There is no such peer.")
    try:
        Client(config, config.peers[name]).echo()
    except ScintraError as error:
        fault = str(error)
    visit.audit(Event.ECHOED, name=name, fault=fault)
    return visit.page("peers", peers=config.peers, echoed={name: fault})
