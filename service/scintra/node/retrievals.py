"""Serve C-MOVE and C-GET."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import structlog

from scintra.config.model import Config
from scintra.dicom.draft import new_item
from scintra.errors import RefusedError
from scintra.network.access import Caller, entries_titled
from scintra.network.client import UnreachableError
from scintra.network.exchange import CANCELLED, IDENTIFIER_MISMATCH, PENDING, SUCCESS, Exchange
from scintra.network.storage import Outcome, StorageLink
from scintra.node.queries import UNIQUE_KEYS, Identifier
from scintra.node.shipping import Line, Shipping, can_be_sent
from scintra.store import search
from scintra.store.audit import Event, Subject
from scintra.store.catalog import ObjectRow
from scintra.store.store import Store
from scintra.store.writer import Transaction

log = structlog.get_logger()

_CANNOT_PERFORM, _UNKNOWN_DESTINATION, _SOME_FAILED = 0xA702, 0xA801, 0xB000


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

    def counts(self, final: bool = False) -> dict[str, int | None]:
        counts = {
            "Remaining": None if final else self.remaining,
            "Completed": len(self.sent) - self.warnings,
            "Failed": len(self.failed),
            "Warning": self.warnings,
        }
        return {f"NumberOf{name}Suboperations": n and min(n, 0xFFFF) for name, n in counts.items()}


class Retrievals:
    def __init__(self, config: Callable[[], Config], store: Store, shipping: Shipping) -> None:
        self._config, self._store, self._shipping = config, store, shipping

    def serve_get(self, caller: Caller, exchange: Exchange) -> None:
        link, peer = StorageLink(exchange.assoc), self._config().peers[caller.name]
        self._serve(
            caller, exchange, caller.name, lambda row, _: self._shipping.send(link, peer, row)
        )

    def serve_move(self, caller: Caller, exchange: Exchange) -> None:
        title = exchange.request.MoveDestination.strip()
        named = [name for name, peer in entries_titled(self._config(), title).items() if peer.port]
        if not named:
            details = caller.origin | {
                "reason": f"it asked for a move to {title}, which is no peer with a port"
            }
            self._store.writer.commit(
                lambda t: t.audit(Event.ASSOCIATION_REFUSED, None, caller.name, **details)
            )
            exchange.answer(_UNKNOWN_DESTINATION, comment=f"no peer with a port is titled {title}")
            return
        line = Line(self._shipping, named[0], (caller.calling_ae, exchange.request.MessageID))
        try:
            self._serve(caller, exchange, named[0], line.deliver)
        finally:
            threading.Thread(target=line.rest, daemon=True).start()  # the caller need not wait

    def _serve(
        self,
        caller: Caller,
        exchange: Exchange,
        destination: str,
        send: Callable[[ObjectRow, Sequence[ObjectRow]], Outcome],
    ) -> None:
        try:
            progress = _Progress(self._select(caller, Identifier.of(exchange)))
        except RefusedError as error:
            exchange.answer(IDENTIFIER_MISMATCH, comment=str(error))
            return
        details = caller.origin | {"to": destination}
        self._store.writer.commit(
            lambda t: _audit(t, Event.RETRIEVAL_STARTED, caller.name, progress.rows, details)
        )
        try:
            _send_all(exchange, progress, send)
        finally:
            self._store.writer.submit(
                lambda t: _audit(t, Event.RETRIEVED, caller.name, progress.sent, details)
            )
        log.info(
            "retrieval",
            peer=caller.name,
            to=destination,
            sent=len(progress.sent),
            failed=len(progress.failed),
            reason=progress.reason or None,
        )
        _conclude(exchange, progress)

    def _select(self, caller: Caller, identifier: Identifier) -> list[ObjectRow]:
        wanted = {
            key: v for key, v in identifier.wanted.items() if v and key in UNIQUE_KEYS.values()
        }
        if (needed := UNIQUE_KEYS[identifier.level]) not in wanted:
            raise RefusedError(f"a retrieval at this level needs a {needed}")
        with self._store.engine.connect() as connection:
            return search.instances(connection, wanted, "originals" in caller.rights)


def _send_all(
    exchange: Exchange,
    progress: _Progress,
    send: Callable[[ObjectRow, Sequence[ObjectRow]], Outcome],
) -> None:
    for index, row in enumerate(progress.rows):
        if exchange.is_cancelled or exchange.is_over:
            return
        try:
            outcome = send(row, progress.rows)
        except UnreachableError as error:
            progress.failed += progress.rows[index:]
            progress.reason = str(error)
            return
        (progress.sent if outcome.verdict == "delivered" else progress.failed).append(row)
        progress.warnings += outcome.verdict == "delivered" and bool(outcome.reason)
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


def _audit(
    transaction: Transaction,
    event: Event,
    peer: str,
    rows: list[ObjectRow],
    details: dict[str, str],
) -> None:
    studies = Counter(Subject.of(row)._replace(sop_uid="") for row in rows)
    for subject, count in studies.items():
        transaction.audit(event, subject, peer, **details, instances=count)
