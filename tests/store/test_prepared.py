"""A prepared statement must behave as it does when SQLAlchemy runs it."""

import pytest
from sqlalchemy import bindparam, insert, select, update

from scintra.config.model import NodeSettings
from scintra.errors import CatalogError
from scintra.store.catalog.prepared import Prepared
from scintra.store.catalog.reading import connect
from scintra.store.catalog.schema import attempts, fetches
from scintra.store.store import Store

FETCH = {"study_uid": "1.2", "peer": "pacs", "rule": "half", "action": "{}", "changed": ""}
ADD = Prepared(insert(fetches), [*FETCH, "done"])


@pytest.fixture
def store(tmp_path, backend):
    with Store(NodeSettings(data_dir=tmp_path / "data", **backend), as_node=True) as opened:
        rows = [FETCH | {"done": False}, FETCH | {"rule": "third", "done": True}]
        opened.commit(lambda t: ADD.insert_all(t._connection, rows))
        yield opened


def test_it_binds_its_own_values_and_those_given_and_converts_the_answer(store):
    query = select(fetches.c.rule, fetches.c.done).order_by(fetches.c.rule).limit(5)
    query = Prepared(query.where(fetches.c.peer == "pacs", fetches.c.study_uid == bindparam("uid")))
    with connect(store) as connection:
        found = [(rule, repr(done)) for rule, done in query.rows(connection, {"uid": "1.2"})]
        assert found == [("half", "False"), ("third", "True")]
        assert not query.rows(connection, {"uid": "1.3"})


def test_a_change_sets_only_its_own_columns(store):
    change = Prepared(update(fetches).where(fetches.c.rule == bindparam("name")), ["action"])
    calls = {"name": "half", "action": "a"}, {"name": "none", "action": "b"}
    assert store.commit(lambda t: [change.change(t._connection, v) for v in calls]) == [1, 0]
    with connect(store) as connection:
        found = connection.execute(select(*fetches.c["action", "peer"]).order_by("rule")).all()
    assert found == [("a", "pacs"), ("{}", "pacs")]


def test_an_insert_gives_the_new_id(store):
    row = {"time": "", "name_hash": "", "address": ""}
    add = Prepared(insert(attempts), row)
    assert store.commit(lambda t: [add.insert(t._connection, row) for _ in range(2)]) == [1, 2]


def test_an_error_undoes_the_whole_change_and_quotes_no_value(store):
    rows = [FETCH | {"study_uid": "SECRET", "done": False}] * 2
    with pytest.raises(CatalogError) as raised:
        store.commit(lambda t: ADD.insert_all(t._connection, rows))
    assert "SECRET" not in str(raised.value)
    with connect(store) as connection:
        assert connection.scalars(select(fetches.c.study_uid)).all() == ["1.2"] * 2
