"""Pull studies into the node's store, from where they go through the rule like any other."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Literal

from pydicom import Dataset, uid
from pynetdicom import StoragePresentationContexts, build_context, build_role
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.presentation import PresentationContext

from scintra.config.model import Config, Rule
from scintra.dicom import syntaxes
from scintra.dicom.encoding import file_header
from scintra.errors import ScintraError
from scintra.fetching.finding import what_it_said
from scintra.fetching.wanted import Study
from scintra.network.access import Caller
from scintra.network.client import Client
from scintra.network.contexts import GET, MOVE, STUDY_ROOT
from scintra.network.exchange import Exchange
from scintra.network.tuning import Spool
from scintra.node.intake import Intake
from scintra.node.signals import Signals
from scintra.store import fetches
from scintra.store.store import Store

Way = Literal["get", "move"]

_PLAIN: list[str] = [syntaxes.EXPLICIT, syntaxes.IMPLICIT]
_OURS = (uid.NuclearMedicineImageStorage, uid.CTImageStorage, uid.SecondaryCaptureImageStorage)
_PATIENCE_SECONDS = 900  # an archive may have to fetch a study from tape, and in silence


class Puller:
    def __init__(self, config: Config, store: Store, peer: str, rule: Rule, way: Way) -> None:
        self._config, self._store, self._peer, self._rule, self._way = (
            config,
            store,
            peer,
            rule,
            way,
        )
        self._action = json.dumps(rule.model_dump(mode="json"))
        self._intake = Intake(lambda: config, store, Signals())
        self._clients: list[Client] = []

    def already_pulled(self) -> set[str]:
        """The UIDs of studies that have been through this rule, as it now stands."""
        with self._store.engine.connect() as connection:
            return fetches.fetched(connection, self._peer, self._action)

    def pull(self, studies: Sequence[Study], parallel: int) -> Iterator[tuple[Study, str | None]]:
        """Yield each study, with the reason if it did not all come."""
        with ThreadPoolExecutor(parallel) as threads:
            try:
                yield from zip(studies, threads.map(self._pull, studies), strict=True)
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
                for client in list(self._clients):
                    client.sever()

    def _pull(self, study: Study) -> str | None:
        def note(done: bool | None) -> None:
            key = study.study_uid, self._peer, self._rule.name, self._action
            self._store.writer.commit(lambda t: fetches.set_fetch(t, *key, done))

        query = Dataset()
        query.QueryRetrieveLevel, query.StudyInstanceUID = "STUDY", study.study_uid
        self._clients.append(client := Client(self._config, self._config.peers[self._peer]))
        note(False)
        try:
            fault = _fault_in((self._get if self._way == "get" else self._move)(client, query))
        except ScintraError as error:
            fault = str(error)
        finally:
            self._clients.remove(client)
        note(None if fault else True)
        return fault

    def _move(self, client: Client, query: Dataset) -> Dataset:
        with client.using("C-MOVE", [build_context(STUDY_ROOT + MOVE, _PLAIN)]) as assoc:
            assoc.dimse_timeout = _PATIENCE_SECONDS
            *_, (final, _) = assoc.send_c_move(query, self._config.node.ae_title, STUDY_ROOT + MOVE)
        return final

    def _get(self, client: Client, query: Dataset) -> Dataset:
        listed = (str(context.abstract_syntax) for context in StoragePresentationContexts)
        classes = list(dict.fromkeys([*_OURS, *listed]))[:118]
        contexts = [
            build_context(STUDY_ROOT + GET, _PLAIN),
            *(build_context(sop_class, _PLAIN) for sop_class in classes),
            # For an archive that sends only as it has stored.
            *(
                build_context(c, s)
                for c in _OURS
                for s in (uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless)
            ),
        ]
        roles = [build_role(sop_class, scp_role=True) for sop_class in classes]
        peer = client.peer
        caller = Caller(
            peer.ae_title or "", self._config.node.ae_title, peer.host or "", (self._peer,)
        )
        options = {
            "roles": roles,
            "open_spool": self._open_spool,
            "serve": partial(self._serve, caller),
        }
        with client.using("C-GET", contexts, **options) as assoc:
            assoc.dimse_timeout = _PATIENCE_SECONDS
            *_, (final, _) = assoc.send_c_get(query, STUDY_ROOT + GET)
        return final

    def _open_spool(self, assoc: Association, sop_class: str, sop_uid: str, syntax: str) -> Spool:
        spool = self._intake.open_spool()
        spool.write(file_header(sop_class, sop_uid, syntax))
        return spool

    def _serve(
        self, caller: Caller, assoc: Association, request: Any, context: PresentationContext
    ) -> bool:
        if is_store := isinstance(request, C_STORE):
            self._intake.serve_store(caller, Exchange(assoc, request, context))
        return is_store


def _fault_in(final: Dataset) -> str | None:
    failed = final.get("NumberOfFailedSuboperations") or 0
    if failed or final.get("Status") not in (0x0000, 0xB000):
        return what_it_said(final) + (f"; {failed} of its objects did not come" if failed else "")
    if final.get("NumberOfCompletedSuboperations") == 0 and not final.get(
        "NumberOfWarningSuboperations"
    ):
        return "the peer listed it, but sent nothing"
    return None
