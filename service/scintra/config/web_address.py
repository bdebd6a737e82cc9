"""A peer's DICOMweb address. No message repeats it, since it may hold a password."""

import re
from typing import Annotated
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator

from scintra.config.values import is_loopback

_FORM = "write it in the form https://pacs.example.org/dicom-web"
_DEFAULT_PORTS = {"http": 80, "https": 443}


def host_and_port(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or _DEFAULT_PORTS[parts.scheme]


def is_encrypted(url: str) -> bool:
    return url.startswith("https:")


def is_on_loopback(url: str) -> bool:
    return is_loopback(host_and_port(url)[0])


def _base_url(written: str) -> str:
    """One spelling for each address: without a default port, a last slash or /studies."""
    written = written.strip()
    if "@" in written:
        raise ValueError(
            "a url must not hold a user name or password; put a bearer token in token_file"
        )
    if "?" in written or "#" in written:
        raise ValueError("a url must end before any ? or #; put a bearer token in token_file")
    try:
        parts = urlsplit(written)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        raise ValueError(_FORM) from None
    if parts.scheme not in _DEFAULT_PORTS or port == 0 or not re.fullmatch("[-_.:0-9a-z]+", host):
        raise ValueError(_FORM)
    place = f"[{host}]" if ":" in host else host
    if port not in (None, _DEFAULT_PORTS[parts.scheme]):
        place += f":{port}"
    path = parts.path.rstrip("/").removesuffix("/studies")
    return f"{parts.scheme}://{place}{quote(path, safe='/%:,;=+&$!*()')}"


WebAddress = Annotated[str, AfterValidator(_base_url)]
