"""Receive an object: success is answered only once its file, row, record and work are durable."""

import errno
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import ExitStack
from functools import partial

import structlog

from scintra.config.callers import Caller
from scintra.config.model import Config
from scintra.dicom.io.reading import read_file
from scintra.dimse.exchange import CANNOT_UNDERSTAND, OUT_OF_RESOURCES, SUCCESS, Exchange
from scintra.dimse.tuning import take_spool
from scintra.errors import UnreadableError, UnsureError
from scintra.health import metrics
from scintra.routing.matching import Arrival
from scintra.routing.plan import Plan, matching_rules, read_plan, write_plan
from scintra.store.catalog import deliveries, fetches, object_rows, versions
from scintra.store.catalog.audit_rows import Event, Subject
from scintra.store.catalog.object_rows import Description
from scintra.store.catalog.schema import Audience, ObjectState, Relation
from scintra.store.catalog.writer import Transaction
from scintra.store.files.local import NewFile
from scintra.store.store import Store
from scintra.system.logs import describe_fault
from scintra.system.wakeups import Wakeups

log = structlog.get_logger()

UNROUTED = "no rule matches it"

_SECONDS_TO_AUDIT_A_REFUSAL = 1  # the catalog may be the cause, and the caller needs its answer


class Intake:
    def __init__(self, config: Callable[[], Config], store: Store, signals: Wakeups) -> None:
        self._config, self._store, self._signals = config, store, signals

    def refused(self, caller: Caller, reason: str) -> None:
        self._record_refusal(Event.ASSOCIATION_REFUSED, caller, reason)

    def open_spool(self) -> NewFile:
        return self._store.files.receive()

    def serve_store(self, caller: Caller, exchange: Exchange) -> None:
        spool = take_spool(exchange.assoc)
        if not isinstance(spool, NewFile):
            exchange.answer(CANNOT_UNDERSTAND, comment="the request had no dataset")
            return
        try:
            with metrics.STORING.time():
                number, fate, plan, size = self._keep(caller, spool)
        except Exception as error:  # noqa: BLE001 - whatever it was, the sender must keep its copy
            unreadable, reason = isinstance(error, UnreadableError), describe_fault(error)
            self._record_refusal(Event.NOT_STORED, caller, reason)
            hopeless = unreadable or getattr(error, "errno", None) == errno.EFBIG
            exchange.answer(CANNOT_UNDERSTAND if hopeless else OUT_OF_RESOURCES, comment=reason)
            return
        exchange.answer(SUCCESS)
        if fate is ObjectState.WAITING:
            self._signals.work.set()
        self._signals.wake(plan.originals_to)
        log.info("received", object=number, peer=caller.name, bytes=size, fate=fate.value)

    def _keep(self, caller: Caller, spool: NewFile) -> tuple[int, ObjectState, Plan, int]:
        files = self._store.files
        with ExitStack() as undo:
            undo.callback(spool.discard)
            file = spool.finish()
            source = read_file(spool.path)
            arrival = Arrival(source.dataset, caller.called_ae, caller.calling_ae)
            description = Description.of(source, file)
            files.publish(file.key)
            undo.callback(files.delete, file.key)
            try:
                accepted = self._commit(caller, arrival, description)
            except UnsureError:
                undo.pop_all()  # a row may name the file
                raise
            undo.pop_all()
        return *accepted, file.size

    def _commit(
        self, caller: Caller, arrival: Arrival, description: Description
    ) -> tuple[int, ObjectState, Plan]:
        """Rules are matched on this thread, and again if the study turns out to be fetched."""
        fetching: set[str] = set()
        while True:
            plan = write_plan(matching_rules(self._config(), arrival, fetching), caller.peers)
            accept = partial(_accept, caller, description, plan, fetching)
            if not isinstance(outcome := self._store.writer.commit(accept), set):
                return outcome
            fetching = outcome

    def _record_refusal(self, event: Event, caller: Caller, reason: str) -> None:
        details = caller.origin | {"reason": reason}
        log.warning(event.value.replace("-", " "), **details)
        recorded = self._store.writer.submit(
            lambda t: t.audit(event, None, caller.name, **details), urgent=True
        )
        wait([recorded], _SECONDS_TO_AUDIT_A_REFUSAL)
        if recorded.done() and (fault := recorded.exception()):
            log.error("a refusal could not be audited", fault=describe_fault(fault))


def _accept(
    caller: Caller,
    description: Description,
    stored_plan: str,
    assumed_fetching: set[str],
    transaction: Transaction,
) -> tuple[int, ObjectState, Plan] | set[str]:
    """If the plan assumed wrongly which rules are fetching the study, give those that are."""
    fetching = fetches.rules_fetching(transaction.connection, description.study_uid, caller.peers)
    if fetching != assumed_fetching:
        return fetching
    plan = read_plan(stored_plan)
    # If its UID is known, a worker must first tell a repeat from a correction or a conflict.
    twin, known = object_rows.earlier_with_uid(transaction.connection, description.sop_uid)
    fate = (
        ObjectState.WAITING
        if known or plan.derives
        else ObjectState.DONE
        if plan.actions
        else ObjectState.UNROUTED
    )
    number = object_rows.add_object(
        transaction,
        description,
        peer=caller.name,
        calling_ae=caller.calling_ae,
        called_ae=caller.called_ae,
        plan=stored_plan,
        fate=fate.value,
        reason=UNROUTED if fate is ObjectState.UNROUTED else None,
        duplicate_of=twin,
        relation=Relation.UNCHECKED.value if known else None,
        uids_by_patient=versions.needs_uids_by_patient(transaction.connection, description),
        audience=None if known else Audience.ORIGINALS.value,
    )
    if not known:  # the original goes on even if its reduction then fails
        sop_uid, wanted = description.sop_uid, plan.originals_to
        deliveries.queue(transaction, number, sop_uid, wanted, wanted_by=number, is_new=True)
    about = Subject.of(description), caller.name
    transaction.audit(
        Event.RECEIVED,
        *about,
        object=number,
        **caller.origin,
        sop_class=description.sop_class,
        series_uid=description.series_uid,
        syntax=description.syntax,
        bytes=description.size,
        sha256=description.sha256,
    )
    rules = [action.name for action in plan.actions]
    transaction.audit(Event.RULE_DECISION, *about, object=number, rules=rules)
    return number, fate, plan
