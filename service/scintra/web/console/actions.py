"""An administrator's buttons. Each does what the command of its name does."""

import re
from collections.abc import Callable
from functools import partial
from typing import get_args

from starlette.responses import RedirectResponse, Response

from scintra.errors import UsageError
from scintra.routing import rerouting, settling
from scintra.store.catalog import repairs
from scintra.web.console.visit import Visit

_OWN_PAGE = re.compile(r"(/[a-z0-9]+)+(\?[\w=&%+.~-]*)?", re.ASCII)


def retry(visit: Visit) -> Response:
    return _repair(visit, partial(repairs.retry, cancelled=visit.text("cancelled") == "yes"))


def cancel(visit: Visit) -> Response:
    return _repair(visit, repairs.cancel)


def settle(visit: Visit) -> Response:
    choices: dict[str, settling.Keep] = {name: name for name in get_args(settling.Keep)}
    if not (keep := choices.get(visit.text("keep"))):
        raise UsageError("choose which object to keep: the first, the second or both")
    number = visit.number("object") or 0
    visit.store.writer.commit(
        lambda t: settling.settle(t, visit.config, visit.user.name, number, keep)
    )
    return _back(visit)


def resend(visit: Visit) -> Response:
    user, number = visit.user.name, visit.number("object") or 0
    destination, replace = visit.text("destination") or None, visit.text("replace") == "yes"
    if destination:
        visit.config.check_destination(destination)
    visit.store.writer.commit(
        lambda t: rerouting.resend(t, visit.config, user, number, destination, replace)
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


def _repair(visit: Visit, change: Callable[..., repairs.Changed]) -> Response:
    """An object with a destination means that one delivery, and not those of its results."""
    ids = [] if (number := visit.number("object")) is None else [number]
    destination = visit.text("destination") or None
    visit.store.writer.commit(
        lambda t: change(t, visit.user.name, destination, ids, with_results=not destination)
    )
    return _back(visit)


def _back(visit: Visit) -> Response:
    visit.site.node.wake()
    back = visit.text("back")
    return RedirectResponse(back if _OWN_PAGE.fullmatch(back) else "/", 303)
