"""Pull studies into the node's store, from where they go through the rule like any other."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from pydicom import Dataset
from pynetdicom import build_context, build_role
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.presentation import PresentationContext

from scintra.config.callers import Caller
from scintra.config.model import Config, Rule
from scintra.dicom.io.encoding import file_header
from scintra.dimse.contexts import GET, MOVE, STUDY_ROOT
from scintra.dimse.exchange import Exchange
from scintra.dimse.scp.storage import serve_store
from scintra.dimse.scu.client import Client
from scintra.dimse.tuning import Spool
from scintra.errors import ScintraError
from scintra.fetching.finding import Retrieval, identifier, what_it_said
from scintra.fetching.offers import PLAIN, Offer, offers
from scintra.intake.receive import Intake
from scintra.store.catalog import fetches
from scintra.store.catalog.rows import ObjectRow
from scintra.store.store import Store
from scintra.system.wakeups import Wakeups
from scintra.system.words import counted

Way = Literal["get", "move"]

_PATIENCE_SECONDS = 900  # an archive may have to fetch a study from tape, and in silence
_SECONDS_FOR_STRAGGLERS = 2  # some archives answer a C-MOVE before they have sent all
_SOME_FAILED = 0xB000


@dataclass
class _Account:
    """What the peer said of a retrieval. Only the catalog knows what was really stored."""

    expected: int = 0
    failed: int = 0
    fault: str = ""  # its last answer, unless that was success
    offered: int = 0  # the C-STOREs that it made in a C-GET

    def read(self, responses: Iterable[tuple[Dataset, Dataset | None]]) -> None:
        """Any response may leave its counts out, the last one included."""
        most, failed, last = 0, 0, Dataset()
        for last, listed in responses:
            kinds = "Failed", "Remaining", "Completed", "Warning"
            counts = [last.get(f"NumberOf{kind}Suboperations") or 0 for kind in kinds]
            named = bool(listed and listed.get("FailedSOPInstanceUIDList"))
            most, failed = max(most, sum(counts)), max(failed, counts[0], named)
        self.expected, self.failed = self.expected + most, self.failed + failed
        only_warnings = last.get("Status") == _SOME_FAILED and most and not failed
        if failed or not (last.get("Status") == 0 or only_warnings):
            self.fault = what_it_said(last)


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
        self._intake = Intake(lambda: config, store, Wakeups())
        self._clients: list[Client] = []

    def already_pulled(self) -> set[str]:
        """The UIDs of studies that have been through this rule, as it now stands."""
        with self._store.engine.connect() as connection:
            return fetches.fetched(connection, self._peer, self._action)

    def pull(
        self, retrievals: Sequence[Retrieval], parallel: int
    ) -> Iterator[tuple[Retrieval, str | None]]:
        """Yield each retrieval, with the reason if it did not all come."""
        with ThreadPoolExecutor(parallel) as threads:
            try:
                yield from zip(retrievals, threads.map(self._pull, retrievals), strict=True)
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
                for client in list(self._clients):
                    client.close_now()

    def _pull(self, retrieval: Retrieval) -> str | None:
        def note(done: bool | None) -> None:
            key = retrieval.study_uid, self._peer, self._rule.name, self._action
            self._store.writer.commit(lambda t: fetches.set_fetch(t, *key, done))

        if retrieval.fault:
            return retrieval.fault
        self._clients.append(client := Client(self._config, self._config.peers[self._peer]))
        note(False)
        try:
            fault = self._retrieve(client, retrieval)
        except ScintraError as error:
            fault = str(error)
        finally:
            self._clients.remove(client)
        # A part of a study is not noted as done, or its other patient could never be fetched.
        note(None if fault or retrieval.series else True)
        return fault

    def _retrieve(self, client: Client, retrieval: Retrieval) -> str | None:
        with self._store.engine.connect() as connection:
            before = fetches.newest_object(connection)

        def stored() -> list[ObjectRow]:
            with self._store.engine.connect() as connection:
                title = client.peer.ae_title or ""
                return fetches.arrivals(connection, retrieval.study_uid, title, before)

        account, study = _Account(), {"StudyInstanceUID": retrieval.study_uid}
        queries = [
            identifier("SERIES", study | {"SeriesInstanceUID": uid}) for uid in retrieval.series
        ] or [identifier("STUDY", study)]
        if self._way == "move":
            self._move(client, queries, account)
            if not account.fault:
                _wait_for_stragglers(stored, account.expected or retrieval.instances or None)
        else:
            first, second = offers()
            self._get(client, queries, first, account)
            if account.failed and len(stored()) == account.offered:
                self._get(client, queries, second, _Account())
                if len({row.sop_uid for row in stored()}) >= account.expected > 0:
                    account.fault = ""
        return self._fault_in(retrieval, account, stored())

    def _fault_in(
        self, retrieval: Retrieval, account: _Account, stored: Sequence[ObjectRow]
    ) -> str | None:
        expected = account.expected or retrieval.instances
        if stored and len(stored) >= expected and not account.fault:
            if len({row.patient_id.casefold() for row in stored}) > len(retrieval.studies):
                return (
                    "objects of another patient came under its Study Instance UID, and are "
                    "stored under their own ID; look the study up in the console"
                )
            return None
        came = len({row.sop_uid for row in stored})
        count = f"{came} of {expected} objects" if expected else counted(came, "object")
        if self._way == "move":
            cause = (
                f"check the peer's address for {self._config.node.ae_title}, and `scintra audit "
                "--event not-stored --event association-refused`"
            )
        elif account.offered > len(stored):
            cause = "the node did not store them all: see `scintra audit --event not-stored`"
        elif account.failed:
            cause = (
                "it may hold the rest in a lossy transfer syntax or a private class, which a "
                "C-GET does not offer: try `--via move`"
            )
        else:
            cause = "try `--via move`"
        return f"{account.fault or 'the peer reported success'}, and {count} came; {cause}"

    def _move(self, client: Client, queries: Sequence[Dataset], account: _Account) -> None:
        with client.using("C-MOVE", [build_context(STUDY_ROOT + MOVE, PLAIN)]) as assoc:
            assoc.dimse_timeout = _PATIENCE_SECONDS
            for query in queries:
                alive, title = assoc.is_established, self._config.node.ae_title
                account.read(assoc.send_c_move(query, title, STUDY_ROOT + MOVE) if alive else [])

    def _get(
        self, client: Client, queries: Sequence[Dataset], offer: Offer, account: _Account
    ) -> None:
        contexts = [build_context(*context) for context in [(STUDY_ROOT + GET, PLAIN), *offer]]
        roles = [build_role(sop_class, scp_role=True) for sop_class in dict(offer)]
        peer = client.peer
        caller = Caller(
            peer.ae_title or "", self._config.node.ae_title, peer.host or "", (self._peer,)
        )
        options = {
            "roles": roles,
            "open_spool": self._open_spool,
            "serve": partial(self._serve, caller, account),
        }
        with client.using("C-GET", contexts, **options) as assoc:
            assoc.dimse_timeout = _PATIENCE_SECONDS
            for query in queries:
                alive = assoc.is_established
                account.read(assoc.send_c_get(query, STUDY_ROOT + GET) if alive else [])

    def _open_spool(self, assoc: Association, sop_class: str, sop_uid: str, syntax: str) -> Spool:
        header = file_header(sop_class, sop_uid, syntax)  # it may raise, so before a file exists
        spool = self._intake.new_file()
        spool.write(header)
        return spool

    def _serve(
        self,
        caller: Caller,
        account: _Account,
        assoc: Association,
        request: Any,
        context: PresentationContext,
    ) -> bool:
        if is_store := isinstance(request, C_STORE):
            account.offered += 1
            serve_store(self._intake, caller, Exchange(assoc, request, context))
        return is_store


def _wait_for_stragglers(stored: Callable[[], Sequence[ObjectRow]], expected: int | None) -> None:
    """Until all have come, or no more do."""
    count, deadline = -1, 0.0
    while (now := len(stored())) != count or time.monotonic() < deadline:
        if expected and now >= expected:
            return
        if now != count:
            count, deadline = now, time.monotonic() + _SECONDS_FOR_STRAGGLERS
        time.sleep(0.1)
