"""The audit trail's page: all of it, or the records of one patient."""

from starlette.responses import Response

from scintra.store.audit_records import Event
from scintra.store.catalog import audit_search
from scintra.web.console import searches
from scintra.web.console.visit import PAGE_ROWS, Visit


def page(visit: Visit) -> Response:
    if moved := searches.redirect(visit, "patient_id", "event", "patient_of"):
        return moved
    patient_id, event = searches.words_of(visit), visit.text("event")
    by_object = visit.text("patient_of") and not patient_id
    patient = visit.named_object("patient_of") if by_object else None
    found = audit_search.read_page(
        visit.store, patient_id or patient, event, visit.number("before"), PAGE_ROWS
    )
    return visit.page(
        "audit",
        None,
        patient_id,
        records=found.records,
        patient=patient,
        pseudonyms=found.pseudonyms,
        has_other_names=found.has_other_names,
        patient_id=patient_id,
        event=event,
        events=sorted(map(str, Event)),
        most=PAGE_ROWS,
    )
