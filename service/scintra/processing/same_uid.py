"""Record that an object repeats, corrects or conflicts with one that has its SOP Instance UID."""

from collections.abc import Sequence

from scintra.config.model import Config
from scintra.dicom.comparison import other_patient_or_study
from scintra.dicom.identity import Identity, identity_of
from scintra.processing.comparing import Comparison, EarlierVersion
from scintra.routing.conflicts import audit_for_each_patient
from scintra.routing.inheritance import plan_replacing, plan_replacing_expired
from scintra.routing.plan import read_plan
from scintra.routing.queueing import queue_plan
from scintra.store.audit_records import Event, Subject
from scintra.store.catalog import deliveries, expired, object_rows, versions
from scintra.store.catalog.object_rows import delete_file_later
from scintra.store.catalog.rows import Description, ObjectRow
from scintra.store.catalog.states import Audience, DeliveryState, ObjectState, Relation
from scintra.store.catalog.transaction import Transaction
from scintra.store.files.digests import StoredFile


def earlier_versions(row: ObjectRow, with_uid: Sequence[ObjectRow]) -> list[EarlierVersion]:
    """First the one that queries find, then those that are active, and the newest first."""
    earlier = [other for other in with_uid if other.id < row.id and versions.is_version(other)]
    earlier.sort(key=lambda other: (not other.audience, not versions.is_active(other), -other.id))
    return [
        EarlierVersion(
            other.id,
            StoredFile.of(other),
            _identity(other),
            is_result=bool(other.source_id),
            can_be_corrected=versions.can_be_corrected(other, with_uid),
        )
        for other in earlier
    ]


def record_comparison(
    config: Config,
    row: ObjectRow,
    compared_with: list[EarlierVersion],
    comparison: Comparison | None,
    transaction: Transaction,
) -> None:
    """Unless it is a conflict, the object goes on waiting, now for its plan to be carried out.

    `comparison` is None if no earlier version is left.
    """
    earlier_now = earlier_versions(row, versions.with_uid(transaction, row.sop_uid))
    is_waiting = object_rows.record_outcome(transaction, row, ObjectState.WAITING, None)
    if not is_waiting or earlier_now != compared_with:  # something changed during the job
        if comparison and comparison.replacement:
            delete_file_later(transaction, comparison.replacement.file)
        return
    if comparison is None:
        _record_after_expired(transaction, config, row)
        return
    version = object_rows.require_object(transaction, comparison.version_id)
    if not comparison.difference:
        _record_repeat(transaction, config, row, version, comparison.replacement)
    elif comparison.difference.is_conflict:
        _record_conflict(transaction, row, version, comparison.difference.what)
    else:
        _record_correction(transaction, config, row, version, comparison.difference.what)


def _identity(row: ObjectRow) -> Identity:
    return identity_of(row.patient_id, row.patient_name, row.study_uid)


def _record_after_expired(transaction: Transaction, config: Config, row: ObjectRow) -> None:
    """Of an expired version, only the patient and the study are left to compare with."""
    plan = read_plan(row.plan)
    if version := expired.last_version(transaction, row.sop_uid):
        if found := other_patient_or_study(_identity(version), _identity(row)):
            _record_conflict(transaction, row, version, found.what)
            return
        plan = plan_replacing_expired(transaction, config, row, version)
    object_rows.change_object(
        transaction, row.id, relation=None, duplicate_of=None, plan=plan.model_dump_json()
    )
    versions.keep_one_visible(transaction, row.sop_uid)
    queue_plan(transaction, row.id)


def _record_conflict(
    transaction: Transaction, row: ObjectRow, version: ObjectRow, what: str
) -> None:
    duplicate_of = version.id if object_rows.get_object(transaction, version.id) else None
    which = f"object {version.id}" if duplicate_of else f"object {version.id}, which has expired"
    reason = f"it has the SOP Instance UID of {which}, but {what}"
    object_rows.record_outcome(transaction, row, ObjectState.CONFLICT, reason)
    object_rows.change_object(
        transaction, row.id, relation=Relation.CONFLICT, duplicate_of=duplicate_of
    )
    audit_for_each_patient(
        transaction, Event.CONFLICT, row, [version], other=version.id, reason=reason
    )


def _record_repeat(
    transaction: Transaction,
    config: Config,
    row: ObjectRow,
    version: ObjectRow,
    replacement: Description | None,
) -> None:
    if replacement:
        versions.replace_damaged_file(transaction, version, replacement, by=row.id)
        if replacement.sha256 != version.sha256 and not version.source_id:
            _doubt_earlier_deliveries(transaction, version)
            by_other = row.peer != version.peer
            object_rows.change_object(transaction, version.id, repaired_by_other=by_other)
    current = versions.current_version(transaction, version)
    was_corrected = version.id < current.id < row.id and versions.is_active(current)
    # From another sender it is an old copy. From the same one, it undoes the correction.
    if was_corrected and (row.peer, row.calling_ae) == (current.peer, current.calling_ae):
        _record_correction(transaction, config, row, current, f"back to object {version.id}")
        return
    object_rows.change_object(
        transaction, row.id, relation=Relation.REPEAT, duplicate_of=version.id
    )
    transaction.audit(Event.REPEAT, Subject.of(row), row.peer or "", object=row.id, of=version.id)
    if replacement and replacement.sha256 != version.sha256 and versions.is_active(version):
        _send_all_again(transaction, config, row, version)
    queue_plan(transaction, row.id)


def _doubt_earlier_deliveries(transaction: Transaction, repaired: ObjectRow) -> None:
    """Destinations got other bytes, so retention may not take their copies for the new file's."""
    delivered = DeliveryState.DELIVERED
    for delivery in deliveries.deliveries_in(transaction, [delivered], None, [repaired.id]):
        deliveries.set_state(transaction, delivery, delivered, deliveries.MAY_BE_REPLACED)


def _send_all_again(
    transaction: Transaction, config: Config, row: ObjectRow, repaired: ObjectRow
) -> None:
    """A damaged file can't be compared with its replacement, which may be a correction.

    It may also be a repeat, so a delivery is withdrawn only when a new result replaces it.
    """
    if not repaired.source_id:
        plan = plan_replacing(transaction, config, row, repaired)
        object_rows.change_object(transaction, row.id, plan=plan.model_dump_json())
        for result in object_rows.results_of(transaction, [repaired.id]):
            object_rows.change_object(transaction, result.id, audience=None)
        wanted = plan.originals_to
        deliveries.queue(transaction, repaired.id, row.sop_uid, wanted, wanted_by=None, again=True)


def _record_correction(
    transaction: Transaction, config: Config, row: ObjectRow, version: ObjectRow, what: str
) -> None:
    replaced = versions.with_repeats(transaction, version)
    object_rows.change_object(
        transaction,
        row.id,
        relation=Relation.CORRECTION,
        duplicate_of=version.id,
        plan=plan_replacing(transaction, config, row, version).model_dump_json(),
        audience=version.audience and Audience.ORIGINALS,
        uids_by_patient=version.uids_by_patient,
        committed=any(earlier.committed for earlier in replaced),
    )
    # The correction inherits their plans, so their failures no longer need attention.
    for earlier in replaced:
        object_rows.change_object(
            transaction, earlier.id, state=ObjectState.DONE, reason=None, attempts=0
        )
    versions.retire(transaction, version, f"object {row.id} corrects object {version.id}")
    object_rows.change_object(transaction, version.id, replaced_by=row.id)
    versions.keep_one_visible(transaction, row.sop_uid)
    about = Subject.of(row), row.peer or ""
    transaction.audit(Event.CORRECTED, *about, object=row.id, of=version.id, changed=what)
    queue_plan(transaction, row.id)
