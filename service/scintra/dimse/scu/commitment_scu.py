"""Storage Commitment as SCU: have a destination promise that it keeps what it was sent."""

import re
import threading
import uuid
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Any

from pynetdicom.association import Association
from pynetdicom.dimse_primitives import N_EVENT_REPORT
from pynetdicom.presentation import PresentationContext

from scintra.dicom.uids import derived_uid, is_derived_uid
from scintra.dimse import commitment_messages
from scintra.dimse.commitment_messages import CommitmentMessage, Reference
from scintra.dimse.exchange import INVALID_ARGUMENT, SUCCESS, Exchange
from scintra.dimse.scu.sender import Sender
from scintra.store.catalog import commitments
from scintra.store.catalog.audit_rows import timestamp
from scintra.store.catalog.keys import storable
from scintra.store.store import Store

_ASK_AGAIN_AFTER = timedelta(minutes=30)
_LINGER_SECONDS = 2  # for a report on the same association


def serve_report(store: Store, senders: Collection[str], exchange: Exchange) -> None:
    report = CommitmentMessage.read(exchange.read(exchange.request.EventInformation))
    if not (sent_by := _sent_by(report.uid)):
        exchange.answer(INVALID_ARGUMENT, comment="the Transaction UID is not one of this node's")
        return
    failures = {storable(reference.sop_uid): why for reference, why in report.references.items()}
    store.writer.commit(lambda t: commitments.record_report(t, senders, failures, sent_by))
    exchange.answer(SUCCESS, fields={"EventTypeID": exchange.request.EventTypeID})


def _transaction_uid(sent_by: str) -> str:
    """It ends in the time of the last delivery asked about, which the report so brings back."""
    milliseconds = round(datetime.fromisoformat(sent_by).timestamp() * 1000)
    return f"{derived_uid(uuid.uuid4().hex)}.{milliseconds}"


def _sent_by(transaction_uid: str) -> str | None:
    root, _, milliseconds = transaction_uid.rpartition(".")
    if not (is_derived_uid(root) and re.fullmatch("[0-9]{1,13}", milliseconds)):
        return None
    return timestamp(datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=int(milliseconds)))


class Asker:
    def __init__(self, name: str, store: Store, shipping: Sender) -> None:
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
        sent_by = max(row.last_attempt for row in rows)
        client = self._shipping.client(self._name)
        with client.using(
            "storage commitment", commitment_messages.CONTEXTS, serve=self._serve
        ) as assoc:
            references = (Reference(row.sop_class, row.sop_uid) for row in rows)
            commitment_messages.send_request(assoc, _transaction_uid(sent_by), references)
            self._store.writer.commit(lambda t: commitments.note_asked(t, rows, sent_by))
            self._reported.wait(_LINGER_SECONDS)
        return True

    def _serve(self, assoc: Association, request: Any, context: PresentationContext) -> bool:
        if is_report := isinstance(request, N_EVENT_REPORT):
            serve_report(self._store, [self._name], Exchange(assoc, request, context))
            self._reported.set()
        return is_report
