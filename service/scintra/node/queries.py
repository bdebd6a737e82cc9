"""Answer C-FIND from the catalog."""

import base64
from collections.abc import Callable
from dataclasses import dataclass

from pydicom import Dataset
from pydicom.datadict import keyword_for_tag

from scintra.config.model import Config
from scintra.dicom.attributes import elements, text, texts
from scintra.dicom.draft import Draft
from scintra.errors import RefusedError
from scintra.network.access import Caller
from scintra.network.contexts import PATIENT_ROOT
from scintra.network.exchange import CANCELLED, IDENTIFIER_MISMATCH, PENDING, SUCCESS, Exchange
from scintra.node.visibility import scope_of_caller
from scintra.store import search
from scintra.store.audit import Event, Subject
from scintra.store.keys import LEVELS, storable
from scintra.store.store import Store

UNIQUE_KEYS = dict(
    zip(
        LEVELS,
        ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"),
        strict=True,
    )
)

_PENDING_WITH_KEYS_IGNORED = 0xFF01
_NOT_KEYS = (
    "QueryRetrieveLevel",
    "SpecificCharacterSet",
    "RetrieveAETitle",
    "InstanceAvailability",
)


@dataclass(frozen=True)
class Identifier:
    level: str
    wanted: dict[str, list[str]]
    ignores_some: bool

    @classmethod
    def of(cls, exchange: Exchange) -> "Identifier":
        dataset = exchange.read(exchange.request.Identifier)
        level = text(dataset, "QueryRetrieveLevel").upper()
        levels = LEVELS if exchange.sop_class.startswith(PATIENT_ROOT) else LEVELS[1:]
        if level not in levels:
            raise RefusedError(f"the level must be one of {', '.join(levels)}")
        asked = {keyword_for_tag(e.tag) for e in elements(dataset) if e.tag.element}
        supported = search.supported_at(level)
        keys = [k for k in supported if k in asked or k == UNIQUE_KEYS[level]]
        wanted = {keyword: list(map(storable, texts(dataset, keyword))) for keyword in keys}
        return cls(level, wanted, bool(asked - {*supported, *_NOT_KEYS}))


def serve_find(
    store: Store, caller: Caller, exchange: Exchange, config: Callable[[], Config]
) -> None:
    scope, identifier = scope_of_caller(config(), store, caller), Identifier("", {}, False)
    with store.engine.connect() as connection:
        try:
            identifier = Identifier.of(exchange)
            matches = search.find(connection, identifier.level, identifier.wanted, scope)
        except RefusedError as error:
            _audit(store, caller, exchange, identifier, fault=str(error))
            exchange.answer(IDENTIFIER_MISMATCH, comment=str(error))
            return
        _audit(store, caller, exchange, identifier)
        status = _PENDING_WITH_KEYS_IGNORED if identifier.ignores_some else PENDING
        fixed = {"QueryRetrieveLevel": identifier.level, "RetrieveAETitle": caller.called_ae}
        for values in matches:
            if exchange.is_cancelled or exchange.is_over:
                break
            exchange.answer(status, _response(values | fixed))
    exchange.answer(CANCELLED if exchange.is_cancelled else SUCCESS)


def _response(values: dict[str, str]) -> Dataset:
    joined, draft = "".join(values.values()), Draft()
    if not joined.isascii():
        # Older stations know only Latin-1, so UTF-8 is for what that can't spell.
        draft.use_character_set("ISO_IR 100" if max(joined) <= "\xff" else "ISO_IR 192")
    for keyword, value in values.items():
        draft.put_text(keyword, value)
    return draft.dataset


def _audit(
    store: Store, caller: Caller, exchange: Exchange, identifier: Identifier, **more: str
) -> None:
    """Before any answer, so that nothing is disclosed off the record."""
    keys = {keyword: "\\".join(values) for keyword, values in identifier.wanted.items() if values}
    subject = Subject(*(keys.get(k, "") for k in ("PatientID", "PatientName", "StudyInstanceUID")))
    details = {
        **caller.origin,
        **more,
        "level": identifier.level,
        "keys": keys,
        "sop_class": exchange.sop_class,
        "syntax": exchange.syntax,
        "encoded_query": base64.b64encode(exchange.request.Identifier.getvalue()[:2048]).decode(),
    }
    store.writer.commit(lambda t: t.audit(Event.QUERY, subject, caller.name, **details))
