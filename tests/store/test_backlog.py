from functools import partial

import pytest

from scintra.config.model import NodeSettings
from scintra.store.catalog import deliveries, object_rows, repairs
from scintra.store.catalog.backlog import read_backlog
from scintra.store.catalog.keys import COLUMNS
from scintra.store.catalog.replica_troubles import share_troubles
from scintra.store.catalog.rows import Description
from scintra.store.catalog.status import queue_state
from scintra.store.catalog.times import timestamp
from scintra.store.store import Store
from scintra.system.troubles import Trouble


@pytest.fixture
def store(tmp_path):
    with Store(NodeSettings(data_dir=tmp_path), as_node=True) as opened:
        yield opened


def add(store, **columns):
    blank = dict.fromkeys([*COLUMNS, "file", "sha256", "checksum", "syntax"], "") | {"size": 0}

    def change(transaction):
        number = object_rows.add_object(transaction, Description(**blank), **columns)
        deliveries.queue(transaction, number, "2.25.1", ["pacs"], wanted_by=None)

    store.commit(change)


def sql(store, statement):
    store.commit(lambda t: t._connection.raw.exec_driver_sql(statement).close())


def backlog(store):
    return read_backlog(store, {"pacs": False}, "here")


def reasons(store):
    return {trouble.subject: trouble.reason for trouble in backlog(store).troubles}


def test_an_object_that_waits_for_disk_space_is_a_trouble_and_one_that_is_only_queued_is_not(store):
    add(store, state="waiting")
    assert reasons(store) == {}
    add(store, state="waiting", reason="No space left on device")
    assert reasons(store) == {"waiting objects": "object 2 waits: No space left on device"}


def test_a_destination_is_not_down_while_later_deliveries_get_through(store):
    add(store, state="done")
    add(store, state="done")
    sql(store, "UPDATE deliveries SET reason = 'A700' WHERE id = 1")
    assert queue_state(backlog(store).queues["pacs"]) == "down"
    sql(store, "UPDATE deliveries SET state = 'delivered' WHERE id = 2")
    assert queue_state(backlog(store).queues["pacs"]) == "some held up"
    assert reasons(store) == {"waiting deliveries to pacs": "1 waiting: A700"}


def test_a_delivery_that_a_correction_withdrew_needs_no_attention(store):
    add(store, state="done")
    sql(store, "UPDATE deliveries SET state = 'cancelled', reason = 'it was corrected'")
    assert queue_state(backlog(store).queues["pacs"]) == "up to date"


def test_another_replicas_trouble_shows_until_that_replica_stops_writing(store):
    for node in ("here", "there"):
        store.commit(partial(share_troubles, node, [Trouble("the log", "full", "", True)]))
    assert backlog(store).troubles == [Trouble("the log (replica there)", "full", "", False)]
    sql(store, "UPDATE troubles SET last_seen = '2020'")
    assert reasons(store) == {}


def test_a_delivery_that_is_queued_again_has_waited_only_since_then(store):
    add(store, state="done")
    sql(store, "UPDATE deliveries SET created = '2020', state = 'failed'")
    before = timestamp()
    store.commit(lambda t: repairs.retry(t, "admin", None, []))
    assert backlog(store).queues["pacs"]["oldest"] >= before


def test_queueing_one_delivery_again_does_not_hide_that_another_is_late(store):
    add(store, state="done")
    add(store, state="done")
    sql(store, "UPDATE deliveries SET created = '2020', state = 'failed' WHERE id = 1")
    sql(store, "UPDATE deliveries SET created = '2021' WHERE id = 2")
    store.commit(lambda t: repairs.retry(t, "admin", None, []))
    assert backlog(store).queues["pacs"]["oldest"] == "2021"
    assert list(reasons(store)) == ["waiting deliveries to pacs"]


def test_an_object_that_is_queued_again_has_waited_only_since_then(store):
    add(store, state="failed")
    sql(store, "UPDATE objects SET created = '2020'")
    before = timestamp()
    store.commit(lambda t: repairs.retry(t, "admin", None, []))
    assert backlog(store).oldest_waiting >= before


def test_retry_alone_is_not_advised_for_a_destination_that_has_left_the_config(store):
    add(store, state="done")
    sql(store, "UPDATE deliveries SET state = 'failed'")
    assert "cancel" not in reasons(store)["failed deliveries to pacs"]
    (trouble,) = read_backlog(store, {}, "here").troubles
    assert trouble.reason.endswith("or run `scintra cancel --destination pacs`")
