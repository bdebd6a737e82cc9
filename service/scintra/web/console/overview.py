"""The first page: whether the node is well, its queues, its traffic and its disk."""

import shutil
from contextlib import suppress
from datetime import datetime, timedelta

from starlette.responses import Response

from scintra.health.checks import CATALOG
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
    health = visit.site.node.health.check()
    backlog, disk = health.backlog, None
    this_hour = datetime.now().astimezone().replace(minute=0, second=0, microsecond=0)
    hours = [this_hour + timedelta(hours=n) for n in range(-23, 2)]
    traffic, counts = [0] * 24, {}
    if backlog:
        counts = {state.value: backlog.objects_by_state[state] for state in _TILES}
        traffic = browsing.stored_between(visit.store, hours)
    with suppress(OSError):  # then it is among the troubles
        disk = shutil.disk_usage(visit.store.folder)
    values = {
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
    if any(trouble.subject == CATALOG for trouble in health.troubles):
        # The view can't be audited. This page shows no patient, and is needed now most of all.
        return visit.site.render("overview", **values, **visit.layout_values)
    return visit.page("overview", **values)
