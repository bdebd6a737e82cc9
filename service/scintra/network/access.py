"""Who is calling, and whether the config knows them."""

import ipaddress
import socket
from dataclasses import dataclass

from scintra.config.model import Config, Peer, Right
from scintra.config.values import ANY_TITLE, same_title


@dataclass(frozen=True)
class Caller:
    calling_ae: str
    called_ae: str
    address: str
    peers: tuple[str, ...] = ()  # the entries that stand for it, the best match first
    rights: frozenset[Right] = frozenset()

    @property
    def name(self) -> str:
        return self.peers[0] if self.peers else ""


def entries_titled(config: Config, calling_ae: str) -> dict[str, Peer]:
    """The peers that a title could stand for; those that name it come before those for any."""
    titled = {name: peer for name, peer in config.peers.items() if peer.ae_title}
    named = {n: peer for n, peer in titled.items() if same_title(peer.ae_title or "", calling_ae)}
    return named | {name: peer for name, peer in titled.items() if peer.ae_title == ANY_TITLE}


def identify(config: Config, calling_ae: str, called_ae: str, address: str) -> Caller:
    entries = entries_titled(config, calling_ae).items()
    found = {name: peer for name, peer in entries if peer.host and _is_at(peer.host, address)}
    rights = frozenset(right for peer in found.values() for right in peer.may)
    # An archive may call from one address and listen on another, under one title.
    aliases = (name for name, peer in entries if found and peer.ae_title != ANY_TITLE)
    return Caller(calling_ae, called_ae, address, tuple(dict.fromkeys([*found, *aliases])), rights)


def why_unknown(config: Config, caller: Caller) -> str:
    for name, peer in entries_titled(config, caller.calling_ae).items():
        return f"the peer {name!r} has this title, but its host is {peer.host}"
    return "no peer in the config has this title"


def _is_at(host: str, address: str) -> bool:
    caller = ipaddress.ip_address(address.partition("%")[0])
    caller = getattr(caller, "ipv4_mapped", None) or caller
    try:
        return caller in ipaddress.ip_network(host, strict=False)
    except ValueError:
        pass
    try:
        return any(str(caller) == found[4][0] for found in socket.getaddrinfo(host, None))
    except OSError:
        return False
