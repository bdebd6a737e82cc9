from functools import partial

import pytest

from scintra.config.model import NodeSettings
from scintra.store.catalog import deliveries, object_rows
from scintra.store.catalog.keys import COLUMNS
from scintra.store.catalog.rows import Description
from scintra.store.catalog.status import state_of
from scintra.store.health import Bulletin, read_backlog, share_troubles
from scintra.store.store import Store
from scintra.system.troubles import Trouble


@pytest.fixture
def store(tmp_path):
    with Store(NodeSettings(data_dir=tmp_path), as_node=True) as opened:
        yield opened


def add(store, **columns):
    blank = dict.fromkeys([*COLUMNS, "file", "sha256", "syntax"], "") | {"size": 0}

    def change(transaction):
        number = object_rows.add_object(transaction, Description(**blank), **columns)
        deliveries.queue(transaction, number, "2.25.1", ["pacs"], wanted_by=None)

    store.writer.commit(change)


def sql(store, statement):
    store.writer.commit(lambda t: t.connection.raw.exec_driver_sql(statement).close())


def backlog(store):
    with store.engine.connect() as connection:
        return read_backlog(connection, {"pacs": False}, "here")


def reasons(store):
    return {trouble.subject: trouble.reason for trouble in backlog(store).troubles}


def test_an_object_that_waits_for_disk_space_is_a_trouble_and_one_in_line_is_not(store):
    add(store, fate="waiting")
    assert reasons(store) == {}
    add(store, fate="waiting", reason="No space left on device")
    assert reasons(store) == {"waiting objects": "object 2 waits: No space left on device"}


def test_a_destination_is_not_down_while_later_deliveries_get_through(store):
    add(store, fate="done")
    add(store, fate="done")
    sql(store, "UPDATE deliveries SET reason = 'A700' WHERE id = 1")
    assert state_of(backlog(store).queues["pacs"]) == "down"
    sql(store, "UPDATE deliveries SET state = 'delivered' WHERE id = 2")
    assert state_of(backlog(store).queues["pacs"]) == "some held up"
    assert reasons(store) == {"waiting deliveries to pacs": "1 waiting: A700"}


def test_a_delivery_that_a_correction_withdrew_needs_no_one(store):
    add(store, fate="done")
    sql(store, "UPDATE deliveries SET state = 'cancelled', reason = 'it was corrected'")
    assert state_of(backlog(store).queues["pacs"]) == "up to date"


def test_another_replicas_trouble_shows_until_that_replica_falls_silent(store):
    for node in ("here", "there"):
        store.writer.commit(partial(share_troubles, node, [Trouble("the log", "full", "", True)]))
    assert backlog(store).troubles == [Trouble("the log (replica there)", "full", "", False)]
    sql(store, "UPDATE troubles SET last_seen = '2020'")
    assert reasons(store) == {}


def test_a_bulletin_that_is_too_long_keeps_what_is_vital(tmp_path):
    vital = Trouble("listening", "it failed", "", True)
    Bulletin("here", 1, [Trouble("a", "b" * 2000, "")] * 30 + [vital]).write(tmp_path)
    assert vital in Bulletin.read(tmp_path).troubles
