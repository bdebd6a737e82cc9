"""Ask a peer which studies it has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import partial

from pydicom import Dataset
from pynetdicom import build_context
from pynetdicom.association import Association

from scintra.dicom.io import syntaxes
from scintra.dicom.io.attributes import text
from scintra.dicom.io.draft import Draft
from scintra.dicom.uids import is_derived_uid
from scintra.dimse.contexts import FIND, STUDY_ROOT
from scintra.dimse.scu.client import Client
from scintra.errors import ScintraError
from scintra.fetching.narrowing import Answer, Keys, Narrower
from scintra.fetching.wanted import Study, Wanted

_RETURNED = {
    "STUDY": (
        "StudyInstanceUID",
        "PatientID",
        "PatientName",
        "AccessionNumber",
        "StudyDate",
        "StudyTime",
        "StudyDescription",
        "ModalitiesInStudy",
        "NumberOfStudyRelatedInstances",
    ),
    "SERIES": ("StudyInstanceUID", "SeriesInstanceUID", "Modality"),
}
_DAYS_AT_ONCE = 7  # short answers are quicker for an archive, and seldom cut off


@dataclass(frozen=True)
class Retrieval:
    """What to ask for under one Study Instance UID, which two patients may share."""

    studies: tuple[Study, ...]
    instances: int = 0  # as the peer counts them, if it does
    series: tuple[str, ...] = ()  # only these, since the rest are of patients who aren't wanted
    fault: str = ""  # why it can't be asked for

    @property
    def study_uid(self) -> str:
        return self.studies[0].study_uid


@dataclass
class Found:
    retrievals: list[Retrieval] = field(default_factory=list)
    missing: list[Wanted] = field(default_factory=list)
    incomplete: list[str] = field(default_factory=list)  # why there may be more
    without_description: int = 0  # NM studies that were skipped only for that

    @property
    def studies(self) -> list[Study]:
        return [study for retrieval in self.retrievals for study in retrieval.studies]


def find_studies(client: Client, wishes: Sequence[Wanted]) -> Found:
    """The NM studies that match."""
    contexts = [build_context(STUDY_ROOT + FIND, [syntaxes.EXPLICIT, syntaxes.IMPLICIT])]
    with client.using("Study Root C-FIND", contexts) as assoc:
        return _Search(assoc).run(wishes)


class _Search:
    def __init__(self, assoc: Association) -> None:
        self._ask = partial(_ask, assoc)
        self._narrower = Narrower(partial(self._ask, "STUDY"))
        self._found = Found()
        self._series_have_nm: dict[str, bool | None] = {}

    def run(self, wishes: Sequence[Wanted]) -> Found:
        found, undescribed = self._found, set()
        chosen: dict[str, dict[tuple[str, str], Study]] = {}
        for wanted in wishes:
            any_description, is_missing = replace(wanted, description=""), True
            for match in self._matches(wanted):
                study = _study_in(match)
                fits = wanted.fits(study)
                might_fit = not study.description and any_description.fits(study)
                if not (fits or might_fit) or not self._has_nm(match, wanted):
                    continue
                if fits:
                    chosen.setdefault(study.study_uid, {})[study.patient] = study
                    is_missing = False
                else:
                    undescribed.add(study)
            if is_missing:
                found.missing.append(wanted)
        retrievals = (self._retrieval(tuple(studies.values())) for studies in chosen.values())
        found.retrievals = sorted(retrievals, key=lambda retrieval: retrieval.studies[0].date)
        found.without_description = len(undescribed)
        return found

    def _matches(self, wanted: Wanted) -> Iterator[Keys]:
        # Descriptions are left to us: archives match them in their own letter case.
        query = {
            "ModalitiesInStudy": "NM",
            "StudyInstanceUID": wanted.study_uid,
            "PatientID": wanted.patient_id,
            "AccessionNumber": wanted.accession,
        }
        for days in _periods(wanted):
            answer = self._narrower.find_all(query | {"StudyDate": days})
            if answer.fault and not answer.matches:
                raise ScintraError(f"the search for {wanted} failed: {answer.fault}")
            if answer.fault:
                self._found.incomplete.append(
                    f"{wanted}: {answer.fault}; raise its limit, or give a list of studies"
                )
            for match in answer.matches:
                # The archive may hold the simulations of an earlier audit.
                if (uid := match["StudyInstanceUID"]) and not is_derived_uid(uid):
                    yield match

    def _has_nm(self, match: Keys, wanted: Wanted) -> bool:
        """Some archives ignore Modalities in Study, and some only repeat what was asked."""
        uid, listed = match["StudyInstanceUID"], match["ModalitiesInStudy"].upper()
        if listed and "NM" not in listed:
            return False
        if uid not in self._series_have_nm:
            self._series_have_nm[uid] = self._ask_for_nm_series(uid)
        if (has_nm := self._series_have_nm[uid]) is not None:
            return has_nm
        if not (listed or wanted.identifiers):
            self._found.incomplete.append(
                f"the peer won't say whether study {uid} has NM; to fetch it, put it in a list"
            )
        return bool(listed or wanted.identifiers)

    def _ask_for_nm_series(self, study_uid: str) -> bool | None:
        def modalities(asked: str) -> set[str]:
            series = self._within(study_uid, "SERIES", Modality=asked).matches
            return {match["Modality"].upper() for match in series} - {""}

        if not (seen := modalities("")):
            return None
        return "NM" in seen or "NM" in modalities("NM")  # the first answer may have been cut

    def _retrieval(self, studies: tuple[Study, ...]) -> Retrieval:
        uid, wanted = studies[0].study_uid, {study.patient for study in studies}
        listed = self._within(uid, "STUDY").matches
        if {_study_in(match).patient for match in listed} <= wanted:
            counts = (match["NumberOfStudyRelatedInstances"] for match in listed)
            return Retrieval(studies, max((int(n) for n in counts if n.isdecimal()), default=0))
        series = self._within(uid, "SERIES", PatientID="", PatientName="").matches
        owners = [(m["SeriesInstanceUID"], _study_in(m).patient in wanted) for m in series]
        theirs = {series_uid for series_uid, is_wanted in owners if is_wanted}
        others = {series_uid for series_uid, is_wanted in owners if not is_wanted}
        if theirs and others and not theirs & others:
            return Retrieval(studies, series=tuple(sorted(theirs)))
        fault = (
            "another patient has the same Study Instance UID on the peer, and their series can't "
            "be told apart, so nothing was fetched; correct the UID there"
        )
        return Retrieval(studies, fault=fault)

    def _within(self, study_uid: str, level: str, **keys: str) -> Answer:
        answer = self._ask(level, {"StudyInstanceUID": study_uid, **keys})
        own = [match for match in answer.matches if match["StudyInstanceUID"] in (study_uid, "")]
        return Answer(own, answer.fault)


def _study_in(match: Keys) -> Study:
    keywords = "StudyInstanceUID", "PatientID", "AccessionNumber", "StudyDate", "StudyDescription"
    name = "" if match["PatientID"] else match["PatientName"]
    uid, patient_id, accession, day, description = (match.get(key, "") for key in keywords)
    return Study(uid, patient_id, accession, day, description, name)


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


def _ask(assoc: Association, level: str, keys: Keys) -> Answer:
    keys = dict.fromkeys(_RETURNED[level], "") | keys
    answer = Answer()
    for status, match in assoc.send_c_find(identifier(level, keys), STUDY_ROOT + FIND):
        if match is not None:
            answer.matches.append({keyword: text(match, keyword) for keyword in keys})
        elif "Status" not in status:
            raise ScintraError(f"the search failed: {what_it_said(status)}")
        elif status.Status != 0:
            answer.fault = what_it_said(status)
    return answer


def identifier(level: str, keys: Keys) -> Dataset:
    query = Draft()
    if not "".join(keys.values()).isascii():
        query.use_character_set("ISO_IR 192")
    for keyword, value in {"QueryRetrieveLevel": level, **keys}.items():
        query.put_text(keyword, value)
    return query.dataset


def what_it_said(answer: Dataset) -> str:
    if "Status" not in answer:
        return "the peer broke off, or gave no answer in time"
    return f"the peer answered {answer.Status:04X} {answer.get('ErrorComment', '')}".strip()
