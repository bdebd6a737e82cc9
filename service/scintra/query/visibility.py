"""Decide what a peer may find, retrieve, or be sent by a C-MOVE."""

from collections.abc import Collection

from scintra.config.callers import Caller
from scintra.config.model import Config
from scintra.config.values import same_ae_title
from scintra.store.catalog import search
from scintra.store.catalog.search import Scope
from scintra.store.store import Store

_SEES_IDENTIFIED = frozenset({"identified", "originals"})


def scope_of_caller(config: Config, store: Store, caller: Caller) -> Scope:
    only_for = _deidentified_only(config, store, caller.name, caller.calling_ae)
    return Scope("originals" in caller.rights, only_for)


def scope_of_destination(config: Config, store: Store, name: str) -> Scope:
    """A move may send it whatever the caller can see, unless it must not learn who patients are."""
    return Scope(True, _deidentified_only(config, store, name, config.peers[name].ae_title or ""))


def _deidentified_only(config: Config, store: Store, name: str, title: str) -> tuple[str, ...]:
    """The entries through which a peer is sent only de-identified results; none if it sees more.

    Its entries are those with its title, so an entry for any title can't widen what it sees.
    """
    titled = {n: p for n, p in config.peers.items() if same_ae_title(p.ae_title or "", title)}
    host = titled[name].host if name in titled else None
    here = [n for n, peer in titled.items() if peer.host == host]
    if any(_SEES_IDENTIFIED.intersection(titled[n].may) for n in here):
        return ()
    if _is_sent_identified(config, here):
        return ()
    # It may call from one address and listen on another. But two systems can also share a title,
    # so what goes to another address can narrow what it sees, and never widen it.
    elsewhere = [n for n in titled if not _is_sent_identified(config, [n])]
    for names in (here, elsewhere):
        if names and _is_sent_deidentified(config, store, names):
            return tuple(names)
    return ()


def _is_sent_identified(config: Config, names: Collection[str]) -> bool:
    return any(
        name in rule.send_original_to or (name in rule.send_to and not rule.deidentify)
        for rule in config.rules
        for name in names
    )


def _is_sent_deidentified(config: Config, store: Store, names: Collection[str]) -> bool:
    if any(rule.deidentify and name in rule.send_to for rule in config.rules for name in names):
        return True
    with store.engine.connect() as connection:  # removing its rule must not show it everything
        return search.was_sent_deidentified(connection, names)
