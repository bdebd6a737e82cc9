"""Count what a retrieval sends, and record its start and end in the audit trail."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import structlog

from scintra.config.callers import Caller
from scintra.query.keys import Query
from scintra.query.selection import Selection
from scintra.store.audit_records import Event, Subject
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.transaction import Transaction
from scintra.store.store import Store

log = structlog.get_logger()

# It must fit in the 64 characters of an Error Comment.
_WITHHELD = "the destination may have only its own de-identified results"


@dataclass
class RetrievalProgress:
    objects: Sequence[ObjectRow]
    sent: list[ObjectRow] = field(default_factory=list)
    failed: list[ObjectRow] = field(default_factory=list)
    warnings: int = 0  # of those sent
    reason: str = ""  # for the last failure or warning

    @property
    def remaining(self) -> int:
        return len(self.objects) - len(self.sent) - len(self.failed)

    def still_to_send(self) -> list[ObjectRow]:
        finished = {row.id for row in (*self.sent, *self.failed)}
        return [row for row in self.objects if row.id not in finished]

    def add_sent(self, row: ObjectRow, warning: str | None = None) -> None:
        self.sent.append(row)
        self.warnings += bool(warning)
        self.reason = warning or self.reason

    def add_failed(self, rows: Sequence[ObjectRow], reason: str | None) -> None:
        self.failed += rows
        self.reason = reason or self.reason


class Retrieval:
    """One request for objects. `destination` is the peer that gets them, if not the caller."""

    def __init__(
        self, store: Store, caller: Caller, service: str, destination: str | None = None
    ) -> None:
        self._store, self._peer = store, caller.name
        self._details = caller.origin | {"to": destination or caller.name, "service": service}

    def record_refusal(self, query: Query, reason: str) -> None:
        details = {**self._details, "fault": reason, "instances": 0}
        self._store.commit(lambda t: t.audit(Event.RETRIEVED, query.subject, self._peer, **details))

    @contextmanager
    def sending(self, selection: Selection) -> Iterator[RetrievalProgress]:
        """Send the objects in this block. The start is in the audit trail before it runs."""
        progress = RetrievalProgress(selection.objects)
        if selection.withheld:
            progress.add_failed(selection.withheld, _WITHHELD)
        self._store.commit(lambda t: self._record_start(t, progress))
        try:
            yield progress
        finally:
            self._store.submit(lambda t: self._record_end(t, progress))
        log.info(
            "retrieval",
            peer=self._peer,
            to=self._details["to"],
            sent=len(progress.sent),
            failed=len(progress.failed),
            reason=progress.reason or None,
        )

    def _record_start(self, transaction: Transaction, progress: RetrievalProgress) -> None:
        for study, count in _count_by_study(progress.still_to_send()).items():
            transaction.audit(
                Event.RETRIEVAL_STARTED, study, self._peer, **self._details, instances=count
            )

    def _record_end(self, transaction: Transaction, progress: RetrievalProgress) -> None:
        sent = _count_by_study(progress.sent)
        for study, count in _count_by_study(progress.objects).items():
            details: dict[str, object] = dict(self._details)
            if not_sent := count - sent[study]:
                details |= {"failed": not_sent, "reason": progress.reason or "it was stopped"}
            transaction.audit(Event.RETRIEVED, study, self._peer, **details, instances=sent[study])


def record_unknown_destination(store: Store, caller: Caller, ae_title: str) -> None:
    reason = f"it asked for a move to {ae_title}, which is no peer with a port"
    store.commit(
        lambda t: t.audit(
            Event.ASSOCIATION_REFUSED, None, caller.name, **caller.origin, reason=reason
        )
    )


def _count_by_study(rows: Sequence[ObjectRow]) -> Counter[Subject]:
    return Counter(Subject(row.patient_id, row.patient_name, row.study_uid) for row in rows)
