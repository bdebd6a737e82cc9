"""Ask a peer which studies it has."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from pydicom import Dataset
from pynetdicom import build_context
from pynetdicom.association import Association

from scintra.dicom import syntaxes
from scintra.dicom.attributes import codes, text
from scintra.dicom.uids import is_derived_uid
from scintra.errors import ScintraError
from scintra.fetching.wanted import Study, Wanted
from scintra.network.client import Client
from scintra.network.contexts import FIND, STUDY_ROOT

_KEYWORDS = ("StudyInstanceUID", "PatientID", "AccessionNumber", "StudyDate", "StudyDescription")
_DAYS_AT_ONCE = 7  # archives cut long answers short, some without saying so


def find_studies(client: Client, wishes: Sequence[Wanted]) -> tuple[list[Study], list[Wanted]]:
    """The NM studies that match, and the wishes that none did."""
    found: dict[str, Study] = {}
    missing = []
    contexts = [build_context(STUDY_ROOT + FIND, [syntaxes.EXPLICIT, syntaxes.IMPLICIT])]
    with client.using("Study Root C-FIND", contexts) as assoc:
        for wanted in wishes:
            answers = (s for days in _periods(wanted) for s in _ask(assoc, wanted, days))
            # The archive may hold the simulations of an earlier audit.
            studies = [s for s in answers if wanted.fits(s) and not is_derived_uid(s.study_uid)]
            found |= {study.study_uid: study for study in studies}
            if not studies:
                missing.append(wanted)
    return sorted(found.values(), key=lambda study: study.date), missing


def _periods(wanted: Wanted) -> Iterator[str]:
    def written(*ends: date | None) -> str:
        return "-".join(f"{end:%Y%m%d}" if end else "" for end in ends) if any(ends) else ""

    if wanted.identifiers or not wanted.since:
        yield written(wanted.since, wanted.until)
        return
    last = wanted.until or date.today()
    for offset in range(0, (last - wanted.since).days + 1, _DAYS_AT_ONCE):
        start = wanted.since + timedelta(offset)
        yield written(start, min(start + timedelta(_DAYS_AT_ONCE - 1), last))


def _ask(assoc: Association, wanted: Wanted, days: str) -> Iterator[Study]:
    query = Dataset()
    query.QueryRetrieveLevel, query.ModalitiesInStudy = "STUDY", "NM"
    # Archives match descriptions in their own letter case, so that is left to us where it can be.
    description = "" if days or wanted.identifiers else wanted.pattern
    values = (wanted.study_uid, wanted.patient_id, wanted.accession, days, description)
    if not "".join(values).isascii():
        query.SpecificCharacterSet = "ISO_IR 192"
    for keyword, value in zip(_KEYWORDS, values, strict=True):
        setattr(query, keyword, value)
    for answer, match in assoc.send_c_find(query, STUDY_ROOT + FIND):
        if match is not None:
            modalities = codes(match, "ModalitiesInStudy")
            if text(match, "StudyInstanceUID") and "NM" in (modalities or ["NM"]):
                yield Study(*(text(match, keyword) for keyword in _KEYWORDS))
        elif answer.get("Status") != 0:
            raise ScintraError(f"the search for {wanted} failed: {what_it_said(answer)}")


def what_it_said(answer: Dataset) -> str:
    if "Status" not in answer:
        return "the peer broke off, or gave no answer in time"
    return f"the peer answered {answer.Status:04X} {answer.get('ErrorComment', '')}".strip()
