"""What an administrator can do. The commands and the console only read input and show results.

Routing and DIMSE are imported where they are needed, so that the other commands start quickly.
"""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from scintra.config.model import Config, NodeSettings
from scintra.config.values import suggestion
from scintra.errors import CatalogError, ScintraError, UsageError
from scintra.store.catalog import accounts, deliveries, known_peers, repairs
from scintra.store.catalog.accounts import Role, User
from scintra.store.catalog.database import sqlite_file
from scintra.store.catalog.repairs import ChangeCounts
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.states import DeliveryState
from scintra.store.maintenance import purging, unfinished
from scintra.store.maintenance.copying import CopyResult, copy_store
from scintra.store.store import Store
from scintra.system.logs import describe_fault
from scintra.system.progress import ShowProgress

if TYPE_CHECKING:
    from scintra.routing.settling import Keep

_ECHOES_AT_ONCE = 16


class PurgePreview(NamedTuple):
    objects: list[ObjectRow]
    delivered_to: list[str]  # a purge can't erase the copies at these destinations


@dataclass(frozen=True)
class Administrator:
    """Each method checks what it is asked to do. The audit trail records it under `user`."""

    store: Store
    config: Config
    user: str

    def retry(
        self,
        object_ids: Collection[int] = (),
        destination: str | None = None,
        *,
        cancelled: bool = False,
        with_results: bool = True,
    ) -> ChangeCounts:
        """Queue failed work again: all of it, or that of some objects or of one destination."""
        self.config.check_destination(destination)
        return self.store.commit(
            lambda t: repairs.retry(
                t, self.user, destination, object_ids, cancelled, with_results=with_results
            )
        )

    def cancel(
        self,
        object_ids: Collection[int] = (),
        destination: str | None = None,
        *,
        with_results: bool = True,
    ) -> ChangeCounts:
        """Stop waiting or failed work, even for a destination that is no longer in the config."""
        changed = self.store.commit(
            lambda t: repairs.cancel(
                t, self.user, destination, object_ids, with_results=with_results
            )
        )
        if not any(changed):
            self.config.check_destination(destination)
        return changed

    def route(self, object_id: int) -> list[str]:
        """Apply the current rules to a stored object. Returns the names of those that match."""
        from scintra.routing import rerouting

        return rerouting.route_again(self.store, self.config, self.user, object_id)

    def resend(
        self, object_id: int, destination: str | None = None, *, replace: bool = False
    ) -> list[str]:
        """Send a stored object again. Returns the destinations that it is queued for."""
        from scintra.routing import rerouting

        self.config.check_destination(destination)
        return self.store.commit(
            lambda t: rerouting.resend(t, self.config, self.user, object_id, destination, replace)
        )

    def settle(self, object_id: int, keep: "Keep") -> tuple[int, "Keep"]:
        """Settle a conflict. Returns the number of the second object, and what was kept."""
        from scintra.routing import settling

        return self.store.commit(
            lambda t: settling.settle(t, self.config, self.user, object_id, keep)
        )

    def pause(self, destination: str) -> None:
        self.config.check_destination(destination)
        self.store.commit(lambda t: repairs.set_paused(t, self.user, destination, True))

    def resume(self, destination: str, *, moved: bool = False) -> None:
        """With `moved`, the destination's folder is accepted on whichever disk it now is."""
        self.config.check_destination(destination)
        if moved:
            if not (folder := self.config.peers[destination].folder):
                raise UsageError(f"{destination} is not a folder; resume it without --moved")
            self.store.commit(lambda t: known_peers.set_mount_point(t, str(folder), "/"))
        self.store.commit(lambda t: repairs.set_paused(t, self.user, destination, False))

    def preview_purge(self, patient_id: str, study_uid: str) -> PurgePreview:
        with self.store.snapshot() as snapshot:
            rows = purging.objects_to_purge(snapshot, patient_id, study_uid)
            delivered_to = {
                delivery.destination
                for row in rows
                for delivery in deliveries.of_objects(snapshot, [row.id])
                if delivery.state == DeliveryState.DELIVERED
            }
        if not rows:
            raise ScintraError("the node holds no such patient or study")
        return PurgePreview(rows, sorted(delivered_to))

    def purge(self, patient_id: str, study_uid: str) -> int:
        """Erase a patient or a study, with its results. Returns how many objects were erased."""
        return purging.purge(self.store, self.user, patient_id, study_uid)

    def back_up(self, folder: Path, show_progress: ShowProgress) -> CopyResult:
        target = NodeSettings(data_dir=folder, min_free_mb=0)
        is_a_copy = sqlite_file(target).exists() or unfinished.mark_file(folder).exists()
        if folder.is_dir() and any(folder.iterdir()) and not is_a_copy:
            raise UsageError(f"{folder} is not empty; a backup needs a folder of its own")
        return self._copy_store(target, show_progress)

    def move_store(self, target: NodeSettings, show_progress: ShowProgress) -> CopyResult:
        if self.store.node_is_running():
            raise UsageError("stop the node first, or objects that arrive meanwhile are not copied")
        if target.data_dir == self.config.node.data_dir:
            raise UsageError("give the new config a data_dir of its own")
        return self._copy_store(target, show_progress)

    def users(self) -> dict[str, User]:
        return {user.name: user for user in accounts.list_users(self.store)}

    def add_user(self, name: str, role: Role, read_password: Callable[[], str]) -> User:
        """The password is read only after the name has been accepted."""
        user = User(accounts.checked_name(name), role)
        if user.name in self.users():
            raise UsageError(
                f"{user.name} exists already; see `scintra user password` and `remove`"
            )
        accounts.set_user(self.store, self.user, user, read_password())
        return user

    def change_password(self, name: str, read_password: Callable[[], str]) -> None:
        accounts.set_user(self.store, self.user, self._user_named(name), read_password())

    def remove_user(self, name: str) -> User:
        user = self._user_named(name)
        self.store.commit(lambda t: accounts.remove_user(t, self.user, user.name))
        return user

    def _user_named(self, name: str) -> User:
        users = self.users()
        if user := users.get(name.strip().casefold()):
            return user
        raise UsageError(f"no user is named {name!r}; {suggestion(name, users)}")

    def _copy_store(self, settings: NodeSettings, show_progress: ShowProgress) -> CopyResult:
        try:
            with Store(settings, as_node=True, to_fill=True) as target:
                return copy_store(self.store, target, self.user, show_progress)
        except (OSError, CatalogError) as error:
            raise ScintraError(
                f"the copy in {settings.data_dir} is unfinished, and can't be used: "
                f"{describe_fault(error)}. The original is safe; fix the cause and run this again"
            ) from None


def echo(config: Config, name: str) -> str | None:
    """Send a C-ECHO to a peer. Returns why it failed, or None if the peer answered."""
    from scintra.dimse.scu.client import Client

    try:
        Client(config, config.peers[name]).echo()
    except (ScintraError, OSError) as error:
        return str(error)
    return None


def echo_all(config: Config) -> dict[str, str | None]:
    """The result of `echo` for each peer that has a port."""
    names = [name for name, peer in config.peers.items() if peer.port]
    with ThreadPoolExecutor(_ECHOES_AT_ONCE) as threads:
        return dict(zip(names, threads.map(lambda name: echo(config, name), names), strict=True))
