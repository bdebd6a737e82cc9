"""The audit trail's page: all of it, or the records of one patient."""

from starlette.responses import Response

from scintra.store.catalog import audit_rows, patient_records
from scintra.store.catalog.audit_rows import Event
from scintra.store.catalog.pseudonym_records import under
from scintra.web.console import searches
from scintra.web.console.visit import PAGE_ROWS, Visit


def page(visit: Visit) -> Response:
    if moved := searches.redirect(visit, "patient_id", "event", "patient_of"):
        return moved
    patient_id, event = searches.words_of(visit), visit.text("event")
    by_object = visit.text("patient_of") and not patient_id
    patient = visit.named_object("patient_of") if by_object else None
    about, other_names, pseudonyms = None, list[str](), {}
    with visit.store.snapshot() as snapshot:
        if patient_id:
            about = patient_records.with_id(snapshot, patient_id)
        elif patient:
            who = patient.patient_id, patient.patient_name
            about = patient_records.of_patient(snapshot, *who, patient.study_uid)
            if patient.patient_id:
                _, other_names = patient_records.names_with_id(snapshot, *who)
        if about is not None and (pseudonyms := audit_rows.pseudonyms_of(snapshot, about)):
            about |= under(pseudonyms)
        found = audit_rows.newest(snapshot, PAGE_ROWS, visit.number("before"), event, about)
    return visit.page(
        "audit",
        None,
        patient_id,
        records=found,
        patient=patient,
        pseudonyms=pseudonyms,
        has_other_names=bool(other_names),
        patient_id=patient_id,
        event=event,
        events=sorted(map(str, Event)),
        most=PAGE_ROWS,
    )
