"""Connect to PostgreSQL, directly or through a pooler. Beyond this machine, TLS is the default."""

import os
import ssl
from pathlib import Path
from typing import Any

from sqlalchemy import URL, make_url

from scintra.config.values import is_loopback
from scintra.errors import UsageError

# Both ends probe a silent connection, so that the locks of a machine that has died end too.
_CLIENT_SETTINGS = {
    "connect_timeout": "10",
    "keepalives_idle": "20",
    "tcp_user_timeout": "40000",
    "client_encoding": "utf8",
}
_SERVER_SETTINGS = """
    SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') <> 'remote_apply'
"""
_NO_FILE = f"{os.devnull}/none"
_USUAL_AUTHORITIES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")


def connection_url(written: str) -> URL:
    try:
        url = make_url(written)
    except ValueError:
        raise UsageError("node.catalog_url has a port that is not a number") from None
    query = {**_CLIENT_SETTINGS, **url.query, **_tls_settings(url)}
    return url.set(drivername="postgresql+psycopg", query=query)


def configure_session(connection: Any, _record: object) -> None:
    """Sent as statements, since PgBouncer refuses them as `options` in the start-up message."""
    connection.execute(_SERVER_SETTINGS)
    connection.commit()


def _tls_settings(url: URL) -> dict[str, str]:
    def given(key: str) -> str | tuple[str, ...] | None:
        return url.query.get(key) or os.environ.get(f"PG{key.upper()}")

    if given("service"):  # its file may hold any of these
        return {}
    settings, defaults = {}, Path(os.path.expanduser("~/.postgresql"))  # noqa: PTH111 - never raises
    # Under systemd's ProtectHome, libpq can't look for a client certificate. It takes that for a
    # failure of TLS, and by default goes on in plain text.
    if not given("sslcert") and not os.access(defaults / "postgresql.crt", os.F_OK):
        settings["sslcert"] = _NO_FILE
    mode, root = given("sslmode"), given("sslrootcert")
    hosts = given("hostaddr") or url.query.get("host") or url.host or given("host")
    if not mode and hosts and not _are_on_this_machine(hosts):  # libpq would allow plain text
        mode = settings["sslmode"] = "verify-full"
    has_no_root = not root and not os.access(defaults / "root.crt", os.F_OK)
    wants_system = root == "system" or (mode == "verify-full" and has_no_root)
    # psycopg's wheels bring their own OpenSSL, which does not know where the system's list is.
    if wants_system and mode in (None, "verify-full") and (file := _system_authorities()):
        settings |= {"sslmode": "verify-full", "sslrootcert": file}
    return settings


def _are_on_this_machine(hosts: str | tuple[str, ...]) -> bool:
    """A host that starts with / or @ is a Unix socket."""
    each = (hosts if isinstance(hosts, str) else ",".join(hosts)).split(",")
    return all(host.startswith(("/", "@")) or is_loopback(host) for host in each)


def _system_authorities() -> str | None:
    places = (ssl.get_default_verify_paths().cafile, *_USUAL_AUTHORITIES)
    return next((file for file in places if file and os.access(file, os.R_OK)), None)
