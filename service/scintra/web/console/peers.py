"""The page that lists the peers, and its button for a C-ECHO."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from scintra import admin
from scintra.store.audit_records import Event
from scintra.web.console.visit import Visit


def page(visit: Visit) -> Response:
    return visit.page("peers", peers=visit.config.peers, echoed={})


def echo(visit: Visit) -> Response:
    config, name = visit.config, visit.text("peer")
    if name not in config.peers:
        raise HTTPException(404, "There is no such peer.")
    fault = admin.echo(config, name)
    visit.audit(Event.ECHOED, name=name, fault=fault)
    return visit.page("peers", peers=config.peers, echoed={name: fault})
