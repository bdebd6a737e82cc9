"""Check the node's health. The console, the commands and the metrics all show this result."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from scintra.config.model import Config
from scintra.errors import CatalogError
from scintra.store.catalog.backlog import Backlog, Destinations, read_backlog
from scintra.store.catalog.replica_troubles import share_troubles
from scintra.store.catalog.times import timestamp
from scintra.store.files.bucket import BucketFiles
from scintra.store.folder_lock import folder_is_in_use
from scintra.store.health_file import HealthFile
from scintra.store.maintenance.missing_files import MissingFiles
from scintra.store.store import Store
from scintra.system import troubles
from scintra.system.logs import describe_fault
from scintra.system.threads import SharedCall
from scintra.system.troubles import Trouble
from scintra.system.words import counted

CATALOG = "writing to the catalog"
MOST_COUNTED_FOR_A_PAGE = 10_000

_MISSING_FILES = "missing files"
_ANSWER_SECONDS = 4.0  # a load balancer's check gives up at about 5
_MAX_REPORT_AGE_SECONDS = 10
_WRITES_TRUSTED_SECONDS = 1.0  # by a page, after they all worked


@dataclass(frozen=True)
class Health:
    troubles: list[Trouble]  # the vital ones first
    backlog: Backlog | None  # none if the catalog can't be read
    as_of: str
    destinations: Destinations

    @property
    def why_not_ready(self) -> str | None:
        return why_not_ready(self.troubles)


def why_not_ready(found: Iterable[Trouble]) -> str | None:
    return "; ".join(f"{one.subject}: {one.reason}" for one in found if one.vital) or None


def destinations_of(config: Config) -> Destinations:
    return {name: peer.commitment for name, peer in config.destinations.items()}


class HealthChecks:
    """Tries each write that storing an object needs. No call waits long, even if a write hangs."""

    def __init__(
        self,
        store: Store,
        destinations: Callable[[], Destinations],
        node: str,
        *,
        bucket: bool = True,
    ) -> None:
        self._store, self._destinations, self._node = store, destinations, node
        self.troubles_to_share: Callable[[], list[Trouble]] = list
        self.writer_name = node
        writes: dict[str, Callable[[], None]] = {
            "writing to the data folder": store.files.check_writable,
            CATALOG: self._try_catalog,
        }
        if bucket and isinstance(store.files, BucketFiles):
            writes["writing to the object storage"] = store.files.check_bucket
        self._writes = {name: SharedCall(job, _ANSWER_SECONDS) for name, job in writes.items()}
        self._reading = SharedCall(self._read_backlog, _ANSWER_SECONDS)
        for_a_page = partial(self._read_backlog, MOST_COUNTED_FOR_A_PAGE)
        self._reading_for_a_page = SharedCall(for_a_page, _ANSWER_SECONDS, spacing_seconds=0)
        self._writes_trusted_until = 0.0
        self._looking = SharedCall(MissingFiles(store).look, _ANSWER_SECONDS)

    def try_writes(self) -> bool:
        """Report or clear the trouble of each, and return whether all worked."""
        answers = {subject: write.start() for subject, write in self._writes.items()}
        worked = True
        for subject, answer in answers.items():
            try:
                answer()
                troubles.clear(subject)
            except Exception as error:  # noqa: BLE001 - any error means that the write failed
                troubles.report(subject, describe_fault(error), vital=True)
                worked = False
        self._writes_trusted_until = time.monotonic() + _WRITES_TRUSTED_SECONDS if worked else 0
        return worked

    def look_for_missing_files(self) -> None:
        """A write still works after `objects/` was moved away, since the folder is made again."""
        if isinstance(self._store.files, BucketFiles):
            return
        with suppress(OSError, CatalogError):  # the other checks report these
            if missing := self._looking.start()():
                troubles.report(
                    _MISSING_FILES,
                    f"{self._store.files.root} has no file for at least "
                    f"{counted(len(missing), 'object')}, such as object {missing[0]}; "
                    "put the files back, or send the scans again. `scintra verify` lists them all",
                )
            else:
                troubles.clear(_MISSING_FILES)

    def check(self, also: Iterable[Trouble] = ()) -> Health:
        as_of, reading = timestamp(), self._reading.start()
        self.try_writes()
        return self._health(as_of, reading, also)

    def check_for_a_page(self) -> Health:
        """As `check`, but counts stop at a limit, and writes that just worked are not repeated."""
        as_of, reading = timestamp(), self._reading_for_a_page.start()
        if time.monotonic() > self._writes_trusted_until:
            self.try_writes()
        return self._health(as_of, reading, ())

    def _health(
        self, as_of: str, reading: Callable[[], Backlog], also: Iterable[Trouble]
    ) -> Health:
        try:
            backlog = reading()
            stored = backlog.troubles
        except Exception as error:  # noqa: BLE001 - the other results are still valid
            backlog, stored = None, [Trouble("reading the catalog", describe_fault(error), as_of)]
        found = {one.subject: one for one in (*troubles.current(), *also, *stored)}
        in_order = sorted(found.values(), key=lambda one: not one.vital)
        return Health(in_order, backlog, as_of, self._destinations())

    def _try_catalog(self) -> None:
        self._store.commit(partial(share_troubles, self.writer_name, self.troubles_to_share()))

    def _read_backlog(self, most_counted: int | None = None) -> Backlog:
        return read_backlog(self._store, self._destinations(), self._node, most_counted)


def check_from_command(
    store: Store, config: Config, *, bucket: bool, config_fault: str = ""
) -> Health:
    """A command's own checks, together with the troubles that the node's process has reported.

    With a `config_fault`, the config has only its node section.
    """
    node, destinations = "", destinations_of(config)
    reported: list[Trouble] = []
    if folder_is_in_use(store.folder):
        report = HealthFile.read(store.folder)
        node, reported = (report.node, report.troubles) if report else ("", [])
        if config_fault:
            reported = [*reported, Trouble("the config file", config_fault, "")]
            destinations = report.destinations if report else {}
        if not report or time.time() - report.written > _MAX_REPORT_AGE_SECONDS:
            reason = "it is not reporting; it is starting, is frozen, or can't write to its folder"
            reported = [*reported, Trouble("the node's process", reason, "", vital=True)]
    elif not store.node_is_running():
        reported = [Trouble("the node's process", "the node is not running", "", vital=True)]
    store.limit_commits_to(_ANSWER_SECONDS)
    checks = HealthChecks(store, lambda: destinations, node, bucket=bucket)
    checks.writer_name = "a command"
    checks.look_for_missing_files()
    return checks.check(reported)
