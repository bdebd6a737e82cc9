"""Record what a worker found: the object's fate, its results and their deliveries, all at once."""

from dataclasses import dataclass, field

from scintra.node.intake import UNROUTED
from scintra.node.jobs import Findings, Made
from scintra.node.plan import Plan, read_plan
from scintra.store import catalog, deliveries
from scintra.store.audit import Event, Subject
from scintra.store.catalog import ObjectRow
from scintra.store.schema import Audience, Fate
from scintra.store.writer import Transaction


@dataclass
class Recorded:
    fate: Fate | None  # none if the object was no longer waiting
    reason: str | None = None
    destinations: set[str] = field(default_factory=set)
    spare_files: list[str] = field(default_factory=list)  # results that were already stored


def record_findings(
    row: ObjectRow, source: ObjectRow, findings: Findings, transaction: Transaction
) -> Recorded:
    """`source` is the first row with this SOP Instance UID, which is usually `row` itself."""
    plan = read_plan(row.plan)

    def audit(event: Event, **details: object) -> None:
        transaction.audit(event, Subject.of(row), row.peer, object=row.id, **details)

    fate, reason = _fate_of(plan, source, findings)
    recorded = Recorded(fate, reason)
    if not catalog.conclude(transaction, row.id, fate, reason):
        return Recorded(None, spare_files=[made.description.file for made in findings.made])
    if findings.conflict:
        audit(Event.CONFLICT, other=source.id, reason=reason)
        return recorded
    onward = plan.not_back(to for at in findings.unchanged for to in plan.actions[at].send_to)
    if row.twin_id:
        audit(Event.REPEAT, of=source.id)
        onward += plan.originals_to
    deliveries.queue(transaction, source.id, onward, is_new=False)
    recorded.destinations.update(onward)
    if findings.goes_with_results:
        catalog.change_object(transaction, source.id, audience=Audience.ALL)
    for made in findings.made:
        _record_result(transaction, row, source, made, recorded)
    for at, reason in findings.refusals.items():
        audit(Event.REFUSED, rule=plan.actions[at].name, reason=reason)
    return recorded


def _fate_of(plan: Plan, source: ObjectRow, findings: Findings) -> tuple[Fate, str | None]:
    if findings.conflict:
        reason = f"it has the SOP Instance UID of object {source.id}, but {findings.conflict}"
        return Fate.CONFLICT, reason
    if findings.refusals:
        return Fate.REFUSED, "; ".join(dict.fromkeys(findings.refusals.values()))
    return (Fate.DONE, None) if plan.actions else (Fate.UNROUTED, UNROUTED)


def _record_result(
    transaction: Transaction, row: ObjectRow, source: ObjectRow, made: Made, recorded: Recorded
) -> None:
    action, result = read_plan(row.plan).actions[made.action], made.description
    if stored := catalog.result_with_uid(transaction.connection, result.sop_uid):
        recorded.spare_files.append(result.file)
    number = stored or catalog.add_object(
        transaction,
        result,
        source_id=source.id,
        source_study_uid=source.study_uid,
        label=made.label,
        audience=Audience.ALL.value,
    )
    deliveries.queue(transaction, number, action.send_to, is_new=not stored)
    recorded.destinations.update(action.send_to)
    if not stored:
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
