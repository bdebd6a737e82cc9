"""A request from a known caller, the addresses that it is given, and how it is refused."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from urllib.parse import quote

from starlette.datastructures import URL

from scintra.config.callers import Caller
from scintra.dicom.io.multipart import MediaType
from scintra.errors import ScintraError
from scintra.web.dicomweb.connection import Connection

ROOT = "/dicom-web/"
TRY_LATER = {"Retry-After": "5"}

_COLLECTIONS = ("studies", "series", "instances")
_IS_PLAIN = re.compile("[0-9A-Z.]*").fullmatch


class HttpError(ScintraError):
    """A refusal. Its message goes to the caller, and must not quote the request."""

    def __init__(self, status: int, reason: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(reason)
        self.status, self.headers = status, headers or {}


@dataclass(frozen=True)
class Call:
    connection: Connection
    caller: Caller
    path: str  # after the AE title
    values: Mapping[str, str]  # what the path names: UIDs by their keywords, frames, an attribute
    check_right: Callable[[], None]  # raises HttpError if a new config has withdrawn the right

    @property
    def uids(self) -> dict[str, str]:
        return {key: value for key, value in self.values.items() if key.endswith("UID")}

    @cached_property
    def parameters(self) -> list[tuple[str, str]]:
        request = self.connection.request
        return request.query_params.multi_items() if request.scope["query_string"] else []

    @cached_property
    def accepted(self) -> Sequence[MediaType]:
        """The media types that the caller accepts, best first (PS3.18 8.7.5)."""
        lists = [value for name, value in self.parameters if name == "accept"]
        lists = lists or self.connection.request.headers.getlist("accept")
        return _by_quality(",".join(lists).strip() or "*/*")

    def url(self, *uids: str) -> str:
        """The address of a study, a series or an instance."""
        steps = zip(_COLLECTIONS, uids, strict=False)
        return self._base + "".join([f"/{name}/{_quoted(uid)}" for name, uid in steps])

    def warning(self, *texts: str) -> dict[str, str]:
        values = ", ".join(f'299 {self._base}: "{text}"' for text in texts)
        return {"Warning": values} if texts else {}

    @cached_property
    def _base(self) -> str:
        scope = self.connection.request.scope
        is_direct = not any(b"forwarded" in name for name, _ in scope["headers"])
        host = self.connection.request.headers.get("host")
        root = _root(scope["scheme"], host, scope["server"], is_direct)
        return root + _quoted(self.caller.called_ae)


@lru_cache(maxsize=16)
def _root(scheme: str, host: str | None, server: tuple[str, int], is_direct: bool) -> str:
    headers = [(b"host", host.encode("latin-1"))] if host is not None else []
    host = URL(scope={"scheme": scheme, "server": server, "headers": headers, "path": "/"}).netloc
    # dicomweb-client leaves the port out of its Host header.
    if is_direct and not re.search(r":\d+$", host) and server[1] not in (80, 443):
        host = f"{host}:{server[1]}"
    return f"{scheme}://{host}{ROOT}"


def _quoted(text: str) -> str:
    return text if _IS_PLAIN(text) else quote(text, safe="")


@lru_cache(maxsize=64)
def _by_quality(accept: str) -> tuple[MediaType, ...]:
    found = map(MediaType.parse, re.findall(r'(?:"[^"]*"|[^,"])+', accept))
    return tuple(sorted(filter(_quality, found), key=_quality, reverse=True))


def _quality(media_type: MediaType) -> float:
    try:
        return float(media_type.parameters.get("q", 1))
    except ValueError:
        return 1
