"""A station files by Patient ID and Study Instance UID, so a retrieval must not mix two people."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from scintra.errors import RefusedError
from scintra.store.catalog.keys import name_groups
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.search import Wanted

# An Error Comment holds 64 characters.
_MIXED = "two patients match; give Patient ID and name, or ask by series"


class _Patient(NamedTuple):
    patient_id: str
    person: str  # what tells them from others with this ID, or with none
    birth_date: str


def of_one_patient(rows: list[ObjectRow], level: str, wanted: Wanted) -> list[ObjectRow]:
    """The name and date of birth in a request count only where they are needed."""
    if not _are_mixed(rows, level):
        return rows
    if names := [name_groups(name)[0] for name in wanted.get("PatientName", ())]:
        rows = [row for row in rows if row.name_key in names]
    if born := wanted.get("PatientBirthDate"):
        rows = [row for row in rows if row.birth_date in born]
    if not rows or _are_mixed(rows, level):
        raise RefusedError(_MIXED)
    return rows


def _are_mixed(rows: Sequence[ObjectRow], level: str) -> bool:
    together: defaultdict[tuple[str, str], set[_Patient]] = defaultdict(set)
    for row in rows:
        patient = _Patient(row.patient_id, row.person, row.birth_date)
        together["study", row.study_uid].add(patient)
        if level == "PATIENT":
            together["patient", row.patient_id].add(patient)
    pairs = (pair for patients in together.values() for pair in combinations(patients, 2))
    return not all(_may_be_one(*pair) for pair in pairs)


def _may_be_one(one: _Patient, other: _Patient) -> bool:
    """Under one ID, a name may be written more fully, and a family name may change."""
    if one[:2] == other[:2]:
        return True
    if not one.patient_id or one.patient_id != other.patient_id:
        return False
    if len({one.birth_date, other.birth_date} - {""}) > 1:
        return False
    ours, theirs = (set(p.person.replace("^", " ").split()) for p in (one, other))
    given, their_given = (p.person.split("^")[1:2] for p in (one, other))
    is_renamed = any(given) and given == their_given and bool(one.birth_date and other.birth_date)
    return ours <= theirs or theirs <= ours or is_renamed
