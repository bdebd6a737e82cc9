import csv
import io
import json

from pydicom import uid

from scintra.phantoms.datasets import ct_object
from tests.support.node import HALF, RunningNode, peer
from tests.support.objects import changed, read_all, scan, screenshot, with_pixels
from tests.support.peers import ScriptedPacs, send
from tests.support.tools import wait_for

QUARTER = {"name": "quarter", "when": {"called_ae": "QUARTER"}, "thin": {"fractions": [0.25]}}


def descriptions(datasets):
    return sorted(dataset.SeriesDescription for dataset in datasets)


def test_every_matching_rule_is_applied_and_the_rest_is_unrouted(tmp_path):
    rules = [
        HALF | {"send_to": ["out"], "send_original_to": ["archive"]},
        {"name": "kept", "when": {"called_ae": "HALF"}, "thin": {"fractions": [0.1]}},
    ]
    peers = {"out": {"folder": "out"}, "archive": {"folder": "archive"}}
    with RunningNode(tmp_path, peers=peers, rules=rules) as node:
        assert send(node.port, scan(), ct_object(), scan(2, CorrectedImage="DECY")) == [0] * 3
        assert send(node.port, scan(1), called="SCINTRA") == [0]
        node.wait_until_idle()
        assert node.states() == ["done", "done", "refused", "unrouted"]
        assert node.status()["results"] == 3
    assert descriptions(read_all(tmp_path / "out")) == ["Attenuation CT", "SIM 50% Bone thorax"]
    assert descriptions(read_all(tmp_path / "archive")) == ["Attenuation CT", *["Bone thorax"] * 2]


def test_a_repeat_causes_only_the_work_that_is_new(tmp_path):
    rules = [rule | {"send_to": ["pacs"]} for rule in (HALF, QUARTER)]
    recoded = scan(SeriesInstanceUID="1.2.3", StationName="PACS")
    recoded.compress(uid.RLELossless, generate_instance_uid=False)
    with ScriptedPacs() as pacs, RunningNode(tmp_path, pacs.port, rules=rules) as node:
        assert send(node.port, scan(), scan(), recoded) == [0] * 3
        assert send(node.port, recoded, called="QUARTER") == [0]
        node.wait_until_idle()
        assert node.states() == ["done"] * 4
        wait_for(lambda: len(node.files()) == 6)
    assert descriptions(pacs.offered) == ["SIM 25% Bone thorax", "SIM 50% Bone thorax"]


def test_the_same_uid_with_other_content_is_kept_and_held(tmp_path):
    rules = [HALF | {"send_to": ["pacs"], "send_original_to": ["pacs"]}]
    conflicting = [
        with_pixels(scan(), scan(1).pixel_array),
        scan(PatientID="ID2"),
        scan(StudyInstanceUID="1.2"),
    ]
    with ScriptedPacs() as pacs, RunningNode(tmp_path, pacs.port, rules=rules) as node:
        assert send(node.port, scan(), *conflicting) == [0] * 4
        node.wait_until_idle()
        reasons = [p["reason"].split(", but ")[1] for p in node.status()["object_problems"]]
        assert reasons == ["another study", "another patient", "other content"]
        assert len(node.audit("--event", "conflict", "--patient", scan().PatientID)) == 3
        assert len(node.audit("--event", "conflict", "--patient", "ID2")) == 1
        assert (len(node.files()), len(pacs.offered)) == (5, 2)


def test_a_private_class_is_stored_and_forwarded_unchanged(node, pacs):
    private = changed(screenshot(), SOPClassUID="1.2.840.113619.4.27", PixelData=...)
    private.private_block(0x0033, "GEMS_XELPRV_01", create=True).add_new(0x1C, "OB", b"\1\2")
    assert send(node.port, private) == [0]
    node.wait_until_idle()
    assert read_all(pacs[1]) == [private]


def test_a_pacs_that_forwards_everything_back_ends_the_loop_after_one_round(tmp_path):
    def send_back(event):
        return send(node.port, event.dataset, calling="PACS")[0]

    rules = [HALF | {"send_to": ["pacs"], "send_original_to": ["pacs"]}]
    with ScriptedPacs(send_back) as pacs, RunningNode(tmp_path, pacs.port, rules=rules) as node:
        assert send(node.port, scan(), ct_object(), screenshot()) == [0] * 3
        node.wait_until_idle()
        assert len(pacs.offered) == len({d.SOPInstanceUID for d in pacs.offered}) == 5
        assert sorted(node.states()) == ["done"] * 6 + ["refused"] * 2


def test_nothing_unchanged_goes_back_to_an_archive_with_two_addresses(tmp_path):
    with ScriptedPacs() as pacs:
        peers = {"pacs": peer("PACS", pacs.port, host="127.0.0.2"), "cluster": peer("PACS")}
        with RunningNode(tmp_path, peers=peers) as node:
            assert send(node.port, screenshot(), calling="PACS") == [0]
            node.wait_until_idle()
            assert (node.states(), node.delivery_states()) == (["done"], [])


def test_hostile_text_affects_no_path_log_line_or_csv_cell(tmp_path):
    name, patient_id = "=cmd|'/c calc'!A1^Ünal\n<script>\x1b[2J", "%_SECRET_ID"
    hostile = scan(
        PatientName=name,
        PatientID=patient_id,
        SOPInstanceUID="../../x",
        StudyInstanceUID="..",
        SeriesInstanceUID="/tmp/%s",
    )
    rules = [HALF | {"send_to": ["out", "pacs"], "send_original_to": ["out"]}]

    def quote_the_patient(event):
        return changed(type(hostile)(), Status=0xA900, ErrorComment="no SECRET_ID here")

    with (
        ScriptedPacs(quote_the_patient) as pacs,
        RunningNode(tmp_path, pacs.port, peers={"out": {"folder": "a/b/out"}}, rules=rules) as node,
    ):
        assert send(node.port, hostile, scan(1, PatientName=name, CorrectedImage="DECY")) == [0, 0]
        node.wait_until_idle()
        assert len(read_all(tmp_path / "a/b/out")) == len(read_all(tmp_path / "a")) == 3
        rows = list(
            csv.DictReader(io.StringIO(node.command("audit", "--csv", "--patient", "üNAL").stdout))
        )
        assert rows
        assert all(row["patient_name"].startswith("'=cmd") for row in rows)
        assert "\x1b" not in node.command("audit").stdout
        assert {record["patient_name"] for record in node.audit("--patient", patient_id)} == {name}
        assert node.audit("--patient", "%") == []
    log = node.log.read_text()
    assert all(json.loads(line)["level"] for line in log.splitlines())
    assert not any(word in log for word in ("SECRET", "cmd", "nal^", "PHANTOM", "script"))
