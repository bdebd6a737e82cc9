"""On SQLite, a caller commits its own change unless that would mean waiting for others."""

import sqlite3
import threading
from contextlib import closing

import pytest

from scintra.config.model import NodeSettings
from scintra.store.audit_records import Event
from scintra.store.catalog import audit_rows, writer
from scintra.store.store import Store


def record(transaction):
    transaction.audit(Event.ECHOED)
    return threading.current_thread()


@pytest.fixture
def store(tmp_path):
    with Store(NodeSettings(data_dir=tmp_path / "data"), as_node=True) as opened:
        yield opened


def test_while_another_process_writes_a_commit_is_withdrawn_at_its_time_limit(store):
    assert store.commit(record) is threading.current_thread()
    store.limit_commits_to(0.05)
    with closing(sqlite3.connect(store.folder / "catalog.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(OSError, match="did not answer"):
            store.commit(record)
        later = store.submit(record)
    store.limit_commits_to(60)
    assert later.result() is not threading.current_thread()
    assert audit_rows.read_head(store).number == 2


def test_a_delayed_change_follows_the_next_commit(store, monkeypatch):
    for name in ("_LONGEST_DELAY_SECONDS", "_QUIET_SECONDS", "_QUIET_SECONDS_AFTER_URGENT"):
        monkeypatch.setattr(writer, name, 600)
    monkeypatch.setattr(writer, "_USUAL_DELAY_SECONDS", 0)
    delayed = store.submit(record)
    assert store.commit(lambda _: delayed.done()) is False
    assert delayed.result(60)
