"""Keep two patients out of one retrieval: a station files objects by ID and Study Instance UID."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from scintra.errors import RefusedError
from scintra.query.keys import Query
from scintra.store.catalog.keys import name_groups
from scintra.store.catalog.rows import InstanceRow

# It must fit in the 64 characters of an Error Comment.
_MIXED = "two patients match; give Patient ID and name, or ask by series"


class _Patient(NamedTuple):
    patient_id: str
    person: str  # the name; for a patient without an ID, also the date of birth
    birth_date: str


def of_one_patient(rows: list[InstanceRow], query: Query) -> list[InstanceRow]:
    """The name and date of birth in a request are used only if the rows are of several patients."""
    if not _are_mixed(rows, query.level):
        return rows
    if names := [name_groups(name)[0] for name in query.keys.get("PatientName", ())]:
        rows = [row for row in rows if row.name_key in names]
    if birth_dates := query.keys.get("PatientBirthDate"):
        rows = [row for row in rows if row.birth_date in birth_dates]
    if not rows or _are_mixed(rows, query.level):
        raise RefusedError(_MIXED)
    return rows


def _are_mixed(rows: Sequence[InstanceRow], level: str) -> bool:
    together: defaultdict[tuple[str, str], set[_Patient]] = defaultdict(set)
    for row in rows:
        patient = _Patient(row.patient_id, row.person, row.birth_date)
        together["study", row.study_uid].add(patient)
        if level == "PATIENT":
            together["patient", row.patient_id].add(patient)
    pairs = (pair for patients in together.values() for pair in combinations(patients, 2))
    return not all(_may_be_same_person(*pair) for pair in pairs)


def _may_be_same_person(one: _Patient, other: _Patient) -> bool:
    """Under one ID, a name may be written more fully, and a family name may change."""
    if one[:2] == other[:2]:
        return True
    if not one.patient_id or one.patient_id != other.patient_id:
        return False
    if len({one.birth_date, other.birth_date} - {""}) > 1:
        return False
    words, other_words = (set(p.person.replace("^", " ").split()) for p in (one, other))
    given, other_given = (p.person.split("^")[1:2] for p in (one, other))
    is_renamed = any(given) and given == other_given and bool(one.birth_date and other.birth_date)
    return words <= other_words or other_words <= words or is_renamed
