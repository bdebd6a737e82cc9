"""Reading through a store, a transaction or a snapshot, and the errors that callers meet."""

from dataclasses import FrozenInstanceError, fields

import pytest
from sqlalchemy import insert

from scintra.config.model import NodeSettings
from scintra.errors import CatalogError
from scintra.store.audit_records import COLUMNS, Event
from scintra.store.catalog import audit_rows, audit_search, deliveries, object_rows, schema, search
from scintra.store.catalog.rows import Description
from scintra.store.catalog.states import Audience, DeliveryState, ObjectState
from scintra.store.catalog.status import read_status
from scintra.store.store import Store

BLANK = Description(**{field.name: "" for field in fields(Description)} | {"size": 0})


@pytest.fixture
def store(tmp_path, backend):
    with Store(NodeSettings(data_dir=tmp_path / "data", **backend), as_node=True) as opened:
        yield opened


def add(transaction):
    number = object_rows.add_object(
        transaction, BLANK, state=ObjectState.WAITING, audience=Audience.ALL
    )
    deliveries.queue(transaction, number, "2.25.1", ["pacs"], wanted_by=None)
    transaction.audit(Event.RECEIVED)
    return number


def test_rows_are_frozen_and_have_enums(store):
    number = store.commit(add)
    row, (delivery,) = object_rows.get_object(store, number), deliveries.of_objects(store, [number])
    assert row.state is ObjectState.WAITING
    assert row.audience is Audience.ALL
    assert delivery.state is DeliveryState.WAITING
    with pytest.raises(FrozenInstanceError):
        row.state = ObjectState.DONE


def test_rows_have_every_column_of_their_table(store):
    row = object_rows.get_object(store, store.commit(add))
    read_only_by_sql = {"origin", "arrived", "repaired_by_other"}
    columns = {*schema.objects.c.keys(), "expired"} - read_only_by_sql
    assert set(object_rows.as_columns(vars(row))) == columns
    assert schema.audit.c.keys() == COLUMNS


def test_a_snapshot_does_not_see_later_changes(store):
    store.commit(add)
    with store.snapshot() as snapshot:
        assert audit_rows.read_head(snapshot).number == 1
        store.commit(add)
        assert read_status(snapshot, [], 0)["objects"]["waiting"] == 1
        assert audit_rows.read_head(snapshot).number == 1
        assert audit_rows.read_head(store).number == 2


def test_a_transaction_sees_its_own_changes_and_reading_does_not_undo_them(store):
    def change(transaction):
        return add(transaction), read_status(transaction, [], 0)["objects"]["waiting"]

    number, waiting = store.commit(change)
    assert waiting == 1
    assert object_rows.get_object(store, number)


def test_a_search_that_is_left_unfinished_holds_no_connection(store):
    store.commit(lambda t: (add(t), add(t)))

    def in_use():
        return store._engine.pool.checkedout() - len(store._connections._kept)

    usual = in_use()
    matches = search.find(store, "IMAGE", {}, search.Scope())
    next(matches)
    assert in_use() == usual
    records = audit_search.search(store, audit_search.AuditSearch())
    next(records)
    assert in_use() == usual + 1
    del records
    assert in_use() == usual


def test_the_databases_errors_leave_as_catalog_errors_that_quote_no_values(store):
    def pause_twice(transaction):
        rows = [{"destination": "PRIVATE", "since": ""}] * 2
        transaction._connection.execute(insert(schema.pauses), rows)

    with pytest.raises(CatalogError) as raised:
        store.commit(pause_twice)
    assert "PRIVATE" not in str(raised.value)
    store.commit(lambda t: t._connection.raw.exec_driver_sql("DROP TABLE audit_sent").close())
    with pytest.raises(CatalogError):
        audit_rows.last_sent(store)
    with store.snapshot() as snapshot, pytest.raises(CatalogError):
        audit_rows.last_sent(snapshot)
