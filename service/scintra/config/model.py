"""The sections of the configuration file. docs/configuration.md describes each key."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from scintra.config.conditions import When
from scintra.config.document import Location
from scintra.config.recipe import Recipe
from scintra.config.tokens import token_faults
from scintra.config.values import (
    ANY_AE_TITLE,
    Addresses,
    AeTitle,
    AnyCase,
    ConfigPath,
    Host,
    OneOrMore,
    Port,
    Section,
    is_loopback,
    suggestion,
    url_like,
)
from scintra.config.web_address import WebAddress, is_encrypted, is_on_loopback
from scintra.dicom.deidentify.pseudonyms import read_secret
from scintra.errors import UsageError

Right = Literal["store", "query", "retrieve", "identified", "originals"]
Compression = Literal["jpeg-ls", "jpeg-2000", "rle", "deflated"]
Syntax = Literal["explicit", "implicit", "jpeg-lossless", Compression]

_EVERY_ADDRESS = {"0.0.0.0", "::"}


class NodeSettings(Section):
    ae_title: AeTitle = "SCINTRA"
    host: Host = "127.0.0.1"
    port: int = Field(11112, ge=0, le=65535)
    data_dir: ConfigPath = Field(Path("scintra-data"), validate_default=True)
    workers: int | None = Field(None, ge=1, le=256)
    max_associations: int = Field(64, ge=1, le=1000)
    timeout_seconds: float = Field(60, gt=0, le=86_400)
    min_free_mb: int | None = Field(None, ge=0)
    catalog_url: Annotated[str, url_like("postgresql://scintra@host/scintra", "postgres")] = ""
    objects_url: Annotated[str, url_like("s3://bucket/folder")] = ""
    s3_endpoint: Annotated[str, url_like("https://s3.example.org", "http")] = ""


class Console(Section):
    host: Host = "127.0.0.1"
    port: int = Field(8080, ge=0, le=65535)
    certificate: ConfigPath | None = None
    key: ConfigPath | None = None
    proxy: OneOrMore[Addresses] = ()

    @property
    def is_local(self) -> bool:
        return is_loopback(self.host)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.key and not self.certificate:
            raise ValueError("add the console's certificate")
        if not (self.is_local or self.certificate or self.proxy):
            raise ValueError(
                "the console shows patients, so it needs TLS to serve other machines; "
                "add certificate and key, or the address of a proxy that has them"
            )
        return self


class Retention(Section):
    results_days: float | None = Field(None, gt=0, le=36_500)
    originals_days: float | None = Field(None, gt=0, le=36_500)


class Tls(Section):
    port: Port | None = None
    certificate: ConfigPath | None = None
    key: ConfigPath | None = None
    trusted: ConfigPath | None = None
    require_client_certificate: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.port or self.key) and not self.certificate:
            raise ValueError("add the node's certificate")
        if self.require_client_certificate and not self.trusted:
            raise ValueError("add trusted: the authorities that issue callers' certificates")
        return self


class AuditRepository(Section):
    host: Host
    port: Port = 6514


class Peer(Section):
    """A DICOM application, a DICOMweb service or caller, or a folder that takes deliveries."""

    ae_title: AeTitle | None = None
    host: Host | None = None
    port: Port | None = None
    may: OneOrMore[AnyCase[Right]] = ()
    tls: bool = False
    commitment: bool = False
    keeps_copy: bool = False
    syntaxes: OneOrMore[AnyCase[Syntax]] = ()
    compress: AnyCase[Compression] | None = None
    max_associations: int | None = Field(None, ge=1, le=32)
    folder: ConfigPath | None = None
    url: WebAddress | None = None
    token_file: ConfigPath | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.folder:
            if self.model_fields_set != {"folder"}:
                raise ValueError("a folder takes no other key; make it a peer of its own")
        elif self.url and (fault := self._url_fault(self.url)):
            raise ValueError(fault)
        elif not (self.ae_title and self.host) and (self.port or not (self.url or self.token_file)):
            raise ValueError(
                "a peer needs an ae_title and a host, or else a folder, a url or a token_file"
            )
        elif self.port and ("/" in (self.host or "") or self.ae_title == ANY_AE_TITLE):
            raise ValueError(
                "a peer with a port is called, so it needs one AE title and one address"
            )
        elif self.commitment and not self.port:
            raise ValueError("commitment is asked of a destination; give this peer a port")
        elif self.syntaxes and self.compress and self.compress not in self.syntaxes:
            raise ValueError(f"add {self.compress} to syntaxes, or remove compress")
        return self

    def _url_fault(self, url: str) -> str | None:
        if self.port:
            return "a peer is called at its port or at its url; for both, make two peers"
        if self.commitment:
            return "commitment is asked over DIMSE, so a peer with a url can't have it"
        if self.may and not (self.token_file or (self.ae_title and self.host)):
            return "may is for callers; add a token_file, or an ae_title and a host"
        if is_encrypted(url):
            return None
        if self.tls:
            return "this peer has tls, so its url must start with https://"
        if self.token_file and not is_on_loopback(url):
            return "a token is not sent to another machine without TLS; start the url with https://"
        return None

    @property
    def is_called(self) -> bool:
        """Whether the node can call it, by DIMSE or by DICOMweb."""
        return bool(self.port or self.url)

    @property
    def is_destination(self) -> bool:
        return self.is_called or bool(self.folder)


class Action(Recipe):
    """What a rule does. It is stored with each object, so a later config does not change it."""

    name: str = Field(min_length=1, max_length=100)
    send_to: OneOrMore[str] = ()
    send_original_to: OneOrMore[str] = ()

    def recipe(self) -> dict[str, object]:
        return self.model_dump(mode="json", include=set(Recipe.model_fields))


class Rule(Action):
    when: When = When()

    @classmethod
    def never_blank(cls) -> tuple[str, ...]:
        return (*super().never_blank(), "when")

    @model_validator(mode="before")
    @classmethod
    def _no_blank_stage(cls, data: Any) -> Any:
        for key in ("xray", "denoise", "deidentify"):
            if isinstance(data, dict) and data.get(key, "") is None:
                raise ValueError(f"{key} has no value; give it one, or remove the line")
        return data

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not self.derives and self.send_to:
            raise ValueError(
                "send_to takes results, and this rule makes none; "
                "add thin, xray or denoise, or use send_original_to to pass objects on unchanged"
            )
        if not (self.derives or self.send_original_to):
            raise ValueError(
                "this rule does nothing; give it thin, xray, denoise or send_original_to"
            )
        return self

    def action(self) -> dict[str, object]:
        return self.model_dump(mode="json", exclude={"when"})


class Config(Section):
    node: NodeSettings = Field({}, validate_default=True)
    console: Console | None = None
    retention: Retention = Retention()
    tls: Tls | None = None
    audit_repository: AuditRepository | None = None
    peers: dict[str, Peer] = Field(default_factory=dict)
    rules: tuple[Rule, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _bare_console(cls, data: Any) -> Any:
        """`console:` alone asks for one with the defaults."""
        if not isinstance(data, dict):
            return data
        return {k: {} if v is None and k.lower() == "console" else v for k, v in data.items()}

    @property
    def called_ae_titles(self) -> list[str]:
        """Every AE title that the node answers to."""
        named = (title for rule in self.rules for title in rule.when.called_ae_titles)
        return list(dict.fromkeys([self.node.ae_title, *named]))

    @property
    def destinations(self) -> dict[str, Peer]:
        return {name: peer for name, peer in self.peers.items() if peer.is_destination}

    @property
    def callers_shut_out(self) -> list[str]:
        """DIMSE callers on other machines, if the node listens only on loopback."""
        return [
            name
            for name, peer in self.peers.items()
            if is_loopback(self.node.host) and peer.may and not peer.token_file
            if peer.host and not is_loopback(peer.host)
        ]

    def check_destination(self, name: str | None) -> None:
        if name is not None and name not in self.destinations:
            offer = suggestion(name, self.destinations)
            raise UsageError(f"no destination is named {name!r}; {offer}")

    def cross_section_faults(self) -> Iterator[tuple[Location, str]]:
        """Faults that involve more than one section."""
        yield from self._shared_ports()
        files = {n: (p.token_file, bool(p.may)) for n, p in self.peers.items() if p.token_file}
        for name, fault in token_faults(files):
            yield ("peers", name, "token_file"), fault
        names = [rule.name for rule in self.rules]
        for index, rule in enumerate(self.rules):
            if rule.name in names[:index]:
                yield ("rules", index, "name"), f"two rules are named {rule.name!r}; rename one"
            if rule.deidentify:
                try:
                    read_secret(rule.deidentify.secret_file)
                except UsageError as error:
                    yield ("rules", index, "deidentify"), str(error)
            for key in ("send_to", "send_original_to"):
                for at, name in enumerate(getattr(rule, key)):
                    where = ("rules", index, key, at)
                    if name not in self.peers:
                        yield where, f"no peer is named {name!r}; {suggestion(name, self.peers)}"
                    elif not self.peers[name].is_destination:
                        fix = "give that peer a port or a url"
                        yield where, f"nothing can be sent to {name!r}; {fix}"

    def _shared_ports(self) -> Iterator[tuple[Location, str]]:
        listeners = [("node", self.node.host, self.node.port)]
        if self.tls and self.tls.port:
            listeners.append(("tls", self.node.host, self.tls.port))
        if self.console:
            listeners.append(("console", self.console.host, self.console.port))
        for (first, host, port), (second, other_host, other_port) in combinations(listeners, 2):
            overlap = host == other_host or {host, other_host} & _EVERY_ADDRESS
            if overlap and port == other_port != 0:
                yield (second, "port"), f"{port} is also {first}.port; give each its own port"
