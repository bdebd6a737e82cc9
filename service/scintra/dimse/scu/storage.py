"""Send objects by C-STORE, on an association that either side opened."""

from collections.abc import Iterator

from pydicom.uid import UID
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from scintra.delivery.destination import Outcome
from scintra.dimse import tuning

_RESOURCE_LIMITATION = 0x0213


class StorageLink:
    def __init__(self, assoc: Association, originator: tuple[str, int] | None = None) -> None:
        """`originator` is the AE title and message ID of the C-MOVE that this serves."""
        self._assoc, self._originator = assoc, originator
        self.is_broken = False
        self.accepted = {
            (str(context.abstract_syntax), str(context.transfer_syntax[0])): context.context_id or 0
            for context in assoc.accepted_contexts
            if context.as_scu and context.transfer_syntax
        }

    def store(self, sop_class: str, sop_uid: str, syntax: str, dataset: Iterator[bytes]) -> Outcome:
        """If `dataset` raises an error, the peer gets an abort and never the object's end."""
        request = C_STORE()
        request.AffectedSOPClassUID, request.AffectedSOPInstanceUID = UID(sop_class), UID(sop_uid)
        if self._originator:
            request.MoveOriginatorApplicationEntityTitle = self._originator[0]
            request.MoveOriginatorMessageID = self._originator[1]
        response = None
        try:
            response = tuning.send_request(
                self._assoc, self.accepted[sop_class, syntax], request, dataset
            )
        finally:
            self.is_broken = response is None
        if response is None:
            return Outcome("waiting", "it disconnected, or gave no answer in time")
        return _outcome(response.Status, response.ErrorComment)


def _outcome(status: int, comment: str | None) -> Outcome:
    if status == 0:
        return Outcome("delivered")
    meaning = STORAGE_SERVICE_CLASS_STATUS.get(status, ("", ""))[1]
    reason = f"it answered {status:04X}" + (f" ({meaning})" if meaning else "")
    if code_to_category(status) == "Warning":
        return Outcome("delivered", reason, comment)
    is_temporary = status >> 8 == 0xA7 or status == _RESOURCE_LIMITATION
    return Outcome("waiting" if is_temporary else "failed", reason, comment)
