"""Answer C-FIND from the catalog."""

import base64
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from pydicom import Dataset
from pydicom.datadict import keyword_for_tag

from scintra.config.callers import Caller
from scintra.config.model import Config
from scintra.dicom.io.attributes import elements, text, texts
from scintra.dicom.io.draft import Draft
from scintra.dimse.contexts import PATIENT_ROOT
from scintra.dimse.exchange import CANCELLED, IDENTIFIER_MISMATCH, PENDING, SUCCESS, Exchange
from scintra.errors import RefusedError
from scintra.query.shown_patients import ShownPatients
from scintra.query.visibility import scope_of_caller
from scintra.store.catalog import search
from scintra.store.catalog.audit_rows import Event, Subject
from scintra.store.catalog.keys import LEVELS, storable
from scintra.store.catalog.search import Match
from scintra.store.store import Store

UNIQUE_KEYS = dict(
    zip(
        LEVELS,
        ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"),
        strict=True,
    )
)

_PENDING_WITH_KEYS_IGNORED = 0xFF01
_LOT = 200  # matches whose patients share one commit to the audit trail
_NOT_KEYS = (
    "QueryRetrieveLevel",
    "SpecificCharacterSet",
    "RetrieveAETitle",
    "InstanceAvailability",
)


@dataclass(frozen=True)
class Identifier:
    level: str = ""
    wanted: dict[str, list[str]] = field(default_factory=dict)
    ignores_some: bool = False

    @property
    def subject(self) -> Subject:
        """As the caller wrote it, wildcards and all."""
        keywords = "PatientID", "PatientName", "StudyInstanceUID"
        return Subject(*(storable("\\".join(self.wanted.get(key, ()))) for key in keywords))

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


class Queries:
    def __init__(self, config: Callable[[], Config], store: Store) -> None:
        self._config, self._store, self._shown = config, store, ShownPatients(store.writer)

    def serve_find(self, caller: Caller, exchange: Exchange) -> None:
        store, identifier = self._store, Identifier()
        scope = scope_of_caller(self._config(), store, caller)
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
            for match in self._once_recorded(caller, matches):
                if exchange.is_cancelled or exchange.is_over:
                    break
                exchange.answer(status, _response(match.values | fixed))
        exchange.answer(CANCELLED if exchange.is_cancelled else SUCCESS)

    def _once_recorded(self, caller: Caller, matches: Iterator[Match]) -> Iterator[Match]:
        while lot := list(islice(matches, _LOT)):
            self._shown.record(caller, (match.patient for match in lot))
            yield from lot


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
    details = {
        **caller.origin,
        **more,
        "level": identifier.level,
        "keys": keys,
        "sop_class": exchange.sop_class,
        "syntax": exchange.syntax,
        "encoded_query": base64.b64encode(exchange.request.Identifier.getvalue()[:2048]).decode(),
    }
    store.writer.commit(lambda t: t.audit(Event.QUERY, identifier.subject, caller.name, **details))
