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
def site(tmp_path_factory, module_backend):
    peers = {"share": {"folder": "share"}, "station": peer("STATION")}
    with (
        ScriptedPacs() as pacs,
        RunningNode(
            tmp_path_factory.mktemp("node"),
            pacs.port,
            node=module_backend,
            rules=RULES,
            peers=peers,
        ) as node,
    ):
        node.pacs = pacs
        yield node


class Story:
    """One SOP Instance UID's way through the node."""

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
        """Those of this story. `keeps_copy` is the camera's."""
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
def story(site):
    yield Story(site)
    site.command("resume", "pacs")
    site.wait_until_idle()


def dosed(megabecquerels):
    return {"RadiopharmaceuticalInformationSequence": [item(RadionuclideTotalDose=megabecquerels)]}


@pytest.mark.parametrize(
    "corrected", [{"PatientWeight": 81}, dosed(500), {"AccessionNumber": "B2"}, {"Laterality": "R"}]
)
def test_a_correction_goes_where_the_first_went_and_results_keep_their_uids(story, corrected):
    story.send(story.scan())
    story.send(story.scan(), called="QUARTER")
    before = story.at_pacs
    story.send(story.scan(**corrected))
    assert story.at_pacs.keys() == before.keys()
    assert len(story.offered) == 2 * len(before) == 6
    assert [story.at_pacs[story.uid]] == story.in_share == [story.scan(**corrected)]
    if "PatientWeight" in corrected:
        assert [dataset.PatientWeight for dataset in story.at_pacs.values()] == [81] * 3
    assert story.column("fate") == ["done"] * 3
    assert story.column("audience IS NOT NULL") == [False, False, True]
    (record,) = story.node.audit("--event", "corrected", "--uid", story.uid)
    assert record["details"]["changed"] == next(iter(corrected))


def test_what_a_correction_replaces_is_not_sent_after_it(story):
    story.node.command("pause", "pacs")
    assert send(story.node.port, story.scan(), story.scan(PatientWeight=81)) == [0, 0]
    wait_for(lambda: story.column("fate") == ["done"] * 2)
    story.command("resume", "pacs")
    story.command("retry", "--cancelled")
    assert [dataset.PatientWeight for dataset in story.offered] == [81, 81]


def test_only_its_own_sender_can_take_a_correction_back(story):
    story.send(story.scan(PatientWeight=70), story.scan(PatientWeight=81))
    story.send(story.scan(PatientWeight=70), calling="STATION", called="QUARTER")
    assert [dataset.PatientWeight for dataset in story.at_pacs.values()] == [81] * 3
    story.send(story.scan(PatientWeight=70))
    assert [dataset.PatientWeight for dataset in story.at_pacs.values()] == [70] * 3


def test_raw_data_with_other_private_content_is_a_conflict(story):
    def raw_data(content):
        dataset = story.scan(SOPClassUID=uid.RawDataStorage, PixelData=...)
        dataset.private_block(0x0033, "LISTMODE", create=True).add_new(0x10, "OB", content)
        return dataset

    story.send(raw_data(b"\1\2"), raw_data(b"\1\2"), raw_data(b"\3\4"))
    assert story.column("fate") == ["done", "done", "conflict"]


def test_a_scan_that_was_set_aside_is_not_routed_and_the_first_can_be_sent_again(story):
    story.send(story.scan(PatientName="Anna"), story.scan(PatientName="Bert", PatientID="B"))
    anna, bert = story.column("id")
    assert story.command("settle", bert, "--keep", "first").returncode == 0
    for refused in (story.command("route", bert), story.command("resend", bert)):
        assert refused.returncode != 0
        assert "set aside" in refused.stderr
    story.send(story.scan(PatientName="Bert", PatientID="B"))
    assert story.column("fate") == ["done", "refused", "refused"]
    assert story.command("resend", anna, "--destination", "pacs").returncode == 0
    assert [dataset.PatientName for dataset in story.offered] == ["Anna"] * 3


def test_a_corrected_patient_can_take_the_first_ones_place_and_give_it_back(story):
    wrong, right = story.scan(), story.scan(PatientName="Right", PatientID=f"R{story.seed}")
    story.send(wrong, right)
    story.send(right, called="QUARTER")
    first, second, _ = story.column("id")
    assert story.column("fate") == ["done", "conflict", "done"]
    assert story.command("settle", second, "--keep", "second").returncode == 0
    assert [story.at_pacs[story.uid]] == story.in_share == [right]
    assert sum(dataset.PatientName == "Right" for dataset in story.at_pacs.values()) == 3
    assert story.column("duplicate_of") == [None, first, second]
    assert story.column("audience IS NOT NULL") == [False, True, False]
    for patient in (wrong, right):
        events = {record["event"] for record in story.node.audit("--patient", patient.PatientID)}
        assert {"conflict", "settled"} <= events
    assert story.command("settle", second, "--keep", "first").returncode == 0
    assert [story.at_pacs[story.uid]] == story.in_share == [wrong]


def test_two_patients_that_are_both_kept_share_no_result_uid_and_no_file(story):
    story.send(story.scan(), story.scan(PatientName="Other", PatientID=f"O{story.seed}"))
    assert story.command("settle", story.column("id")[1], "--keep", "both").returncode == 0
    results = [dataset for dataset in story.offered if dataset.SOPInstanceUID != story.uid]
    assert list(map(source_of, results)) == [story.uid] * 2
    for keyword in ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        assert results[0][keyword] != results[1][keyword]
    assert len({dataset.PatientID for dataset in story.in_share}) == 2


def test_two_patients_who_share_only_a_study_uid_get_a_simulation_study_each(story):
    study = story.scan().StudyInstanceUID
    others = [story.scan(PatientID="X", SOPInstanceUID=f"1.2.{n}") for n in (1, 2)]
    story.send(story.scan(), *others, story.scan(SOPInstanceUID="1.2.3"))
    results = {(d.PatientID, d.StudyInstanceUID) for d in story.offered}
    assert len({uid for _, uid in results} - {study}) == len(results) - 2 == 2


def test_an_unrouted_scan_stops_being_a_problem_once_it_is_sent_to_the_right_title(story):
    story.send(story.scan(), called="SCINTRA")
    assert story.column("fate") == ["unrouted"]
    story.send(story.scan())
    assert story.column("fate") == ["done", "done"]


def test_a_result_that_comes_back_altered_corrects_nothing(story):
    story.send(story.scan())
    (result,) = (d for d in story.offered if d.SOPInstanceUID != story.uid)
    story.send(changed(result, SeriesDescription="Bone"), calling="PACS")
    shown = f"series_description FROM objects WHERE sop_uid = '{result.SOPInstanceUID}'"
    assert story.node.column(f"{shown} AND audience IS NOT NULL") == ["SIM 50% Bone thorax"]


def test_a_cancelled_object_that_was_never_compared_is_not_taken_for_a_repeat(story):
    story.send(story.scan(), with_pixels(story.scan(), story.scan().pixel_array + 1))
    second = story.column("id")[1]
    story.node.sql(f"UPDATE objects SET relation='unchecked', fate='failed' WHERE id={second}")
    story.command("cancel", second)
    story.command("route", second)
    assert story.column("fate") == ["done", "conflict"]
    assert json.loads(story.command("verify", "--json").stdout)["unlisted_files"] == []


def test_a_correction_does_not_go_where_an_administrator_stopped_the_first(story):
    story.send_while_paused(story.scan())
    story.command("cancel", *story.column("id"))
    story.send_while_paused(story.scan(PatientWeight=81), called="SCINTRA")
    story.command("resume", "pacs")
    assert story.offered == []


def test_a_late_refusal_to_commit_does_not_send_a_scan_after_its_correction(story):
    story.send(story.scan())
    (first,) = story.column("id")
    story.node.sql(f"UPDATE deliveries SET commitment = 'awaited' WHERE object_id = {first}")
    story.send(story.scan(PatientWeight=81))
    with opened(story.node.config) as (_, store):
        store.writer.commit(lambda t: commitments.record_report(t, ["pacs"], {story.uid: 1}, "3"))
    story.command("retry")
    assert story.at_pacs[story.uid].PatientWeight == 81


@pytest.mark.parametrize("original", ["stored", "expired"])
def test_a_correction_replaces_the_results_that_wait_whatever_its_title(story, original):
    story.send_while_paused(story.scan(PatientWeight=70), called="QUARTER")
    story.send_while_paused(story.scan(PatientWeight=70), called="THIRD")
    if original == "expired":
        story.expire_originals()
        assert story.column("id") == []
    story.send_while_paused(story.scan(PatientWeight=81), called="SCINTRA")
    story.command("resume", "pacs")
    assert [dataset.PatientWeight for dataset in story.offered] == [81, 81]


def test_another_patient_under_the_uid_of_an_expired_scan_is_a_conflict(story):
    story.send(story.scan(PatientName="Anna"))
    story.expire_originals()
    story.send(story.scan(PatientName="Bert", PatientID="B"))
    assert (story.column("fate"), story.at_pacs[story.uid].PatientName) == (["conflict"], "Anna")
    story.command("settle", *story.column("id"), "--keep", "second")
    assert story.at_pacs[story.uid].PatientName == "Bert"


def test_a_scan_that_comes_again_after_it_expired_answers_for_its_stored_result(story):
    story.send_while_paused(story.scan(), called="QUARTER")
    story.expire_originals()
    story.send_while_paused(story.scan(), called="QUARTER")
    assert "1 delivery" in story.node.command("cancel", *story.column("id")).stdout


def test_a_correction_that_comes_again_after_it_expired_is_no_conflict(story):
    story.send(story.scan(PatientWeight=70), calling="STATION", called="SCINTRA")
    story.send(story.scan(PatientWeight=81), called="SCINTRA")
    story.expire_originals()
    assert story.column("peer") == ["station"]
    story.send(story.scan(PatientWeight=81))
    assert [dataset.PatientWeight for dataset in story.offered] == [81, 81]
    assert story.column("audience IS NOT NULL") == [False, True]


def test_first_and_second_keep_their_meaning_whichever_object_is_named(story):
    story.send(story.scan(PatientName="Anna"), story.scan(PatientName="Bert", PatientID="B"))
    anna, bert = story.column("id")
    story.command("settle", bert, "--keep", "second")
    for keep, name in (("both", "Bert"), ("first", "Anna"), ("second", "Bert")):
        assert story.command("settle", anna, "--keep", keep).returncode == 0
        assert story.at_pacs[story.uid].PatientName == name


def test_the_first_can_be_kept_after_the_second_took_its_place_and_was_purged(story):
    story.send(story.scan(), story.scan(PatientID=(mistake := f"M{story.seed}")))
    first, second = story.column("id")
    story.command("settle", second, "--keep", "second")
    story.command("purge", "--patient", mistake, "--yes")
    assert story.command("settle", first, "--keep", "first").returncode == 0
    assert [story.at_pacs[story.uid]] == story.in_share == [story.scan()]


def test_the_conflicts_of_a_whole_series_are_settled_by_one_command(story):
    uids = [f"{story.uid[:40]}1.{number}" for number in range(2)]
    for name in ("Wrong", "Right"):
        story.send(*(story.scan(SOPInstanceUID=uid, PatientName=name) for uid in uids))
    seconds = story.node.column(
        "id FROM objects WHERE patient_name = 'Right' AND fate = 'conflict'"
    )
    done = story.command("settle", seconds[0], 10**9, seconds[1], "--keep", "second")
    assert (done.returncode, "no object 1000000000" in done.stderr) == (2, True)
    assert [story.at_pacs[uid].PatientName for uid in uids] == ["Right"] * 2


def test_each_of_two_scans_that_are_both_kept_has_one_file_after_corrections(story):
    def other(**attributes):
        return with_pixels(story.scan(**attributes), story.scan().pixel_array + 1)

    story.send(story.scan(), other())
    story.command("settle", story.column("id")[1], "--keep", "both")
    story.send(other(PatientWeight=81))
    assert story.in_share == [other(PatientWeight=81), story.scan()]


def test_a_scan_that_a_purged_one_may_have_replaced_does_not_expire_as_delivered(story):
    story.send(story.scan(), story.scan(PatientID=(mistake := f"M{story.seed}")))
    first, second = story.column("id")
    story.command("settle", second, "--keep", "both")
    story.command("purge", "--patient", mistake, "--yes")
    story.expire_originals(keeps_copy=False)
    assert story.column("id") == [first]
    story.command("resend", first)
    story.expire_originals(keeps_copy=False)
    assert story.column("id") == []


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
            assert "conflict" not in node.fates()
