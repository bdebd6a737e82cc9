"""A fetch from start to finish."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from scintra.config.model import Config, Rule
from scintra.config.values import suggestion
from scintra.errors import UsageError
from scintra.fetching.finding import Retrieval
from scintra.fetching.pulling import Puller, Way
from scintra.node import Node
from scintra.store.catalog.status import read_status
from scintra.store.store import Store, folder_is_in_use

Pulled = Iterator[tuple[Retrieval, str | None]]


@dataclass
class Tally:
    fetched: int = 0
    already_fetched: int = 0
    failed: list[dict[str, Any]] = field(default_factory=list)


def checked_rule(config: Config, peer: str, rule: str, way: Way) -> Rule:
    callable_peers = [name for name, entry in config.peers.items() if entry.port]
    if peer not in callable_peers:
        raise UsageError(
            f"no peer with a port is named {peer!r}; {suggestion(peer, callable_peers)}"
        )
    rules = {found.name: found for found in config.rules}
    if rule not in rules:
        raise UsageError(f"no rule is named {rule!r}; {suggestion(rule, rules)}")
    title = config.peers[peer].ae_title
    if way == "move" and not any(
        "store" in p.may for p in config.peers.values() if p.ae_title == title
    ):
        raise UsageError(f"for C-MOVE, {peer!r} sends to the node, and so needs `may: [store]`")
    return rules[rule]


def fetch_studies(
    config: Config,
    peer: str,
    rule: Rule,
    way: Way,
    retrievals: Sequence[Retrieval],
    parallel: int,
    again: bool,
    watch: Callable[[Pulled, int], Pulled],
) -> Tally:
    """A running node does the work. If there is none, one runs here until the work is done."""
    with ExitStack() as opened:
        beside = folder_is_in_use(config.node.data_dir)
        store = (
            opened.enter_context(Store(config.node))
            if beside
            else opened.enter_context(Node(config)).store
        )
        puller = Puller(config, store, peer, rule, way)
        done = set() if again else puller.already_pulled()
        remaining = [retrieval for retrieval in retrievals if retrieval.study_uid not in done]
        tally = Tally(
            already_fetched=sum(len(r.studies) for r in retrievals if r.study_uid in done)
        )
        for retrieval, fault in watch(puller.pull(remaining, parallel), len(remaining)):
            if fault:
                tally.failed += (vars(study) | {"reason": fault} for study in retrieval.studies)
            else:
                tally.fetched += len(retrieval.studies)
        while not beside and _is_busy(config, store):
            time.sleep(0.2)
    return tally


def _is_busy(config: Config, store: Store) -> bool:
    """Whether waiting would get more done. What a destination puts off waits for the next start."""
    with store.engine.connect() as connection:
        status = read_status(connection, config.destinations, most=1000)
    put_off = [problem for problem in status["delivery_problems"] if problem["state"] == "waiting"]
    stuck = [problem for problem in status["object_problems"] if problem["fate"] == "waiting"]
    moving = sum(
        queue["waiting"] for queue in status["destinations"].values() if not queue["problem"]
    )
    return bool(status["objects"]["waiting"] > len(stuck) or (moving and not put_off))
