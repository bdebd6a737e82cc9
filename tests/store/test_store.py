import re
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from scintra.config.model import NodeSettings
from scintra.errors import UsageError
from scintra.store.audit_records import COLUMNS, Event, Subject
from scintra.store.catalog import audit_rows
from scintra.store.catalog.database import is_sqlite
from scintra.store.catalog.schema import metadata
from scintra.store.store import Store


@pytest.fixture
def settings(tmp_path, backend):
    return NodeSettings(data_dir=tmp_path / "data", **backend)


@pytest.fixture
def store(settings):
    with Store(settings, as_node=True) as opened:
        for number in range(5):
            opened.commit(lambda t, n=number: t.audit(Event.RECEIVED, Subject(f"ID{n}")))
        yield opened


def tamper(store, statement):
    with store._engine.begin() as connection:
        connection.exec_driver_sql(statement)


def fault_in(store, logged=None):
    return audit_rows.verify(store, logged)[1]


def test_the_migrations_build_the_schema_that_the_code_uses(store):
    with store._engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_commit_waits_for_the_disk(store):
    query, durable = (
        ("PRAGMA synchronous", 2) if is_sqlite(store._engine) else ("SHOW synchronous_commit", "on")
    )
    with store._engine.connect() as connection:
        assert connection.exec_driver_sql(query).scalar() == durable


def test_a_catalog_from_a_newer_release_is_left_alone(settings):
    with Store(settings, as_node=True) as store:
        tamper(store, "UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(UsageError, match="has format 99"):
        Store(settings, as_node=True)


def test_the_folder_is_private_even_if_it_was_not(settings):
    settings.data_dir.mkdir(0o755)
    Store(settings, as_node=True).close()
    assert settings.data_dir.stat().st_mode & 0o777 == 0o700


def test_a_change_that_fails_leaves_nothing_and_the_rest_of_its_group_is_committed(store):
    def broken(transaction):
        transaction.audit(Event.DERIVED)
        raise ZeroDivisionError

    changes = [lambda t: t.audit(Event.DELIVERED), broken] * 10
    faults = [future.exception() for future in [store.submit(c) for c in changes]]
    assert [fault is None for fault in faults] == [True, False] * 10
    assert (store.audit_head.number, fault_in(store)) == (15, None)


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        *(
            (f"UPDATE audit SET {column} = 'x' WHERE number = 3", "record 3 was altered")
            for column in COLUMNS[1:]
        ),
        ("DELETE FROM audit WHERE number = 1", "record 1 is missing"),
        ("DELETE FROM audit WHERE number > 3", "ends at record 3, but 5 was logged"),
    ],
)
def test_tampering_with_the_audit_trail_shows(store, statement, fault):
    assert fault_in(store, store.audit_head) is None
    tamper(store, statement)
    assert fault in fault_in(store, store.audit_head)


def test_replacing_the_newest_record_shows(store):
    logged = store.audit_head
    tamper(store, "DELETE FROM audit WHERE number = 5")
    store.commit(lambda t: t.audit(Event.DELIVERED))
    assert "rewritten" in fault_in(store, logged)


def test_a_file_without_a_row_is_set_aside_and_not_deleted(store):
    spool = store.files.receive()
    spool.write(b"left by a crash")
    spool.finish()
    assert store.set_aside_unlisted_files() == 1
    assert [file.read_bytes() for file in store.folder.glob("unclaimed/*")] == [b"left by a crash"]


def test_a_file_reads_back_whole_until_it_is_deleted(store):
    content = bytes(range(256)) * 50_000  # more than one part of an upload
    stored = store.files.put([content[:7], content[7:]])
    with store.files.open(stored.key) as file:
        assert file.read() == content
    assert list(store.files.keys()) == [stored.key]
    assert store.files.fault_in(stored.key, stored.sha256) is None
    assert "changed" in store.files.fault_in(stored.key, "0" * 64)
    store.files.delete(stored.key)
    assert "can't be read" in store.files.fault_in(stored.key, stored.sha256)
    assert list(store.files.keys()) == []


def test_two_writers_keep_one_chain(store, settings):
    with Store(settings) as beside:
        assert beside.node_is_running()
        writers = [store, beside] * 100
        for done in [writer.submit(lambda t: t.audit(Event.QUERY)) for writer in writers]:
            done.result()
    head, fault = audit_rows.verify(store)
    assert (head.number, fault) == (205, None)


def test_a_store_is_not_left_behind_by_a_change_of_config(tmp_path, postgres):
    Store(NodeSettings(data_dir=tmp_path), as_node=True).close()
    with pytest.raises(UsageError, match="scintra move"):
        Store(NodeSettings(data_dir=tmp_path, catalog_url=postgres.new_database()), as_node=True)


def test_replicas_must_share_their_objects(tmp_path, postgres):
    url = postgres.new_database()
    first, second = (NodeSettings(data_dir=tmp_path / name, catalog_url=url) for name in "ab")
    with Store(first, as_node=True), pytest.raises(UsageError, match="objects_url"):
        Store(second, as_node=True)


def test_no_migration_imports_code_that_may_change():
    files = list(Path(audit_rows.__file__).with_name("migrations").rglob("*.py"))
    assert files
    assert not [f for f in files if re.search(r"^\s*(from|import) scintra", f.read_text(), re.M)]
