"""An administrator decides between objects that conflict. No file is deleted."""

from collections.abc import Collection
from typing import Literal

from scintra.config.model import Config
from scintra.errors import UsageError
from scintra.node.findings import SET_ASIDE
from scintra.node.plan import read_plan, still_allowed
from scintra.node.same_uid import audit_for_each_patient, queue_plan, went_to
from scintra.store import catalog, deliveries, versions
from scintra.store.audit import Event
from scintra.store.catalog import ObjectRow
from scintra.store.schema import Fate, Relation
from scintra.store.writer import Transaction

Keep = Literal["first", "second", "both"]

_SETTLED_OR_OPEN = (Relation.CONFLICT, Relation.SET_ASIDE, Relation.KEPT)


def settle(transaction: Transaction, config: Config, user: str, object_id: int, keep: Keep) -> int:
    """Decide, or change an earlier decision. Gives the number of the second object."""
    second = _second_of(transaction, object_id)
    with_uid = versions.with_uid(transaction.connection, second.sop_uid)
    others = [row for row in with_uid if row.id != second.id and versions.is_version(row)]
    active = [row for row in others if versions.is_active(row)]
    displaced = [row for row in others if _displaced_by(transaction, row) == second.id]
    if keep == "second" and any(row.source_id for row in active):
        raise UsageError("the first is a result, which nothing may replace; keep first or both")
    kept = [] if keep == "second" else displaced
    kept += [second] if keep != "first" and not versions.is_active(second) else []
    dropped = active if keep == "second" else []
    dropped += [second] if keep == "first" and second.relation != Relation.SET_ASIDE else []
    if not (kept or dropped) or not (active or displaced or second.relation != Relation.KEPT):
        raise UsageError(f"object {object_id} is not in conflict: it has been settled that way")
    winner = second if keep == "second" else next(iter(displaced + active), None)
    elsewhere = still_allowed(config, [went_to(transaction, dropped)])
    for row in dropped:
        _set_aside(transaction, row, replaced_by=second.id if keep == "second" else None)
    for row in kept:
        _keep(transaction, row, others)
    versions.show_one(transaction, second.sop_uid)
    if winner and elsewhere:  # it replaces, at each destination, what was set aside
        names = list(elsewhere[0].send_original_to)
        names = read_plan(winner.plan).not_back(names) if winner is second else names
        deliveries.queue(transaction, winner.id, winner.sop_uid, names, wanted_by=None, again=True)
    concerned = active + displaced
    audit_for_each_patient(transaction, Event.SETTLED, second, concerned, keep=keep, user=user)
    return int(second.id)


def _second_of(transaction: Transaction, object_id: int) -> ObjectRow:
    """The later of the two, whichever is named, and after any corrections."""
    connection = transaction.connection
    row = catalog.named_object(connection, object_id)
    if row.relation not in _SETTLED_OR_OPEN:
        raise UsageError(f"object {object_id} is not in conflict")
    later = _displaced_by(transaction, row)
    return versions.current_version(
        connection, catalog.named_object(connection, later) if later else row
    )


def _displaced_by(transaction: Transaction, row: ObjectRow) -> int | None:
    connection = transaction.connection
    was_displaced = row.relation == Relation.SET_ASIDE and row.replaced_by
    later = catalog.get_object(connection, row.replaced_by) if was_displaced else None
    return int(versions.current_version(connection, later).id) if later else None


def _set_aside(transaction: Transaction, version: ObjectRow, replaced_by: int | None) -> None:
    for row in versions.standing_for(transaction.connection, version):
        if row.id != version.id and row.fate != Fate.DONE:
            catalog.change_object(transaction, row.id, fate=Fate.DONE, reason=None)
    versions.retire(transaction, version, f"object {version.id} was set aside")
    state = {"fate": Fate.REFUSED, "reason": SET_ASIDE, "relation": Relation.SET_ASIDE}
    catalog.change_object(transaction, version.id, **state, replaced_by=replaced_by)


def _keep(transaction: Transaction, version: ObjectRow, others: Collection[ObjectRow]) -> None:
    shares_a_study = any(
        other.id < version.id
        and other.study_uid == version.study_uid
        and (other.patient_id, other.name_key) != (version.patient_id, version.name_key)
        for other in others
    )
    catalog.change_object(
        transaction,
        version.id,
        relation=Relation.KEPT,
        replaced_by=None,
        uids_by_patient=version.uids_by_patient or shares_a_study,
    )
    for row in versions.standing_for(transaction.connection, version):
        queue_plan(transaction, row.id)
