"""Storage Commitment as SCP: promise a sender that the node keeps what it was sent."""

import json
from collections.abc import Callable
from functools import partial

from pynetdicom.association import Association

from scintra.network import commitment
from scintra.network.access import Caller
from scintra.network.client import UnreachableError
from scintra.network.commitment import CLASS_CONFLICT, NO_SUCH_INSTANCE, Reference, Transaction
from scintra.network.exchange import INVALID_ARGUMENT, PROCESSING_FAILURE, SUCCESS, Exchange
from scintra.node.shipping import Shipping
from scintra.store import commitments
from scintra.store.audit import ago
from scintra.store.catalog import ObjectRow
from scintra.store.keys import storable
from scintra.store.store import Store

# A requester that wants its report on a new association has released this one by then.
_SECONDS_TO_RELEASE = 0.5
_SECONDS_FOR_OTHERS = 5  # another replica may have the association that asked


def serve_request(store: Store, caller: Caller, exchange: Exchange) -> None:
    request = Transaction.read(exchange.read(exchange.request.ActionInformation))
    if exchange.request.ActionTypeID != 1 or not (request.uid and request.references):
        exchange.answer(INVALID_ARGUMENT, comment="a Transaction UID and references are needed")
        return
    asker = caller.name, caller.called_ae, storable(request.uid)
    store.writer.commit(lambda t: commitments.add_request(t, *asker, request.references))
    exchange.answer(SUCCESS, fields={"ActionTypeID": 1})


class Reporter:
    """Reports to one peer: on an association of its own if one is open, else on a new one."""

    def __init__(
        self,
        name: str,
        store: Store,
        shipping: Shipping,
        open_to: Callable[[str], list[Association]],
    ) -> None:
        self._name, self._store, self._shipping, self._open_to = name, store, shipping, open_to

    def report_all(self) -> None:
        ours = not self._store.claims.contested or self._open_to(self._name)
        ripe = ago(seconds=_SECONDS_TO_RELEASE if ours else _SECONDS_FOR_OTHERS)
        if any(request.created < ripe for request in self._requests()):
            claim = f"commitment to {self._name}"
            try:
                for request in self._requests() if self._store.claims.take(claim) else ():
                    if request.created < ripe:
                        self._report(request)
            finally:
                self._store.claims.drop(claim)

    def _requests(self) -> list[ObjectRow]:
        with self._store.engine.connect() as connection:
            return commitments.open_requests(connection, self._name)

    def _report(self, request: ObjectRow) -> None:
        if theirs := list(filter(commitment.offers_commitment, self._open_to(self._name))):
            try:
                return self._send(theirs[0], request)
            except UnreachableError:
                pass
        client = self._shipping.client(self._name, request.called_ae)
        with client.using("commitment", commitment.CONTEXTS, roles=commitment.AS_REPORTER) as assoc:
            return self._send(assoc, request)

    def _send(self, assoc: Association, request: ObjectRow) -> None:
        report = self._judge(request)
        status = commitment.send_report(assoc, report)
        failed = {r.sop_uid: f"{why:04X}" for r, why in report.references.items() if why}
        close = partial(
            commitments.close_request, request=request, failed=failed, answer=f"{status:04X}"
        )
        self._store.writer.commit(close)

    def _judge(self, request: ObjectRow) -> Transaction:
        """Commit only to files that read back whole, and that are marked to be kept."""
        references = [Reference(*entry) for entry in json.loads(request.refs)]
        with self._store.engine.connect() as connection:
            copies = {r: commitments.copies_of(connection, storable(r.sop_uid)) for r in references}
        failures = {r: self._failure(r, rows) for r, rows in copies.items()}
        sound = [row for r, rows in copies.items() if not failures[r] for row in rows]
        kept = self._store.writer.commit(lambda t: commitments.promise(t, request, sound))
        for reference, rows in copies.items():
            if not failures[reference] and not all(row.id in kept for row in rows):
                failures[reference] = NO_SUCH_INSTANCE
        return Transaction(request.uid, failures)

    def _failure(self, reference: Reference, rows: list[ObjectRow]) -> int:
        if not rows:
            return NO_SUCH_INSTANCE
        if all(row.sop_class != reference.sop_class for row in rows):
            return CLASS_CONFLICT
        damaged = any(self._store.files.fault_in(row.file, row.sha256) for row in rows)
        return PROCESSING_FAILURE if damaged else 0
