"""Record that an object repeats, corrects or conflicts with one that has its SOP Instance UID."""

from collections.abc import Collection, Sequence

from scintra.config.model import Action, Config
from scintra.dicom.identity import identity_of
from scintra.node.comparing import Comparison, Version
from scintra.node.plan import Plan, read_plan, still_allowed
from scintra.store import catalog, deliveries, versions
from scintra.store.audit import Event, Subject, ago
from scintra.store.catalog import Description, ObjectRow
from scintra.store.deletion import delete_file_later
from scintra.store.files import StoredFile
from scintra.store.schema import Audience, DeliveryState, Fate, Relation
from scintra.store.writer import Transaction

_ECHO_HOURS = 24  # a correction from a destination may be its answer to one sent this long ago


def earlier_versions(row: ObjectRow, with_uid: Sequence[ObjectRow]) -> list[Version]:
    earlier = [other for other in with_uid if other.id < row.id and versions.is_version(other)]
    earlier.sort(key=lambda other: (not other.audience, not versions.is_active(other), -other.id))
    return [
        Version(
            other.id,
            StoredFile.of(other),
            identity_of(other.patient_id, other.patient_name, other.study_uid),
            is_result=bool(other.source_id),
            is_active=versions.is_active(other),
        )
        for other in earlier
    ]


def record_comparison(
    config: Config,
    row: ObjectRow,
    compared_with: list[Version],
    comparison: Comparison | None,
    transaction: Transaction,
) -> None:
    """Unless it is a conflict, the object goes on waiting, now for its plan to be carried out.

    `comparison` is none if no earlier version is left.
    """
    now = earlier_versions(row, versions.with_uid(transaction.connection, row.sop_uid))
    is_waiting = catalog.conclude(transaction, row, Fate.WAITING, None)
    if not is_waiting or now != compared_with:  # an administrator or another worker came between
        if comparison and comparison.sound_copy:
            delete_file_later(transaction, comparison.sound_copy.file)
        return
    if comparison is None:
        catalog.change_object(transaction, row.id, relation=None, twin_id=None)
        versions.show_one(transaction, row.sop_uid)
    else:
        version = catalog.named_object(transaction.connection, comparison.version_id)
        if comparison.difference and comparison.difference.is_conflict:
            _record_conflict(transaction, row, version, comparison.difference.what)
            return
        if comparison.difference:
            _record_correction(transaction, config, row, version, comparison.difference.what)
        else:
            _record_repeat(transaction, config, row, version, comparison.sound_copy)
    queue_plan(transaction, row.id)


def queue_plan(transaction: Transaction, object_id: int) -> None:
    """Have a worker carry out a row's plan. The original goes on even if that then fails."""
    catalog.set_waiting(transaction, object_id)
    row = catalog.named_object(transaction.connection, object_id)
    if versions.is_active(version := versions.current_version(transaction.connection, row)):
        wanted = read_plan(row.plan).originals_to
        deliveries.queue(transaction, version.id, row.sop_uid, wanted, wanted_by=row.id)


def went_to(transaction: Transaction, earlier: Collection[ObjectRow]) -> Action:
    """An action that sends an object wherever these were sent, or were about to be."""
    found = deliveries.of_objects(transaction.connection, [row.id for row in earlier])
    names = (d.destination for d in found if d.state != DeliveryState.CANCELLED)
    return Action(name="where the earlier one went", send_original_to=tuple(dict.fromkeys(names)))


def audit_for_each_patient(
    transaction: Transaction,
    event: Event,
    row: ObjectRow,
    others: Collection[ObjectRow],
    **details: object,
) -> None:
    transaction.audit(event, Subject.of(row), row.peer or "", object=row.id, **details)
    patients = {Subject.of(other)[:2]: other for other in others}
    patients.pop(Subject.of(row)[:2], None)
    for other in patients.values():
        theirs = details | {"object": other.id, "other": row.id}
        transaction.audit(event, Subject.of(other), row.peer or "", **theirs)


def _record_conflict(
    transaction: Transaction, row: ObjectRow, version: ObjectRow, what: str
) -> None:
    reason = f"it has the SOP Instance UID of object {version.id}, but {what}"
    catalog.conclude(transaction, row, Fate.CONFLICT, reason)
    catalog.change_object(transaction, row.id, relation=Relation.CONFLICT, twin_id=version.id)
    audit_for_each_patient(
        transaction, Event.CONFLICT, row, [version], other=version.id, reason=reason
    )


def _record_repeat(
    transaction: Transaction,
    config: Config,
    row: ObjectRow,
    version: ObjectRow,
    sound_copy: Description | None,
) -> None:
    if sound_copy:
        versions.mend(transaction, version, sound_copy, by=row.id)
    current = versions.current_version(transaction.connection, version)
    was_corrected = version.id < current.id < row.id and versions.is_active(current)
    # From another sender it is an old copy. From the same one, it takes the correction back.
    if was_corrected and (row.peer, row.calling_ae) == (current.peer, current.calling_ae):
        _record_correction(transaction, config, row, current, f"back to object {version.id}")
        return
    catalog.change_object(transaction, row.id, relation=Relation.REPEAT, twin_id=version.id)
    transaction.audit(Event.REPEAT, Subject.of(row), row.peer, object=row.id, of=version.id)
    if sound_copy and sound_copy.sha256 != version.sha256 and versions.is_active(version):
        _send_all_again(transaction, config, row, version)


def _send_all_again(
    transaction: Transaction, config: Config, row: ObjectRow, mended: ObjectRow
) -> None:
    """A damaged file can't be compared with its replacement, which may be a correction."""
    if not mended.source_id:
        plan = _plan_after(transaction, config, row, mended)
        versions.retire(transaction, mended, f"object {row.id} mended its source")
        catalog.change_object(transaction, mended.id, audience=mended.audience)
        catalog.change_object(transaction, row.id, plan=plan.model_dump_json())
        again = plan.originals_to
        deliveries.queue(transaction, mended.id, row.sop_uid, again, wanted_by=None, again=True)


def _record_correction(
    transaction: Transaction, config: Config, row: ObjectRow, version: ObjectRow, what: str
) -> None:
    replaced = versions.standing_for(transaction.connection, version)
    catalog.change_object(
        transaction,
        row.id,
        relation=Relation.CORRECTION,
        twin_id=version.id,
        plan=_plan_after(transaction, config, row, version).model_dump_json(),
        audience=version.audience and Audience.ORIGINALS,
        uids_by_patient=version.uids_by_patient,
        committed=any(earlier.committed for earlier in replaced),
    )
    # The correction has taken over their plans, and so their problems.
    for earlier in replaced:
        catalog.change_object(transaction, earlier.id, fate=Fate.DONE, reason=None, attempts=0)
    versions.retire(transaction, version, f"object {row.id} corrects object {version.id}")
    catalog.change_object(transaction, version.id, replaced_by=row.id)
    about = Subject.of(row), row.peer
    transaction.audit(Event.CORRECTED, *about, object=row.id, of=version.id, changed=what)


def _plan_after(
    transaction: Transaction, config: Config, row: ObjectRow, version: ObjectRow
) -> Plan:
    """The row's own plan, and all that was asked for the version whose place it takes."""
    plan = read_plan(row.plan)
    deriving = (
        action.model_copy(update={"send_original_to": ()})
        for earlier in versions.standing_for(transaction.connection, version)
        for action in read_plan(earlier.plan).all_actions
        if action.derives
    )
    own = [action.model_copy(update={"send_original_to": ()}) for action in plan.actions]
    inherited = []
    for action in still_allowed(config, (*deriving, went_to(transaction, [version]))):
        if action not in own and action not in inherited:
            inherited.append(action)
    senders = dict.fromkeys([*plan.senders, *_earlier_correctors(transaction, row, plan)])
    return Plan(actions=plan.actions, senders=tuple(senders), inherited=tuple(inherited))


def _earlier_correctors(transaction: Transaction, row: ObjectRow, plan: Plan) -> list[str]:
    """The senders of corrections that this object's sender was given a short while ago.

    An archive may alter whatever it forwards. With each turn that such an object takes, it is
    kept from one more archive, so it can't go round for ever.
    """
    connection = transaction.connection
    corrections = {
        other.id: other
        for other in versions.with_uid(connection, row.sop_uid)
        if other.relation == Relation.CORRECTION
    }
    return [
        name
        for delivery in deliveries.of_objects(connection, corrections)
        if delivery.destination in plan.senders
        and (not delivery.last_attempt or delivery.last_attempt > ago(hours=_ECHO_HOURS))
        for name in read_plan(corrections[delivery.object_id].plan).senders
    ]
