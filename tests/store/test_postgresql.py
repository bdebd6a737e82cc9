"""The ways in which sites reach PostgreSQL."""

import os
import pwd
import ssl
import threading
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import pytest

from scintra.config.model import NodeSettings
from scintra.errors import UsageError
from scintra.store.audit_records import Event
from scintra.store.catalog import database
from scintra.store.catalog.database import open_database
from scintra.store.catalog.postgresql import connection_url
from scintra.store.store import Store
from tests.support import services
from tests.support.certificates import Authority
from tests.support.tools import wait_for


def value_of(engine, query):
    with engine.connect() as connection:
        return connection.exec_driver_sql(query).scalar()


def is_encrypted(url):
    engine = open_database(NodeSettings(catalog_url=url), create=True, upgrade=True)
    try:
        return value_of(engine, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
    finally:
        engine.dispose()


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """A database whose server offers TLS, and the file of its certificate's authority."""
    authority = Authority(tmp_path_factory.mktemp("authority"))
    with services.postgres(tls=authority.issue("server")) as server:
        url = server.new_database()
        assert is_encrypted(url)
        yield url, authority.path


@contextmanager
def without_roots_rights():
    user = os.geteuid()
    os.seteuid(user or pwd.getpwnam("nobody").pw_uid)
    try:
        yield
    finally:
        os.seteuid(user)


def test_it_works_through_pgbouncer_in_session_mode(tmp_path, postgres):
    direct = postgres.new_database()
    with services.pgbouncer(postgres) as port:
        url = direct.replace(f":{postgres.port}/", f":{port}/")
        with Store(NodeSettings(data_dir=tmp_path, catalog_url=url), as_node=True) as store:
            store.commit(lambda t: t.audit(Event.NODE_STARTED))
            assert value_of(store._engine, "SHOW tcp_keepalives_idle") == "20"
            with Store(NodeSettings(data_dir=tmp_path, catalog_url=url)) as beside:
                assert beside.node_is_running()


def test_a_home_folder_that_cannot_be_read_does_not_turn_tls_off(secure, monkeypatch):
    with TemporaryDirectory() as home:
        os.chmod(home, 0)  # noqa: PTH101 - as systemd's ProtectHome leaves it
        monkeypatch.setenv("HOME", home)
        with without_roots_rights():
            assert is_encrypted(secure[0])


@pytest.mark.parametrize(
    "query", ["sslmode=verify-full", "sslrootcert=system", "sslmode=verify-full&sslrootcert=system"]
)
def test_the_server_is_verified_against_the_systems_authorities(
    secure, tmp_path, monkeypatch, query
):
    url, authority = secure
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(UsageError, match="certificate verify failed"):
        is_encrypted(f"{url}?{query}")
    # As Python sees the system's list. The OpenSSL in psycopg's wheel is told nothing.
    paths = ssl.get_default_verify_paths()._replace(cafile=authority)
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    assert is_encrypted(f"{url}?{query}")
    with pytest.raises(UsageError, match="does not match host name"):
        is_encrypted(f"{url}?{query}".replace("127.0.0.1", "localhost"))


@pytest.mark.parametrize(
    ("address", "mode"),
    [
        ("db.example.org/scintra", "verify-full"),
        ("/scintra?host=/run/postgresql&host=db.example.org", "verify-full"),
        ("localhost/scintra?hostaddr=192.0.2.1", "verify-full"),
        ("db.example.org/scintra?sslmode=disable", "disable"),
        ("localhost/scintra", None),
        ("[::1]:5433/scintra", None),
        ("/scintra?host=/run/postgresql", None),
        ("/scintra", None),
    ],
)
def test_a_server_on_another_machine_is_verified_unless_the_address_says_otherwise(address, mode):
    assert connection_url(f"postgresql://{address}").query.get("sslmode") == mode


def test_a_process_that_freezes_with_the_write_lock_loses_it(tmp_path, postgres, monkeypatch):
    monkeypatch.setattr(database, "_FROZEN_SECONDS", 1)
    settings = NodeSettings(data_dir=tmp_path, catalog_url=postgres.new_database())
    holding, resume = threading.Event(), threading.Event()

    def freeze(transaction):
        holding.set()
        resume.wait()

    with Store(settings, as_node=True) as frozen, Store(settings) as other:
        frozen.submit(freeze, urgent=True)
        holding.wait()
        try:
            assert other.submit(lambda t: "written", urgent=True).result(30) == "written"
        finally:
            resume.set()


def test_a_replica_that_stays_silent_loses_its_locks(tmp_path, postgres):
    settings = NodeSettings(data_dir=tmp_path, catalog_url=postgres.new_database())
    with Store(settings, as_node=True) as silent, Store(settings) as other:
        assert [store.locks.take("work") for store in (silent, other)] == [True, False]
        silent.locks.end_if_silent(1)
        wait_for(lambda: other.locks.take("work"), 20)
