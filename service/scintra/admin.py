"""What an administrator can do. The commands and the console only read input and show results.

Routing and DIMSE are imported where they are needed, so that the other commands start quickly.
"""

import secrets
import tempfile
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from scintra.config.model import Config, NodeSettings
from scintra.config.values import path_fault, suggestion
from scintra.errors import CatalogError, ScintraError, UsageError
from scintra.store.audit_records import Entry, Event
from scintra.store.catalog import (
    accounts,
    known_peers,
    object_rows,
    recent_records,
    repairs,
)
from scintra.store.catalog.accounts import Role, User
from scintra.store.catalog.audit_rows import read_head
from scintra.store.catalog.database import sqlite_file
from scintra.store.catalog.repairs import ChangeCounts
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.selection import Filter
from scintra.store.catalog.transaction import Transaction
from scintra.store.maintenance import purging, unfinished
from scintra.store.maintenance.copying import CopyResult, copy_store
from scintra.store.store import Store
from scintra.system.logs import describe_fault
from scintra.system.mounts import looks_unmounted
from scintra.system.progress import ShowProgress

if TYPE_CHECKING:
    from scintra.routing.bulk import Consent, Outcome, Preview, Request
    from scintra.routing.settling import Keep


_SKIPS_AUDITED = 10
_ECHOES_AT_ONCE = 16


class AlreadyConfirmedError(UsageError):
    """A preview was confirmed for a second time."""


class PurgePreview(NamedTuple):
    objects: list[ObjectRow]
    delivered_to: list[str]  # a purge can't erase the copies at these destinations


@dataclass(frozen=True)
class Administrator:
    """Each method checks what it is asked to do. The audit trail records it under `user`."""

    store: Store
    config: Config
    user: str
    address: str = ""  # where the user is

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
        if not object_ids:
            return self._act_on_all("retry", destination, "failed", *["cancelled"] * cancelled)
        return self._commit(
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
        if destination and not object_ids:
            changed = self._act_on_all("cancel", destination)
        else:
            changed = self._commit(
                lambda t: repairs.cancel(
                    t, self.user, destination, object_ids, with_results=with_results
                )
            )
        if not any(changed):
            self.config.check_destination(destination)
        return changed

    def dismiss(self, object_id: int) -> None:
        """Take a refused or unrouted object off the list of problems."""
        self._commit(
            lambda t: repairs.dismiss_object(t, self.user, object_rows.require_object(t, object_id))
        )

    def preview(self, request: Request, most: int | None = None) -> tuple[Preview, str]:
        """What an action on many would do, and the ticket with which it can be confirmed once."""
        from scintra.routing import bulk

        with self.store.snapshot() as snapshot:
            ticket = f"{read_head(snapshot).number}-{secrets.token_hex(8)}"
            preview = bulk.preview(snapshot, self.config, request, most)
        if not any(preview.counts):
            self.config.check_destination(request.wanted.destination or None)
        return preview, ticket

    def confirm(self, request: Request, consent: Consent, ticket: str) -> tuple[Outcome, int]:
        """Do what a preview showed. Returns the outcome, and the number of its audit record."""
        from scintra.routing import bulk

        head = ticket.partition("-")[0]
        if not (head.isdecimal() and len(head) < 19):
            raise UsageError("this confirmation is incomplete, so nothing was changed; start again")
        about = {"action": request.verb.value, "user": self.user}

        def start(transaction: Transaction) -> None:
            records = recent_records.newest_of(transaction, Event.BULK_STARTED, after=int(head))
            if any(record.details["ticket"] == ticket for record in records):
                raise AlreadyConfirmedError("this was confirmed before, so it was not done again")
            counts = {"objects": len(consent.objects), "deliveries": len(consent.deliveries)}
            transaction.audit(Event.BULK_STARTED, **counts, ticket=ticket, **about)

        def finish(transaction: Transaction) -> int:
            skips = {"skipped": len(outcome.skipped), "reasons": outcome.skipped[:_SKIPS_AUDITED]}
            transaction.audit(Event.BULK_FINISHED, **outcome.counts._asdict(), **skips, **about)
            return read_head(transaction).number + len(transaction.entries)

        self._commit(start)
        outcome = bulk.carry_out(self.store, self._commit, self.config, self.user, request, consent)
        return outcome, self._commit(finish)

    def route(self, object_id: int) -> list[str]:
        """Apply the current rules to a stored object. Returns the names of those that match."""
        from scintra.routing import rerouting

        return self._commit(
            rerouting.prepare_routing(self.store, self.config, self.user, object_id)
        )

    def resend(
        self, object_id: int, destination: str | None = None, *, replace: bool = False
    ) -> list[str]:
        """Send a stored object again. Returns the destinations that it is queued for."""
        from scintra.routing import rerouting

        self.config.check_destination(destination)
        return self._commit(
            lambda t: rerouting.resend(t, self.config, self.user, object_id, destination, replace)
        )

    def settle(self, object_id: int, keep: Keep) -> tuple[int, Keep]:
        """Settle a conflict. Returns the number of the second object, and what was kept."""
        from scintra.routing import settling

        return self._commit(lambda t: settling.settle(t, self.config, self.user, object_id, keep))

    def pause(self, destination: str) -> None:
        self.config.check_destination(destination)
        self._commit(lambda t: repairs.set_paused(t, self.user, destination, True))

    def resume(self, destination: str, *, moved: bool = False) -> None:
        """With `moved`, the destination's folder is accepted on whichever disk it now is."""
        self.config.check_destination(destination)
        if moved:
            if not (folder := self.config.peers[destination].folder):
                raise UsageError(f"{destination} is not a folder; resume it without --moved")
            self._commit(lambda t: known_peers.set_mount_point(t, str(folder), "/"))
        self._commit(lambda t: repairs.set_paused(t, self.user, destination, False))

    def preview_purge(self, patient_id: str, study_uid: str) -> PurgePreview:
        with self.store.snapshot() as snapshot:
            rows = purging.objects_to_purge(snapshot, patient_id, study_uid)
            delivered_to = purging.destinations_with_copies(snapshot, rows)
        if not rows:
            raise ScintraError("the node holds no such patient or study")
        return PurgePreview(rows, sorted(delivered_to))

    def purge(self, patient_id: str, study_uid: str) -> int:
        """Erase a patient or a study, with its results. Returns how many objects were erased."""
        return purging.purge(self.store, self.user, patient_id, study_uid, **self._where)

    def back_up(self, folder: Path, show_progress: ShowProgress) -> CopyResult:
        if fault := path_fault(folder):
            raise UsageError(f"{folder}: {fault}")
        if folder.resolve().is_relative_to(self.store.folder.resolve()):
            raise UsageError(
                f"{folder} is in the data folder, so it would be lost with it; choose another place"
            )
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
        self._commit(accounts.setting_user(self.user, user, read_password()))
        return user

    def change_password(self, name: str, read_password: Callable[[], str]) -> None:
        self._commit(accounts.setting_user(self.user, self._user_named(name), read_password()))

    def remove_user(self, name: str) -> User:
        user = self._user_named(name)
        self._commit(lambda t: accounts.remove_user(t, self.user, user.name))
        return user

    @property
    def _where(self) -> dict[str, str]:
        return {"address": self.address} if self.address else {}

    def _act_on_all(self, verb: str, destination: str | None, *states: str) -> ChangeCounts:
        from scintra.routing.bulk import Request, Verb

        request = Request(Verb(verb), Filter(destination=destination or ""), states)
        preview, ticket = self.preview(request)
        if not any(preview.counts):
            return preview.counts
        return self.confirm(request, preview.consent, ticket)[0].counts

    def _commit[R](self, change: Callable[[Transaction], R]) -> R:
        """Each audit record that names the user also gets the user's address."""

        def with_address(transaction: Transaction) -> R:
            entries, first = transaction.entries, len(transaction.entries)
            result = change(transaction)
            for at, entry in enumerate(entries[first:], first):
                if "user" in entry.details:
                    details = {**entry.details, **self._where}
                    entries[at] = Entry(entry.event, entry.subject, entry.peer, details)
            return result

        return self.store.commit(with_address)

    def _user_named(self, name: str) -> User:
        users = self.users()
        if user := users.get(name.strip().casefold()):
            return user
        raise UsageError(f"no user is named {name!r}; {suggestion(name, users)}")

    def _copy_store(self, settings: NodeSettings, show_progress: ShowProgress) -> CopyResult:
        try:
            with Store(settings, as_node=True, to_fill=True) as target:
                return copy_store(self.store, target, self.user, show_progress, **self._where)
        except (OSError, CatalogError) as error:
            raise ScintraError(
                f"the copy in {settings.data_dir} is unfinished, and can't be used: "
                f"{describe_fault(error)}. The original is safe; fix the cause and run this again"
            ) from None


def echo(config: Config, name: str) -> str | None:
    """Test a peer, by C-ECHO or DICOMweb. Returns why that failed, or None if it answered."""
    peer = config.peers[name]
    try:
        if peer.url:
            from scintra.web_client import echo as web

            web.echo(config, peer)
        else:
            from scintra.dimse.scu.client import Client

            Client(config, peer).echo()
    except (ScintraError, OSError) as error:
        return str(error)
    return None


def folder_fault(folder: Path) -> str | None:
    """Why this user could not deliver to a folder. Only the node makes the folder."""
    try:
        if looks_unmounted(folder):
            return f"{folder} is not there; mount its share, or make the folder"
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        return f"can't write to {folder}: {error.strerror}"
    return None


def echo_all(config: Config) -> dict[str, str | None]:
    """The result of `echo` for each peer that has a port or a url."""
    names = [name for name, peer in config.peers.items() if peer.is_called]
    with ThreadPoolExecutor(_ECHOES_AT_ONCE) as threads:
        return dict(zip(names, threads.map(lambda name: echo(config, name), names), strict=True))
