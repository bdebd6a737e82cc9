"""Storage Commitment as SCU: have a destination promise that it keeps what it was sent."""

import threading
import uuid
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Any

from pynetdicom.association import Association
from pynetdicom.dimse_primitives import N_EVENT_REPORT
from pynetdicom.presentation import PresentationContext

from scintra.dicom.uids import derived_uid, is_derived_uid
from scintra.network import commitment
from scintra.network.commitment import Reference, Transaction
from scintra.network.exchange import INVALID_ARGUMENT, SUCCESS, Exchange
from scintra.node.shipping import Shipping
from scintra.store import commitments
from scintra.store.audit import timestamp
from scintra.store.keys import storable
from scintra.store.store import Store

_ASK_AGAIN_AFTER = timedelta(minutes=30)
_LINGER_SECONDS = 2  # for a report on the same association


def serve_report(store: Store, senders: Collection[str], exchange: Exchange) -> None:
    report = Transaction.read(exchange.read(exchange.request.EventInformation))
    if not is_derived_uid(report.uid):
        exchange.answer(INVALID_ARGUMENT, comment="the Transaction UID is not one of this node's")
        return
    failures = {storable(reference.sop_uid): why for reference, why in report.references.items()}
    store.writer.commit(lambda t: commitments.record_report(t, senders, failures))
    exchange.answer(SUCCESS, fields={"EventTypeID": exchange.request.EventTypeID})


class Asker:
    def __init__(self, name: str, store: Store, shipping: Shipping) -> None:
        self._name, self._store, self._shipping = name, store, shipping
        self._started = datetime.now(UTC)  # a report may have come while the node was down
        self._reported = threading.Event()

    def ask(self) -> bool:
        if not self._store.claims.take(f"commitment from {self._name}"):
            return False
        stale = timestamp(max(self._started, datetime.now(UTC) - _ASK_AGAIN_AFTER))
        with self._store.engine.connect() as connection:
            rows = commitments.unconfirmed(connection, self._name, stale)
        if not rows:
            return False
        self._reported.clear()
        client = self._shipping.client(self._name)
        with client.using("storage commitment", commitment.CONTEXTS, serve=self._serve) as assoc:
            references = (Reference(row.sop_class, row.sop_uid) for row in rows)
            commitment.send_request(assoc, derived_uid(uuid.uuid4().hex), references)
            self._store.writer.commit(lambda t: commitments.note_asked(t, rows))
            self._reported.wait(_LINGER_SECONDS)
        return True

    def _serve(self, assoc: Association, request: Any, context: PresentationContext) -> bool:
        if is_report := isinstance(request, N_EVENT_REPORT):
            serve_report(self._store, [self._name], Exchange(assoc, request, context))
            self._reported.set()
        return is_report
