"""Receive an object: success is answered only once its file, row, record and work are durable."""

from collections.abc import Callable
from concurrent.futures import wait
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import structlog

from scintra.config.model import Config, Rule
from scintra.errors import OverSizeLimitError, UncertainCommitError, UnreadableError
from scintra.health import metrics
from scintra.intake.errors import TryAgainLaterError, UnacceptableObjectError
from scintra.intake.origin import Origin
from scintra.routing.matching import Arrival
from scintra.routing.plan import NO_RULE_MATCHES, Plan, matching_rules, read_plan, write_plan
from scintra.store.audit_records import Event, Subject
from scintra.store.catalog import deliveries, fetches, object_rows, versions
from scintra.store.catalog.object_rows import describe
from scintra.store.catalog.rows import Description
from scintra.store.catalog.states import Audience, ObjectState, Relation
from scintra.store.catalog.transaction import Transaction
from scintra.store.files.new_file import NewFile
from scintra.store.store import Store
from scintra.system.logs import describe_fault
from scintra.system.wakeups import Wakeups

log = structlog.get_logger()

_SECONDS_TO_AUDIT_A_REFUSAL = 1  # the catalog may be the cause, and the caller needs its answer


@dataclass(frozen=True)
class Receipt:
    """Shows that an object is durable, so that its sender may be told of success."""

    object_id: int
    description: Description
    origin: Origin
    state: ObjectState
    plan: Plan


class Intake:
    """Write an object into `new_file()`, `receive` it, answer the sender, then `announce` it."""

    def __init__(self, config: Callable[[], Config], store: Store, wakeups: Wakeups) -> None:
        self._config, self._store, self._wakeups = config, store, wakeups
        self._last_plan: tuple[list[Rule], tuple[str, ...], str] | None = None

    def new_file(self) -> NewFile:
        """For one object in the DICOM file format. Pass it to `receive`, or discard it."""
        return self._store.files.receive()

    def receive(self, file: NewFile, origin: Origin) -> Receipt:
        """Make the object durable, or audit the failure and raise a NotStoredError."""
        try:
            with metrics.STORING.time():
                return self._keep(file, origin)
        except Exception as error:  # whatever it was, the sender must keep its copy
            reason = describe_fault(error)
            self._audit_refusal(Event.NOT_STORED, origin, reason)
            if isinstance(error, UnreadableError | OverSizeLimitError):
                raise UnacceptableObjectError(reason) from error
            raise TryAgainLaterError(reason) from error

    def announce(self, receipt: Receipt) -> None:
        """Wake the threads that have new work, and log. The sender need not wait for this."""
        if receipt.state is ObjectState.WAITING:
            self._wakeups.work.set()
        self._wakeups.wake(receipt.plan.originals_to)
        log.info(
            "received",
            object=receipt.object_id,
            peer=receipt.origin.peer,
            bytes=receipt.description.size,
            fate=receipt.state.value,
        )

    def sender_has_finished(self) -> None:
        """No core need be left free for it any more."""
        self._wakeups.sender_has_finished.set()
        self._wakeups.work.set()

    def audit_refusal(self, origin: Origin, reason: str) -> None:
        """Record that a caller was refused, entirely or for one request."""
        self._audit_refusal(Event.ASSOCIATION_REFUSED, origin, reason)

    def _keep(self, file: NewFile, origin: Origin) -> Receipt:
        files = self._store.files
        with ExitStack() as undo:
            undo.callback(file.discard)
            stored = file.end()  # the disk syncs it while it is being read
            source = file.read_back()
            arrival = Arrival(source.dataset, origin.called_ae, origin.calling_ae)
            description = describe(source, stored)
            file.finish()
            files.publish(stored.key)
            undo.callback(files.delete, stored.key)
            try:
                receipt = self._commit(origin, arrival, description)
            except UncertainCommitError:
                undo.pop_all()  # a row may name the file
                raise
            undo.pop_all()
        return receipt

    def _commit(self, origin: Origin, arrival: Arrival, description: Description) -> Receipt:
        """Match rules here, off the writer's thread. Match again if the study is being fetched."""
        fetching: set[str] = set()
        while True:
            plan = self._plan_for(matching_rules(self._config(), arrival, fetching), origin.peers)
            accept = partial(_accept, origin, description, plan, fetching)
            if not isinstance(outcome := self._store.commit(accept), set):
                return outcome
            fetching = outcome

    def _plan_for(self, rules: list[Rule], senders: tuple[str, ...]) -> str:
        """Most objects have the same plan as the one before."""
        last = self._last_plan
        if not (last and last[1] == senders and list(map(id, last[0])) == list(map(id, rules))):
            last = self._last_plan = rules, senders, write_plan(rules, senders)
        return last[2]

    def _audit_refusal(self, event: Event, origin: Origin, reason: str) -> None:
        details = origin.audit_details | {"reason": reason}
        log.warning(event.value.replace("-", " "), **details)
        recorded = self._store.submit(
            lambda t: t.audit(event, None, origin.peer, **details), urgent=True
        )
        wait([recorded], _SECONDS_TO_AUDIT_A_REFUSAL)
        if recorded.done() and (fault := recorded.exception()):
            log.error("a refusal could not be audited", fault=describe_fault(fault))


def _accept(
    origin: Origin,
    description: Description,
    stored_plan: str,
    assumed_fetching: set[str],
    transaction: Transaction,
) -> Receipt | set[str]:
    """If the plan assumed wrongly which rules are fetching the study, return those that are."""
    fetching = fetches.rules_fetching(transaction, description.study_uid, origin.peers)
    if fetching != assumed_fetching:
        return fetching
    plan = read_plan(stored_plan)
    # If its UID is known, a worker must first tell a repeat from a correction or a conflict.
    duplicate_of, uid_is_known = object_rows.earlier_with_uid(transaction, description.sop_uid)
    if uid_is_known or plan.derives:
        state = ObjectState.WAITING
    else:
        state = ObjectState.DONE if plan.actions else ObjectState.UNROUTED
    object_id = object_rows.add_object(
        transaction,
        description,
        peer=origin.peer,
        calling_ae=origin.calling_ae,
        called_ae=origin.called_ae,
        plan=stored_plan,
        state=state,
        reason=NO_RULE_MATCHES if state is ObjectState.UNROUTED else None,
        duplicate_of=duplicate_of,
        relation=Relation.UNCHECKED if uid_is_known else None,
        uids_by_patient=versions.needs_uids_by_patient(transaction, description),
        audience=None if uid_is_known else Audience.ORIGINALS,
    )
    if not uid_is_known:  # the original is forwarded even if its reduction then fails
        sop_uid, wanted = description.sop_uid, plan.originals_to
        deliveries.queue(transaction, object_id, sop_uid, wanted, wanted_by=object_id, is_new=True)
    about = Subject.of(description), origin.peer
    transaction.audit(
        Event.RECEIVED,
        *about,
        object=object_id,
        **origin.audit_details,
        sop_class=description.sop_class,
        series_uid=description.series_uid,
        syntax=description.syntax,
        bytes=description.size,
        sha256=description.sha256,
    )
    rules = [action.name for action in plan.actions]
    transaction.audit(Event.RULE_DECISION, *about, object=object_id, rules=rules)
    return Receipt(object_id, description, origin, state, plan)
