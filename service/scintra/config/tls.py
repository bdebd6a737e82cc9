"""TLS contexts, and plain descriptions of TLS and network faults."""

import ssl
from collections.abc import Callable
from functools import partial
from pathlib import Path

from scintra.config.model import Config, Tls
from scintra.errors import ConfigError


def tls_context(settings: Tls | None, *, server: bool, section: str = "tls") -> ssl.SSLContext:
    """TLS 1.2 or later. Without `trusted`, the system's certificate authorities are used."""
    settings = settings or Tls()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    if settings.trusted:
        _load(
            "tls.trusted",
            settings.trusted,
            partial(context.load_verify_locations, settings.trusted),
        )
    elif not server:
        context.load_default_certs()
    if settings.certificate:
        # An empty password makes an encrypted key fail, where OpenSSL would stop and ask for one.
        load = partial(context.load_cert_chain, settings.certificate, settings.key, "")
        _load(f"{section}.certificate", settings.certificate, load)
    if server and settings.require_client_certificate:
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def check_certificates(config: Config) -> None:
    if config.tls:
        tls_context(config.tls, server=False)
    if (console := config.console) and console.certificate:
        files = Tls(certificate=console.certificate, key=console.key)
        tls_context(files, server=True, section="console")


def describe_network_fault(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate was not accepted: {error.verify_message.rstrip('.')}"
    if not isinstance(error, ssl.SSLError):
        return error.strerror or (
            "timed out" if isinstance(error, TimeoutError) else "it closed the connection"
        )
    reason = (
        (getattr(error, "reason", None) or "it closed the connection").lower().replace("_", " ")
    )
    if "alert" in reason and ("certificate" in reason or "unknown ca" in reason):
        return f"it did not accept our certificate ({reason})"
    if "certificate" in reason:
        return f"TLS failed: {reason}"
    return f"TLS failed ({reason}); check that both ends use TLS 1.2 or later on this port"


def _load(key: str, path: Path, load: Callable[[], None]) -> None:
    try:
        load()
    except ssl.SSLError as error:
        cause = "is not PEM, or its key is missing or encrypted"
        if error.reason == "KEY_VALUES_MISMATCH":
            cause = f"does not belong to {key.partition('.')[0]}.key"
        raise ConfigError(f"{key}: {path} {cause}") from None
    except OSError as error:
        raise ConfigError(f"{key}: {path}, or its key, can't be read: {error.strerror}") from None
