"""Where an object came from, in terms that every protocol can supply."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Origin:
    calling_ae: str
    called_ae: str
    address: str
    peers: tuple[str, ...] = ()  # the config's entries for the sender, the best match first

    @property
    def peer(self) -> str:
        return self.peers[0] if self.peers else ""

    @property
    def audit_details(self) -> dict[str, str]:
        return {"calling_ae": self.calling_ae, "called_ae": self.called_ae, "address": self.address}
