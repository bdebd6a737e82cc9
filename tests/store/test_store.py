import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from scintra.config.model import NodeSettings
from scintra.errors import UsageError
from scintra.store import audit
from scintra.store.audit import Event, Subject
from scintra.store.schema import metadata
from scintra.store.store import Store


@pytest.fixture
def settings(tmp_path):
    return NodeSettings(data_dir=tmp_path / "data")


@pytest.fixture
def store(settings):
    with Store(settings, as_node=True) as opened:
        for number in range(5):
            opened.writer.commit(lambda t, n=number: t.audit(Event.RECEIVED, Subject(f"ID{n}")))
        yield opened


def tamper(folder, statement):
    with closing(sqlite3.connect(folder / "catalog.sqlite")) as catalog, catalog:
        catalog.execute(statement)


def fault_in(store, logged=None):
    with store.engine.connect() as connection:
        return audit.verify(connection, logged)[1]


def test_the_migrations_build_the_schema_that_the_code_uses(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_a_catalog_from_a_newer_release_is_left_alone(settings):
    Store(settings, as_node=True).close()
    tamper(settings.data_dir, "UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(UsageError, match="has format 99"):
        Store(settings, as_node=True)


def test_the_folder_is_private_even_if_it_was_not(settings):
    settings.data_dir.mkdir(0o755)
    Store(settings, as_node=True).close()
    assert settings.data_dir.stat().st_mode & 0o777 == 0o700


def test_a_change_that_fails_leaves_nothing_and_spares_its_group(store):
    def broken(transaction):
        transaction.audit(Event.DERIVED)
        raise ZeroDivisionError

    changes = [lambda t: t.audit(Event.DELIVERED), broken] * 10
    faults = [future.exception() for future in [store.writer.submit(c) for c in changes]]
    assert [fault is None for fault in faults] == [True, False] * 10
    assert (store.writer.head.number, fault_in(store)) == (15, None)


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        *(
            (f"UPDATE audit SET {column} = 'x' WHERE number = 3", "record 3 was altered")
            for column in audit.COLUMNS[1:]
        ),
        ("DELETE FROM audit WHERE number = 1", "record 1 is missing"),
        ("DELETE FROM audit WHERE number > 3", "ends at record 3, but 5 was logged"),
    ],
)
def test_tampering_with_the_audit_trail_shows(store, statement, fault):
    assert fault_in(store, store.writer.head) is None
    tamper(store.folder, statement)
    assert fault in fault_in(store, store.writer.head)


def test_a_tail_that_was_cut_and_grown_again_shows(store):
    logged = store.writer.head
    tamper(store.folder, "DELETE FROM audit WHERE number = 5")
    store.writer.commit(lambda t: t.audit(Event.DELIVERED))
    assert "rewritten" in fault_in(store, logged)


def test_a_file_without_a_row_is_set_aside_and_not_deleted(store):
    store.files.put([b"left by a crash"])
    assert store.set_aside_strays() == 1
    assert [file.read_bytes() for file in store.folder.glob("unclaimed/*")] == [b"left by a crash"]
