"""Keep a search's words out of addresses, which go into browsers' histories and proxies' logs.

The words are posted, and written to the audit trail. The address holds only that record's number,
so reloading, going back and opening a second tab all work, on any replica.
"""

from urllib.parse import urlencode

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from scintra.store.audit_records import Event
from scintra.store.catalog import audit_rows
from scintra.web.console.visit import Visit


def redirect(visit: Visit, field: str, *public_fields: str) -> Response | None:
    """If this request contains a search, a redirect to its results."""
    words, path = visit.text(field), visit.request.url.path
    if not words and visit.request.method != "POST":
        return None
    query = {name: visit.text(name) for name in public_fields if visit.text(name)}
    if words:
        query["search"] = str(visit.audit(Event.SEARCHED, page=path.strip("/"), search=words))
    return RedirectResponse(f"{path}?{urlencode(query)}" if query else path, 303)


def words_of(visit: Visit) -> str:
    """The words of the search that the address refers to, if it refers to one."""
    if (number := visit.number("search")) is None:
        return ""
    record = audit_rows.get_record(visit.store, number)
    if record and (record.event, record.details.get("user")) == (
        Event.SEARCHED,
        visit.user.name,
    ):
        return str(record.details["search"])
    raise HTTPException(404, "This address is not one of your searches. Search again.")
