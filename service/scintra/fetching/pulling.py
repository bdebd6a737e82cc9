"""Pull studies into the node's store, from where they go through the rule like any other."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Literal

from scintra.config.callers import Caller
from scintra.config.model import Config, Rule
from scintra.dimse.scu import retrieve
from scintra.dimse.scu.client import Client
from scintra.dimse.scu.get_offers import offers
from scintra.dimse.scu.retrieve import RetrieveResult
from scintra.errors import CatalogError, ScintraError
from scintra.fetching.finding import StudyRequest
from scintra.intake.receive import Intake
from scintra.store.catalog import fetches
from scintra.store.catalog.rows import ArrivalRow
from scintra.store.store import Store
from scintra.system.wakeups import Wakeups
from scintra.system.words import counted

RetrieveService = Literal["get", "move"]
Pulled = Iterator[tuple[StudyRequest, str | None]]  # with the reason, if not all of it arrived

_SECONDS_FOR_LATE_OBJECTS = 2  # some archives answer a C-MOVE before they have sent everything


class Puller:
    def __init__(
        self, config: Config, store: Store, peer: str, rule: Rule, via: RetrieveService
    ) -> None:
        self._config, self._store = config, store
        self._peer, self._rule, self._via = peer, rule, via
        self._rule_as_json = json.dumps(rule.model_dump(mode="json"))
        self._intake = Intake(lambda: config, store, Wakeups())
        self._clients: list[Client] = []

    def already_pulled(self) -> set[str]:
        """The UIDs of studies that have been through this rule, with its present settings."""
        return fetches.fetched(self._store, self._peer, self._rule_as_json)

    def pull(self, requests: Sequence[StudyRequest], parallel: int) -> Pulled:
        with ThreadPoolExecutor(parallel) as threads:
            try:
                yield from zip(requests, threads.map(self._pull, requests), strict=True)
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
                for client in list(self._clients):
                    client.close_now()

    def _pull(self, request: StudyRequest) -> str | None:
        def record(done: bool | None) -> None:
            key = request.study_uid, self._peer, self._rule.name, self._rule_as_json
            self._store.commit(lambda t: fetches.set_fetch(t, *key, done))

        if request.fault:
            return request.fault
        self._clients.append(client := Client(self._config, self._config.peers[self._peer]))
        record(done=False)
        try:
            fault = self._retrieve(client, request)
        except CatalogError:
            raise  # the fault is not this study's
        except ScintraError as error:
            fault = str(error)
        finally:
            self._clients.remove(client)
        # A part of a study is not recorded as done, or its other patient could never be fetched.
        record(done=None if fault or request.series_uids else True)
        return fault

    def _retrieve(self, client: Client, request: StudyRequest) -> str | None:
        node_ae, peer_ae = self._config.node.ae_title, client.peer.ae_title or ""
        newest = fetches.newest_object(self._store)
        stored = partial(fetches.arrivals, self._store, request.study_uid, peer_ae, newest)
        if self._via == "move":
            result = retrieve.move(client, request.study_uid, request.series_uids, to=node_ae)
            if not result.fault:
                _wait_for_late_objects(stored, result.expected or request.instances)
        else:
            sender = Caller(peer_ae, node_ae, client.peer.host or "", (self._peer,))
            get = partial(retrieve.get, client, request.study_uid, request.series_uids)
            first_offer, second_offer = offers()
            result = get(first_offer, self._intake, sender)
            if result.failed and len(stored()) == result.store_requests:
                get(second_offer, self._intake, sender)
                if len({row.sop_uid for row in stored()}) >= result.expected > 0:
                    result.fault = ""
        return self._why_incomplete(request, result, stored())

    def _why_incomplete(
        self, request: StudyRequest, result: RetrieveResult, stored: Sequence[ArrivalRow]
    ) -> str | None:
        expected = result.expected or request.instances
        if stored and len(stored) >= expected and not result.fault:
            if len({row.patient_id.casefold() for row in stored}) > len(request.studies):
                return (
                    "objects of another patient came under its Study Instance UID, and are "
                    "stored under their own ID; look the study up in the console"
                )
            return None
        arrived = len({row.sop_uid for row in stored})
        count = f"{arrived} of {expected} objects" if expected else counted(arrived, "object")
        if self._via == "move":
            advice = (
                f"check the peer's address for {self._config.node.ae_title}, and `scintra audit "
                "--event not-stored --event association-refused`"
            )
        elif result.store_requests > len(stored):
            advice = "the node did not store them all: see `scintra audit --event not-stored`"
        elif result.failed:
            advice = (
                "it may hold the rest in a lossy transfer syntax or a private class, which a "
                "C-GET does not offer: try `--via move`"
            )
        else:
            advice = "try `--via move`"
        return f"{result.fault or 'the peer reported success'}, and {count} came; {advice}"


def _wait_for_late_objects(stored: Callable[[], Sequence[object]], expected: int) -> None:
    """Until all have arrived, or no more arrive. `expected` is 0 if the number is not known."""
    previous, deadline = -1, 0.0
    while (count := len(stored())) != previous or time.monotonic() < deadline:
        if expected and count >= expected:
            return
        if count != previous:
            previous, deadline = count, time.monotonic() + _SECONDS_FOR_LATE_OBJECTS
        time.sleep(0.1)
