"""The console's addresses, and what holds for every answer."""

import ipaddress
from contextlib import suppress
from functools import partial

import structlog
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from scintra import limits
from scintra.errors import ScintraError
from scintra.system.logs import describe_fault
from scintra.web import monitoring
from scintra.web.console import actions, overview, pages, rule_tester, signing_in, studies, trail
from scintra.web.console.site import Site
from scintra.web.console.visit import address_of, guarded

log = structlog.get_logger()

_OPEN = {
    "/healthz": monitoring.healthz,
    "/readyz": monitoring.readyz,
    "/metrics": monitoring.metrics,
}
_PAGES = {
    "/": overview.overview,
    "/studies": studies.search,
    "/studies/{object}": studies.study,
    "/objects/{object}": studies.story,
    "/objects/{object}/frames/{frame}": studies.frame,
    "/problems": pages.problems,
    "/rules": rule_tester.form,
    "/peers": pages.peers,
    "/audit": trail.records,
}
_ACTIONS = {
    "/retry": actions.retry,
    "/cancel": actions.cancel,
    "/settle": actions.settle,
    "/resend": actions.resend,
    "/route": actions.route,
    "/pause": actions.pause,
    "/peers": pages.echo,
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def make_app(site: Site) -> Starlette:
    post = partial(Route, methods=["POST"])
    routes = [
        *(Route(path, partial(answer, site.node)) for path, answer in _OPEN.items()),
        *(Route(path, guarded(site, page)) for path, page in _PAGES.items()),
        *(
            post(path, guarded(site, act, for_administrators=True))
            for path, act in _ACTIONS.items()
        ),
        *(post(path, guarded(site, _PAGES[path])) for path in ("/studies", "/audit")),
        post("/rules", guarded(site, rule_tester.test, most_bytes=limits.UPLOAD_BYTES)),
        post("/sign-out", guarded(site, signing_in.sign_out)),
        Route("/sign-in", partial(signing_in.sign_in, site), methods=["GET", "POST"]),
        Mount("/static", StaticFiles(packages=[("scintra.web.console", "static")])),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=partial(_around, site))],
        exception_handlers={HTTPException: partial(_error_page, site)},
    )


async def _around(site: Site, request: Request, answer: RequestResponseEndpoint) -> Response:
    if not (request.url.path in _OPEN or request.url.scheme == "https" or _is_local(request)):
        return PlainTextResponse("The console shows patients, so it needs HTTPS.", 403)
    try:
        response = await answer(request)
    except Exception as error:  # noqa: BLE001 - a traceback might quote a patient
        response = _error_page(site, request, error)
    response.headers.update(_HEADERS)
    return response


def _is_local(request: Request) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(address_of(request)).is_loopback
    return False


def _error_page(site: Site, request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, fault = error.status_code, error.detail
    else:
        status, fault = 400 if isinstance(error, ScintraError) else 500, describe_fault(error)
    if status == 500:
        log.error("the console could not answer", fault=fault)
    visit = getattr(request.state, "visit", None)
    return site.render("error", status, fault=fault, **(visit.frame if visit else {"user": None}))
