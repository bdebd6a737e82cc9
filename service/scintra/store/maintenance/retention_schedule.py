"""When a running node applies retention: every hour, or sooner if objects are kept under a day."""

import time
from collections.abc import Callable

import structlog

from scintra.config.model import Config
from scintra.store.maintenance.retention import expire
from scintra.store.store import Store

log = structlog.get_logger()

_LONGEST_INTERVAL_SECONDS = 3600


class RetentionSchedule:
    def __init__(self, config: Callable[[], Config], store: Store) -> None:
        self._config, self._store = config, store
        self._due = 0.0
        self._is_requested = False

    def run_if_due(self) -> None:
        """Of several replicas, only the one that holds the lock does it."""
        is_due = self._is_requested or time.monotonic() >= self._due
        if is_due and self._store.locks.take("retention"):
            self._is_requested, self._due = False, 0.0  # it stays due if this run fails
            config = self._config()
            if deleted := expire(self._store, config):
                log.info("expired", objects=deleted)
            days = filter(None, config.retention.model_dump().values())
            self._due = time.monotonic() + _LONGEST_INTERVAL_SECONDS * min([1, *days])

    def make_due(self) -> None:
        """If a run is in progress, another one follows it."""
        self._is_requested = True
