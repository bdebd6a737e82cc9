"""Health, readiness and metrics. They need no sign-in, and hold nothing about a patient."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from sqlalchemy.exc import DBAPIError
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from scintra.node.metrics import REGISTRY
from scintra.node.node import Node
from scintra.store import audit, catalog
from scintra.store.schema import Fate
from scintra.store.status import count_fate, read_queues
from scintra.system.words import seconds_since


def healthz(node: Node, request: Request) -> Response:
    return PlainTextResponse("alive\n")


def readyz(node: Node, request: Request) -> Response:
    fault = node.store.why_not_ready()
    return PlainTextResponse(f"{fault or 'ready'}\n", 503 if fault else 200)


def metrics(node: Node, request: Request) -> Response:
    text = generate_latest(REGISTRY) + generate_latest(_State(node))
    return Response(text, media_type=CONTENT_TYPE_LATEST)


class _State:
    """Read afresh for each scrape, so that every replica tells the same."""

    def __init__(self, node: Node) -> None:
        self._node, self._store = node, node.store

    def collect(self) -> Iterator[Metric]:
        disk = shutil.disk_usage(self._store.folder)
        yield _gauge("ready", "1 if objects can be stored", not self._store.why_not_ready())
        yield _gauge("disk_free_bytes", "Free space for the data folder", disk.free)
        yield _gauge("disk_size_bytes", "The size of its disk", disk.total)
        yield _gauge(
            "disk_floor_bytes", "Below this, objects are refused", self._store.files.floor_bytes
        )
        with suppress(DBAPIError):
            yield from self._from_catalog()

    def _from_catalog(self) -> Iterator[Metric]:
        config = self._node.config
        with self._store.engine.connect() as connection:
            fates = {f.value: count_fate(connection, f) for f in Fate if f is not Fate.DONE}
            waiting = catalog.waiting_objects(connection, 0)
            queues = read_queues(connection, config.destinations)
            unsent = audit.read_head(connection).number - audit.last_sent(connection)
        yield _gauges("objects", "Objects that are not done", "fate", fates)
        oldest = seconds_since(waiting[0].created if waiting else None)
        yield _gauge("work_age_seconds", "How long the oldest waiting object has waited", oldest)
        unsent *= bool(config.audit_repository)
        yield _gauge("audit_unsent_records", "Not yet at the audit repository", unsent)
        for queue in queues.values():
            queue["age"] = seconds_since(queue["oldest"])
            queue["down"] = bool(queue["problem"]) and not queue["paused"]
        for name, key, meaning in (
            ("backlog_deliveries", "waiting", "Deliveries that wait"),
            ("backlog_age_seconds", "age", "How long the oldest has waited"),
            ("failed_deliveries", "failed", "Deliveries that need an administrator"),
            ("uncommitted_deliveries", "uncommitted", "Delivered, and not yet committed to"),
            ("destination_down", "down", "1 if deliveries wait and it can't be reached"),
            ("destination_paused", "paused", "1 if an administrator has paused it"),
        ):
            yield _gauges(name, meaning, "destination", {to: q[key] for to, q in queues.items()})


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"scintra_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"scintra_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
