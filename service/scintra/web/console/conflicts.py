"""What settling a conflict, or sending an object again, would replace at each destination."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from scintra.routing.plan import read_plan
from scintra.store.catalog import stories, versions
from scintra.store.catalog.rows import DeliveryRow, ObjectRow
from scintra.store.catalog.schema import DeliveryState, Relation

_AFTER_ANY_TIME = "9999"


class Replacement(NamedTuple):
    new: ObjectRow
    old: ObjectRow
    destination: str


class Conflict(NamedTuple):
    """An object that came second with a SOP Instance UID, and those that it competes with."""

    second: ObjectRow
    firsts: list[ObjectRow]  # usually one; none if it has been deleted
    kept: str | None  # "first", "second" or "both", once it is settled
    choices: dict[str, list[Replacement]]


class SameUid:
    """The objects that share one SOP Instance UID, with their deliveries."""

    def __init__(self, connection: Connection, row: ObjectRow) -> None:
        self.others = stories.with_same_uid(connection, row)
        rows = sorted([row, *self.others], key=lambda other: other.id)
        self._versions = {other.id: other for other in rows if versions.is_version(other)}
        self._deliveries = stories.deliveries_of(connection, self._versions)

    def conflicts(self) -> list[Conflict]:
        found = (self.conflict_of(row) for row in self._versions.values())
        return [conflict for conflict in found if conflict]

    def conflict_of(self, row: ObjectRow) -> Conflict | None:
        """The conflict, open or settled, in which this object came second."""
        if not self._came_second(row) or (second := self._latest(row)).expired:
            return None
        stored = [o for o in self._versions.values() if o.id != second.id and not o.expired]
        displaced = [other for other in stored if self._was_displaced(other, by=second)]
        firsts = displaced + [other for other in stored if versions.is_active(other)]
        kept = None
        if second.relation == Relation.SET_ASIDE:
            kept = "first"
        elif second.relation != Relation.CONFLICT:
            kept = "second" if displaced or not firsts else "both"
        choices = self._choices(second, firsts)
        if not firsts and kept == "second":  # there is nothing else to keep
            choices = {}
        return Conflict(second, firsts, kept, {k: v for k, v in choices.items() if k != kept})

    def replaced_by_sending(self, row: ObjectRow, destinations: Iterable[str]) -> list[Replacement]:
        """For each destination, the other object that it was sent last, if there is one."""
        found = []
        for name in dict.fromkeys(destinations) if row.id in self._versions else ():
            sent = [
                (
                    _AFTER_ANY_TIME if d.state == DeliveryState.WAITING else d.last_attempt,
                    d.object_id,
                )
                for d in self._deliveries
                if d.destination == name
                if d.object_id != row.id or d.state == DeliveryState.DELIVERED
            ]
            _, last = max(((when, number) for when, number in sent if when), default=("", row.id))
            if last != row.id:
                found.append(Replacement(row, self._versions[last], name))
        return found

    def _choices(
        self, second: ObjectRow, firsts: Sequence[ObjectRow]
    ) -> dict[str, list[Replacement]]:
        """What is kept goes wherever what is set aside went, as `settling.settle` has it."""
        plan, its_own = read_plan(second.plan), self._went_to([second])
        new = [name for name in plan.originals_to if name not in its_own]
        choices = {"first": self.replaced_by_sending(firsts[0], its_own) if firsts else []}
        if not any(first.source_id for first in firsts):  # nothing may replace a result
            theirs = plan.not_back(self._went_to([f for f in firsts if versions.is_active(f)]))
            choices["second"] = self.replaced_by_sending(second, new + theirs)
        if firsts:
            choices["both"] = self.replaced_by_sending(second, new)
        return choices

    def _went_to(self, rows: Collection[ObjectRow]) -> list[str]:
        ids = {row.id for row in rows}
        found = (d for d in self._deliveries if d.object_id in ids)
        return [d.destination for d in found if d.state != DeliveryState.CANCELLED]

    def _came_second(self, row: ObjectRow) -> bool:
        """Settling marks the first as set aside or kept too, so the relation alone can't tell."""
        if row.relation == Relation.CONFLICT:
            return True
        if row.relation not in (Relation.SET_ASIDE, Relation.KEPT):
            return False
        if row.relation == Relation.SET_ASIDE and row.replaced_by:
            return False
        if twin := self._versions.get(row.duplicate_of):
            return bool(twin.replaced_by != row.id or twin.relation == Relation.SET_ASIDE)
        return bool(row.relation == Relation.SET_ASIDE)

    def _was_displaced(self, row: ObjectRow, by: ObjectRow) -> bool:
        later = self._versions.get(row.replaced_by)
        return bool(
            row.relation == Relation.SET_ASIDE and later and self._latest(later).id == by.id
        )

    def _latest(self, row: ObjectRow) -> ObjectRow:
        """After any corrections."""
        while row.relation != Relation.SET_ASIDE and row.replaced_by in self._versions:
            row = self._versions[row.replaced_by]
        return row


def replaced_by_delivery(connection: Connection, delivery: DeliveryRow) -> list[Replacement]:
    if not (row := stories.known_object(connection, delivery.object_id)):
        return []
    return SameUid(connection, row).replaced_by_sending(row, [delivery.destination])
