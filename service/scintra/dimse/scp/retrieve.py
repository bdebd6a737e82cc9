"""Serve C-MOVE and C-GET."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import structlog
from pydicom.uid import UID

from scintra.config.callers import Caller, peers_with_ae_title
from scintra.config.model import Config
from scintra.delivery.destination import Outcome, UnreachableError
from scintra.dicom.io.draft import new_item
from scintra.dimse.exchange import CANCELLED, IDENTIFIER_MISMATCH, PENDING, SUCCESS, Exchange
from scintra.dimse.roles import takes_scp_role
from scintra.dimse.scp.find import UNIQUE_KEYS, Identifier
from scintra.dimse.scu.sender import DimseDestination, Sender, can_be_sent
from scintra.dimse.scu.storage import StorageLink
from scintra.errors import RefusedError
from scintra.query.one_patient import of_one_patient
from scintra.query.visibility import scope_of_caller, scope_of_destination
from scintra.store.catalog import search
from scintra.store.catalog.audit_rows import Event, Subject
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.writer import Transaction
from scintra.store.store import Store

log = structlog.get_logger()

_CANNOT_PERFORM, _UNKNOWN_DESTINATION, _SOME_FAILED = 0xA702, 0xA801, 0xB000
# An Error Comment holds 64 characters.
_WITHHELD = "the destination may have only its own de-identified results"


@dataclass
class _Progress:
    rows: list[ObjectRow]
    sent: list[ObjectRow] = field(default_factory=list)
    failed: list[ObjectRow] = field(default_factory=list)
    warnings: int = 0
    reason: str = ""

    @property
    def remaining(self) -> int:
        return len(self.rows) - len(self.sent) - len(self.failed)

    def unsettled(self) -> list[ObjectRow]:
        settled = {row.id for row in (*self.sent, *self.failed)}
        return [row for row in self.rows if row.id not in settled]

    def counts(self, final: bool = False) -> dict[str, int | None]:
        counts = {
            "Remaining": None if final else self.remaining,
            "Completed": len(self.sent) - self.warnings,
            "Failed": len(self.failed),
            "Warning": self.warnings,
        }
        return {f"NumberOf{name}Suboperations": n and min(n, 0xFFFF) for name, n in counts.items()}


class Retrievals:
    def __init__(self, config: Callable[[], Config], store: Store, shipping: Sender) -> None:
        self._config, self._store, self._shipping = config, store, shipping

    def serve_get(self, caller: Caller, exchange: Exchange) -> None:
        link, peer = StorageLink(exchange.assoc), self._config().peers[caller.name]

        def send(row: ObjectRow, _: Sequence[ObjectRow]) -> Outcome:
            if not takes_scp_role(exchange.assoc, row.sop_class):
                name = UID(row.sop_class).name
                return Outcome("failed", f"no SCP role was negotiated for {name}")
            return self._shipping.send(link, peer, row)

        self._serve(caller, exchange, caller.name, send)

    def serve_move(self, caller: Caller, exchange: Exchange) -> None:
        title = exchange.request.MoveDestination.strip()
        named = [
            name for name, peer in peers_with_ae_title(self._config(), title).items() if peer.port
        ]
        if not named:
            details = caller.origin | {
                "reason": f"it asked for a move to {title}, which is no peer with a port"
            }
            self._store.writer.commit(
                lambda t: t.audit(Event.ASSOCIATION_REFUSED, None, caller.name, **details)
            )
            exchange.answer(_UNKNOWN_DESTINATION, comment=f"no peer with a port is titled {title}")
            return
        destination = caller.name if caller.name in named else named[0]
        limit = scope_of_destination(self._config(), self._store, destination)
        line = DimseDestination(
            self._shipping, destination, (caller.calling_ae, exchange.request.MessageID)
        )
        try:
            self._serve(caller, exchange, destination, line.deliver, limit)
        finally:
            threading.Thread(target=line.release, daemon=True).start()  # the caller need not wait

    def _serve(
        self,
        caller: Caller,
        exchange: Exchange,
        destination: str,
        send: Callable[[ObjectRow, Sequence[ObjectRow]], Outcome],
        limit: search.Scope | None = None,
    ) -> None:
        """`limit` is what the destination may have, if that is not the caller."""
        details = caller.origin | {"to": destination, "service": exchange.request.msg_type}
        identifier = Identifier()
        try:
            identifier = Identifier.of(exchange)
            progress = self._select(caller, identifier, limit)
        except RefusedError as error:
            about, refusal = identifier.subject, {**details, "fault": str(error), "instances": 0}
            self._store.writer.commit(
                lambda t: t.audit(Event.RETRIEVED, about, caller.name, **refusal)
            )
            exchange.answer(IDENTIFIER_MISMATCH, comment=str(error))
            return
        self._store.writer.commit(lambda t: _audit_start(t, caller.name, progress, details))
        try:
            _send_all(exchange, progress, send)
        finally:
            self._store.writer.submit(lambda t: _audit_end(t, caller.name, progress, details))
        log.info(
            "retrieval",
            peer=caller.name,
            to=destination,
            sent=len(progress.sent),
            failed=len(progress.failed),
            reason=progress.reason or None,
        )
        _conclude(exchange, progress)

    def _select(
        self, caller: Caller, identifier: Identifier, limit: search.Scope | None
    ) -> _Progress:
        wanted = {
            key: v for key, v in identifier.wanted.items() if v and key in UNIQUE_KEYS.values()
        }
        if (needed := UNIQUE_KEYS[identifier.level]) not in wanted:
            raise RefusedError(f"a retrieval at this level needs a {needed}")
        scope = scope_of_caller(self._config(), self._store, caller)
        with self._store.engine.connect() as connection:
            rows = search.instances(connection, wanted, scope)
            rows = of_one_patient(rows, identifier.level, identifier.wanted)
            if not (limit and limit.deidentified_for):
                return _Progress(rows)
            allowed = {row.id for row in search.instances(connection, wanted, limit)}
        withheld = [row for row in rows if row.id not in allowed]
        return _Progress(rows, failed=withheld, reason=_WITHHELD if withheld else "")


def _send_all(
    exchange: Exchange,
    progress: _Progress,
    send: Callable[[ObjectRow, Sequence[ObjectRow]], Outcome],
) -> None:
    rows = progress.unsettled()
    for index, row in enumerate(rows):
        if exchange.is_cancelled or exchange.is_over:
            return
        try:
            outcome = send(row, rows)
        except UnreachableError as error:
            progress.failed += rows[index:]
            progress.reason = str(error)
            return
        (progress.sent if outcome.state == "delivered" else progress.failed).append(row)
        progress.warnings += outcome.state == "delivered" and bool(outcome.reason)
        progress.reason = outcome.reason or progress.reason
        exchange.answer(PENDING, fields=progress.counts())


def _conclude(exchange: Exchange, progress: _Progress) -> None:
    status = _SOME_FAILED if progress.failed or progress.warnings else SUCCESS
    if progress.remaining:
        status = CANCELLED
    elif progress.failed and not progress.sent:
        status = _CANNOT_PERFORM
    uids = [row.sop_uid for row in progress.failed if can_be_sent(row.sop_uid)]
    failed = new_item(FailedSOPInstanceUIDList="\\".join(uids[:1000])) if uids else None
    comment = progress.reason if status == _CANNOT_PERFORM else ""
    exchange.answer(status, failed, comment, progress.counts(final=status != CANCELLED))


def _audit_start(
    transaction: Transaction, peer: str, progress: _Progress, details: dict[str, str]
) -> None:
    for study, count in _by_study(progress.unsettled()).items():
        transaction.audit(Event.RETRIEVAL_STARTED, study, peer, **details, instances=count)


def _audit_end(
    transaction: Transaction, peer: str, progress: _Progress, details: dict[str, str]
) -> None:
    sent = _by_study(progress.sent)
    for study, count in _by_study(progress.rows).items():
        missed = count - sent[study]
        failure = (
            {"failed": missed, "reason": progress.reason or "it was stopped"} if missed else {}
        )
        transaction.audit(Event.RETRIEVED, study, peer, **details, **failure, instances=sent[study])


def _by_study(rows: list[ObjectRow]) -> Counter[Subject]:
    return Counter(Subject.of(row)._replace(sop_uid="") for row in rows)
