"""What settling a conflict, or sending an object again, would replace at each destination.

A destination keeps one object for each SOP Instance UID: the one that it was sent last.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple, get_args

from scintra.config.model import Config
from scintra.errors import UsageError
from scintra.routing import settling
from scintra.routing.settling import Conflict, Keep
from scintra.store.catalog import history, versions
from scintra.store.catalog.reading import Reader
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.states import DeliveryState

_AFTER_ANY_TIME = "9999"


class Replacement(NamedTuple):
    new: ObjectRow
    old: ObjectRow
    destination: str


class ConflictPreview(NamedTuple):
    conflict: Conflict
    choices: dict[Keep, list[Replacement]]  # only the choices that can still be made


class SameUid:
    """The objects, stored or expired, that share one SOP Instance UID, with their deliveries."""

    def __init__(self, reader: Reader, row: ObjectRow) -> None:
        self.others = history.with_same_uid(reader, row)
        rows = sorted([row, *self.others], key=lambda other: other.id)
        self._versions = {other.id: other for other in rows if versions.is_version(other)}
        self._deliveries = history.deliveries_of(reader, self._versions)

    def replaced_by_sending(self, row: ObjectRow, destinations: Iterable[str]) -> list[Replacement]:
        """For each destination, the other object that it was sent last, if there is one."""
        if row.id not in self._versions:
            return []
        last_sent = {name: self._last_sent_to(name, row) for name in destinations}
        return [
            Replacement(row, self._versions[last], name)
            for name, last in last_sent.items()
            if last != row.id
        ]

    def preview_conflicts(self, reader: Reader, config: Config) -> list[ConflictPreview]:
        """Each conflict among these objects that is open, or whose decision can be changed."""
        conflicts: dict[int, Conflict] = {}
        for row in self._versions.values():
            if row.relation in settling.SETTLED_OR_OPEN and not row.expired:
                with suppress(UsageError):  # the first of several; the later ones are found instead
                    conflict = settling.read_conflict(reader, row)
                    conflicts[conflict.second.id] = conflict
        previews = (
            self.preview(reader, config, conflict)
            for conflict in conflicts.values()
            if not conflict.only_first_is_left
        )
        return [preview for preview in previews if preview.choices]

    def preview(self, reader: Reader, config: Config, conflict: Conflict) -> ConflictPreview:
        choices: dict[Keep, list[Replacement]] = {}
        for keep in get_args(Keep):
            if keep == conflict.kept or (keep == "both" and not conflict.firsts):
                continue
            with suppress(UsageError):  # settling would refuse this choice
                decision = settling.decide(reader, config, conflict, keep)
                found = (
                    replacement
                    for row, names in settling.objects_sent_by(reader, decision)
                    for replacement in self.replaced_by_sending(row, names)
                )
                choices[keep] = list({(r.new.id, r.destination): r for r in found}.values())
        return ConflictPreview(conflict, choices)

    def _last_sent_to(self, destination: str, row: ObjectRow) -> int:
        """The id of the object that the destination has or is about to get; by default, `row`'s."""
        sent = [
            (_AFTER_ANY_TIME if d.state == DeliveryState.WAITING else d.last_attempt, d.object_id)
            for d in self._deliveries
            if d.destination == destination
            if d.object_id != row.id or d.state == DeliveryState.DELIVERED
        ]
        return max(((when, number) for when, number in sent if when), default=("", row.id))[1]


def replaced_by_delivery(reader: Reader, object_id: int, destination: str) -> list[Replacement]:
    row = history.known_object(reader, object_id)
    return SameUid(reader, row).replaced_by_sending(row, [destination]) if row else []
