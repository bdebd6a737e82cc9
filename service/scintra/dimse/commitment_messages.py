"""The messages of the Storage Commitment Push Model (PS3.4 J.3)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import build_context, build_role
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import N_ACTION, N_EVENT_REPORT
from pynetdicom.status import code_to_category

from scintra.delivery.destination import UnreachableError
from scintra.dicom.io.attributes import integer, items, text
from scintra.dicom.io.draft import Draft, new_item
from scintra.dimse import tuning
from scintra.dimse.contexts import COMMITMENT, LITTLE_ENDIAN
from scintra.dimse.exchange import PROCESSING_FAILURE, encoded_for

NO_SUCH_INSTANCE, CLASS_CONFLICT = 0x0112, 0x0119
CONTEXTS = [build_context(COMMITMENT, LITTLE_ENDIAN)]
SCP_ROLE = [build_role(COMMITMENT, scp_role=True)]

_WELL_KNOWN_INSTANCE = UID("1.2.840.10008.1.20.1.1")


class Reference(NamedTuple):
    sop_class: str
    sop_uid: str


@dataclass(frozen=True)
class CommitmentMessage:
    """A request, or a report, in which each reference has 0 or the reason why it failed."""

    uid: str
    references: Mapping[Reference, int]

    @classmethod
    def read(cls, dataset: Dataset) -> CommitmentMessage:
        def reference(item: Dataset) -> Reference:
            return Reference(
                text(item, "ReferencedSOPClassUID"), text(item, "ReferencedSOPInstanceUID")
            )

        references = {reference(item): 0 for item in items(dataset, "ReferencedSOPSequence")}
        for item in items(dataset, "FailedSOPSequence"):
            references[reference(item)] = integer(item, "FailureReason") or PROCESSING_FAILURE
        return cls(text(dataset, "TransactionUID"), references)

    def dataset(self) -> Dataset:
        draft = Draft(new_item(TransactionUID=self.uid))
        for keyword, failed in (("ReferencedSOPSequence", False), ("FailedSOPSequence", True)):
            if members := [
                _item(*entry) for entry in self.references.items() if bool(entry[1]) == failed
            ]:
                draft.put_items(keyword, members)
        return draft.dataset


def offers_commitment(assoc: Association) -> bool:
    return any(context.abstract_syntax == COMMITMENT for context in assoc.accepted_contexts)


def is_accepted(status: int) -> bool:
    return code_to_category(status) in ("Success", "Warning")


def send_request(assoc: Association, uid: str, references: Iterable[Reference]) -> None:
    request = N_ACTION()
    request.RequestedSOPClassUID, request.RequestedSOPInstanceUID = (
        UID(COMMITMENT),
        _WELL_KNOWN_INSTANCE,
    )
    request.ActionTypeID = 1
    status = _send(assoc, request, CommitmentMessage(uid, dict.fromkeys(references, 0)))
    if not is_accepted(status):
        raise UnreachableError(f"it answered {status:04X} to a request for commitment")


def send_report(assoc: Association, report: CommitmentMessage) -> int:
    request = N_EVENT_REPORT()
    request.AffectedSOPClassUID, request.AffectedSOPInstanceUID = (
        UID(COMMITMENT),
        _WELL_KNOWN_INSTANCE,
    )
    request.EventTypeID = 2 if any(report.references.values()) else 1
    return _send(assoc, request, report)


def _send(assoc: Association, request: Any, message: CommitmentMessage) -> int:
    context = next(c for c in assoc.accepted_contexts if c.abstract_syntax == COMMITMENT)
    data = encoded_for(context.transfer_syntax[0], message.dataset())
    response = tuning.send_request(assoc, context.context_id or 0, request, iter([data]))
    if response is None:
        raise UnreachableError("it disconnected, or gave no answer in time")
    return int(response.Status)


def _item(reference: Reference, failure: int) -> Dataset:
    item = Draft(
        new_item(
            ReferencedSOPClassUID=reference.sop_class, ReferencedSOPInstanceUID=reference.sop_uid
        )
    )
    if failure:
        item.put_numbers("FailureReason", [failure])
    return item.dataset
