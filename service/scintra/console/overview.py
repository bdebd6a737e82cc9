"""The first page: whether the node is well, its queues, its traffic and its disk."""

import shutil
from datetime import datetime, timedelta

from starlette.responses import Response

from scintra.console.visit import Visit
from scintra.store import browsing
from scintra.store.schema import Fate
from scintra.store.status import count_fate, read_queues

_MOST_COUNTED = 500
_TROUBLES = (Fate.CONFLICT, Fate.FAILED, Fate.REFUSED, Fate.UNROUTED, Fate.WAITING)


def overview(visit: Visit) -> Response:
    this_hour = datetime.now().astimezone().replace(minute=0, second=0, microsecond=0)
    hours = [this_hour + timedelta(hours=n) for n in range(-23, 2)]
    with visit.reading() as connection:
        queues = read_queues(connection, visit.config.destinations)
        fates = {fate.value: count_fate(connection, fate, _MOST_COUNTED) for fate in _TROUBLES}
        traffic = browsing.stored_between(connection, hours)
    return visit.page(
        "overview",
        queues=queues,
        fates=fates,
        most_counted=_MOST_COUNTED,
        traffic=list(zip(hours, traffic, strict=False)),
        disk=shutil.disk_usage(visit.store.folder),
        floor=visit.store.files.floor_bytes,
        not_ready=visit.store.why_not_ready(),
        config=visit.config,
        port=visit.site.node.port,
    )
