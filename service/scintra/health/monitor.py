"""Check a running node's health regularly, and share it with commands and other replicas."""

import socket
import threading
import time
from collections.abc import Callable
from functools import partial

import structlog

from scintra.config.model import Config
from scintra.health import metrics
from scintra.health.checks import Health, HealthChecks, destinations_of, why_not_ready
from scintra.health.refusals import Refusals
from scintra.store.audit_records import Entry
from scintra.store.catalog.backlog import Destinations
from scintra.store.catalog.replica_troubles import share_troubles
from scintra.store.health_file import HealthFile
from scintra.store.store import Store
from scintra.system import logs, troubles
from scintra.system.periodic import start_periodic

log = structlog.get_logger()

_TICK_SECONDS = 0.5
_CHECK_SECONDS = 10


class Monitor:
    def __init__(self, store: Store, config: Callable[[], Config], port: int) -> None:
        self.refusals = Refusals()
        self._store, self._name = store, f"{socket.gethostname()}:{port}"
        self._destinations: Callable[[], Destinations] = lambda: destinations_of(config())
        self._checks = HealthChecks(store, self._destinations, self._name)
        if store.allows_replicas:
            self._checks.troubles_to_share = troubles.current
        self._checked: set[str] = set()  # the subjects in trouble at the last check
        self._next_check = 0.0
        self._logged_fault: str | None = None
        self._publishing: threading.Thread | None = None

    def start(self, stopping: threading.Event) -> None:
        """Two threads, so that a check that hangs does not stop the node from saying so."""
        self._next_check = time.monotonic() + _CHECK_SECONDS
        self._publishing = start_periodic(
            "reporting health", self._publish, stopping, _TICK_SECONDS
        )
        start_periodic("checking health", self._check_if_due, stopping, _TICK_SECONDS)

    def stop(self) -> None:
        if self._publishing:
            self._publishing.join(1)
        if self._store.allows_replicas:
            self._store.submit(partial(share_troubles, self._name, []))

    def notice(self, entries: list[Entry]) -> None:
        """Called with all audit records once they are written."""
        metrics.count_events(entries)
        self.refusals.notice(entries)

    def check(self) -> Health:
        return self._checks.check()

    def check_for_a_page(self) -> Health:
        return self._checks.check_for_a_page()

    def why_not_ready(self) -> str | None:
        """As `check` would say, without the cost of reading the queues."""
        self._checks.try_writes()
        return why_not_ready(troubles.current())

    def _check_if_due(self) -> None:
        logs.note_lost_lines()
        subjects = {trouble.subject for trouble in troubles.current()}
        if self._logged_fault or subjects != self._checked or time.monotonic() > self._next_check:
            self._checked, self._next_check = subjects, time.monotonic() + _CHECK_SECONDS
            self._log_readiness(self.why_not_ready())
            self._checks.look_for_missing_files()

    def _log_readiness(self, fault: str | None) -> None:
        if fault and fault != self._logged_fault:
            log.error("not ready", reason=fault)
        elif self._logged_fault and not fault:
            log.info("ready again")
            self.refusals.storing_works_again()
        self._logged_fault = fault

    def _publish(self) -> None:
        report = HealthFile(self._name, time.time(), troubles.current(), self._destinations())
        report.write(self._store.folder)
