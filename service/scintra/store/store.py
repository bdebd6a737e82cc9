"""The catalog and the object files, opened by a node or by a command beside it."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Self

from sqlalchemy import select

from scintra.config.model import NodeSettings
from scintra.errors import UsageError
from scintra.store.audit_records import Entry, Head
from scintra.store.catalog.connections import ReadConnections
from scintra.store.catalog.database import open_database, sqlite_file
from scintra.store.catalog.faults import as_catalog_errors
from scintra.store.catalog.locks import Locks
from scintra.store.catalog.prepared import compile_all
from scintra.store.catalog.reading import CatalogConnection, Reader, Snapshot
from scintra.store.catalog.schema import objects
from scintra.store.catalog.transaction import Transaction
from scintra.store.catalog.writer import Writer
from scintra.store.files.bucket import BucketFiles
from scintra.store.files.local import ObjectFiles, floor_for
from scintra.store.folder_lock import folder_is_in_use, locked
from scintra.store.maintenance import unfinished
from scintra.system.files import make_folder

_RUNNING = "a running node"


class Store(Reader):
    def __init__(
        self,
        settings: NodeSettings,
        *,
        as_node: bool = False,
        create: bool = False,
        to_fill: bool = False,
    ) -> None:
        """A command may `create` a store. Only a node upgrades one.

        A store that is opened `to_fill` is marked as an unfinished copy.
        """
        self.folder = folder = settings.data_dir
        self.scratch = folder / "converting"
        is_new = not (settings.catalog_url or sqlite_file(settings).exists())
        if is_new and not to_fill and unfinished.mark_file(folder).exists():
            raise unfinished.unfinished_error(folder)
        if is_new and not (as_node or create):
            raise UsageError(f"{folder} has no catalog: no node has run with this config")
        with ExitStack() as opened, as_catalog_errors():
            try:
                make_folder(folder, 0o700)
                _check_nothing_is_left_behind(settings)
                if as_node:
                    self._take_folder(opened)
                if to_fill:
                    unfinished.mark_folder(folder)
                self.files = _open_files(settings)
            except OSError as error:
                raise UsageError(
                    f"the data folder {folder} can't be used: {error.strerror}"
                ) from None
            self._engine = open_database(settings, create=as_node or create, upgrade=as_node)
            opened.callback(self._engine.dispose)
            self._connections = ReadConnections(self._engine)
            opened.callback(self._connections.close)
            with self._connect() as connection:
                if not to_fill and unfinished.is_unfinished(folder, connection):
                    raise unfinished.unfinished_error(folder)
            self.locks = Locks(self._engine)
            opened.callback(self.locks.close)
            if as_node and not self.announce_node():
                raise UsageError("another node uses this catalog; replicas need node.objects_url")
            self._writer = Writer(self._engine)
            opened.callback(self._writer.close)
            if as_node:
                compile_all(self._engine)
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    def commit[R](self, change: Callable[[Transaction], R], *, with_delayed: bool = False) -> R:
        """Make a change, and wait until it is durable. It may be run twice, so must only write.

        At the time limit, it raises OSError if nothing was changed, or else UncertainCommitError.
        `with_delayed` takes longer, but saves the submitted changes a commit of their own.
        """
        return self._writer.commit(change, with_delayed=with_delayed)

    def submit[R](self, change: Callable[[Transaction], R], *, urgent: bool = False) -> Future[R]:
        """As `commit`, without waiting. Unless `urgent`, it is delayed to share a commit."""
        return self._writer.submit(change, urgent=urgent)

    def limit_commits_to(self, seconds: float) -> None:
        """How long `commit` and `close` wait for the catalog. At first there is no limit."""
        self._writer.time_limit_seconds = seconds

    def on_audit(self, listener: Callable[[list[Entry]], None]) -> None:
        """After each commit, the listener is given its audit entries, in the same thread."""
        self._writer.committer.on_audit = listener

    @property
    def audit_head(self) -> Head | None:
        """The last audit record that this process wrote."""
        return self._writer.committer.head

    @property
    def allows_replicas(self) -> bool:
        """Whether nodes on other machines may be using this catalog."""
        return self.locks.are_needed

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        """For several reads that must agree with each other."""
        with self._connect(snapshot=True) as connection:
            yield Snapshot(connection)

    def announce_node(self) -> bool:
        """Nodes can share a catalog only if they also share the objects."""
        return self.locks.take(_RUNNING, shared=isinstance(self.files, BucketFiles))

    def node_is_running(self) -> bool:
        if self.locks.are_needed:
            running = not self.locks.take(_RUNNING)
            self.locks.release(_RUNNING)
            return running
        return folder_is_in_use(self.folder)

    def set_aside_unlisted_files(self) -> int:
        def known_from(key: str) -> set[str]:
            with self._connect() as connection:
                return set(connection.scalars(select(objects.c.file).where(objects.c.file >= key)))

        return self.files.set_aside_unlisted(known_from, self.folder / "unclaimed")

    def _connect(self, *, snapshot: bool = False) -> AbstractContextManager[CatalogConnection]:
        return self._connections.one(snapshot=snapshot)

    def _take_folder(self, opened: ExitStack) -> None:
        if self.folder.stat().st_mode & 0o077:
            self.folder.chmod(0o700)
        opened.enter_context(locked(self.folder))
        shutil.rmtree(self.scratch, ignore_errors=True)
        make_folder(self.scratch)


def time_limit_for(settings: NodeSettings) -> float:
    """Seconds to wait for the catalog or the bucket, so that a sender has its answer in time."""
    return max(settings.timeout_seconds / 3, 2)


def _open_files(settings: NodeSettings) -> ObjectFiles:
    root = settings.data_dir / ("uploading" if settings.objects_url else "objects")
    make_folder(root)
    floor = floor_for(root, settings.min_free_mb)
    if settings.objects_url:
        return BucketFiles(
            root, floor, settings.objects_url, settings.s3_endpoint, time_limit_for(settings)
        )
    return ObjectFiles(root, floor)


def _check_nothing_is_left_behind(settings: NodeSettings) -> None:
    for url, local in (
        (settings.catalog_url, sqlite_file(settings)),
        (settings.objects_url, settings.data_dir / "objects"),
    ):
        if url and local.exists():
            raise UsageError(
                f"{local} would be left behind; give this config another data_dir, "
                "and bring the store over with `scintra move`"
            )
