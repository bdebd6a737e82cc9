import itertools
import socket
import threading

import pytest
from pydicom import dcmread, uid

from scintra.delivery import retries
from scintra.phantoms.datasets import ct_object
from scintra.system import backoff
from tests.support.dcmtk import storescp, storescu
from tests.support.node import HALF, RunningNode, peer
from tests.support.objects import read_all, save, scan
from tests.support.peers import ScriptedPacs, send
from tests.support.tools import free_port, program, run, wait_for

ROUTE = [{"name": "route", "when": {"called_ae": "HALF"}, "send_original_to": ["pacs"]}]


def number_of(dataset):
    return int(dataset.PatientID.removeprefix("PHANTOM"))


def test_each_answer_has_its_outcome_and_none_blocks_the_queue(tmp_path):
    scripts = {0: [0xA700, 0x0213, 0], 1: [0xB007], 2: [0xA900, 0], 3: ["abort", "hang", 0], 4: [0]}
    test_is_over = threading.Event()

    def answer(event):
        step = scripts[number_of(event.dataset)].pop(0)
        if step == "abort":
            event.assoc.abort()
        elif step == "hang":
            test_is_over.wait(60)
        return 0 if isinstance(step, str) else step

    with (
        ScriptedPacs(answer) as pacs,
        RunningNode(tmp_path, pacs.port, node={"timeout_seconds": 2}) as node,
    ):
        assert send(node.port, *map(scan, scripts)) == [0] * 5
        node.wait_until_idle()
        test_is_over.set()
        assert node.delivery_states() == ["delivered"] * 2 + ["failed"] + ["delivered"] * 2
        assert "A900" in node.status()["delivery_problems"][0]["reason"]
        assert (
            "B007"
            in node.audit("--event", "delivered", "--patient", "PHANTOM0001")[0]["details"][
                "warning"
            ]
        )
        assert "1 delivery" in node.command("retry").stdout
        node.wait_until_idle()
        assert node.delivery_states() == ["delivered"] * 5
        assert node.command("audit", "--verify").returncode == 0
    assert not any(scripts.values())
    first, *again = (dataset for dataset in pacs.offered if number_of(dataset) == 0)
    assert again == [first, first]


@pytest.mark.long
def test_a_destination_that_is_down_or_hangs_delays_no_other_and_later_gets_all_in_order(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent, ScriptedPacs() as healthy:
        peers = {
            "silent": peer("SILENT", silent.getsockname()[1]),
            "healthy": peer("OK", healthy.port),
        }
        rules = [HALF | {"send_to": ["pacs", "silent", "healthy"]}]
        with RunningNode(tmp_path, peers=peers, rules=rules) as node:
            assert send(node.port, *map(scan, range(80))) == [0] * 80
            wait_for(lambda: len(healthy.offered) == 80)
            down = node.status()["destinations"]["pacs"]
            assert down["waiting"] == 80
            assert "refused" in down["problem"]
            with ScriptedPacs(port=node.pacs_port) as back:
                wait_for(lambda: len(back.offered) == 80)
                assert node.stop() == 0
    assert list(map(number_of, back.offered)) == list(range(80))


def test_an_object_that_keeps_failing_is_set_aside_only_if_others_are_delivered():
    schedule = retries.RetrySchedule()
    assert not any(schedule.note_failure(1) for _ in range(1000))
    set_aside = []
    for other in range(2, 2 + retries.MAX_FAILURES_WHILE_OTHERS_SUCCEED):
        schedule.note_finished(other, delivered=True)
        set_aside.append(schedule.note_failure(1))
    assert set_aside == [False] * (retries.MAX_FAILURES_WHILE_OTHERS_SUCCEED - 1) + [True]
    assert max(map(backoff.pause_after, range(10_000))) <= 15


def test_the_node_sets_such_an_object_aside(tmp_path):
    numbers = itertools.count(1)
    short_pauses = {"system.backoff.LONGEST_PAUSE_SECONDS": 0.3}
    with (
        ScriptedPacs(lambda event: 0 if number_of(event.dataset) else 0xA700) as pacs,
        RunningNode(tmp_path, pacs.port, rules=ROUTE).start_with(short_pauses) as node,
    ):
        send(node.port, scan(0))
        wait_for(
            lambda: send(node.port, scan(next(numbers))) and node.delivery_states()[0] == "failed",
            every=0.3,
        )
        assert "while others were delivered" in node.status()["delivery_problems"][0]["reason"]


def test_a_destination_with_only_implicit_vr_gets_everything_without_loss(tmp_path):
    encoders = {
        "-xs": ("dcmcjpeg",),
        "-xt": ("dcmcjpls",),
        "-xr": ("dcmcrle",),
        "-xd": ("dcmconv", "+td"),
        "-xb": ("dcmconv", "+tb"),
    }
    port, sources = free_port(), [scan(n, "GATED") for n in range(len(encoders))]
    with (
        storescp(port, tmp_path / "pacs", "+xi"),
        RunningNode(tmp_path / "node", port, rules=ROUTE) as node,
    ):
        for source, (proposal, (name, *options)) in zip(sources, encoders.items(), strict=True):
            run(program(name), *options, save(source, tmp_path / "plain"), tmp_path / "coded")
            assert storescu(node.port, "-R", proposal, tmp_path / "coded").returncode == 0
        node.wait_until_idle()
        assert len(set(node.column("syntax FROM objects"))) == len(encoders)
    arrived = sorted(read_all(tmp_path / "pacs"), key=number_of)
    assert [d.PixelData for d in arrived] == [source.PixelData for source in sources]
    assert {d.file_meta.TransferSyntaxUID for d in arrived} == {uid.ImplicitVRLittleEndian}


def test_a_class_that_the_destination_lacks_fails_and_the_rest_are_delivered(tmp_path):
    with ScriptedPacs() as pacs, RunningNode(tmp_path, pacs.port, rules=ROUTE) as node:
        assert send(node.port, scan(SOPClassUID="1.2.3.4.5"), ct_object()) == [0, 0]
        node.wait_until_idle()
        assert node.delivery_states() == ["failed", "delivered"]
        assert "no transfer syntax" in node.status()["delivery_problems"][0]["reason"]


def test_a_folder_that_cannot_be_written_waits_until_it_can(tmp_path):
    (tmp_path / "out").write_text("in the way")
    with RunningNode(tmp_path, peers={"pacs": {"folder": "out"}}) as node:
        send(node.port, scan())
        wait_for(lambda: node.logged("destination is down"))
        (tmp_path / "out").unlink()
        node.wait_until_idle()
    (path,) = (tmp_path / "out").glob("*/*/*")
    assert path.name == f"{dcmread(path).SOPInstanceUID}.dcm"


def test_a_delivery_that_is_cancelled_while_the_one_before_it_is_sent_does_not_start(tmp_path):
    def cancel_the_next(event):
        return node.command("cancel", 2).returncode

    with (
        ScriptedPacs(cancel_the_next) as pacs,
        RunningNode(tmp_path, pacs.port, rules=ROUTE) as node,
    ):
        node.command("pause", "pacs")
        send(node.port, *map(scan, range(3)))
        node.command("resume", "pacs")
        node.wait_until_idle()
    assert list(map(number_of, pacs.offered)) == [0, 2]
