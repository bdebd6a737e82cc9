from datetime import date
from functools import partial
from itertools import count

import pytest
from sqlalchemy import select, update

from scintra.config.model import Config, NodeSettings
from scintra.errors import UsageError
from scintra.store.audit_records import Event, Subject
from scintra.store.catalog import audit_search, object_rows, search_terms, study_search, text_index
from scintra.store.catalog.keys import key_columns
from scintra.store.catalog.reading import connect
from scintra.store.catalog.rows import Description
from scintra.store.catalog.schema import audit, metadata, objects
from scintra.store.maintenance import indexing
from scintra.store.maintenance.copying import copy_store
from scintra.store.maintenance.purging import purge
from scintra.store.maintenance.retention import expire
from scintra.store.store import Store
from scintra.system.date_ranges import days_meant
from tests.support.objects import item

TODAY = date(2027, 1, 4)
NUMBERS = count(1)
PATIENTS = {  # ID: name, study date
    "AB 123-456": ("García López^María José", "20260102"),
    "0098765": ("van der Berg^Jan", "20260201"),
    "20260131": ("O'Brien^Siobhán", "20260315"),
    "D1": ("Müller^Jörg", "20260131"),
    "D2": ("MUELLER^HANS", "20251231"),
    "J1": ("Yamada^Tarou=山田^太郎=やまだ^たろう", "20250601"),
    "K1": ("홍^길동", ""),
    "G1": ("Παπαδόπουλος^Νίκος", "20250602"),
    "R1": ("Ковалёв^Пётр", "20250603"),
    "P1": ("Łukasiewicz-Sørensen^Iş\u0131k", "20250604"),
    "A1": ("أحمد^مُحَمَّد", "20250605"),
    "H1": ("शर्मा^राम", "20250606"),
}
SEARCHES = {
    "AB 123-456": [
        *("lopez", "maria garcia", "GARCÍA, josé", "arci", "Garcia-Lopez", "garc*", "ab123456"),
        *("ab 12", "AB-123 456", "lopez ab 123", "maria Jan 2026", "2 January 2026"),
    ],
    "0098765": ["berg", "jan van der berg", "vanderberg", "Jan", "98765", "009 87", "Feb 2026"],
    "20260131": ["obrien", "O\u2019Brien", "o brien", "siobhan", "Mar 2026", "March"],
    "20260131 D1": ["20260131"],
    "D1": ["muller", "jo\u0308rg", "joerg", "31/01/2026", "acc d1", "ACC-D1", "1.2.4"],
    "D2 D1": ["Müller", "mueller"],
    "D1 D2": ["müller since 2025"],
    "0098765 AB 123-456": ["01/02/2026"],
    "D1 AB 123-456 D2": ["31.12.2025 - 31.1.2026"],
    "J1": ["山田", "山田太郎", "太郎 山田", "田", "ヤマダ", "ﾔﾏﾀﾞ", "tarou"],
    "K1": ["홍길동", "길동"],
    "G1": ["ΠΑΠΑΔΟΠΟΥΛΟΣ", "νικος"],
    "R1": ["ковалев петр"],
    "P1": ["lukasiewicz", "sorensen", "soerensen", "ISIK", "Lukasiewicz Sorensen"],
    "A1": ["محمد احمد"],
    "H1": ["राम"],
    "": ["%", "_", "^", "maria berg", "456", "maria Feb 2026", "रीम", "lukasiewiczsoXensen"],
}


def receive(transaction, patient_id, name, study=None, **attributes):
    attributes |= {"PatientID": patient_id, "PatientName": name}
    uids = {"StudyInstanceUID": f"1.2.{study or 1000 + next(NUMBERS)}"}
    uids["SOPInstanceUID"] = f"1.3.{next(NUMBERS)}"
    found = Description(
        f"{next(NUMBERS)}.dcm", 0, "", "", "", **key_columns(item(**attributes, **uids))
    )
    object_rows.add_object(transaction, found, state="done", peer="archive")
    transaction.audit(Event.RECEIVED, Subject.of(found))


def add(store, *arguments, **attributes):
    store.commit(lambda t: receive(t, *arguments, **attributes))


def find(store, text, before=None, most=50):
    assert indexing.catch_up(store)
    return study_search.find(store, text, before, most, TODAY)


def ids_found(store, text, **options):
    return [row.patient_id for row in find(store, text, **options).rows]


def in_trail(store, text):
    assert indexing.catch_up(store)
    records = audit_search.read_page(store, text, "received", None, 50).records
    return [record.patient_id for record in records]


def tables_holding(store, text):
    with connect(store) as connection:
        return {
            name
            for name, table in metadata.tables.items()
            if text in str(connection.execute(select(table)).all()).lower()
        }


def open_store(request, tmp_path_factory):
    keys = {"data_dir": tmp_path_factory.mktemp("store")}
    if request.param == "postgresql":
        keys["catalog_url"] = request.getfixturevalue("postgres").new_database()
    with Store(NodeSettings(**keys), as_node=True) as store:
        yield store


DATABASES = ["sqlite", "postgresql"]
store = pytest.fixture(open_store, params=DATABASES, name="store")
shared_store = pytest.fixture(open_store, params=DATABASES, name="shared_store", scope="module")


@pytest.fixture(scope="module")
def clinic(shared_store):
    for study, (number, (name, day)) in enumerate(PATIENTS.items(), 1):
        add(shared_store, number, name, study, StudyDate=day, AccessionNumber=f"ACC-{number}")
    return shared_store


@pytest.mark.parametrize("expected", SEARCHES)
def test_a_search_finds_what_people_type_and_nothing_else(clinic, expected):
    found = {text: " ".join(ids_found(clinic, text)) for text in SEARCHES[expected]}
    assert found == dict.fromkeys(found, expected)


def test_a_search_with_too_many_words_is_refused(clinic):
    with pytest.raises(UsageError, match="at most 24 words"):
        find(clinic, "a " * 25)


def test_a_study_keeps_values_that_a_later_object_lacks(store):
    add(store, "P", "Adams^Anna", 1, StudyDate="20260131", AccessionNumber="X1")
    assert ids_found(store, "x1") == ["P"]
    add(store, "P", "ADAMS^ANNA", 1, StudyDescription="Bone")
    add(store, "Q", "Brown^Bert", 1, StudyDate="20250505", AccessionNumber="Y1")
    for text in ("x1", "31 Jan 2026", "anna"):
        (row,) = find(store, text).rows
        assert (row.study_date, row.accession, row.study_description) == ("20260131", "X1", "Bone")
    assert study_search.states_in(store, [row]) == {row.id: {"done": 2}}


def test_pages_hold_each_match_once_however_common_its_words_are(store, monkeypatch):
    monkeypatch.setattr(text_index, "_MOST_TO_SORT", 15)
    for module in (text_index, search_terms):
        monkeypatch.setattr(module, "BLOCK_SIZE", 4)
    names = [f"{'Smith' if n % 2 else 'Jones'}^{'Anna' if n < 20 else 'Bert'}" for n in range(45)]
    days = [f"202601{n * 7 % 9 + 1:02}" for n in range(45)]
    store.commit(lambda t: [receive(t, f"N{n}", names[n], StudyDate=days[n]) for n in range(45)])

    def all_pages(text):
        pages = [find(store, text, most=3)]
        while pages[-1].has_more:
            pages.append(find(store, text, pages[-1].rows[-1].id, 3))
        return [int(row.patient_id[1:]) for page in pages for row in page.rows]

    assert all_pages("smith") == list(range(43, 0, -2))
    assert all_pages("anna jones") == list(range(18, -1, -2))
    assert all_pages("smith jones") == []
    early = [n for n in range(1, 45, 2) if days[n] <= "20260105"]
    assert all_pages("smith 1-5 Jan 2026") == sorted(early, key=lambda n: (days[n], n))[::-1]
    rare = [n for n in early if n < 20]
    assert all_pages("anna smith 1-5 Jan 2026") == sorted(rare, key=lambda n: (days[n], n))[::-1]
    assert ids_found(store, "n1", most=3) == ["N1", "N19", "N18", "N17"]


def test_purge_retention_and_copy_cover_the_index(store, tmp_path):
    for number, name in (("P", "Purged^Pia"), ("E", "Expired^Eve"), ("K", "Kept^Kim")):
        add(store, number, name)
    assert ids_found(store, "") == ["K", "E", "P"]
    add(store, "P", "Purged^Pia")  # not yet in the index
    purge(store, "ada", "P", None)
    assert tables_holding(store, "purged") == {"audit"}
    assert in_trail(store, "pia") == []
    assert tables_holding(store, "purged") == {"audit"}

    aged = update(objects).filter_by(patient_id="E").values(created="2020")
    store.commit(lambda t: t._connection.execute(aged).close())
    archive = {"ae_title": "A", "host": "127.0.0.1", "may": ["store"], "keeps_copy": True}
    assert expire(store, Config(peers={"archive": archive}, retention={"originals_days": 1})) == 1
    assert all(name.startswith(("audit", "trail")) for name in tables_holding(store, "expired"))
    assert (ids_found(store, ""), in_trail(store, "eve")) == (["K"], ["E"])

    purge(store, "ada", "K", None)  # it has no file to copy
    with Store(NodeSettings(data_dir=tmp_path), create=True, to_fill=True) as copy:
        copy_store(store, copy, "ada", lambda steps, _: steps)
        add(copy, "N", "Newer^Eve")
        assert (ids_found(copy, "eve"), in_trail(copy, "eve")) == (["N"], ["N", "E"])


def test_the_trail_gives_both_meanings_of_a_date(store):
    for number, day in enumerate(["01-01", "01-02", "01-02", "01-20", "02-01", "02-02"], 1):
        add(store, f"P{number}", "")
        dated = update(audit).filter_by(number=number).values(time=f"2026-{day}T12:00:00")
        store.commit(lambda t, dated=dated: t._connection.execute(dated).close())
    page = partial(audit_search.read_page, store, None, "", days=days_meant("1/2/2026", TODAY))
    assert [record.number for record in page(None, 50).records] == [5, 3, 2]
    assert [record.number for record in page(5, 1).records] == [3]
