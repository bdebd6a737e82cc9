"""The data folder, opened by the node or by a command beside it."""

import fcntl
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from sqlalchemy import select

from scintra.config.model import NodeSettings
from scintra.errors import UsageError
from scintra.store.database import open_database
from scintra.store.files import ObjectFiles
from scintra.store.schema import objects
from scintra.store.writer import Writer
from scintra.system.files import make_folder

_CATALOG = "catalog.sqlite"
_LOCK = "node.lock"


class Store:
    def __init__(self, settings: NodeSettings, *, as_node: bool = False) -> None:
        self.folder = folder = settings.data_dir
        self.scratch = folder / "converting"
        with ExitStack() as opened:
            try:
                if as_node:
                    self._take_folder(opened)
                elif not catalog_exists(folder):
                    raise UsageError(f"{folder} has no catalog: no node has run with this config")
                self.files = ObjectFiles.at(folder / "objects", settings.min_free_mb)
            except OSError as error:
                raise UsageError(
                    f"the data folder {folder} can't be used: {error.strerror}"
                ) from None
            self.engine = open_database(folder / _CATALOG, migrate=as_node)
            opened.callback(self.engine.dispose)
            self.writer = Writer(self.engine)
            opened.callback(self.writer.close)
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    def set_aside_strays(self) -> int:
        def known_from(key: str) -> set[str]:
            with self.engine.connect() as connection:
                return set(connection.scalars(select(objects.c.file).where(objects.c.file >= key)))

        return self.files.set_aside_strays(known_from, self.folder / "unclaimed")

    def _take_folder(self, opened: ExitStack) -> None:
        """The kernel drops these locks when the node dies, so there is never a stale one."""
        make_folder(self.folder, 0o700)
        if self.folder.stat().st_mode & 0o077:
            self.folder.chmod(0o700)
        if not _lock(
            opened.enter_context((self.folder / _LOCK).open("wb")).fileno(), fcntl.LOCK_EX
        ):
            raise UsageError(f"another Scintra node is using the data folder {self.folder}")
        # `status` probes a second lock, so that it can never make a starting node give up.
        shown = opened.enter_context((self.folder / f"{_LOCK}.shown").open("wb"))
        fcntl.flock(shown, fcntl.LOCK_EX)
        shutil.rmtree(self.scratch, ignore_errors=True)
        make_folder(self.scratch)


def _lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def catalog_exists(folder: Path) -> bool:
    return (folder / _CATALOG).exists()


def node_is_running(settings: NodeSettings) -> bool:
    with suppress(FileNotFoundError), (settings.data_dir / f"{_LOCK}.shown").open("rb") as file:
        return not _lock(file.fileno(), fcntl.LOCK_SH)
    return False
