"""Start and stop the parts of a node in the right order."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import structlog

from scintra.audit.syslog import send_audit_records
from scintra.config.model import Config
from scintra.config.tls import check_certificates
from scintra.delivery.content import ContentReader
from scintra.dimse.scu.sender import Sender
from scintra.dimse.services import DimseServices
from scintra.errors import ConfigError, ScintraError
from scintra.health import metrics
from scintra.health.monitor import Monitor
from scintra.intake.receive import Intake
from scintra.peer_threads import PeerThreads
from scintra.processing.workers import Processing
from scintra.routing import renamed_peers
from scintra.store.catalog.audit_rows import Entry, Event, Head
from scintra.store.maintenance.deletion import sweep_files
from scintra.store.maintenance.retention import expire
from scintra.store.store import Store, patience
from scintra.system import troubles
from scintra.system.periodic import start_periodic
from scintra.system.wakeups import Wakeups
from scintra.system.worker import usable_cores
from scintra.version import __version__

log = structlog.get_logger()

_GRACE_SECONDS = 3  # for senders, and again for work and deliveries in hand
_USUAL_MOST_WORKERS = 4
_FIXED_AT_START: dict[str, Callable[[Config], object]] = {
    "node": lambda config: config.node,
    "console": lambda config: config.console,
    "tls.port": lambda config: config.tls and config.tls.port,
}


class Node:
    """A context manager: the node runs inside the `with` block."""

    def __init__(self, config: Config) -> None:
        check_certificates(config)
        troubles.clear_all()  # of any node that this process ran before
        self.config = config
        self._signals = Wakeups()
        self.store = store = Store(config.node, as_node=True)
        self._content = ContentReader(store)
        self._shipping = Sender(self._current, self._content)
        intake = Intake(self._current, store, self._signals)
        try:
            self._dimse = DimseServices(self._current, store, intake, self._shipping)
        except BaseException:
            store.close()
            raise
        self.port = self._dimse.server.port
        self.health = Monitor(store, self._current, self.port)
        store.writer.on_audit = self._notice
        workers = config.node.workers or min(usable_cores(), _USUAL_MOST_WORKERS)
        self._processing = Processing(self._current, store, self._signals, workers)
        self._peers: dict[str, PeerThreads] = {}
        self._retired: list[PeerThreads] = []
        self._logged_head: Head | None = None
        self._next_expiry = 0.0

    def __enter__(self) -> Self:
        with suppress(OSError):  # the chore will try again, and say why if it can't
            sweep_files(self.store)
        if strays := self.store.set_aside_strays():
            log.warning(
                "files that the catalog does not list were moved to unclaimed/", files=strays
            )
        self.store.writer.commit(lambda t: t.audit(Event.NODE_STARTED, version=__version__))
        renamed_peers.take_up(self.store, self.config)
        self.store.writer.patience_seconds = patience(self.config.node)
        self.store.claims.end_if_silent()
        self._processing.start()
        self._start_peers()
        self._dimse.server.start()
        stopping = self._signals.stopping
        self.health.start(stopping)
        start_periodic("logging the audit head", self._log_audit_head, stopping)
        start_periodic(
            "the audit repository", lambda: send_audit_records(self.config, self.store), stopping
        )
        start_periodic("retention", self._expire, stopping)
        start_periodic("the catalog", self._stay_announced, stopping)
        start_periodic("following renamed peers", self._follow_renames, stopping, every_seconds=10)
        titles = self.config.called_ae_titles
        log.info("listening", host=self.config.node.host, port=self.port, ae_titles=titles)
        return self

    def __exit__(self, *_: object) -> None:
        self._dimse.server.stop(_GRACE_SECONDS)
        self._signals.stop()
        deadline = time.monotonic() + _GRACE_SECONDS
        self._stop_peers(list(self._peers), deadline)
        self._processing.stop(deadline)
        self._content.close()
        self.health.stop()
        self.store.writer.submit(lambda t: t.audit(Event.NODE_STOPPED))
        self.store.close()
        self._log_audit_head()
        log.info("stopped")

    def reload(self, config: Config) -> None:
        """Take up a new config, or raise ConfigError and keep the old one."""
        old = self.config
        for key, fixed in _FIXED_AT_START.items():
            if fixed(old) != fixed(config):
                raise ConfigError(f"{key} has changed, and that takes a restart")
        check_certificates(config)
        self.store.writer.commit(lambda t: t.audit(Event.RELOADED))
        changed = [
            n
            for n, peer in old.peers.items()
            if (peer, old.tls) != (config.peers.get(n), config.tls)
        ]
        self._stop_peers(changed, time.monotonic() + _GRACE_SECONDS)
        try:
            renamed_peers.take_up(self.store, config)
            self.config, self._next_expiry = config, 0
        finally:  # under the old config, if the new one was refused
            self._start_peers()
        self._dimse.server.reload()
        self.health.refusals.config_changed(old, config)
        log.info("reloaded", ae_titles=config.called_ae_titles)

    def wake(self) -> None:
        """Look for new work now, and not at the next poll."""
        self._signals.work.set()
        self._signals.wake(self.config.destinations)

    def _current(self) -> Config:
        return self.config

    def _notice(self, entries: list[Entry]) -> None:
        metrics.count_events(entries)
        self.health.refusals.notice(entries)

    def _start_peers(self) -> None:
        metrics.start_at_zero(self.config.peers)
        shared = self.store, self._shipping, self._signals, self._dimse.start_commitment
        for name, peer in self.config.peers.items():
            if name not in self._peers:
                self._peers[name] = PeerThreads(name, peer, *shared, self._retired)

    def _stop_peers(self, names: list[str], deadline: float) -> None:
        for name in names:
            self._peers[name].begin_stopping()
        for name in names:
            self._peers.pop(name).finish_stopping(deadline)

    def _expire(self) -> None:
        spans = list(filter(None, self.config.retention.model_dump().values()))
        if time.monotonic() >= self._next_expiry and self.store.claims.take("retention"):
            if deleted := expire(self.store, self.config):
                log.info("expired", objects=deleted)
            self._next_expiry = time.monotonic() + 3600 * min([1, *spans])

    def _follow_renames(self) -> None:
        renamed_peers.follow_renames(self.store, self.config)

    def _stay_announced(self) -> None:
        if not self.store.announce_node():  # again, in case the catalog's server has restarted
            raise ScintraError("another node uses it; replicas need node.objects_url")

    def _log_audit_head(self) -> None:
        """With the head kept outside the catalog, a cut tail shows."""
        if (head := self.store.writer.head) != self._logged_head:
            self._logged_head = head
            log.info("audit head", head=str(head))
