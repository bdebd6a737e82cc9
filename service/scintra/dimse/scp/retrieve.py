"""Serve C-MOVE and C-GET."""

import threading
from collections.abc import Callable, Sequence

from pydicom.uid import UID

from scintra.config.callers import Caller
from scintra.config.model import Config
from scintra.delivery.content import OutgoingObject
from scintra.delivery.destination import Outcome, UnreachableError
from scintra.dicom.io.draft import new_item
from scintra.dimse.exchange import (
    CANCELLED,
    IDENTIFIER_MISMATCH,
    PENDING,
    SOME_FAILED,
    SUCCESS,
    Exchange,
)
from scintra.dimse.roles import takes_scp_role
from scintra.dimse.scp.identifiers import read_query
from scintra.dimse.scu.sender import DimseDestination, Sender, can_be_sent
from scintra.dimse.scu.storage import StorageLink
from scintra.errors import RefusedError
from scintra.query.keys import Query
from scintra.query.retrieval import Retrieval, RetrievalProgress, record_unknown_destination
from scintra.query.selection import select_objects
from scintra.query.visibility import destination_named
from scintra.store.catalog.rows import ObjectRow
from scintra.store.store import Store

_CANNOT_PERFORM, _UNKNOWN_DESTINATION = 0xA702, 0xA801
_MOST_FAILED_UIDS = 1000

# Takes the object to send, and all that the retrieval will send.
_Send = Callable[[OutgoingObject, Sequence[ObjectRow]], Outcome]


class RetrieveScp:
    def __init__(self, config: Callable[[], Config], store: Store, sender: Sender) -> None:
        self._config, self._store, self._sender = config, store, sender

    def serve_get(self, caller: Caller, exchange: Exchange) -> None:
        link, peer = StorageLink(exchange.assoc), self._config().peers[caller.name]

        def send(row: OutgoingObject, _: Sequence[ObjectRow]) -> Outcome:
            if not takes_scp_role(exchange.assoc, row.sop_class):
                name = UID(row.sop_class).name
                return Outcome("failed", f"no SCP role was negotiated for {name}")
            return self._sender.send(link, peer, row)

        self._serve(self._config(), caller, exchange, send)

    def serve_move(self, caller: Caller, exchange: Exchange) -> None:
        config, ae_title = self._config(), exchange.request.MoveDestination.strip()
        if (name := destination_named(config, caller, ae_title)) is None:
            record_unknown_destination(self._store, caller, ae_title)
            comment = f"no peer with a port has the AE title {ae_title}"
            exchange.answer(_UNKNOWN_DESTINATION, comment=comment)
            return
        originator = caller.calling_ae, exchange.request.MessageID
        destination = DimseDestination(self._sender, name, originator)
        try:
            self._serve(config, caller, exchange, destination.deliver, name)
        finally:  # in a thread, so that the caller's next request does not wait for the release
            threading.Thread(target=destination.release, daemon=True).start()

    def _serve(
        self,
        config: Config,
        caller: Caller,
        exchange: Exchange,
        send: _Send,
        destination: str | None = None,
    ) -> None:
        retrieval = Retrieval(self._store, caller, exchange.request.msg_type, destination)
        query = Query()
        try:
            query = read_query(exchange)
            selection = select_objects(config, self._store, caller, query, destination)
        except RefusedError as error:
            retrieval.record_refusal(query, str(error))
            exchange.answer(IDENTIFIER_MISMATCH, comment=str(error))
            return
        with retrieval.sending(selection) as progress:
            _send_all(exchange, progress, send)
        _send_final_response(exchange, progress)


def _send_all(exchange: Exchange, progress: RetrievalProgress, send: _Send) -> None:
    rows = progress.still_to_send()
    for index, row in enumerate(rows):
        if exchange.is_cancelled or exchange.is_disconnected:
            return
        try:
            outcome = send(row, rows)
        except UnreachableError as error:
            progress.add_failed(rows[index:], str(error))
            return
        if outcome.state == "delivered":
            progress.add_sent(row, warning=outcome.reason)
        else:
            progress.add_failed([row], outcome.reason)
        exchange.answer(PENDING, fields=_suboperation_counts(progress))


def _send_final_response(exchange: Exchange, progress: RetrievalProgress) -> None:
    status = SOME_FAILED if progress.failed or progress.warnings else SUCCESS
    if progress.remaining:
        status = CANCELLED
    elif progress.failed and not progress.sent:
        status = _CANNOT_PERFORM
    uids = [row.sop_uid for row in progress.failed if can_be_sent(row.sop_uid)][:_MOST_FAILED_UIDS]
    failed = new_item(FailedSOPInstanceUIDList="\\".join(uids)) if uids else None
    comment = progress.reason if status == _CANNOT_PERFORM else ""
    counts = _suboperation_counts(progress, with_remaining=status == CANCELLED)
    exchange.answer(status, failed, comment, counts)


def _suboperation_counts(
    progress: RetrievalProgress, with_remaining: bool = True
) -> dict[str, int | None]:
    counts = {
        "Remaining": progress.remaining if with_remaining else None,
        "Completed": len(progress.sent) - progress.warnings,
        "Failed": len(progress.failed),
        "Warning": progress.warnings,
    }
    return {f"NumberOf{name}Suboperations": n and min(n, 0xFFFF) for name, n in counts.items()}
