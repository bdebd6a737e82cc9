"""Storage Commitment as SCP: promise a sender that the node keeps what it was sent."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import structlog
from pynetdicom.association import Association

from scintra.config.callers import Caller
from scintra.config.values import ANY_AE_TITLE, same_ae_title
from scintra.delivery.destination import UnreachableError
from scintra.dimse import commitment_messages
from scintra.dimse.commitment_messages import NO_SUCH_INSTANCE, CommitmentMessage, Reference
from scintra.dimse.exchange import INVALID_ARGUMENT, SUCCESS, Exchange
from scintra.dimse.roles import is_from
from scintra.dimse.scp.commitment_rules import CommitmentDecision, decide, is_being_compared
from scintra.dimse.scu.sender import Sender
from scintra.store.catalog import commitments
from scintra.store.catalog.audit_rows import ago
from scintra.store.catalog.keys import storable
from scintra.store.catalog.rows import ObjectRow
from scintra.store.store import Store
from scintra.system import troubles
from scintra.system.backoff import pause_after
from scintra.system.logs import describe_fault

log = structlog.get_logger()

# A requester that wants its report on a new association has released this one by then.
_SECONDS_TO_RELEASE = 0.5
_SECONDS_FOR_OTHERS = 5  # another replica may have the association that asked
_LONGEST_PAUSE_SECONDS = 300  # after a refused report: each try reads all of its files again


def serve_request(store: Store, caller: Caller, exchange: Exchange) -> None:
    request = CommitmentMessage.read(exchange.read(exchange.request.ActionInformation))
    if exchange.request.ActionTypeID != 1 or not (request.uid and request.references):
        exchange.answer(INVALID_ARGUMENT, comment="a Transaction UID and references are needed")
        return
    asked = caller.name, caller.origin, storable(request.uid), request.references
    store.writer.commit(lambda t: commitments.add_request(t, *asked))
    exchange.answer(SUCCESS, fields={"ActionTypeID": 1})


class _Requester(NamedTuple):
    calling_ae: str
    address: str

    @classmethod
    def of(cls, request: ObjectRow) -> "_Requester":
        return cls(request.calling_ae, request.address)


class _Retry(NamedTuple):
    failures: int = 0
    due: float = 0.0


class Reporter:
    """Reports to the AEs that one peer entry stands for, each in a thread of its own.

    A report goes on an association that the requester has open, or else on a new one.
    """

    def __init__(
        self,
        name: str,
        store: Store,
        shipping: Sender,
        open_to: Callable[[str], list[Association]],
    ) -> None:
        self._name, self._store, self._shipping, self._open_to = name, store, shipping, open_to
        self._busy: set[_Requester] = set()
        self._retries: dict[int, _Retry] = {}  # by request

    def report_all(self) -> None:
        requests = self._requests()
        for request in requests:
            if not request.calling_ae:
                self._name_requester(request)
        for requester in {_Requester.of(r) for r in requests if r.calling_ae} - self._busy:
            if self._can_call(requester) or self._open_from(requester):
                self._busy.add(requester)
                threading.Thread(target=self._report_to, args=[requester], daemon=True).start()

    def _requests(self) -> list[ObjectRow]:
        with self._store.engine.connect() as connection:
            return commitments.open_requests(connection, self._name)

    def _name_requester(self, request: ObjectRow) -> None:
        """Catalog format 1 kept only the entry. Under `*`, take the AE that sent the objects."""
        titles = {self._shipping.client(self._name).peer.ae_title}
        if titles == {ANY_AE_TITLE}:
            rows = (row for copies in self._copies(request).values() for row in copies)
            titles = {row.calling_ae for row in rows if row.peer == self._name}
        if len(titles) == 1 and (title := titles.pop()):
            self._store.writer.commit(lambda t: commitments.name_requester(t, request, title))
        else:
            fault = "no report was sent, since it is not known which AE asked"
            self._store.writer.commit(lambda t: commitments.close_request(t, request, fault=fault))

    def _can_call(self, requester: _Requester) -> bool:
        peer = self._shipping.client(self._name).peer
        return bool(peer.port) and same_ae_title(peer.ae_title or "", requester.calling_ae)

    def _open_from(self, requester: _Requester) -> list[Association]:
        return [
            assoc
            for assoc in self._open_to(self._name)
            if is_from(assoc, *requester) and commitment_messages.offers_commitment(assoc)
        ]

    def _report_to(self, requester: _Requester) -> None:
        claims, claim = self._store.claims, f"commitment to {self._name} {requester}"
        try:
            ours = not claims.contested or self._open_from(requester)
            ripe = ago(seconds=_SECONDS_TO_RELEASE if ours else _SECONDS_FOR_OTHERS)
            for request in self._requests() if claims.take(claim) else ():
                if _Requester.of(request) == requester and request.created < ripe:
                    self._try(request, requester)
        except Exception as error:  # noqa: BLE001 - the next round tries again
            self._complain(requester, describe_fault(error), pause_after(1))
        finally:
            claims.drop(claim)
            self._busy.discard(requester)

    def _try(self, request: ObjectRow, requester: _Requester) -> None:
        failures, due = self._retries.get(request.id, _Retry())
        if time.monotonic() < due:
            return
        try:
            if any(map(is_being_compared, self._copies(request).values())):
                return
            status = self._report(request, requester)
            if commitment_messages.was_taken(status):
                self._retries.pop(request.id, None)
                troubles.clear(self._subject(requester))
                return
            reason = f"it answered {status:04X}"
            pause = min(2.0 ** min(failures, 10), _LONGEST_PAUSE_SECONDS)
        except Exception as error:  # noqa: BLE001 - one report must not hold up the others
            reason, pause = describe_fault(error), pause_after(failures + 1)
        self._retries[request.id] = _Retry(failures + 1, time.monotonic() + pause)
        self._complain(requester, reason, pause)

    def _subject(self, requester: _Requester) -> str:
        return f"reporting commitment to {self._name} ({requester.calling_ae})"

    def _complain(self, requester: _Requester, reason: str, pause: float) -> None:
        shown = pause + _LONGEST_PAUSE_SECONDS  # it must outlast a next try that hangs
        if troubles.report(self._subject(requester), reason, for_seconds=shown):
            log.warning(f"reporting commitment to {self._name} is held up", reason=reason)

    def _report(self, request: ObjectRow, requester: _Requester) -> int:
        """Return the requester's answer."""
        status, can_call = None, self._can_call(requester)
        for assoc in self._open_from(requester)[:1]:
            with suppress(UnreachableError):
                status = self._send(assoc, request)
        # Some take reports only on an association that is opened to them.
        if status is not None and (commitment_messages.was_taken(status) or not can_call):
            return status
        if not can_call:
            raise UnreachableError("it left before it took the report, and its entry has no port")
        client = self._shipping.client(self._name, request.called_ae)
        with client.using(
            "commitment", commitment_messages.CONTEXTS, roles=commitment_messages.AS_REPORTER
        ) as assoc:
            return self._send(assoc, request)

    def _send(self, assoc: Association, request: ObjectRow) -> int:
        report = self._judge(request)
        status = commitment_messages.send_report(assoc, report)
        if commitment_messages.was_taken(status):
            failed = {r.sop_uid: f"{why:04X}" for r, why in report.references.items() if why}
            details = {"failed": failed, "answer": f"{status:04X}"}
            self._store.writer.commit(lambda t: commitments.close_request(t, request, **details))
        return status

    def _copies(self, request: ObjectRow) -> dict[Reference, list[ObjectRow]]:
        references = [Reference(*entry) for entry in json.loads(request.refs)]
        with self._store.engine.connect() as connection:
            return {r: commitments.copies_of(connection, storable(r.sop_uid)) for r in references}

    def _judge(self, request: ObjectRow) -> CommitmentMessage:
        """Commit only to what is still there once it has been marked to be kept."""
        verdicts: dict[Reference, CommitmentDecision] = {
            reference: decide(reference, copies, request, self._store.files)
            for reference, copies in self._copies(request).items()
        }
        to_keep = [row for verdict in verdicts.values() for row in verdict.to_keep]
        kept = self._store.writer.commit(lambda t: commitments.promise(t, request, to_keep))
        failures = {
            reference: failure if all(row.id in kept for row in rows) else NO_SUCH_INSTANCE
            for reference, (failure, rows) in verdicts.items()
        }
        return CommitmentMessage(request.uid, failures)
