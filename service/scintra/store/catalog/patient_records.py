"""Which audit records are about one patient. Each condition is answered from an index."""

from typing import Any

from sqlalchemy import ColumnElement, and_, exists, literal_column, select

from scintra.store.catalog.keys import name_groups
from scintra.store.catalog.reading import CatalogConnection, reads
from scintra.store.catalog.schema import audit

Condition = ColumnElement[bool]

_NO_ID = audit.c.patient_id == literal_column("''")  # written out, as in its partial index
_LAST_CHARACTER = "\U0010ffff"


@reads
def with_id(connection: CatalogConnection, patient_id: str) -> Condition:
    """Records with this ID, in any letter case."""
    return audit.c.patient_id.in_(_spellings(connection, audit.c.patient_id, patient_id))


@reads
def of_patient(
    connection: CatalogConnection, patient_id: str, name: str, study_uid: str
) -> Condition:
    """The name must agree too, because two hospitals can give out the same ID."""
    if patient_id:
        own, _ = names_with_id(connection, patient_id, name)
        return and_(audit.c.patient_id == patient_id, audit.c.patient_name.in_(["", *own]))
    if not (stem := name.rstrip("^= ")):  # only the study tells this patient from others
        known = audit.c.study_uid == study_uid, audit.c.study_uid > ""
        return _as_numbers(_NO_ID, audit.c.patient_name == name, *known)
    stems = _spellings(connection, audit.c.patient_name, stem, _NO_ID)
    names = {name, *(stem + "^" * count for stem in stems for count in range(5))}
    return _as_numbers(_NO_ID, audit.c.patient_name.in_(names))


@reads
def names_with_id(
    connection: CatalogConnection, patient_id: str, name: str
) -> tuple[list[str], list[str]]:
    """The names that are recorded with an ID: spellings of this name, and other names."""
    query = select(audit.c.patient_name).where(audit.c.patient_id == patient_id).distinct()
    names = list(filter(None, connection.scalars(query)))
    own = [found for found in names if name_groups(found) == name_groups(name)]
    return own, [found for found in names if found not in own]


def _as_numbers(*conditions: Condition) -> Condition:
    """Otherwise the planner would read all records without an ID, to save sorting a few."""
    return audit.c.number.in_(select(audit.c.number).where(*conditions).correlate(None))


def _spellings(
    connection: CatalogConnection, column: Any, text: str, *among: Condition
) -> list[str]:
    """The forms of `text`, differing in letter case, with which some record's value begins.

    They are found one letter at a time, because the index tells upper from lower case.
    """

    def is_used(start: str) -> bool:
        begins = column >= start, column <= start + _LAST_CHARACTER
        return bool(connection.scalar(select(exists().where(*among, *begins))))

    found = [""]
    for letter in text:
        cases = {letter, letter.lower(), letter.upper()}
        longer = [start + case for start in found for case in cases]
        found = longer if len(cases) == 1 else list(filter(is_used, longer))
    return found
