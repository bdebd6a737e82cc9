"""Queries and retrievals: matching, patients who share a UID, and de-identified peers."""

import pytest
from pydicom import uid
from pynetdicom import build_context, build_role, evt
from pynetdicom import sop_class as classes

from tests.support.node import HALF, RunningNode, peer
from tests.support.objects import item, scan
from tests.support.peers import ScriptedPacs, association, send
from tests.support.tools import free_port, wait_for

FIND = classes.PatientRootQueryRetrieveInformationModelFind
GET = classes.StudyRootQueryRetrieveInformationModelGet
MOVE = classes.StudyRootQueryRetrieveInformationModelMove
NM = uid.NuclearMedicineImageStorage
READS = ["query", "retrieve"]
SHARING = [("A1", "Anna"), ("B2", "Bert"), ("B2", "Bert"), ("", "Cleo"), ("", "Dirk"), ("", "Dirk")]


@pytest.fixture(scope="module")
def node(tmp_path_factory, module_backend):
    folder = tmp_path_factory.mktemp("node")
    (folder / "secret").write_text("0123456789abcdef" * 4)
    peers = {
        "physics": peer("PHYSICS", free_port(), may=[*READS, "originals"]),
        "pool": peer("POOL", free_port(), may=READS),
        "trial-in": peer("TRIAL", may=READS),
        "trial-out": peer("TRIAL", free_port(), may=[], host="127.0.0.2"),
        "trusted": peer("TRUSTED", free_port(), may=[*READS, "originals"]),
        "anyone": peer("*", may=["originals"]),
    }

    def rule(ae_title, *send_to):
        hidden = {"deidentify": {"secret_file": "secret"}, "send_to": list(send_to)}
        return HALF | hidden | {"name": ae_title, "when": {"called_ae": ae_title}}

    rules = [HALF, rule("POOLED", "pool", "trusted"), rule("TRIED", "trial-out")]
    with RunningNode(folder, node=module_backend, peers=peers, rules=rules) as running:
        for number, ae_title in enumerate(("HALF", "POOLED", "TRIED")):
            assert send(running.port, scan(number), called=ae_title) == [0]
        originals = [
            scan(10 + n, StudyInstanceUID="1.2.7", PatientID=patient_id, PatientName=name)
            for n, (patient_id, name) in enumerate(SHARING)
        ]
        for dataset in originals:
            dataset.PatientBirthDate = ""
        originals[1].Modality = "OT"
        names = {"PatientName": "DOE^JOHN^^^", "ReferringPhysicianName": "WHO^DR"}
        originals.append(scan(20, PatientID="JOHN", ImageType=["DERIVED", "GATED TOMO"], **names))
        originals.append(scan(21, PatientID="JANE", PatientName="DOE^JANE"))
        assert not any(send(running.port, *originals, called="SCINTRA"))
        wait_for(lambda: "waiting" not in running.states())
        yield running


def find(node, calling, level="STUDY", **keys):
    query = item(QueryRetrieveLevel=level, **{"PatientID": "", "PatientName": ""} | keys)
    with association(node.port, [build_context(FIND)], "SCINTRA", calling) as assoc:
        *matches, (last, _) = assoc.send_c_find(query, FIND)
    assert last.Status == 0
    return [match for _, match in matches]


def get(node, calling, study_uid, role=True, **keys):
    """The last response, and the names that came."""
    came, query = [], item(QueryRetrieveLevel="STUDY", StudyInstanceUID=study_uid, **keys)
    options = {
        "handlers": [(evt.EVT_C_STORE, lambda e: came.append(e.dataset.PatientName) or 0)],
        "ext_neg": [build_role(NM, scp_role=True)] * role,
    }
    contexts = [build_context(GET), build_context(NM)]
    with association(node.port, contexts, "SCINTRA", calling, **options) as assoc:
        *_, (last, _) = assoc.send_c_get(query, GET)
    return last, came


def move(node, calling, name, study_uids):
    entry = node.settings["peers"][name]
    query = item(QueryRetrieveLevel="STUDY", StudyInstanceUID=study_uids)
    with (
        ScriptedPacs(port=entry["port"]) as destination,
        association(node.port, [build_context(MOVE)], "SCINTRA", calling) as assoc,
    ):
        *_, (last, _) = assoc.send_c_move(query, entry["ae_title"], MOVE)
    return last, {dataset.StudyInstanceUID for dataset in destination.offered}


def results(node):
    """The study UIDs of the identified result, the pool's and the trial's."""
    return node.column("study_uid FROM objects WHERE source_id IS NOT NULL ORDER BY source_id")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"PatientName": "DOE^JOHN^*"}, ["JOHN"]),
        ({"PatientName": "DOE*^JANE*^*"}, ["JANE"]),
        ({"PatientName": "doe^j*^*^*^*=*=*"}, ["JOHN", "JANE"]),
        ({"PatientName": "DOE^^*"}, []),
        ({"PatientName": "DOE^JO^*"}, []),
        ({"ReferringPhysicianName": "who^dr^*"}, ["JOHN"]),
        ({"ImageType": "GATED TOMO"}, ["JOHN"]),
        ({"ImageType": "GATED*"}, ["JOHN"]),
        ({"ImageType": ["DERIVED", "GATED TOMO"]}, ["JOHN"]),
        ({"ImageType": "TOMO"}, []),
        ({"ImageType": "DERIVED*TOMO"}, []),
    ],
    ids=str,
)
def test_names_match_without_their_last_components_and_image_type_by_value(node, keys, expected):
    assert [match.PatientID for match in find(node, "PHYSICS", "IMAGE", **keys)] == expected


def test_patients_who_share_a_study_uid_are_listed_and_counted_apart(node):
    counts = ["NumberOfStudyRelatedInstances", "NumberOfPatientRelatedInstances"]
    asked = dict.fromkeys([*counts, "ModalitiesInStudy"], "") | {"StudyInstanceUID": "1.2.7"}
    assert [
        (str(study.PatientName), *map(study.get, counts), study.ModalitiesInStudy)
        for study in find(node, "PHYSICS", **asked)
    ] == [
        ("Anna", 1, 1, "NM"),
        ("Bert", 2, 2, ["NM", "OT"]),
        ("Cleo", 1, 1, "NM"),
        ("Dirk", 2, 2, "NM"),
    ]
    assert [s.PatientName for s in find(node, "PHYSICS", ModalitiesInStudy="OT")] == ["Bert"]
    without_id = [p.PatientName for p in find(node, "PHYSICS", "PATIENT") if not p.PatientID]
    assert without_id == ["Cleo", "Dirk"]


def test_a_retrieval_never_brings_two_patients_under_one_study_uid(node):
    assert get(node, "PHYSICS", "1.2.7", PatientID="B2")[1] == ["Bert", "Bert"]
    assert get(node, "PHYSICS", "1.2.7", PatientName="Cleo")[1] == ["Cleo"]
    last, came = get(node, "PHYSICS", "1.2.7")
    assert (last.Status, came) == (0xA900, [])
    assert "Patient ID" in last.ErrorComment


def test_a_get_without_the_scp_role_is_told_so_and_audited_as_failed(node):
    last, _ = get(node, "PHYSICS", scan(21).StudyInstanceUID, role=False)
    assert last.Status == 0xA702
    assert "SCP role" in last.ErrorComment
    failed = "details FROM audit WHERE event = 'retrieved' AND patient_id = 'JANE'"
    assert '"failed": 1' in wait_for(lambda: node.column(failed))[0]


def test_a_peer_that_is_sent_only_deidentified_results_finds_only_its_own(node):
    _, pooled, tried = results(node)
    assert [study.StudyInstanceUID for study in find(node, "POOL")] == [pooled]
    assert [study.StudyInstanceUID for study in find(node, "TRIAL")] == [tried]
    assert {study.StudyInstanceUID for study in find(node, "TRUSTED")} > set(results(node))


def test_it_can_retrieve_or_move_only_its_own(node):
    identified, pooled, _ = results(node)
    assert get(node, "POOL", identified)[1] == []
    assert len(get(node, "POOL", pooled)[1]) == 1
    assert move(node, "POOL", "physics", results(node))[1] == {pooled}


def test_others_can_move_to_it_only_its_own(node):
    last, came = move(node, "PHYSICS", "pool", results(node))
    assert (last.Status, last.NumberOfFailedSuboperations, came) == (0xB000, 2, {results(node)[1]})


def test_it_sees_no_more_once_its_rule_is_removed_unless_its_entry_says_so(node):
    rules, entry = node.settings["rules"], node.settings["peers"]["pool"]

    def seen_with(rules, may):
        node.settings["rules"], entry["may"] = rules, may
        node.write_config()
        node.reload()
        return {study.StudyInstanceUID for study in find(node, "POOL")}

    try:
        assert seen_with([HALF], READS) == {results(node)[1]}
        assert seen_with(rules, [*READS, "identified"]) >= set(results(node))
    finally:
        seen_with(rules, READS)
