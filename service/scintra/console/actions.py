"""An administrator's buttons. Each does what the command of its name does."""

import re
from collections.abc import Callable, Collection

from starlette.responses import RedirectResponse, Response

from scintra.console.visit import Visit
from scintra.errors import UsageError
from scintra.node import rerouting, settling
from scintra.store import repairs
from scintra.store.writer import Transaction


def retry(visit: Visit) -> Response:
    return _repair(visit, repairs.retry)


def cancel(visit: Visit) -> Response:
    return _repair(visit, repairs.cancel)


def settle(visit: Visit) -> Response:
    keep: settling.Keep = "both" if visit.text("keep") == "both" else "first"
    number = visit.number("object") or 0
    visit.store.writer.commit(
        lambda t: settling.settle(t, visit.config, visit.user.name, number, keep)
    )
    return _back(visit)


def route(visit: Visit) -> Response:
    number = visit.number("object") or 0
    if not rerouting.route_again(visit.store, visit.config, visit.user.name, number):
        raise UsageError(f"no rule matches object {number}; the rule tester shows why")
    return _back(visit)


def pause(visit: Visit) -> Response:
    name, paused = visit.text("destination"), visit.text("paused") == "yes"
    visit.config.check_destination(name)
    visit.store.writer.commit(lambda t: repairs.set_paused(t, visit.user.name, name, paused))
    return _back(visit)


def _repair(
    visit: Visit, change: Callable[[Transaction, str, str | None, Collection[int]], object]
) -> Response:
    ids = [] if (number := visit.number("object")) is None else [number]
    destination = visit.text("destination") or None
    visit.store.writer.commit(lambda t: change(t, visit.user.name, destination, ids))
    return _back(visit)


def _back(visit: Visit) -> Response:
    visit.site.node.wake()
    back = visit.text("back")
    return RedirectResponse(back if re.fullmatch(r"(/[a-z0-9]+)+", back) else "/", 303)
