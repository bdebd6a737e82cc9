"""Retrieve objects from a peer by Study Root C-MOVE or C-GET."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pydicom import Dataset
from pynetdicom import build_context, build_role
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.presentation import PresentationContext

from scintra.config.callers import Caller
from scintra.dicom.io.encoding import file_header
from scintra.dimse.contexts import GET, LITTLE_ENDIAN, MOVE, STUDY_ROOT
from scintra.dimse.exchange import SOME_FAILED, SUCCESS, Exchange
from scintra.dimse.scp.storage import serve_store
from scintra.dimse.scu.client import Client
from scintra.dimse.scu.find import describe_response, request_identifier
from scintra.dimse.scu.get_offers import Offer
from scintra.dimse.tuning import Spool
from scintra.intake.receive import Intake

_TIMEOUT_SECONDS = 900  # an archive may be silent while it reads a study from tape


@dataclass
class RetrieveResult:
    """What the peer reported. Only the catalog knows what was really stored."""

    expected: int = 0
    failed: int = 0
    fault: str = ""  # its last response, unless that was success
    store_requests: int = 0  # counted only in a C-GET

    def add(self, responses: Iterable[tuple[Dataset, Dataset | None]]) -> None:
        """Any response may leave its counts out, even the last one."""
        total, failed, last = 0, 0, Dataset()
        for last, identifier in responses:
            kinds = "Failed", "Remaining", "Completed", "Warning"
            counts = [last.get(f"NumberOf{kind}Suboperations") or 0 for kind in kinds]
            lists_failures = bool(identifier and identifier.get("FailedSOPInstanceUIDList"))
            total, failed = max(total, sum(counts)), max(failed, counts[0], lists_failures)
        self.expected, self.failed = self.expected + total, self.failed + failed
        only_warnings = last.get("Status") == SOME_FAILED and total and not failed
        if failed or not (last.get("Status") == SUCCESS or only_warnings):
            self.fault = describe_response(last)


def move(client: Client, study_uid: str, series_uids: Sequence[str], to: str) -> RetrieveResult:
    """Have these series, or with none the whole study, sent to an AE title."""
    result, sop_class = RetrieveResult(), STUDY_ROOT + MOVE
    with client.using("C-MOVE", [build_context(sop_class, LITTLE_ENDIAN)]) as assoc:
        assoc.dimse_timeout = _TIMEOUT_SECONDS
        for identifier in _identifiers(study_uid, series_uids):
            result.add(assoc.send_c_move(identifier, to, sop_class) if assoc.is_established else [])
    return result


def get(
    client: Client,
    study_uid: str,
    series_uids: Sequence[str],
    offer: Offer,
    intake: Intake,
    sender: Caller,
) -> RetrieveResult:
    """Receive these series, or with none the whole study, as if `sender` had called to store it."""
    result, sop_class = RetrieveResult(), STUDY_ROOT + GET

    def open_spool(_: Association, stored_class: str, sop_uid: str, syntax: str) -> Spool:
        header = file_header(stored_class, sop_uid, syntax)  # first, since a bad UID makes it fail
        spool = intake.new_file()
        spool.write(header)
        return spool

    def serve(assoc: Association, request: Any, context: PresentationContext) -> bool:
        if is_store := isinstance(request, C_STORE):
            result.store_requests += 1
            serve_store(intake, sender, Exchange(assoc, request, context))
        return is_store

    contexts = [build_context(*context) for context in [(sop_class, LITTLE_ENDIAN), *offer]]
    roles = [build_role(offered_class, scp_role=True) for offered_class in dict(offer)]
    with client.using("C-GET", contexts, roles=roles, open_spool=open_spool, serve=serve) as assoc:
        assoc.dimse_timeout = _TIMEOUT_SECONDS
        for identifier in _identifiers(study_uid, series_uids):
            result.add(assoc.send_c_get(identifier, sop_class) if assoc.is_established else [])
    return result


def _identifiers(study_uid: str, series_uids: Sequence[str]) -> list[Dataset]:
    study = {"StudyInstanceUID": study_uid}
    if not series_uids:
        return [request_identifier("STUDY", study)]
    return [request_identifier("SERIES", study | {"SeriesInstanceUID": uid}) for uid in series_uids]
