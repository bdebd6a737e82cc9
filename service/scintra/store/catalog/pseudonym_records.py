"""The audit records of a patient's de-identified results, which hold only the pseudonym.

No record holds both a name and a pseudonym. They are joined here, as the trail is read, by way of
the result's UID in the record of its derivation.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import and_, false, or_, select

from scintra.store.audit_records import AuditRecord
from scintra.store.catalog.patient_records import Condition
from scintra.store.catalog.reading import CatalogConnection
from scintra.store.catalog.schema import audit, expired_objects, objects

Pseudonyms = dict[str, set[str]]  # each with its study UIDs; "" is for records of no one study


def pseudonyms_in(connection: CatalogConnection, derivations: Iterable[AuditRecord]) -> Pseudonyms:
    """With their studies, since two people who share an ID may share a pseudonym too."""
    found: Pseudonyms = {}
    for record in derivations:
        details = record.details
        study = details["result_study_uid"]
        is_new = not any(study in studies for studies in found.values())
        if is_new and details["recipe"].get("deidentify"):
            pseudonym = _in_the_catalog(connection, details) or _in_the_trail(connection, record)
            if pseudonym:
                found.setdefault(pseudonym, {""}).add(study)
    return found


def under(pseudonyms: Pseudonyms) -> Condition:
    each = (
        and_(audit.c.patient_id == pseudonym, audit.c.study_uid.in_(studies))
        for pseudonym, studies in pseudonyms.items()
    )
    return or_(false(), *each)


def _in_the_catalog(connection: CatalogConnection, details: Mapping[str, Any]) -> str | None:
    result = {"id": details["result"], "sop_uid": details["result_uid"]}
    queries = (select(t.c.patient_id).filter_by(**result) for t in (objects, expired_objects))
    return next(filter(None, map(connection.scalar, queries)), None)


def _in_the_trail(connection: CatalogConnection, derivation: AuditRecord) -> str | None:
    """For a result that has been deleted. This stops at its first record."""
    later = audit.c.number > derivation.number
    its_own = audit.c.sop_uid == derivation.details["result_uid"]
    query = select(audit.c.patient_id).where(later, its_own).order_by(audit.c.number).limit(1)
    pseudonym: str | None = connection.scalar(query)
    return pseudonym
