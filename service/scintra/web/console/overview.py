"""The first page: whether the node is well, its queues, its traffic and its disk."""

import shutil
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from starlette.responses import Response

from scintra.errors import ScintraError
from scintra.health.admitting import refused_callers
from scintra.health.checks import CATALOG, Health
from scintra.store.catalog import browsing
from scintra.store.catalog.states import ObjectState
from scintra.store.catalog.status import queue_state
from scintra.web.console.visit import Visit

_TILES = (
    ObjectState.WAITING,
    ObjectState.UNROUTED,
    ObjectState.REFUSED,
    ObjectState.FAILED,
    ObjectState.CONFLICT,
)


def page(visit: Visit) -> Response:
    """It shows no patient. So a refresh needs no audit record, and does not prolong the session."""
    monitor = visit.site.node.health
    health = monitor.check_for_a_page()
    if not (visit.text("refresh") or any(one.subject == CATALOG for one in health.troubles)):
        try:
            return visit.page("overview", **_values(visit, health))
        except OSError, ScintraError:  # the view can't be audited, and the page must say why
            health = monitor.check()
    return visit.site.render("overview", **_values(visit, health), **visit.layout_values)


def _values(visit: Visit, health: Health) -> dict[str, Any]:
    backlog, disk = health.backlog, None
    this_hour = datetime.now().astimezone().replace(minute=0, second=0, microsecond=0)
    hours = [this_hour + timedelta(hours=n) for n in range(-23, 2)]
    traffic, counts, callers = [0] * 24, {}, []
    if backlog:
        counts = {state.value: backlog.objects_by_state[state] for state in _TILES}
        traffic = browsing.stored_between(visit.store, hours)
        callers = refused_callers(visit.store, visit.config, health.troubles)
    with suppress(OSError):  # then it is among the troubles
        disk = shutil.disk_usage(visit.store.folder)
    return {
        "callers": callers,
        "health": health,
        "queues": backlog.queues if backlog else {},
        "queue_state": queue_state,
        "counts": counts,
        "traffic": list(zip(hours, traffic, strict=False)),
        "disk": disk,
        "floor": visit.store.files.floor_bytes,
        "config": visit.config,
        "port": visit.site.node.port,
    }
