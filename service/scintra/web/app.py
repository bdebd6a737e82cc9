"""Join the web services into one application, and apply what is true of every response."""

import ipaddress
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from scintra.web import health
from scintra.web.connection_limits import with_idle_limit
from scintra.web.console import routes as console
from scintra.web.console.site import Site
from scintra.web.console.visit import address_of
from scintra.web.dicomweb.call import ROOT
from scintra.web.dicomweb.service import DicomWeb

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def make_app(site: Site, dicomweb: DicomWeb) -> ASGIApp:
    """DICOMweb streams its messages, so it is served outside the console's middleware."""
    pages, idle_seconds = _pages(site), site.node.config.node.timeout_seconds

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(ROOT):
            request = Request(scope, receive)
            await dicomweb.serve(request, send, _HEADERS, is_private=_is_private(request))
        else:
            await pages(scope, with_idle_limit(receive, idle_seconds), send)

    return app


def _pages(site: Site) -> Starlette:
    health_routes = health.routes(site.node)
    protect = partial(_protect, site, {route.path for route in health_routes})
    return Starlette(
        routes=[*health_routes, *console.routes(site)],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=protect)],
        exception_handlers={HTTPException: partial(console.error_page, site)},
    )


async def _protect(
    site: Site, public_paths: Collection[str], request: Request, answer: RequestResponseEndpoint
) -> Response:
    """Patients' data leaves this machine only over HTTPS, and never in a traceback."""
    if not (_is_private(request) or request.url.path in public_paths):
        return PlainTextResponse("The console shows patients, so it needs HTTPS.", 403)
    try:
        response = await answer(request)
    except ClientDisconnect:
        response = PlainTextResponse("The request was cut short. Send it again.", 408)
    except Exception as error:  # noqa: BLE001 - a traceback might quote a patient
        response = console.error_page(site, request, error)
    response.headers.update(_HEADERS)
    return response


def _is_private(request: Request) -> bool:
    if request.scope["scheme"] == "https":
        return True
    with suppress(ValueError):
        return ipaddress.ip_address(address_of(request)).is_loopback
    return False
