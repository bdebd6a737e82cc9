"""Finding and selecting work on plain values, with no association."""

import pytest

from scintra.config.callers import Caller
from scintra.config.model import Config
from scintra.errors import RefusedError
from scintra.intake.origin import Origin
from scintra.intake.receive import Intake
from scintra.query.finding import Finder, FindRequest
from scintra.query.keys import Query
from scintra.query.retrieval import Retrieval
from scintra.query.selection import select_objects
from scintra.store.catalog import audit_search
from scintra.store.store import Store
from scintra.system.wakeups import Wakeups
from tests.support.node import peer
from tests.support.objects import as_bytes, scan
from tests.support.tools import wait_for

VIEWER = Caller("VIEW", "SCINTRA", "127.0.0.1", ("viewer",), frozenset({"originals"}))


@pytest.fixture
def config(tmp_path):
    settings = {"node": {"data_dir": tmp_path / "data"}, "peers": {"viewer": peer("VIEW")}}
    return Config.model_validate(settings)


@pytest.fixture
def store(config):
    with Store(config.node, create=True) as store:
        intake = Intake(lambda: config, store, Wakeups())
        for number in (1, 2):
            file = intake.new_file()
            file.write(as_bytes(scan(number)))
            intake.receive(file, Origin("CAM1", "SCINTRA", "127.0.0.1"))
        yield store


def query(level="STUDY", **keys):
    return Query.of(level, keys, lambda keyword: keys.get(keyword, ()))


def recorded(store, event):
    return list(audit_search.search(store, audit_search.AuditSearch(events=[event])))


def test_a_query_keeps_its_supported_keys_and_gains_the_unique_key():
    keys = {"PatientID": ["7"], "StudyInstanceUID": []}
    assert query(PatientID=["7"]) == Query("STUDY", keys, has_unsupported_keys=False)
    assert query(PatientID=["7"], Modality=["NM"]) == Query("STUDY", keys, True)
    with pytest.raises(RefusedError, match="STUDY, SERIES, IMAGE"):
        query("PATIENT")


def test_a_match_is_recorded_under_the_callers_service_before_it_is_given(config, store):
    request = FindRequest(VIEWER, "another service", "1.2", "1.2", b"PatientID=*2")
    matches = Finder(lambda: config, store).find(request, query(PatientID=["*2"]))
    assert [r.details["keys"] for r in recorded(store, "query")] == [{"PatientID": "*2"}]
    assert next(matches) == {
        "PatientID": "PHANTOM0002",
        "StudyInstanceUID": scan(2).StudyInstanceUID,
    }
    (viewed,) = recorded(store, "viewed")
    assert (viewed.patient_id, viewed.details["service"]) == ("PHANTOM0002", request.service)


def test_a_retrieval_records_its_start_first_and_then_what_was_not_sent(config, store):
    both = query(StudyInstanceUID=[scan(n).StudyInstanceUID for n in (1, 2)])
    selection = select_objects(config, store, VIEWER, both)
    with Retrieval(store, VIEWER, "another service").sending(selection) as progress:
        assert len(recorded(store, "retrieval-started")) == 2
        progress.add_sent(progress.still_to_send()[0])
    assert [
        (r.patient_id, r.details["instances"], r.details.get("reason"))
        for r in wait_for(lambda: recorded(store, "retrieved"))
    ] == [("PHANTOM0001", 1, None), ("PHANTOM0002", 0, "it was stopped")]
