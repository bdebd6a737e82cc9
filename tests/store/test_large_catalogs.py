"""The work that a page's queries do, counted in SQLite's own steps and not in time."""

from datetime import date

import pytest
from sqlalchemy import create_engine, insert

from scintra.store.catalog import (
    audit_search,
    browsing,
    history,
    known_peers,
    origins,
    patient_records,
    search,
    selection,
    study_index,
    study_search,
    trail_index,
)
from scintra.store.catalog.keys import COLUMNS
from scintra.store.catalog.reading import CatalogConnection
from scintra.store.catalog.schema import audit, deliveries, expired_objects, metadata, objects
from scintra.store.catalog.states import DeliveryState, ObjectState
from scintra.store.catalog.transaction import Transaction
from scintra.store.maintenance.purging import objects_to_purge

BLANK = dict.fromkeys([*COLUMNS, "created", "file", "sha256", "checksum", "syntax"], "") | {
    "size": 0
}


def catalog(studies):
    """Each has an original and a result. Half the originals have expired; a third have no ID."""
    rows = {table: [] for table in (objects, expired_objects, deliveries, audit)}
    for n in range(studies):
        patient = {"patient_id": f"id{n}x" if n % 3 else "", "patient_name": f"Name{n}x^A"}
        patient |= {"study_uid": f"1.{n}", "sop_uid": f"2.{n}"}
        original = (
            BLANK | patient | {"audience": "all", "name_key": f"name{n}x^a", "accession": f"A{n}Z"}
        )
        original |= {"id": 2 * n + 1, "source_id": None, "fate": "done" if n % 2 else "refused"}
        sender, day = ("rare", 20) if n >= studies - 6 else ("common", 10)
        original |= {"peer": sender, "calling_ae": "CAM", "called_ae": f"TO_{sender.upper()}"}
        original |= {"created": f"2026-01-{day}T12:00:00"}
        original |= {"study_date": "20190203" if n < studies / 2 else "20260131"}
        if n < studies / 2:
            rows[expired_objects].append(original | {"expired": "2027", "deliveries": "[]"})
        else:
            rows[objects].append(original)
        result = {"id": 2 * n + 2, "source_id": 2 * n + 1, "fate": None, "sop_uid": f"3.{n}"}
        rows[objects].append(original | result)
        sent = {"object_id": 2 * n + 2, "destination": "pacs", "created": ""}
        rows[deliveries].append(sent | {"state": "delivered" if n > 5 else "cancelled"})
        rows[deliveries].append(sent | {"state": "waiting", "destination": "down"})
        record = {"time": "", "event": "received", "peer": "", "details": "{}", "hash": ""}
        rows[audit].append(record | patient | {"number": n + 1})
    connection = create_engine("sqlite://").connect()
    connection.exec_driver_sql("PRAGMA case_sensitive_like=ON")
    metadata.create_all(connection)
    for table, values in rows.items():
        connection.execute(insert(table), values)
    for index in (study_index, trail_index, origins):
        while index.add_some(Transaction(CatalogConnection(connection))):
            pass
    return connection


@pytest.fixture(scope="module")
def catalogs():
    with catalog(200) as small, catalog(2000) as large:
        yield small, large


def trail(connection, about, event=""):
    return audit_search.newest(connection, 50, None, event, about)


def found(connection, text, before=None):
    return study_search.find(connection, text, before, 50, date(2027, 1, 1)).rows


def first(connection):
    return history.known_object(connection, 1)


def problems(connection, **parts):
    """How many deliveries wait and how many objects are refused, by their pages and counts."""
    sent = connection, selection.Filter(destination="down", **parts), DeliveryState.WAITING
    refused = connection, selection.Filter(**parts), ObjectState.REFUSED
    counts = selection.count_listed(*sent, 100), selection.count_listed(*refused, 100)
    assert counts[0] == len(selection.page_of_deliveries(*sent, None, 50))
    assert counts[1] == len(selection.page_of_objects(*refused, None, 50))
    return counts


QUERIES = {
    "a sender's problems": lambda c: problems(c, sender="RARE") == (6, 3),
    "an absent sender's": lambda c: problems(c, sender="nobody") == (0, 0),
    "an AE title's": lambda c: problems(c, sender="cam", called_ae="to_rare") == (6, 3),
    "a day's": lambda c: problems(c, since=date(2026, 1, 15)) == (6, 3),
    "a sender's day": lambda c: problems(c, sender="common", since=date(2026, 1, 15)) == (0, 0),
    "a study's": lambda c: problems(c, study_of=first(c)) == (1, 0),
    "a C-FIND by name": lambda c: list(
        search.find(c, "STUDY", {"PatientName": ["name7x*"]}, search.Scope(originals=True))
    ),
    "a patient to purge": lambda c: objects_to_purge(c, "id7x", None),
    "newest studies": lambda c: found(c, ""),
    "oldest studies": lambda c: found(c, "", 60),
    "by an old month": lambda c: found(c, "Feb 2019"),
    "older in that month": lambda c: found(c, "Feb 2019", found(c, "Feb 2019")[-1].id),
    "a study": lambda c: browsing.study_of(c, first(c)),
    "its states": lambda c: study_search.states_in(c, found(c, "", 9)),
    "its results": lambda c: history.results_of(c, [1]),
    "its deliveries": lambda c: history.deliveries_of(c, [1, 2]),
    "the same UID": lambda c: history.with_same_uid(c, first(c)) == [],
    "cancelled": lambda c: selection.page_of_deliveries(
        c, selection.Filter(destination="pacs"), DeliveryState.CANCELLED, None, 50
    ),
    "the trail": lambda c: trail(c, None),
    "an ID's trail": lambda c: trail(c, patient_records.with_id(c, "ID7X"), "received"),
    "a patient's trail": lambda c: trail(c, patient_records.of_patient(c, "id7x", "Name7x^A", "")),
    "with no ID": lambda c: trail(c, patient_records.of_patient(c, "", "NAME6X^A", "")),
    "with no name": lambda c: trail(c, patient_records.of_patient(c, "", "", "1.6")) == [],
}
SEARCHES = {
    "by name": lambda c: found(c, "ame7x"),
    "by an absent name": lambda c: found(c, "nobody") == [],
    "by an absent month": lambda c: found(c, "Mar 2021") == [],
    "by accession": lambda c: found(c, "a7z"),
    "a name's trail": lambda c: audit_search.read_page(c, "ame7x", "", None, 50).records,
}


def test_a_filter_finds_the_same_rows_whether_or_not_they_are_marked_yet():
    with catalog(20) as raw:
        connection = CatalogConnection(raw)
        for unmarked in ("id < 0", "id % 3 = 0", "id > 0"):
            for table in ("objects", "deliveries"):
                raw.exec_driver_sql(f"UPDATE {table} SET origin = '' WHERE {unmarked}")
            assert problems(connection, sender="rare") == (6, 3)
            assert problems(connection, sender="common", until=date(2026, 1, 15)) == (14, 2)


def test_a_filter_follows_two_senders_that_swap_their_names():
    with catalog(20) as raw:
        transaction = Transaction(connection := CatalogConnection(raw))
        raw.exec_driver_sql("UPDATE objects SET called_ae = 'TO_RARE' WHERE id = 21")
        known_peers.rename(transaction, {"rare": "common", "common": "rare"}, lambda plan: plan)
        raw.exec_driver_sql("UPDATE deliveries SET origin = '' WHERE object_id = 22")
        origins.add_some(transaction)
        assert problems(connection, sender="common") == (6, 3)
        assert problems(connection, sender="rare") == (14, 2)


def steps(connection, query):
    counted = []
    connection.connection.driver_connection.set_progress_handler(lambda: counted.append(1), 1)
    assert query(CatalogConnection(connection))
    return len(counted)


@pytest.mark.parametrize("name", QUERIES)
def test_a_query_does_no_more_work_in_a_catalog_ten_times_the_size(catalogs, name):
    small, large = (steps(connection, QUERIES[name]) for connection in catalogs)
    assert large < 1.2 * small


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_does_only_one_more_look_for_each_block_of_the_index(catalogs, name):
    """The larger catalog has 1,800 more studies, and one more block."""
    small, large = (steps(connection, SEARCHES[name]) for connection in catalogs)
    assert large < small + 120
