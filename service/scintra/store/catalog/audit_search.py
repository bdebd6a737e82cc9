"""Search the audit trail, for the command line and for the console."""

import json
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import RowMapping, exists, or_, select

from scintra.store.audit_records import IN_A_LIST, AuditRecord, Event
from scintra.store.catalog import patient_records
from scintra.store.catalog.audit_rows import IN_ORDER, record_from
from scintra.store.catalog.patient_records import Condition, with_id
from scintra.store.catalog.pseudonym_records import Pseudonyms, pseudonyms_in, under
from scintra.store.catalog.reading import CatalogConnection, Reader, connect, reads
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.schema import audit
from scintra.store.catalog.times import timestamp


@dataclass(frozen=True)
class AuditSearch:
    patient: str | None = None  # an ID or, if no patient has that ID, part of a name
    uid: str | None = None
    events: Sequence[str] = ()
    peer: str | None = None
    since: datetime | None = None
    before: datetime | None = None
    name: str | None = None  # part of a name


@dataclass(frozen=True)
class AuditPage:
    records: list[AuditRecord]
    pseudonyms: Pseudonyms  # of the patient; their records are among these
    has_other_names: bool  # the patient's ID also has records under another name


def search(reader: Reader, wanted: AuditSearch) -> Iterator[AuditRecord]:
    """Oldest first. It holds a connection until it is read to the end, closed or dropped."""
    with connect(reader) as connection:
        yield from _search(connection, wanted)


def _search(connection: CatalogConnection, wanted: AuditSearch) -> Iterator[AuditRecord]:
    query = IN_ORDER
    if wanted.uid:
        mentioned = audit.c.details.contains(json.dumps(wanted.uid), autoescape=True)
        query = query.where(
            or_(audit.c.sop_uid == wanted.uid, audit.c.study_uid == wanted.uid, mentioned)
        )
    if wanted.events:
        query = query.where(audit.c.event.in_(wanted.events))
    if wanted.peer:
        query = query.where(audit.c.peer == wanted.peer)
    if wanted.since:
        query = query.where(audit.c.time >= timestamp(wanted.since))
    if wanted.before:
        query = query.where(audit.c.time < timestamp(wanted.before))
    patient, its_id = wanted.patient, None
    if patient and _has_objects(connection, by_id := with_id(connection, patient)):
        its_id, patient = by_id, None  # or the ID "P1" would find the name "P10"

    def is_named(row: RowMapping) -> bool:
        """Matched here, because SQLite ignores letter case only in ASCII."""
        return (patient is None or _is_patient(patient, row)) and (
            wanted.name is None or _is_part_of_name(wanted.name, row)
        )

    pseudonyms: Pseudonyms = {}
    if wanted.patient or wanted.name:
        pseudonyms = _pseudonyms_of(connection, its_id, is_named)
    if its_id is not None:
        query = query.where(its_id | under(pseudonyms))
    with connection.execute(query) as answer:  # an open cursor would keep SQLite's read lock
        for row in answer.mappings():
            if is_named(row) or row["study_uid"] in pseudonyms.get(row["patient_id"], ()):
                yield record_from(row)


@reads
def read_page(
    connection: CatalogConnection,
    patient: str | ObjectRow | None,
    event: str,
    before: int | None,
    most: int,
) -> AuditPage:
    """The newest records. `patient` is an ID, or one of the patient's objects."""
    about, other_names, pseudonyms = None, list[str](), Pseudonyms()
    if isinstance(patient, str):
        about = with_id(connection, patient)
    elif patient:
        who = patient.patient_id, patient.patient_name
        about = patient_records.of_patient(connection, *who, patient.study_uid)
        if patient.patient_id:
            _, other_names = patient_records.names_with_id(connection, *who)
    if about is not None and (pseudonyms := _pseudonyms_of(connection, about)):
        about |= under(pseudonyms)
    return AuditPage(newest(connection, most, before, event, about), pseudonyms, bool(other_names))


@reads
def newest(
    connection: CatalogConnection,
    most: int,
    before: int | None,
    event: str,
    about: Condition | None,
) -> list[AuditRecord]:
    """With no filter, it skips the records of listed patients: each page that is read adds many."""
    query = select(audit).order_by(audit.c.number.desc()).limit(most)
    if event:
        query = query.where(_has_event(event, about))
    elif about is not None:
        query = query.where(about)
    else:
        query = query.where(~audit.c.details.contains(json.dumps(IN_A_LIST).strip("{}")))
    if before:
        query = query.where(audit.c.number < before)
    return list(map(record_from, connection.execute(query).mappings()))


def _pseudonyms_of(
    connection: CatalogConnection,
    about: Condition | None,
    keep: Callable[[RowMapping], bool] = bool,
) -> Pseudonyms:
    """Of the patients whose own records meet the condition and pass `keep`."""
    rows = connection.execute(IN_ORDER.where(_has_event(Event.DERIVED, about))).mappings()
    return pseudonyms_in(connection, map(record_from, filter(keep, rows)))


def _has_event(event: str, about: Condition | None) -> Condition:
    """A patient has fewer records than an event, so then the event's index is not used."""
    return audit.c.event == event if about is None else about & (audit.c.event + "" == event)


def _has_objects(connection: CatalogConnection, patient: Condition) -> bool:
    """A query's record does not count: its ID is only what someone typed."""
    return bool(connection.scalar(select(exists().where(patient, audit.c.sop_uid > ""))))


def _is_patient(wanted: str, row: RowMapping) -> bool:
    has_the_id = bool(wanted) and wanted.casefold() == row["patient_id"].casefold()
    return has_the_id or _is_part_of_name(wanted, row)


def _is_part_of_name(wanted: str, row: RowMapping) -> bool:
    typed, name = (
        unicodedata.normalize("NFKC", t).casefold() for t in (wanted, row["patient_name"])
    )
    words = typed.replace("^", " ").replace(",", " ").split()
    return bool(words) and all(word in name for word in words)
