"""An administrator decides between objects that conflict. No file is deleted."""

from collections.abc import Collection
from typing import Literal

from sqlalchemy import Connection

from scintra.config.model import Config
from scintra.errors import UsageError
from scintra.routing.conflicts import SET_ASIDE, audit_for_each_patient
from scintra.routing.inheritance import went_to
from scintra.routing.plan import read_plan, still_allowed
from scintra.routing.queueing import queue_plan
from scintra.store.catalog import deliveries, expired, object_rows, versions
from scintra.store.catalog.audit_rows import Event
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.schema import ObjectState, Relation
from scintra.store.catalog.writer import Transaction

Keep = Literal["first", "second", "both"]

_SETTLED_OR_OPEN = (Relation.CONFLICT, Relation.SET_ASIDE, Relation.KEPT)


def settle(
    transaction: Transaction, config: Config, user: str, object_id: int, keep: Keep
) -> tuple[int, Keep]:
    """Decide, or change an earlier decision. Gives the second object, and what was kept."""
    connection = transaction.connection
    second = _second_of(connection, object_rows.named_object(connection, object_id))
    # If what took its place has been deleted, this is the first, and there is no second.
    is_left_over = second.relation == Relation.SET_ASIDE and second.replaced_by
    if is_left_over and keep == "first":
        keep = "second"
    others = _other_versions(connection, second)
    active = [row for row in others if versions.is_active(row)]
    displaced = [row for row in others if _displaced_by(connection, row) == second.id]
    if keep == "second" and any(row.source_id for row in active):
        raise UsageError("the first is a result, which nothing may replace; keep first or both")
    second_to_keep = [] if versions.is_active(second) else [second]
    second_to_drop = [] if second.relation == Relation.SET_ASIDE else [second]
    kept, dropped = {
        "first": (displaced, second_to_drop),
        "second": (second_to_keep, active),
        "both": (displaced + second_to_keep, []),
    }[keep]
    is_the_only_one = second.relation == Relation.KEPT and not (active or displaced)
    if is_the_only_one or not (kept or dropped):
        raise UsageError(f"object {object_id} is not in conflict: it has been settled that way")
    winner = second if keep == "second" else next(iter(displaced + active), None)
    # The winner goes to each destination that may hold another object under its UID.
    losers = dropped + [second] * bool(is_left_over)
    if keep == "second" and (gone := expired.last_version(connection, second.sop_uid)):
        losers.append(gone)
    elsewhere = still_allowed(config, [went_to(connection, losers)])
    for row in dropped:
        _set_aside(transaction, row, replaced_by=second.id if keep == "second" else None)
    for row in kept:
        _keep(transaction, row, others)
    versions.show_one(transaction, second.sop_uid)
    if winner and elsewhere:
        names = list(elsewhere[0].send_original_to)
        names = read_plan(winner.plan).not_back(names) if winner is second else names
        deliveries.queue(transaction, winner.id, winner.sop_uid, names, wanted_by=None, again=True)
    concerned = active + displaced
    audit_for_each_patient(transaction, Event.SETTLED, second, concerned, keep=keep, user=user)
    return second.id, keep


def _second_of(connection: Connection, row: ObjectRow) -> ObjectRow:
    """The later of the two, whichever is named, and after any corrections."""
    if row.relation not in _SETTLED_OR_OPEN:
        raise UsageError(f"object {row.id} is not in conflict")
    if later := _displaced_by(connection, row):
        return object_rows.named_object(connection, later)
    current = versions.current_version(connection, row)
    rivals = [
        (other.id, standing)
        for other in _other_versions(connection, row)
        if (standing := versions.current_version(connection, other)).id != current.id
    ]
    if row.relation != Relation.KEPT or not rivals or rivals[0][0] < row.id:
        return current
    seconds = {standing.id: standing for _, standing in rivals}  # it is the first, kept again
    if len(seconds) > 1:
        numbers = ", ".join(map(str, seconds))
        raise UsageError(f"object {row.id} came first; name the later one, of objects {numbers}")
    return seconds.popitem()[1]


def _other_versions(connection: Connection, row: ObjectRow) -> list[ObjectRow]:
    with_uid = versions.with_uid(connection, row.sop_uid)
    return [other for other in with_uid if other.id != row.id and versions.is_version(other)]


def _displaced_by(connection: Connection, row: ObjectRow) -> int | None:
    was_displaced = row.relation == Relation.SET_ASIDE and row.replaced_by
    later = object_rows.get_object(connection, row.replaced_by) if was_displaced else None
    return int(versions.current_version(connection, later).id) if later else None


def _set_aside(transaction: Transaction, version: ObjectRow, replaced_by: int | None) -> None:
    for row in versions.standing_for(transaction.connection, version):
        if row.id != version.id and row.fate != ObjectState.DONE:
            object_rows.change_object(transaction, row.id, fate=ObjectState.DONE, reason=None)
    versions.retire(transaction, version, f"object {version.id} was set aside")
    state = {"fate": ObjectState.REFUSED, "reason": SET_ASIDE, "relation": Relation.SET_ASIDE}
    object_rows.change_object(transaction, version.id, **state, replaced_by=replaced_by)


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
    for row in versions.standing_for(transaction.connection, version):
        queue_plan(transaction, row.id)
