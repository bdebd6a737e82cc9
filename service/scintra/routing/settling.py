"""An administrator decides between objects that conflict. No file is deleted.

`decide` only reads, and `settle` carries out what it returns. So the console can show a decision's
effects before anyone makes it.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from scintra.config.model import Config
from scintra.errors import UsageError
from scintra.routing.conflicts import SET_ASIDE, audit_for_each_patient
from scintra.routing.inheritance import action_to_same_destinations
from scintra.routing.plan import read_plan, still_allowed
from scintra.routing.queueing import queue_plan
from scintra.store.audit_records import Event
from scintra.store.catalog import deliveries, expired, object_rows, versions
from scintra.store.catalog.reading import Reader
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.states import ObjectState, Relation
from scintra.store.catalog.transaction import Transaction

Keep = Literal["first", "second", "both"]

SETTLED_OR_OPEN = (Relation.CONFLICT, Relation.SET_ASIDE, Relation.KEPT)


@dataclass(frozen=True)
class Conflict:
    """The object that came second with a SOP Instance UID, and the other stored versions."""

    named_id: int  # the object by which it was found, and by which it can be settled
    second: ObjectRow
    others: list[ObjectRow]
    displaced: list[ObjectRow]  # the others that were set aside in favour of the second

    @property
    def active(self) -> list[ObjectRow]:
        return [row for row in self.others if versions.is_active(row)]

    @property
    def firsts(self) -> list[ObjectRow]:
        """Usually one object; none if it has been deleted."""
        return self.displaced + self.active

    @property
    def only_first_is_left(self) -> bool:
        """If what replaced the first has been deleted, `second` is in fact the first."""
        return self.second.relation == Relation.SET_ASIDE and bool(self.second.replaced_by)

    @property
    def kept(self) -> Keep | None:
        """None until it is settled."""
        if self.second.relation == Relation.CONFLICT:
            return None
        if self.second.relation == Relation.SET_ASIDE:
            return "first"
        return "both" if self.active and not self.displaced else "second"


@dataclass(frozen=True)
class Decision:
    keep: Keep
    to_keep: list[ObjectRow]
    to_set_aside: list[ObjectRow]
    # The winner is sent again to each destination that may hold another object under its UID.
    replacing: list[tuple[ObjectRow, list[str]]]


def settle(
    transaction: Transaction, config: Config, user: str, object_id: int, keep: Keep
) -> tuple[int, Keep]:
    """Decide, or change an earlier decision. Returns the second object, and what was kept."""
    conflict = read_conflict(transaction, object_rows.require_object(transaction, object_id))
    decision = decide(transaction, config, conflict, keep)
    second, keep = conflict.second, decision.keep
    for row in decision.to_set_aside:
        _set_aside(transaction, row, replaced_by=second.id if keep == "second" else None)
    for row in decision.to_keep:
        _keep(transaction, row, conflict.others)
    versions.keep_one_visible(transaction, second.sop_uid)
    for row, names in decision.replacing:
        deliveries.queue(transaction, row.id, row.sop_uid, names, wanted_by=None, again=True)
    concerned = conflict.active + conflict.displaced
    audit_for_each_patient(transaction, Event.SETTLED, second, concerned, keep=keep, user=user)
    return second.id, keep


def read_conflict(reader: Reader, row: ObjectRow) -> Conflict:
    """The conflict, open or settled, in which this object is the first or the second."""
    second = _second_of(reader, row)
    others = _other_versions(reader, second)
    displaced = [other for other in others if _displaced_by(reader, other) == second.id]
    return Conflict(row.id, second, others, displaced)


def decide(reader: Reader, config: Config, conflict: Conflict, keep: Keep) -> Decision:
    """What this choice would change. Raises UsageError if it is not allowed or changes nothing."""
    second = conflict.second
    if conflict.only_first_is_left and keep == "first":
        keep = "second"
    if keep == "second" and any(row.source_id for row in conflict.active):
        raise UsageError("the first is a result, which nothing may replace; keep first or both")
    second_to_keep = [] if versions.is_active(second) else [second]
    second_to_set_aside = [] if second.relation == Relation.SET_ASIDE else [second]
    to_keep, to_set_aside = {
        "first": (conflict.displaced, second_to_set_aside),
        "second": (second_to_keep, conflict.active),
        "both": (conflict.displaced + second_to_keep, []),
    }[keep]
    is_the_only_one = second.relation == Relation.KEPT and not conflict.firsts
    if is_the_only_one or not (to_keep or to_set_aside):
        raise UsageError(
            f"object {conflict.named_id} is not in conflict: it has been settled that way"
        )

    losers = [*to_set_aside, second] if conflict.only_first_is_left else [*to_set_aside]
    if keep == "second" and (gone := expired.last_version(reader, second.sop_uid)):
        losers.append(gone)
    allowed = still_allowed(config, [action_to_same_destinations(reader, losers)])
    names = [name for action in allowed for name in action.send_original_to]
    if keep == "second":
        replacing = [(second, read_plan(second.plan).without_senders(names))]
    else:
        replacing = [(first, names) for first in conflict.firsts[:1]]
    return Decision(keep, to_keep, to_set_aside, replacing)


def objects_sent_by(reader: Reader, decision: Decision) -> list[tuple[ObjectRow, list[str]]]:
    """Each object that the decision queues for delivery, with its destinations."""
    by_their_plans = [(row, _not_yet_sent_to(reader, row)) for row in decision.to_keep]
    return by_their_plans + decision.replacing


def _not_yet_sent_to(reader: Reader, version: ObjectRow) -> list[str]:
    """The destinations to which `_keep` adds a delivery, for the version or for its repeats."""
    existing = deliveries.of_objects(reader, [version.id])
    has_one = {d.destination for d in existing if not deliveries.is_withdrawn(d)}
    plans = (read_plan(row.plan) for row in versions.with_repeats(reader, version))
    return [name for plan in plans for name in plan.originals_to if name not in has_one]


def _second_of(reader: Reader, row: ObjectRow) -> ObjectRow:
    """The later of the two objects in a conflict, after any corrections."""
    if row.relation not in SETTLED_OR_OPEN:
        for other in _other_versions(reader, row):
            if other.id > row.id and other.relation in SETTLED_OR_OPEN:
                raise UsageError(
                    f"object {row.id} came first; name the later one: object {other.id}"
                )
        raise UsageError(f"object {row.id} is not in conflict")
    if later := _displaced_by(reader, row):
        return object_rows.require_object(reader, later)
    current = versions.current_version(reader, row)
    rivals = [
        (other.id, corrected)
        for other in _other_versions(reader, row)
        if (corrected := versions.current_version(reader, other)).id != current.id
    ]
    if row.relation != Relation.KEPT or not rivals or rivals[0][0] < row.id:
        return current
    # The named object is the first: it was set aside, and later kept.
    seconds = {corrected.id: corrected for _, corrected in rivals}
    if len(seconds) > 1:
        numbers = ", ".join(map(str, seconds))
        raise UsageError(f"object {row.id} came first; name the later one, of objects {numbers}")
    return seconds.popitem()[1]


def _other_versions(reader: Reader, row: ObjectRow) -> list[ObjectRow]:
    with_uid = versions.with_uid(reader, row.sop_uid)
    return [other for other in with_uid if other.id != row.id and versions.is_version(other)]


def _displaced_by(reader: Reader, row: ObjectRow) -> int | None:
    """The object in whose favour this one was set aside, after any corrections."""
    if row.relation != Relation.SET_ASIDE or not row.replaced_by:
        return None
    later = object_rows.get_object(reader, row.replaced_by)
    return versions.current_version(reader, later).id if later else None


def _set_aside(transaction: Transaction, version: ObjectRow, replaced_by: int | None) -> None:
    for row in versions.with_repeats(transaction, version):
        if row.id != version.id and row.state != ObjectState.DONE:
            object_rows.change_object(transaction, row.id, state=ObjectState.DONE, reason=None)
    versions.retire(transaction, version, f"object {version.id} was set aside")
    object_rows.change_object(
        transaction,
        version.id,
        state=ObjectState.REFUSED,
        reason=SET_ASIDE,
        relation=Relation.SET_ASIDE,
        replaced_by=replaced_by,
    )


def _keep(transaction: Transaction, version: ObjectRow, others: Collection[ObjectRow]) -> None:
    shares_a_study = any(
        other.id < version.id
        and other.study_uid == version.study_uid
        and (other.patient_id, other.name_key) != (version.patient_id, version.name_key)
        for other in others
    )
    object_rows.change_object(
        transaction,
        version.id,
        relation=Relation.KEPT,
        replaced_by=None,
        uids_by_patient=version.uids_by_patient or shares_a_study,
    )
    for row in versions.with_repeats(transaction, version):
        queue_plan(transaction, row.id)
