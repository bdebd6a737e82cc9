"""The work that a page's queries do, counted in SQLite's own steps and not in time."""

import pytest
from sqlalchemy import create_engine, insert

from scintra.store.catalog import audit_search, browsing, history, patient_records
from scintra.store.catalog.keys import COLUMNS
from scintra.store.catalog.reading import CatalogConnection
from scintra.store.catalog.schema import audit, deliveries, expired_objects, metadata, objects
from scintra.store.catalog.states import DeliveryState

BLANK = dict.fromkeys([*COLUMNS, "created", "file", "sha256", "syntax"], "") | {"size": 0}


def catalog(studies):
    """Each has an original and a result. Half the originals have expired; a third have no ID."""
    rows = {table: [] for table in (objects, expired_objects, deliveries, audit)}
    for n in range(studies):
        patient = {"patient_id": f"id{n}x" if n % 3 else "", "patient_name": f"Name{n}x^A"}
        patient |= {"study_uid": f"1.{n}", "sop_uid": f"2.{n}"}
        original = BLANK | patient | {"name_key": f"name{n}x^a", "accession": f"A{n}"}
        original |= {"id": 2 * n + 1, "source_id": None, "fate": "done"}
        if n < studies / 2:
            rows[expired_objects].append(original | {"expired": "2027", "deliveries": "[]"})
        else:
            rows[objects].append(original)
        result = {"id": 2 * n + 2, "source_id": 2 * n + 1, "fate": None, "sop_uid": f"3.{n}"}
        rows[objects].append(original | result)
        sent = {"object_id": 2 * n + 2, "destination": "pacs", "created": ""}
        rows[deliveries].append(sent | {"state": "delivered" if n > 5 else "cancelled"})
        record = {"time": "", "event": "received", "peer": "", "details": "{}", "hash": ""}
        rows[audit].append(record | patient | {"number": n + 1})
    connection = create_engine("sqlite://").connect()
    connection.exec_driver_sql("PRAGMA case_sensitive_like=ON")
    metadata.create_all(connection)
    for table, values in rows.items():
        connection.execute(insert(table), values)
    return connection


@pytest.fixture(scope="module")
def catalogs():
    with catalog(200) as small, catalog(2000) as large:
        yield small, large


def trail(connection, about, event=""):
    return audit_search.newest(connection, 50, None, event, about)


def first(connection):
    return history.known_object(connection, 1)


QUERIES = {
    "newest studies": lambda c: browsing.studies(c, "", None, 50),
    "oldest studies": lambda c: browsing.studies(c, "", 120, 50),
    "by name": lambda c: browsing.studies(c, "name7x a", None, 50),
    "by accession": lambda c: browsing.studies(c, "A7", None, 50),
    "a study": lambda c: browsing.study_of(c, first(c)),
    "its states": lambda c: browsing.states_in_study(c, first(c)),
    "its results": lambda c: history.results_of(c, [1]),
    "its deliveries": lambda c: history.deliveries_of(c, [1, 2]),
    "the same UID": lambda c: history.with_same_uid(c, first(c)) == [],
    "cancelled": lambda c: browsing.in_queue(c, "pacs", DeliveryState.CANCELLED, None, 50),
    "the trail": lambda c: trail(c, None),
    "an ID's trail": lambda c: trail(c, patient_records.with_id(c, "ID7X"), "received"),
    "a patient's trail": lambda c: trail(c, patient_records.of_patient(c, "id7x", "Name7x^A", "")),
    "with no ID": lambda c: trail(c, patient_records.of_patient(c, "", "NAME6X^A", "")),
    "with no name": lambda c: trail(c, patient_records.of_patient(c, "", "", "1.6")) == [],
}


def steps(connection, query):
    counted = []
    connection.connection.driver_connection.set_progress_handler(lambda: counted.append(1), 1)
    assert query(CatalogConnection(connection))
    return len(counted)


@pytest.mark.parametrize("name", QUERIES)
def test_a_query_does_no_more_work_in_a_catalog_ten_times_the_size(catalogs, name):
    small, large = (steps(connection, QUERIES[name]) for connection in catalogs)
    assert large < 1.2 * small
