"""Record what a worker found: the object's fate, its results and their deliveries, all at once."""

from dataclasses import dataclass, field

from scintra.processing.jobs import DerivedFile, JobResult
from scintra.routing.conflicts import SET_ASIDE
from scintra.routing.plan import NO_RULE_MATCHES, Plan, read_plan
from scintra.store.catalog import deliveries, expired, object_rows, versions
from scintra.store.catalog.audit_rows import Event, Subject
from scintra.store.catalog.rows import Description, ObjectRow
from scintra.store.catalog.schema import Audience, ObjectState, Relation
from scintra.store.catalog.writer import Transaction


@dataclass
class Recorded:
    fate: ObjectState | None  # none if the findings came too late, and were not recorded
    reason: str | None = None
    destinations: set[str] = field(default_factory=set)
    made_again: list[tuple[ObjectRow, Description]] = field(default_factory=list)  # and stored


def record_job_result(
    row: ObjectRow, source: ObjectRow, findings: JobResult, transaction: Transaction
) -> Recorded:
    """`source` is the version that the work was done on, which is usually `row` itself."""
    plan = read_plan(row.plan)
    fate, reason = _fate_of(plan, source, findings)
    if row.id != source.id:
        now = object_rows.get_object(transaction.connection, source.id)
        if not now or _standing(now) != _standing(source):
            object_rows.conclude(transaction, row, ObjectState.WAITING, None)
            return Recorded(None)
    if not object_rows.conclude(transaction, row, fate, reason):
        return Recorded(None)
    recorded, actions = Recorded(fate, reason), plan.all_actions
    if row.id != source.id and actions and versions.is_active(source):
        versions.clear_unrouted(transaction, source)
    onward = plan.not_back(to for at in findings.unchanged for to in actions[at].send_to)
    deliveries.queue(transaction, source.id, source.sop_uid, onward, wanted_by=row.id)
    recorded.destinations.update(onward)
    if findings.goes_with_results and source.audience:
        object_rows.change_object(transaction, source.id, audience=Audience.ALL)
    for made in findings.made:
        _record_result(transaction, row, source, made, recorded)
    for at, refusal in findings.refusals.items():
        details = {"object": row.id, "rule": actions[at].name, "reason": refusal}
        transaction.audit(Event.REFUSED, Subject.of(row), row.peer, **details)
    return recorded


def _standing(version: ObjectRow) -> tuple[object, ...]:
    return version.file, version.relation, version.replaced_by


def _fate_of(plan: Plan, source: ObjectRow, findings: JobResult) -> tuple[ObjectState, str | None]:
    if source.relation == Relation.SET_ASIDE:
        return ObjectState.REFUSED, f"it repeats object {source.id}; {SET_ASIDE}"
    if source.relation == Relation.CONFLICT:  # its plan is carried out if that one is kept
        return ObjectState.DONE, None
    if source.replaced_by:
        return ObjectState.REFUSED, f"it repeats object {source.id}, which has been corrected since"
    if findings.refusals:
        return ObjectState.REFUSED, "; ".join(dict.fromkeys(findings.refusals.values()))
    return (ObjectState.DONE, None) if plan.all_actions else (ObjectState.UNROUTED, NO_RULE_MATCHES)


def _record_result(
    transaction: Transaction,
    row: ObjectRow,
    source: ObjectRow,
    made: DerivedFile,
    recorded: Recorded,
) -> None:
    action, result = read_plan(row.plan).all_actions[made.action], made.description
    stored = object_rows.result_with_uid(transaction.connection, result.sop_uid)
    recorded.destinations.update(action.send_to)
    is_same = stored and (stored.source_id == source.id or stored.sha256 == result.sha256)
    if stored and stored.audience and is_same:
        recorded.made_again.append((stored, result))
        if stored.source_id != source.id:
            expired.hand_over(transaction, stored, source)
        deliveries.queue(transaction, stored.id, result.sop_uid, action.send_to, wanted_by=row.id)
        return
    number = object_rows.add_object(
        transaction,
        result,
        source_id=source.id,
        source_study_uid=source.study_uid,
        label=made.label,
        deidentified=bool(action.deidentify),
        audience=Audience.ALL.value,
    )
    wanted = [*action.send_to, *(_replace_result(transaction, stored, number) if stored else ())]
    deliveries.queue(transaction, number, result.sop_uid, wanted, wanted_by=row.id, is_new=True)
    transaction.audit(
        Event.DERIVED,
        Subject.of(source),
        object=source.id,
        rule=action.name,
        recipe=action.recipe(),
        label=made.label,
        source_sha256=source.sha256,
        result=number,
        result_uid=result.sop_uid,
        result_series_uid=result.series_uid,
        result_study_uid=result.study_uid,
        result_sha256=result.sha256,
        **made.facts,
    )


def _replace_result(transaction: Transaction, earlier: ObjectRow, by: int) -> list[str]:
    """Give the destinations that were still waiting for the earlier result."""
    unsent = deliveries.deliveries_in(transaction.connection, deliveries.UNSENT, None, [earlier.id])
    versions.retire(transaction, earlier, f"object {by} takes its place")
    object_rows.change_object(transaction, earlier.id, replaced_by=by)
    return [delivery.destination for delivery in unsent]
