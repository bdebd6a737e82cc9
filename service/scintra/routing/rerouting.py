"""An administrator sends a stored object through the rules again, or to a destination again."""

from collections.abc import Callable

from scintra.config.callers import peers_with_ae_title
from scintra.config.model import Config
from scintra.config.values import ANY_AE_TITLE
from scintra.errors import UsageError
from scintra.routing.matching import Arrival
from scintra.routing.plan import (
    Plan,
    destinations_of_identified_data,
    matching_rules,
    read_plan,
    still_allowed,
    write_plan,
)
from scintra.routing.queueing import queue_plan
from scintra.store.audit_records import Event, Subject
from scintra.store.catalog import deliveries, object_rows, versions
from scintra.store.catalog.reading import Reader
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.states import DeliveryState, ObjectState, Relation
from scintra.store.catalog.transaction import Transaction
from scintra.store.files.digests import StoredFile
from scintra.store.files.reading import read_stored
from scintra.store.store import Store

_NOT_SETTLED = {
    Relation.CONFLICT: "is in conflict with another that has its UID; settle that",
    Relation.SET_ASIDE: "was set aside, as another has its UID; to use it, settle that again",
    Relation.UNCHECKED: "has not been compared with the other that has its UID; route it",
}


def prepare_routing(
    store: Store, config: Config, user: str, object_id: int
) -> Callable[[Transaction], list[str]]:
    """Read the object's file, and return the change that applies today's rules to it.

    That change returns the names of the rules that match. No work is done twice.
    """
    with store.snapshot() as snapshot:
        row = object_rows.require_object(snapshot, object_id)
        if not row.state:
            raise UsageError(f"object {object_id} is a result; route its source, {row.source_id}")
        file = StoredFile.of(versions.current_version(snapshot, row))
    called_ae, calling_ae = row.called_ae or "", row.calling_ae or ""
    arrival = Arrival(read_stored(store.files, file).dataset, called_ae, calling_ae)
    rules = matching_rules(config, arrival, ())
    names = [rule.name for rule in rules]
    # The sender may have another name by now, or another entry.
    entries = peers_with_ae_title(config, calling_ae).items()
    senders = [name for name, peer in entries if peer.ae_title != ANY_AE_TITLE]

    def change(transaction: Transaction) -> list[str]:
        current = object_rows.require_object(transaction, object_id)
        version = versions.current_version(transaction, current)
        _check_can_be_routed(current, version)
        if rules:
            old = read_plan(current.plan)
            new = read_plan(write_plan(rules, dict.fromkeys([*old.senders, *senders])))
            new = new.model_copy(update={"inherited": still_allowed(config, old.inherited)})
            _withdraw_outdated(transaction, current, old, new)
            object_rows.change_object(transaction, object_id, plan=new.model_dump_json())
            queue_plan(transaction, object_id)
            versions.clear_unrouted(transaction, version)
        about = Subject.of(row), row.peer or ""
        transaction.audit(Event.ROUTED_AGAIN, *about, object=object_id, rules=names, user=user)
        return names

    return change


def resend(
    transaction: Transaction,
    config: Config,
    user: str,
    object_id: int,
    destination: str | None,
    replace: bool,
) -> list[str]:
    """Send a stored object again, to one destination or to all that have had it. Returns them."""
    row = object_rows.require_object(transaction, object_id)
    if row.relation == Relation.REPEAT:
        row = versions.current_version(transaction, row)
    _check_is_settled(row)
    if not (row.audience or replace):
        raise UsageError(
            f"object {row.id} is not the current one with its SOP Instance UID, so it may replace "
            "a correction or another patient's scan at the destination; to do that, add --replace"
        )
    names = [destination] if destination else earlier_destinations(transaction, config, row.id)
    if not names:
        raise UsageError(f"object {row.id} has not been sent anywhere; name a destination")
    forbidden = {name for rule in config.rules for name in rule.send_to if name in names}
    forbidden -= destinations_of_identified_data(config)
    if forbidden and not row.deidentified:
        raise UsageError(
            f"object {row.id} names its patient, and the rules send only de-identified results "
            f"to {', '.join(sorted(forbidden))}; it was not queued"
        )
    deliveries.queue(transaction, row.id, row.sop_uid, names, wanted_by=None, again=True)
    for name in names:
        transaction.audit(Event.RESENT, Subject.of(row), name, object=row.id, user=user)
    return names


def earlier_destinations(reader: Reader, config: Config, object_id: int) -> list[str]:
    """Those that an object was offered to, and that are still in the config."""
    tried = (d.destination for d in deliveries.of_objects(reader, [object_id]) if d.attempts)
    return [name for name in tried if name in config.destinations]


def _check_can_be_routed(row: ObjectRow, version: ObjectRow) -> None:
    if row.state == ObjectState.WAITING:
        raise UsageError(f"object {row.id} is still waiting")
    if row.relation == Relation.UNCHECKED:  # a worker will compare it first
        return
    _check_is_settled(version)
    if row.replaced_by or version.replaced_by:
        later = row.replaced_by or version.replaced_by
        raise UsageError(f"object {later} has corrected object {row.id}; route that one")


def _check_is_settled(row: ObjectRow) -> None:
    if row.relation in _NOT_SETTLED:
        raise UsageError(f"object {row.id} {_NOT_SETTLED[row.relation]}")


def _withdraw_outdated(transaction: Transaction, row: ObjectRow, old: Plan, new: Plan) -> None:
    """Nothing that only the old plan asked for is sent. The new plan queues what it wants."""
    outdated = {name for name, _ in _planned_deliveries(old) - _planned_deliveries(new)}
    found = versions.deliveries_for(transaction, row)
    deliveries.withdraw(
        transaction,
        (
            delivery
            for delivery in found
            if delivery.wanted_by in (None, row.id) and not deliveries.is_withdrawn(delivery)
            if delivery.state == DeliveryState.CANCELLED
            or (delivery.state in deliveries.UNSENT and delivery.destination in outdated)
        ),
        f"object {row.id} was routed again",
    )


def _planned_deliveries(plan: Plan) -> set[tuple[str, str]]:
    """Each destination, with each recipe whose results go there; no recipe for the original."""
    results = {(name, str(a.recipe())) for a in plan.all_actions for name in a.send_to}
    return results | {(name, "") for name in plan.originals_to}
