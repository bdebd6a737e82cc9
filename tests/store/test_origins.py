"""Filters give the same lists before and after the rows are marked, on both databases."""

from datetime import date

import pytest

from scintra.config.model import NodeSettings
from scintra.store.catalog import deliveries, object_rows, origins, selection
from scintra.store.catalog.keys import COLUMNS
from scintra.store.catalog.rows import Description
from scintra.store.catalog.selection import Filter
from scintra.store.catalog.states import DeliveryState, ObjectState
from scintra.store.store import Store

BLANK = Description(**dict.fromkeys([*COLUMNS, "file", "sha256", "checksum", "syntax"], ""), size=0)
FILTERS = [
    ({"sender": "A"}, [1, 5]),
    ({"sender": "cam_b", "since": date(2020, 1, 1)}, [3]),
    ({"called_ae": "half"}, [1, 3]),
    ({"sender": "nobody"}, []),
    ({"until": date(2020, 1, 1)}, []),
]


def fill(transaction):
    for peer, called in (("a", "HALF"), ("b", "HALF"), ("a", "OTHER")):
        way = {"peer": peer, "calling_ae": f"CAM_{peer.upper()}", "called_ae": called}
        source = object_rows.add_object(transaction, BLANK, state="refused", **way)
        result = object_rows.add_object(transaction, BLANK, source_id=source)
        deliveries.queue(transaction, result, "2.25.1", ["pacs"], wanted_by=None)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_filter_finds_originals_and_their_results_deliveries(tmp_path, request, database):
    url = request.getfixturevalue("postgres").new_database() if database == "postgresql" else None
    with Store(NodeSettings(data_dir=tmp_path, catalog_url=url), as_node=True) as store:
        store.commit(fill)
        for is_behind in (True, False):
            assert origins.is_behind(store) == is_behind
            for parts, sources in FILTERS:
                refused = store, Filter(**parts), ObjectState.REFUSED
                rows = selection.page_of_objects(*refused, None, 9)
                assert [row.id for row in rows] == sources[::-1]
                to_pacs = Filter(destination="pacs", **parts)
                waiting = store, to_pacs, DeliveryState.WAITING
                sent = selection.page_of_deliveries(*waiting, None, 9)
                assert [row.object_id - 1 for row in sent] == sources
                assert selection.count_listed(*waiting, 9) == len(sources)
                assert selection.page_of_objects(store, to_pacs, ObjectState.REFUSED, None, 9) == []
            store.commit(origins.add_some)
