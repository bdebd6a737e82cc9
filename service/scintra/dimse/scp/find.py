"""Serve C-FIND."""

from scintra.config.callers import Caller
from scintra.dimse.exchange import CANCELLED, IDENTIFIER_MISMATCH, PENDING, SUCCESS, Exchange
from scintra.dimse.scp.identifiers import read_query, response_identifier
from scintra.errors import RefusedError
from scintra.query.finding import Finder, FindRequest
from scintra.query.keys import Query

_PENDING_WITH_UNSUPPORTED_KEYS = 0xFF01


def serve_find(finder: Finder, caller: Caller, exchange: Exchange) -> None:
    encoded = exchange.request.Identifier.getvalue()
    request = FindRequest(caller, "C-FIND", exchange.sop_class, exchange.syntax, encoded)
    query = Query()
    try:
        query = read_query(exchange)
        matches = finder.find(request, query)
    except RefusedError as error:
        finder.record_refusal(request, query, str(error))
        exchange.answer(IDENTIFIER_MISMATCH, comment=str(error))
        return
    status = _PENDING_WITH_UNSUPPORTED_KEYS if query.has_unsupported_keys else PENDING
    in_every_match = {"QueryRetrieveLevel": query.level, "RetrieveAETitle": caller.called_ae}
    for values in matches:
        if exchange.is_cancelled or exchange.is_disconnected:
            break
        exchange.answer(status, response_identifier(values | in_every_match))
    exchange.answer(CANCELLED if exchange.is_cancelled else SUCCESS)
