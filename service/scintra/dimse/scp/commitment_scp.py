"""Storage Commitment as SCP: confirm to a sender that the node keeps what it was sent."""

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
from scintra.store.catalog import commitments, versions
from scintra.store.catalog.keys import storable
from scintra.store.catalog.rows import CommitmentRequestRow, ObjectRow
from scintra.store.catalog.times import ago
from scintra.store.store import Store
from scintra.system import troubles
from scintra.system.backoff import pause_after
from scintra.system.logs import describe_fault

log = structlog.get_logger()

# A requester that wants its report on a new association has released this one by then.
_SECONDS_TO_RELEASE = 0.5
_SECONDS_FOR_OTHER_REPLICAS = 5  # another replica may have the association that asked
_LONGEST_PAUSE_SECONDS = 300  # after a refused report: each attempt reads all of its files again


def serve_request(store: Store, caller: Caller, exchange: Exchange) -> None:
    request = CommitmentMessage.read(exchange.read(exchange.request.ActionInformation))
    if exchange.request.ActionTypeID != 1 or not (request.uid and request.references):
        exchange.answer(INVALID_ARGUMENT, comment="a Transaction UID and references are needed")
        return
    uid, references = storable(request.uid), request.references
    store.commit(lambda t: commitments.add_request(t, caller.name, caller.origin, uid, references))
    exchange.answer(SUCCESS, fields={"ActionTypeID": 1})


class _Requester(NamedTuple):
    calling_ae: str
    address: str

    @classmethod
    def of(cls, request: CommitmentRequestRow) -> _Requester:
        return cls(request.calling_ae, request.address)


class _NextAttempt(NamedTuple):
    failures: int = 0
    due: float = 0.0


class CommitmentReporter:
    """Sends reports to the AEs that match one peer entry, each in a thread of its own.

    A report goes on an association that the requester has open, or else on a new one.
    """

    def __init__(
        self,
        name: str,
        store: Store,
        sender: Sender,
        associations_of: Callable[[str], list[Association]],
    ) -> None:
        self._name, self._store, self._sender, self._associations_of = (
            name,
            store,
            sender,
            associations_of,
        )
        self._busy: set[_Requester] = set()
        self._retries: dict[int, _NextAttempt] = {}  # by request

    def report_all(self) -> None:
        requests = self._requests()
        for request in requests:
            if not request.calling_ae:
                self._identify_requester(request)
        for requester in {_Requester.of(r) for r in requests if r.calling_ae} - self._busy:
            if self._can_call(requester) or self._open_associations(requester):
                self._busy.add(requester)
                threading.Thread(target=self._report_to, args=[requester], daemon=True).start()

    def _requests(self) -> list[CommitmentRequestRow]:
        return commitments.open_requests(self._store, self._name)

    def _identify_requester(self, request: CommitmentRequestRow) -> None:
        """Catalog format 1 kept only the entry. Under `*`, take the AE that sent the objects."""
        ae_titles = {self._sender.client(self._name).peer.ae_title}
        if ae_titles == {ANY_AE_TITLE}:
            rows = (row for copies in self._copies(request).values() for row in copies)
            ae_titles = {row.calling_ae for row in rows if row.peer == self._name}
        if len(ae_titles) == 1 and (ae_title := ae_titles.pop()):
            self._store.commit(lambda t: commitments.set_requester(t, request, ae_title))
        else:
            fault = "no report was sent, since it is not known which AE asked"
            self._store.commit(lambda t: commitments.close_request(t, request, fault=fault))

    def _can_call(self, requester: _Requester) -> bool:
        peer = self._sender.client(self._name).peer
        return bool(peer.port) and same_ae_title(peer.ae_title or "", requester.calling_ae)

    def _open_associations(self, requester: _Requester) -> list[Association]:
        return [
            assoc
            for assoc in self._associations_of(self._name)
            if is_from(assoc, *requester) and commitment_messages.offers_commitment(assoc)
        ]

    def _report_to(self, requester: _Requester) -> None:
        locks, lock = self._store.locks, f"commitment to {self._name} {requester}"
        try:
            is_ours = not self._store.allows_replicas or self._open_associations(requester)
            created_before = ago(
                seconds=_SECONDS_TO_RELEASE if is_ours else _SECONDS_FOR_OTHER_REPLICAS
            )
            for request in self._requests() if locks.take(lock) else ():
                if _Requester.of(request) == requester and request.created < created_before:
                    self._attempt(request, requester)
        except Exception as error:  # noqa: BLE001 - the next call of report_all tries again
            self._report_trouble(requester, describe_fault(error), pause_after(1))
        finally:
            locks.release(lock)
            self._busy.discard(requester)

    def _attempt(self, request: CommitmentRequestRow, requester: _Requester) -> None:
        failures, due = self._retries.get(request.id, _NextAttempt())
        if time.monotonic() < due:
            return
        try:
            if any(map(is_being_compared, self._copies(request).values())):
                return
            status = self._send_on_any_association(request, requester)
            if commitment_messages.is_accepted(status):
                self._retries.pop(request.id, None)
                troubles.clear(self._trouble_subject(requester))
                return
            reason = f"it answered {status:04X}"
            pause = min(2.0 ** min(failures, 10), _LONGEST_PAUSE_SECONDS)
        except Exception as error:  # noqa: BLE001 - one report must not delay the others
            reason, pause = describe_fault(error), pause_after(failures + 1)
        self._retries[request.id] = _NextAttempt(failures + 1, time.monotonic() + pause)
        self._report_trouble(requester, reason, pause)

    def _trouble_subject(self, requester: _Requester) -> str:
        return f"reporting commitment to {self._name} ({requester.calling_ae})"

    def _report_trouble(self, requester: _Requester, reason: str, pause: float) -> None:
        shown_seconds = pause + _LONGEST_PAUSE_SECONDS  # still shown if the next attempt hangs
        if troubles.report(self._trouble_subject(requester), reason, for_seconds=shown_seconds):
            log.warning(f"reporting commitment to {self._name} is held up", reason=reason)

    def _send_on_any_association(self, request: CommitmentRequestRow, requester: _Requester) -> int:
        """Return the requester's answer."""
        status, can_call = None, self._can_call(requester)
        for assoc in self._open_associations(requester)[:1]:
            with suppress(UnreachableError):
                status = self._send(assoc, request)
        # Some requesters accept reports only on an association that is opened to them.
        if status is not None and (commitment_messages.is_accepted(status) or not can_call):
            return status
        if not can_call:
            raise UnreachableError(
                "it disconnected before it accepted the report, and its entry has no port"
            )
        client = self._sender.client(self._name, request.called_ae)
        with client.using(
            "commitment", commitment_messages.CONTEXTS, roles=commitment_messages.SCP_ROLE
        ) as assoc:
            return self._send(assoc, request)

    def _send(self, assoc: Association, request: CommitmentRequestRow) -> int:
        report = self._make_report(request)
        status = commitment_messages.send_report(assoc, report)
        if commitment_messages.is_accepted(status):
            failed = {r.sop_uid: f"{why:04X}" for r, why in report.references.items() if why}
            details = {"failed": failed, "answer": f"{status:04X}"}
            self._store.commit(lambda t: commitments.close_request(t, request, **details))
        return status

    def _copies(self, request: CommitmentRequestRow) -> dict[Reference, list[ObjectRow]]:
        references = [Reference(*entry) for entry in json.loads(request.refs)]
        with self._store.snapshot() as snapshot:
            return {r: versions.with_uid(snapshot, storable(r.sop_uid)) for r in references}

    def _make_report(self, request: CommitmentRequestRow) -> CommitmentMessage:
        """Commit only to what is still there once it has been marked to be kept."""
        decisions: dict[Reference, CommitmentDecision] = {
            reference: decide(reference, copies, request, self._store.files)
            for reference, copies in self._copies(request).items()
        }
        to_keep = [row for decision in decisions.values() for row in decision.to_keep]
        kept = self._store.commit(lambda t: commitments.mark_committed(t, request, to_keep))
        failures = {
            reference: reason if all(row.id in kept for row in rows) else NO_SUCH_INSTANCE
            for reference, (reason, rows) in decisions.items()
        }
        return CommitmentMessage(request.uid, failures)
