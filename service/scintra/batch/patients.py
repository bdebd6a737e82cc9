"""Keep the results of two patients apart, even if their files share an ID or a UID."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pydicom import Dataset

from scintra.batch.tasks import Task
from scintra.dicom.deidentify.pseudonyms import Pseudonyms, patient_key
from scintra.dicom.io.attributes import text
from scintra.dicom.io.draft import Draft
from scintra.dicom.people import Person, are_different_people
from scintra.dicom.uids import simulation_study_uid

_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "FrameOfReferenceUID")
_SHARED_ID_REFUSAL = (
    "its patient ID is also used in IN with another name and birth date, so two people would "
    "share a pseudonym; correct the ID, or give each site's files an Issuer of Patient ID"
)


@dataclass(frozen=True)
class StudyMember:
    person: Person
    study: str

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        study = text(dataset, "StudyInstanceUID") or text(dataset, "SeriesInstanceUID")
        return cls(Person.of(dataset), study)


def with_separate_studies(tasks: Sequence[Task], members: Mapping[Task, StudyMember]) -> list[Task]:
    """Give separate UIDs to patients who share a study UID.

    All of them get new UIDs, because an earlier run may have used the usual UIDs for any one.
    """
    people: defaultdict[str, set[Person]] = defaultdict(set)
    for member in members.values():
        people[member.study].add(member.person)
    shared = {study for study, found in people.items() if study and are_different_people(found)}
    apart = {task for task, member in members.items() if member.study in shared}
    return [replace(task, uids_by_patient=True) if task in apart else task for task in tasks]


@dataclass(frozen=True)
class ObjectToDeidentify:
    """What decides an object's pseudonym and its de-identified UIDs."""

    person: Person
    patient: tuple[str, ...]  # what the pseudonym is keyed on
    study: str
    uids: frozenset[str]
    folders: tuple[tuple[str, str], ...]  # (pseudonym, study) in OUT, unless its UIDs are shared

    @classmethod
    def of(cls, dataset: Dataset, secret: bytes) -> Self:
        study, folders = text(dataset, "StudyInstanceUID"), []
        for uid in (study, simulation_study_uid(study)):
            draft = Draft(dataset)
            draft.put_text("StudyInstanceUID", uid)
            pseudonyms = Pseudonyms.of(draft.dataset, secret)
            folders.append((pseudonyms.patient_id, pseudonyms.uid(uid)))
        # UIDs that already depend on the patient can't collide with another patient's.
        keywords = () if pseudonyms.uids_by_patient else _UIDS
        uids = frozenset(filter(None, (text(dataset, keyword) for keyword in keywords)))
        return cls(Person.of(dataset), patient_key(dataset), study, uids, tuple(folders))


def with_separate_pseudonyms(
    tasks: Sequence[Task], objects: Mapping[Task, ObjectToDeidentify]
) -> list[Task]:
    people: defaultdict[tuple[str, ...], set[Person]] = defaultdict(set)
    patients_by_uid: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
    for found in objects.values():
        people[found.patient].add(found.person)
        for uid in found.uids:
            patients_by_uid[uid].add(found.patient)
    ambiguous = {patient for patient, found in people.items() if are_different_people(found)}
    # The whole study is marked, so that references between its objects stay valid.
    shared = {
        (found.patient, found.study)
        for found in objects.values()
        if any(len(patients_by_uid[uid]) > 1 for uid in found.uids)
    }
    owners = _owners_of_studies(tasks[0].out) if tasks else {}

    def updated(task: Task) -> Task:
        if (found := objects.get(task)) is None:
            return task
        if found.patient in ambiguous:
            return replace(task, refusal=_SHARED_ID_REFUSAL)
        if conflicts := [
            owners[study] != {pseudonym} for pseudonym, study in found.folders if study in owners
        ]:
            return replace(task, uids_by_patient=any(conflicts))
        return replace(task, uids_by_patient=(found.patient, found.study) in shared)

    return list(map(updated, tasks))


def _owners_of_studies(out: Path) -> dict[str, set[str]]:
    """The pseudonyms that earlier runs put each study under."""
    owners: dict[str, set[str]] = {}
    for folder in out.glob("ANON*/*"):
        owners.setdefault(folder.name, set()).add(folder.parent.name)
    return owners
