"""Storage Commitment as SCU: ask a destination to confirm that it keeps what it was sent."""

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
from scintra.store.catalog.keys import storable
from scintra.store.catalog.times import timestamp
from scintra.store.store import Store

_ASK_AGAIN_AFTER = timedelta(minutes=30)
_SECONDS_FOR_REPORT = 2  # it may come on the same association


def serve_report(store: Store, peers: Collection[str], exchange: Exchange) -> None:
    report = CommitmentMessage.read(exchange.read(exchange.request.EventInformation))
    if not (sent_by := _sent_by(report.uid)):
        exchange.answer(INVALID_ARGUMENT, comment="the Transaction UID is not one of this node's")
        return
    failures = {storable(reference.sop_uid): why for reference, why in report.references.items()}
    store.commit(lambda t: commitments.record_report(t, peers, failures, sent_by))
    exchange.answer(SUCCESS, fields={"EventTypeID": exchange.request.EventTypeID})


def _transaction_uid(sent_by: str) -> str:
    """It ends with the time of the last delivery in the request, so the report has that too."""
    milliseconds = round(datetime.fromisoformat(sent_by).timestamp() * 1000)
    return f"{derived_uid(uuid.uuid4().hex)}.{milliseconds}"


def _sent_by(transaction_uid: str) -> str | None:
    root, _, milliseconds = transaction_uid.rpartition(".")
    if not (is_derived_uid(root) and re.fullmatch("[0-9]{1,13}", milliseconds)):
        return None
    return timestamp(datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=int(milliseconds)))


class CommitmentRequester:
    def __init__(self, name: str, store: Store, sender: Sender) -> None:
        self._name, self._store, self._sender = name, store, sender
        self._started = datetime.now(UTC)  # a report may have come while the node was down
        self._reported = threading.Event()

    def send_request(self) -> bool:
        """Ask about the deliveries that are not committed yet. False if there are none for us."""
        if not self._store.locks.take(f"commitment from {self._name}"):
            return False
        asked_before = timestamp(max(self._started, datetime.now(UTC) - _ASK_AGAIN_AFTER))
        rows = commitments.unconfirmed(self._store, self._name, asked_before)
        if not rows:
            return False
        self._reported.clear()
        sent_by = max(row.last_attempt or "" for row in rows)
        client = self._sender.client(self._name)
        with client.using(
            "storage commitment", commitment_messages.CONTEXTS, serve=self._serve
        ) as assoc:
            references = (Reference(row.sop_class, row.sop_uid) for row in rows)
            commitment_messages.send_request(assoc, _transaction_uid(sent_by), references)
            self._store.commit(lambda t: commitments.record_request_sent(t, rows, sent_by))
            self._reported.wait(_SECONDS_FOR_REPORT)
        return True

    def _serve(self, assoc: Association, request: Any, context: PresentationContext) -> bool:
        if is_report := isinstance(request, N_EVENT_REPORT):
            serve_report(self._store, [self._name], Exchange(assoc, request, context))
            self._reported.set()
        return is_report
