"""Repeats, corrections and conflicts. The tests share a node, and each has its own patient."""

import itertools
import json

import pytest
from pydicom import uid

from scintra.cli.opening import opened
from scintra.config.model import Retention
from scintra.store.catalog import commitments
from scintra.store.maintenance import retention
from tests.support.node import HALF, RunningNode, peer
from tests.support.objects import changed, item, read_all, scan, source_of, with_pixels
from tests.support.peers import ScriptedPacs, send
from tests.support.tools import wait_for

QUARTER = {"name": "quarter", "when": {"called_ae": "QUARTER"}, "thin": {"fractions": [0.25]}}
RULES = [
    HALF | {"send_to": ["pacs"], "send_original_to": ["pacs", "share"]},
    QUARTER | {"send_to": ["pacs"]},
    {
        "name": "third",
        "when": {"called_ae": "THIRD"},
        "thin": {"fractions": [0.3]},
        "send_to": "pacs",
    },
]
_seeds = itertools.count()


@pytest.fixture(scope="module")
def shared_node(tmp_path_factory, module_backend):
    peers = {"share": {"folder": "share"}, "station": peer("STATION")}
    with (
        ScriptedPacs() as pacs,
        RunningNode(
            tmp_path_factory.mktemp("node"),
            pacs.port,
            node=module_backend,
            rules=RULES,
            peers=peers,
        ).start_polling_often() as node,
    ):
        node.pacs = pacs
        yield node


class UidScenario:
    """Sends objects with one SOP Instance UID, and shows what became of them."""

    def __init__(self, node):
        self.node, self.seed = node, next(_seeds)
        self.uid = self.scan().SOPInstanceUID
        node.pacs.offered.clear()

    def scan(self, **attributes):
        return scan(self.seed, **attributes)

    def send(self, *datasets, **titles):
        for dataset in datasets:
            assert send(self.node.port, dataset, **titles) == [0]
        self.node.wait_until_idle()

    def command(self, *arguments):
        done = self.node.command(*arguments)
        self.node.wait_until_idle()
        return done

    def column(self, name):
        return self.node.column(f"{name} FROM objects WHERE sop_uid = '{self.uid}' ORDER BY id")

    def send_while_paused(self, dataset, **titles):
        self.node.command("pause", "pacs")
        assert send(self.node.port, dataset, **titles) == [0]
        wait_for(lambda: "waiting" not in self.column("fate"))

    def expire_originals(self, keeps_copy=True):
        """Only those with this UID. `keeps_copy` is set on the camera's entry."""
        self.node.sql(f"UPDATE objects SET created = '2000' WHERE sop_uid = '{self.uid}'")
        with opened(self.node.config) as (config, store):
            peers = {"camera": config.peers["camera"].model_copy(update={"keeps_copy": keeps_copy})}
            update = {"retention": Retention(originals_days=1), "peers": peers}
            retention.expire(store, config.model_copy(update=update))

    @property
    def offered(self):
        return self.node.pacs.offered

    @property
    def at_pacs(self):
        """What an archive holds that keeps the last of each UID."""
        return {dataset.SOPInstanceUID: dataset for dataset in self.offered}

    @property
    def in_share(self):
        return [d for d in read_all(self.node.folder / "share") if d.SOPInstanceUID == self.uid]


@pytest.fixture
def scenario(shared_node):
    yield UidScenario(shared_node)
    shared_node.command("resume", "pacs")
    shared_node.wait_until_idle()


def with_dose(megabecquerels):
    return {"RadiopharmaceuticalInformationSequence": [item(RadionuclideTotalDose=megabecquerels)]}


@pytest.mark.parametrize(
    "corrected",
    [{"PatientWeight": 81}, with_dose(500), {"AccessionNumber": "B2"}, {"Laterality": "R"}],
)
def test_a_correction_goes_where_the_first_went_and_results_keep_their_uids(scenario, corrected):
    scenario.send(scenario.scan())
    scenario.send(scenario.scan(), called="QUARTER")
    before = scenario.at_pacs
    scenario.send(scenario.scan(**corrected))
    assert scenario.at_pacs.keys() == before.keys()
    assert len(scenario.offered) == 2 * len(before) == 6
    assert [scenario.at_pacs[scenario.uid]] == scenario.in_share == [scenario.scan(**corrected)]
    if "PatientWeight" in corrected:
        assert [dataset.PatientWeight for dataset in scenario.at_pacs.values()] == [81] * 3
    assert scenario.column("fate") == ["done"] * 3
    assert scenario.column("audience IS NOT NULL") == [False, False, True]
    (record,) = scenario.node.audit("--event", "corrected", "--uid", scenario.uid)
    assert record["details"]["changed"] == next(iter(corrected))


def test_what_a_correction_replaces_is_not_sent_after_it(scenario):
    scenario.node.command("pause", "pacs")
    assert send(scenario.node.port, scenario.scan(), scenario.scan(PatientWeight=81)) == [0, 0]
    wait_for(lambda: scenario.column("fate") == ["done"] * 2)
    scenario.command("resume", "pacs")
    scenario.command("retry", "--cancelled")
    assert [dataset.PatientWeight for dataset in scenario.offered] == [81, 81]


def test_only_its_own_sender_can_undo_a_correction(scenario):
    scenario.send(scenario.scan(PatientWeight=70), scenario.scan(PatientWeight=81))
    scenario.send(scenario.scan(PatientWeight=70), calling="STATION", called="QUARTER")
    assert [dataset.PatientWeight for dataset in scenario.at_pacs.values()] == [81] * 3
    scenario.send(scenario.scan(PatientWeight=70))
    assert [dataset.PatientWeight for dataset in scenario.at_pacs.values()] == [70] * 3


def test_raw_data_with_other_private_content_is_a_conflict(scenario):
    def raw_data(content):
        dataset = scenario.scan(SOPClassUID=uid.RawDataStorage, PixelData=...)
        dataset.private_block(0x0033, "LISTMODE", create=True).add_new(0x10, "OB", content)
        return dataset

    scenario.send(raw_data(b"\1\2"), raw_data(b"\1\2"), raw_data(b"\3\4"))
    assert scenario.column("fate") == ["done", "done", "conflict"]


def test_a_scan_that_was_set_aside_is_not_routed_and_the_first_can_be_sent_again(scenario):
    scenario.send(
        scenario.scan(PatientName="Anna"), scenario.scan(PatientName="Bert", PatientID="B")
    )
    anna, bert = scenario.column("id")
    assert scenario.command("settle", bert, "--keep", "first").returncode == 0
    for refused in (scenario.command("route", bert), scenario.command("resend", bert)):
        assert refused.returncode != 0
        assert "set aside" in refused.stderr
    scenario.send(scenario.scan(PatientName="Bert", PatientID="B"))
    assert scenario.column("fate") == ["done", "refused", "refused"]
    assert scenario.command("resend", anna, "--destination", "pacs").returncode == 0
    assert [dataset.PatientName for dataset in scenario.offered] == ["Anna"] * 3


def test_a_corrected_patient_can_replace_the_first_and_that_can_be_undone(scenario):
    wrong, right = (
        scenario.scan(),
        scenario.scan(PatientName="Right", PatientID=f"R{scenario.seed}"),
    )
    scenario.send(wrong, right)
    scenario.send(right, called="QUARTER")
    first, second, _ = scenario.column("id")
    assert scenario.column("fate") == ["done", "conflict", "done"]
    assert scenario.command("settle", second, "--keep", "second").returncode == 0
    assert [scenario.at_pacs[scenario.uid]] == scenario.in_share == [right]
    assert sum(dataset.PatientName == "Right" for dataset in scenario.at_pacs.values()) == 3
    assert scenario.column("duplicate_of") == [None, first, second]
    assert scenario.column("audience IS NOT NULL") == [False, True, False]
    for patient in (wrong, right):
        events = {record["event"] for record in scenario.node.audit("--patient", patient.PatientID)}
        assert {"conflict", "settled"} <= events
    assert scenario.command("settle", second, "--keep", "first").returncode == 0
    assert [scenario.at_pacs[scenario.uid]] == scenario.in_share == [wrong]


def test_two_patients_that_are_both_kept_share_no_result_uid_and_no_file(scenario):
    scenario.send(
        scenario.scan(), scenario.scan(PatientName="Other", PatientID=f"O{scenario.seed}")
    )
    assert scenario.command("settle", scenario.column("id")[1], "--keep", "both").returncode == 0
    results = [dataset for dataset in scenario.offered if dataset.SOPInstanceUID != scenario.uid]
    assert list(map(source_of, results)) == [scenario.uid] * 2
    for keyword in ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        assert results[0][keyword] != results[1][keyword]
    assert len({dataset.PatientID for dataset in scenario.in_share}) == 2


def test_two_patients_who_share_only_a_study_uid_get_a_simulation_study_each(scenario):
    study = scenario.scan().StudyInstanceUID
    others = [scenario.scan(PatientID="X", SOPInstanceUID=f"1.2.{n}") for n in (1, 2)]
    scenario.send(scenario.scan(), *others, scenario.scan(SOPInstanceUID="1.2.3"))
    results = {(d.PatientID, d.StudyInstanceUID) for d in scenario.offered}
    assert len({uid for _, uid in results} - {study}) == len(results) - 2 == 2


def test_an_unrouted_scan_stops_being_a_problem_once_it_is_sent_to_the_right_ae_title(scenario):
    scenario.send(scenario.scan(), called="SCINTRA")
    assert scenario.column("fate") == ["unrouted"]
    scenario.send(scenario.scan())
    assert scenario.column("fate") == ["done", "done"]


def test_a_result_that_comes_back_altered_corrects_nothing(scenario):
    scenario.send(scenario.scan())
    (result,) = (d for d in scenario.offered if d.SOPInstanceUID != scenario.uid)
    scenario.send(changed(result, SeriesDescription="Bone"), calling="PACS")
    shown = f"series_description FROM objects WHERE sop_uid = '{result.SOPInstanceUID}'"
    assert scenario.node.column(f"{shown} AND audience IS NOT NULL") == ["SIM 50% Bone thorax"]


def test_a_cancelled_object_that_was_never_compared_is_not_treated_as_a_repeat(scenario):
    scenario.send(scenario.scan(), with_pixels(scenario.scan(), scenario.scan().pixel_array + 1))
    second = scenario.column("id")[1]
    scenario.node.sql(f"UPDATE objects SET relation='unchecked', fate='failed' WHERE id={second}")
    scenario.command("cancel", second)
    scenario.command("route", second)
    assert scenario.column("fate") == ["done", "conflict"]
    assert json.loads(scenario.command("verify", "--json").stdout)["unlisted_files"] == []


def test_a_correction_does_not_go_where_an_administrator_stopped_the_first(scenario):
    scenario.send_while_paused(scenario.scan())
    scenario.command("cancel", *scenario.column("id"))
    scenario.send_while_paused(scenario.scan(PatientWeight=81), called="SCINTRA")
    scenario.command("resume", "pacs")
    assert scenario.offered == []


def test_a_late_refusal_to_commit_does_not_send_a_scan_after_its_correction(scenario):
    scenario.send(scenario.scan())
    (first,) = scenario.column("id")
    scenario.node.sql(f"UPDATE deliveries SET commitment = 'awaited' WHERE object_id = {first}")
    scenario.send(scenario.scan(PatientWeight=81))
    with opened(scenario.node.config) as (_, store):
        store.commit(lambda t: commitments.record_report(t, ["pacs"], {scenario.uid: 1}, "3"))
    scenario.command("retry")
    assert scenario.at_pacs[scenario.uid].PatientWeight == 81


@pytest.mark.parametrize("original", ["stored", "expired"])
def test_a_correction_replaces_the_results_that_wait_whatever_its_ae_title(scenario, original):
    scenario.send_while_paused(scenario.scan(PatientWeight=70), called="QUARTER")
    scenario.send_while_paused(scenario.scan(PatientWeight=70), called="THIRD")
    if original == "expired":
        scenario.expire_originals()
        assert scenario.column("id") == []
    scenario.send_while_paused(scenario.scan(PatientWeight=81), called="SCINTRA")
    scenario.command("resume", "pacs")
    assert [dataset.PatientWeight for dataset in scenario.offered] == [81, 81]


def test_another_patient_under_the_uid_of_an_expired_scan_is_a_conflict(scenario):
    scenario.send(scenario.scan(PatientName="Anna"))
    scenario.expire_originals()
    scenario.send(scenario.scan(PatientName="Bert", PatientID="B"))
    assert (scenario.column("fate"), scenario.at_pacs[scenario.uid].PatientName) == (
        ["conflict"],
        "Anna",
    )
    scenario.command("settle", *scenario.column("id"), "--keep", "second")
    assert scenario.at_pacs[scenario.uid].PatientName == "Bert"


def test_a_scan_that_comes_again_after_it_expired_is_the_source_of_its_stored_result(scenario):
    scenario.send_while_paused(scenario.scan(), called="QUARTER")
    scenario.expire_originals()
    scenario.send_while_paused(scenario.scan(), called="QUARTER")
    assert "1 delivery" in scenario.node.command("cancel", *scenario.column("id")).stdout


def test_a_correction_that_comes_again_after_it_expired_is_no_conflict(scenario):
    scenario.send(scenario.scan(PatientWeight=70), calling="STATION", called="SCINTRA")
    scenario.send(scenario.scan(PatientWeight=81), called="SCINTRA")
    scenario.expire_originals()
    assert scenario.column("peer") == ["station"]
    scenario.send(scenario.scan(PatientWeight=81))
    assert [dataset.PatientWeight for dataset in scenario.offered] == [81, 81]
    assert scenario.column("audience IS NOT NULL") == [False, True]


def test_first_and_second_keep_their_meaning_whichever_object_is_named(scenario):
    scenario.send(
        scenario.scan(PatientName="Anna"), scenario.scan(PatientName="Bert", PatientID="B")
    )
    anna, bert = scenario.column("id")
    scenario.command("settle", bert, "--keep", "second")
    for keep, name in (("both", "Bert"), ("first", "Anna"), ("second", "Bert")):
        assert scenario.command("settle", anna, "--keep", keep).returncode == 0
        assert scenario.at_pacs[scenario.uid].PatientName == name


def test_the_first_can_be_kept_after_the_second_replaced_it_and_was_purged(scenario):
    scenario.send(scenario.scan(), scenario.scan(PatientID=(mistake := f"M{scenario.seed}")))
    first, second = scenario.column("id")
    scenario.command("settle", second, "--keep", "second")
    scenario.command("purge", "--patient", mistake, "--yes")
    assert scenario.command("settle", first, "--keep", "first").returncode == 0
    assert [scenario.at_pacs[scenario.uid]] == scenario.in_share == [scenario.scan()]


def test_the_conflicts_of_a_whole_series_are_settled_by_one_command(scenario):
    uids = [f"{scenario.uid[:40]}1.{number}" for number in range(2)]
    for name in ("Wrong", "Right"):
        scenario.send(*(scenario.scan(SOPInstanceUID=uid, PatientName=name) for uid in uids))
    seconds = scenario.node.column(
        "id FROM objects WHERE patient_name = 'Right' AND fate = 'conflict'"
    )
    done = scenario.command("settle", seconds[0], 10**9, seconds[1], "--keep", "second")
    assert (done.returncode, "no object 1000000000" in done.stderr) == (2, True)
    assert [scenario.at_pacs[uid].PatientName for uid in uids] == ["Right"] * 2


def test_each_of_two_scans_that_are_both_kept_has_one_file_after_corrections(scenario):
    def other(**attributes):
        return with_pixels(scenario.scan(**attributes), scenario.scan().pixel_array + 1)

    scenario.send(scenario.scan(), other())
    scenario.command("settle", scenario.column("id")[1], "--keep", "both")
    scenario.send(other(PatientWeight=81))
    assert scenario.in_share == [other(PatientWeight=81), scenario.scan()]


def test_a_scan_that_a_purged_one_may_have_replaced_does_not_expire_as_delivered(scenario):
    scenario.send(scenario.scan(), scenario.scan(PatientID=(mistake := f"M{scenario.seed}")))
    first, second = scenario.column("id")
    scenario.command("settle", second, "--keep", "both")
    scenario.command("purge", "--patient", mistake, "--yes")
    scenario.expire_originals(keeps_copy=False)
    assert scenario.column("id") == [first]
    scenario.command("resend", first)
    scenario.expire_originals(keeps_copy=False)
    assert scenario.column("id") == []


def test_two_archives_that_alter_what_they_forward_make_no_loop(tmp_path):
    turns = itertools.count()

    def archive(title):
        def forward(event):
            altered = changed(event.dataset, StudyDescription=f"turn {next(turns)}")
            return send(node.port, altered, calling=title)[0]

        return ScriptedPacs(forward)

    with archive("P") as p, archive("Q") as q, archive("R") as r:
        peers = {"p": peer("P", p.port), "q": peer("Q", q.port), "r": peer("R", r.port)}
        rules = [HALF | {"send_to": ["p"], "send_original_to": list(peers)}]
        with RunningNode(tmp_path, peers=peers, rules=rules) as node:
            assert send(node.port, scan()) == [0]
            node.wait_until_idle()
            assert next(turns) < 80
            assert "conflict" not in node.states()


def test_settling_the_first_object_of_a_conflict_says_which_one_to_name(scenario):
    scenario.send(
        scenario.scan(PatientName="Anna"), scenario.scan(PatientName="Bert", PatientID="B")
    )
    anna, bert = scenario.column("id")
    refused = scenario.command("settle", anna, "--keep", "first")
    assert refused.returncode == 2
    assert f"object {anna} came first; name the later one: object {bert}" in refused.stderr
