"""Health checks and metrics. They need no sign-in, and contain nothing about a patient."""

import asyncio
import shutil
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from scintra.health.metrics import REGISTRY
from scintra.node import Node
from scintra.store.catalog.backlog import Backlog
from scintra.system.words import seconds_since

# Pages that wait for the catalog can use up Starlette's threads, so health checks have their own.
# Each call ends within seconds, and calls that overlap share one check.
_THREADS = ThreadPoolExecutor(128, "monitoring")


def routes(node: Node) -> list[Route]:
    endpoints = {"/healthz": _healthz, "/readyz": _readyz, "/metrics": _metrics}
    return [Route(path, partial(endpoint, node)) for path, endpoint in endpoints.items()]


async def _healthz(node: Node, request: Request) -> Response:
    return PlainTextResponse("alive\n")


async def _readyz(node: Node, request: Request) -> Response:
    fault = await asyncio.wrap_future(_THREADS.submit(node.health.why_not_ready))
    return PlainTextResponse(f"{fault or 'ready'}\n", 503 if fault else 200)


async def _metrics(node: Node, request: Request) -> Response:
    gauges = await asyncio.wrap_future(_THREADS.submit(generate_latest, _Gauges(node)))
    return Response(generate_latest(REGISTRY) + gauges, media_type=CONTENT_TYPE_LATEST)


class _Gauges:
    """Read again for each request, so that every replica reports the same values."""

    def __init__(self, node: Node) -> None:
        self._node, self._store = node, node.store

    def collect(self) -> Iterator[Metric]:
        health = self._node.health.check()
        yield _gauge("ready", "1 if objects can be stored", not health.why_not_ready)
        yield _gauge(
            "troubles", "How many things are wrong; 0 if all is well", len(health.troubles)
        )
        # Without the reasons, which can quote what a peer wrote.
        subjects = dict.fromkeys((trouble.subject for trouble in health.troubles), 1)
        yield _labelled_gauge("trouble", "1 for each thing that is wrong", "subject", subjects)
        with suppress(OSError):  # then it is among the troubles
            disk = shutil.disk_usage(self._store.folder)
            yield _gauge("disk_free_bytes", "Free space for the data folder", disk.free)
            yield _gauge("disk_size_bytes", "The size of its disk", disk.total)
        yield _gauge(
            "disk_floor_bytes", "Below this, objects are refused", self._store.files.floor_bytes
        )
        if health.backlog:
            yield from self._of_backlog(health.backlog)

    def _of_backlog(self, backlog: Backlog) -> Iterator[Metric]:
        yield _labelled_gauge(
            "objects", "Objects that are not done", "fate", backlog.objects_by_state
        )
        oldest = seconds_since(backlog.oldest_waiting)
        yield _gauge("work_age_seconds", "How long the oldest waiting object has waited", oldest)
        unsent = backlog.audit_unsent if self._node.config.audit_repository else 0
        yield _gauge("audit_unsent_records", "Not yet at the audit repository", unsent)
        queues = {
            name: queue
            | {
                "age": seconds_since(queue["oldest"]),
                "down": bool(queue["waiting"] and queue["problem"] and not queue["paused"]),
            }
            for name, queue in backlog.queues.items()
        }
        for name, key, meaning in (
            ("backlog_deliveries", "waiting", "Deliveries that wait"),
            ("backlog_age_seconds", "age", "How long the oldest has waited"),
            ("failed_deliveries", "failed", "Deliveries that need an administrator"),
            ("cancelled_deliveries", "cancelled", "Deliveries that were cancelled, and not sent"),
            ("uncommitted_deliveries", "uncommitted", "Delivered, and not yet committed to"),
            ("destination_down", "down", "1 if deliveries wait and it accepts none"),
            ("destination_paused", "paused", "1 if an administrator has paused it"),
        ):
            yield _labelled_gauge(
                name, meaning, "destination", {to: q[key] for to, q in queues.items()}
            )


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"scintra_{name}", meaning, value)


def _labelled_gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"scintra_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
