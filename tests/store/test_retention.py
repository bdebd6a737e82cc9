from itertools import count

import pytest
from sqlalchemy import insert, select

from scintra.config.model import Config
from scintra.store.catalog.audit_search import AuditSearch, search
from scintra.store.catalog.keys import COLUMNS
from scintra.store.catalog.schema import deliveries, objects
from scintra.store.catalog.times import ago
from scintra.store.maintenance.retention import expire
from scintra.store.maintenance.retention_schedule import RetentionSchedule
from scintra.store.store import Store

OLD, NEW = ago(days=40), ago(days=5)
PEERS = {
    "camera": {"ae_title": "CAM", "host": "127.0.0.1"},
    "pacs": {"ae_title": "PACS", "host": "127.0.0.1", "keeps_copy": True},
}
RESULT = {"source_id": 10**6, "fate": None, "peer": None}
SAFE, SENT = ("delivered", "given"), ("delivered", None)
AWAITED = ("delivered", "awaited")
WAITING, FAILED, CANCELLED = (("waiting", None), ("failed", None), ("cancelled", None))

# The object; its deliveries; another that came later with its UID; and whether they expire.
CASES = {
    "a delivered result": (RESULT, [SENT], None, True),
    "a result that was only to be pulled": (RESULT, [], None, True),
    "a recent result": (RESULT | {"created": NEW}, [SENT], None, False),
    "a result that one destination lacks": (RESULT, [SENT, WAITING], None, False),
    "a result whose delivery failed": (RESULT, [FAILED], None, False),
    "a result not yet committed to": (RESULT, [AWAITED], None, False),
    "a camera's only copy": ({}, [], None, False),
    "a camera's only copy, refused": ({"fate": "refused"}, [], None, False),
    "a camera's only copy, unrouted": ({"fate": "unrouted"}, [], None, False),
    "an original whose delivery was cancelled": ({}, [CANCELLED], None, False),
    "a delivered original": ({}, [SENT], None, True),
    "a delivered original, not yet committed to": ({}, [AWAITED], None, False),
    "a delivered original that is still to be reduced": ({"fate": "waiting"}, [SENT], None, False),
    "an original whose sender keeps a copy": ({"peer": "pacs"}, [], None, True),
    "such an original, recent": ({"peer": "pacs", "created": NEW}, [], None, False),
    "such an original, still to be passed on": ({"peer": "pacs"}, [WAITING], None, False),
    "such an original, failed": ({"peer": "pacs", "fate": "failed"}, [], None, False),
    "a committed original, delivered": ({"committed": True}, [SENT], None, False),
    "a committed original from a PACS": ({"committed": True, "peer": "pacs"}, [], None, False),
    "a committed original, committed downstream too": ({"committed": True}, [SAFE], None, True),
    "an original with an old repeat": ({}, [SENT], {}, True),
    "an original with a recent repeat": ({}, [SENT], {"created": NEW}, False),
    "an original with a committed repeat": ({}, [SENT], {"committed": True}, False),
    "an original sent under another's UID": ({"sop_uid": "1.2"}, [SENT], None, False),
    "that other": ({"sop_uid": "1.2"}, [SENT], None, False),
    "an original in a conflict": ({}, [SENT], {"fate": "conflict", "peer": "pacs"}, False),
}


def add(store, columns, sent):
    file = store.files.put([b"content"])
    row = dict.fromkeys([*COLUMNS, "syntax"], "") | {"fate": "done", "peer": "camera"}
    row |= {"file": file.key, "size": file.size, "sha256": file.sha256, "created": OLD} | columns

    def change(transaction):
        (number,) = transaction._connection.execute(insert(objects), row).inserted_primary_key
        for to, (state, commitment) in zip(count(), sent):
            values = {"destination": str(to), "state": state, "commitment": commitment}
            transaction._connection.execute(
                insert(deliveries), values | {"object_id": number, "created": OLD}
            )
        return number

    return store.commit(change)


@pytest.fixture
def filled(tmp_path, backend):
    config = Config.model_validate(
        {"node": {"data_dir": tmp_path / "d", **backend}, "peers": PEERS}
    )
    with Store(config.node, as_node=True) as store:
        for name, (columns, sent, later, _) in CASES.items():
            first = add(store, {"label": name, "sop_uid": name} | columns, sent)
            if later is not None:
                link = {"duplicate_of": first, "relation": later.get("fate", "repeat")}
                add(store, later | {"label": name, "sop_uid": name} | link, [])
        yield store


def kept_after(store, **retention):
    deleted = expire(store, Config.model_validate({"peers": PEERS, "retention": retention}))
    with store._engine.connect() as connection:
        rows = connection.execute(select(objects)).all()
    assert len(list(search(store, AuditSearch(events=["expired"])))) == deleted
    assert sorted(store.files.keys()) == sorted(row.file for row in rows)
    return {row.label for row in rows}


def test_the_only_copy_is_never_deleted(filled):
    expected = {name for name, (*_, expires) in CASES.items() if not expires}
    assert kept_after(filled, results_days=30, originals_days=30) == expected


def test_nothing_expires_unless_retention_is_set_for_its_kind(filled):
    assert kept_after(filled) == set(CASES)
    gone = set(CASES) - kept_after(filled, results_days=30)
    assert gone == {"a delivered result", "a result that was only to be pulled"}


def test_a_reload_while_retention_runs_makes_it_run_again(tmp_path):
    config = Config.model_validate({"node": {"data_dir": tmp_path}})
    runs = []

    def read_config_and_reload_once():
        if not runs:
            schedule.make_due()
        runs.append(config)
        return config

    with Store(config.node, as_node=True) as store:
        schedule = RetentionSchedule(read_config_and_reload_once, store)
        for _ in range(3):
            schedule.run_if_due()
    assert len(runs) == 2
