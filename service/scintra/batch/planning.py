"""Settle, before the work is shared out, what no file shows when it is read alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from scintra.batch.formats import data_files_of, file_key, left_out
from scintra.batch.tree import Task
from scintra.config.recipe import Recipe
from scintra.dicom.attributes import text
from scintra.dicom.draft import Draft
from scintra.dicom.identity import patient_and_study
from scintra.dicom.pseudonyms import Pseudonyms, patient_key, read_secret
from scintra.dicom.reading import read_file
from scintra.dicom.uids import derived_uid
from scintra.errors import RefusedError

_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "FrameOfReferenceUID")
_ONE_ID = (
    "its patient ID is also used in IN with another name and birth date, so two people would "
    "share a pseudonym; correct the ID, or give each site's files an Issuer of Patient ID"
)


def planned(tasks: Sequence[Task], recipe: Recipe) -> list[Task]:
    if not tasks:
        return []
    if recipe.deidentify:
        return _with_patients_apart(tasks, read_secret(recipe.deidentify.secret_file))
    return _without_bare_pixels(tasks)


def _without_bare_pixels(tasks: Sequence[Task]) -> list[Task]:
    """A file of bare pixels can have any name. Only its header says what it is."""
    headers: dict[str, str] = {}
    for task in tasks:
        with suppress(OSError):  # its job reports that
            if task.source.is_file():
                headers |= dict.fromkeys(data_files_of(task.source), task.name)

    def judged(task: Task) -> Task:
        if header := headers.get(file_key(task.source)):
            return replace(task, not_copied=left_out(f"it holds the pixels of {header}"))
        return task

    return list(map(judged, tasks))


@dataclass(frozen=True)
class _Identity:
    patient: tuple[str, ...]
    name: str
    born: str
    study: str
    uids: frozenset[str]
    folders: tuple[tuple[str, str], ...]  # (pseudonym, study) in OUT, unless its UIDs are shared


def _with_patients_apart(tasks: Sequence[Task], secret: bytes) -> list[Task]:
    """Two patients must not share a pseudonym or a UID, even if their files do."""
    identities = dict(_identities(tasks, secret))
    people: defaultdict[tuple[str, ...], set[tuple[str, str]]] = defaultdict(set)
    users: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
    for found in identities.values():
        if found.name and found.born:
            people[found.patient].add((found.name, found.born))
        for uid in found.uids:
            users[uid].add(found.patient)
    # A study is marked as a whole, so that references between its objects hold.
    shared = {
        (found.patient, found.study)
        for found in identities.values()
        if any(len(users[uid]) > 1 for uid in found.uids)
    }
    owners = _owners_of_studies(tasks[0].out)

    def judged(task: Task) -> Task:
        if (found := identities.get(task)) is None:
            return task
        # A new name alone, or a corrected birth date alone, is still one person.
        known = people[found.patient]
        if any(a[0] != b[0] and a[1] != b[1] for a in known for b in known):
            return replace(task, refusal=_ONE_ID)
        if there := [owners[study] != {mine} for mine, study in found.folders if study in owners]:
            return replace(task, uids_by_patient=any(there))
        return replace(task, uids_by_patient=(found.patient, found.study) in shared)

    return list(map(judged, tasks))


def _identities(tasks: Sequence[Task], secret: bytes) -> Iterator[tuple[Task, _Identity]]:
    for task in tasks:
        with suppress(OSError, RefusedError):  # its job reports that
            if task.source.is_file():
                yield task, _identity(task.source, secret)


def _identity(path: Path, secret: bytes) -> _Identity:
    dataset = read_file(path).dataset
    _, name, study = patient_and_study(dataset)
    folders = []
    for uid in (study, derived_uid("study", study)):  # its own study, and its simulation's
        draft = Draft(dataset)
        draft.put_text("StudyInstanceUID", uid)
        names = Pseudonyms.of(draft.dataset, secret)
        folders.append((names.patient_id, names.uid(uid)))
    # UIDs that are keyed on the patient anyway can't meet another's.
    keywords = () if names.uids_by_patient else _UIDS
    uids = frozenset(filter(None, (text(dataset, keyword) for keyword in keywords)))
    born = text(dataset, "PatientBirthDate")
    return _Identity(patient_key(dataset), name, born, study, uids, tuple(folders))


def _owners_of_studies(out: Path) -> dict[str, set[str]]:
    """The pseudonyms that earlier runs put each study under."""
    owners: dict[str, set[str]] = {}
    for folder in out.glob("ANON*/*"):
        owners.setdefault(folder.name, set()).add(folder.parent.name)
    return owners
