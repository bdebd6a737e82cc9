"""What every request shares: the node, the templates, and a process for work on pixels."""

import re
import threading
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from starlette.responses import HTMLResponse

from scintra.node import Node
from scintra.routing.plan import read_plan
from scintra.store.audit_records import in_brief
from scintra.store.catalog.deliveries import is_withdrawn
from scintra.store.catalog.rows import DeliveryRow, DeliverySummary, ObjectRow
from scintra.system.words import counted, local_time, seconds_since
from scintra.system.worker import Worker
from scintra.version import __version__


class Site:
    def __init__(self, node: Node, cookie: str) -> None:
        self.node, self.cookie = node, cookie
        self.hashing = threading.Semaphore(2)  # a password's hash takes 64 MB
        self._worker, self._worker_lock = Worker(), threading.Lock()
        self._templates = Environment(
            loader=PackageLoader("scintra.web.console"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        filters: tuple[Callable[..., str], ...] = (
            counted,
            local_time,
            in_brief,
            person,
            day,
            age,
            size,
            delivery_state,
        )
        filters += (grouped, rule_names, sentence, with_code)
        self._templates.filters.update({f.__name__: f for f in filters})
        self._templates.globals.update(version=__version__, ae_title=node.config.node.ae_title)

    def render(self, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
        return HTMLResponse(self._templates.get_template(f"{template}.html").render(values), status)

    def in_worker[**P, R](self, job: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Run a job in another process, so that a codec that crashes can't stop the node."""
        with self._worker_lock:
            return self._worker.call(job, *args, **kwargs)

    def close(self) -> None:
        self._worker.close()


def person(name: str) -> str:
    """Family name first, in each writing system that the name is given in."""
    spellings = []
    for group in filter(None, name.split("=")):
        family, *rest = group.split("^")
        spellings.append(", ".join(filter(None, [family, " ".join(filter(None, rest))])))
    return "=".join(spellings) or "(no name)"


def delivery_state(delivery: DeliveryRow | DeliverySummary) -> str:
    return "withdrawn" if is_withdrawn(delivery) else str(delivery.state)


def rule_names(row: ObjectRow) -> str:
    """The rules that matched the object when it arrived, or was last routed."""
    return ", ".join(dict.fromkeys(action.name for action in read_plan(row.plan).all_actions))


def sentence(text: str) -> str:
    """With a capital, unless it starts with a path or a file's name."""
    return text[0].upper() + text[1:] if re.match(r"[a-z][a-z']*[,:;.]?(\s|$)", text) else text


def with_code(text: str) -> Markup:
    """Messages are shared with the commands, which mark what to type with backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def grouped(number: int) -> str:
    return f"{number:,}"


def day(date: str) -> str:
    return f"{date[:4]}-{date[4:6]}-{date[6:]}" if len(date) == 8 else date


def age(timestamp: str) -> str:
    seconds = seconds_since(timestamp)
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(int(seconds // length), unit)
    return counted(int(seconds), "second")


def size(count: int) -> str:
    for unit, length in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if count >= length:
            return f"{count / length:.1f} {unit}"
    return f"{count / 1e3:.0f} kB"
