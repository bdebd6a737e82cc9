from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from pydicom import uid
from pynetdicom import AllStoragePresentationContexts, build_context

from scintra.config.model import Peer
from scintra.dimse.contexts import proposals
from tests.support import wire
from tests.support.dcmtk import storescu
from tests.support.node import RunningNode, peer
from tests.support.objects import as_bytes, read_all, save, scan
from tests.support.peers import association, send
from tests.support.tools import program, run, wait_for

NM = uid.NuclearMedicineImageStorage


@pytest.fixture(scope="module")
def shared_node(tmp_path_factory):
    peers = {
        "viewer": peer("VIEW", may=()),
        "remote": peer("REMOTE", host="127.9.9.9"),
        "ranged": peer("RANGED", host="127.0.0.0/24"),
        "named": peer("NAMED", host="localhost"),
    }
    with RunningNode(tmp_path_factory.mktemp("node"), peers=peers) as running:
        yield running


def echo(node, calling, called="SCINTRA"):
    return run(program("echoscu"), "-aet", calling, "-aec", called, "127.0.0.1", node.port)


@pytest.mark.parametrize("calling", ["CAM1", "VIEW", "RANGED", "NAMED"])
def test_a_listed_peer_may_echo(shared_node, calling):
    assert echo(shared_node, calling).returncode == 0


@pytest.mark.parametrize(
    ("calling", "called", "reason"),
    [
        ("STRANGER", "HALF", "no peer in the config"),
        ("REMOTE", "HALF", "its host is 127.9.9.9"),
        ("CAM1", "THIRD", "AE title that was called"),
        ("VIEW", "HALF", "may: [store]"),
    ],
)
def test_a_caller_without_the_right_is_refused_and_audited(
    shared_node, calling, called, reason, tmp_path
):
    sent = storescu(
        shared_node.port, save(scan(), tmp_path / "scan"), calling=calling, called=called
    )
    assert "Association Rejected" in sent.stderr
    details = shared_node.audit("--event", "association-refused")[-1]["details"]
    assert (details["calling_ae"], details["address"]) == (calling, "127.0.0.1")
    assert reason in details["reason"]
    assert shared_node.files() == []


def test_the_right_to_echo_cannot_be_used_to_store(shared_node):
    with wire.associate(
        shared_node.port, calling=b"VIEW", abstract=b"1.2.840.10008.1.1"
    ) as connection:
        assert wire.store(connection, "1.2", wire.dataset_bytes(as_bytes(scan()))) == 0x0124
    assert shared_node.files() == []


@pytest.mark.parametrize(
    ("offered", "chosen"),
    [
        ([uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian], uid.ExplicitVRLittleEndian),
        ([uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian], uid.ExplicitVRLittleEndian),
        ([uid.JPEGBaseline8Bit, uid.ImplicitVRLittleEndian], uid.ImplicitVRLittleEndian),
        ([uid.JPEGLosslessSV1, uid.ExplicitVRLittleEndian], uid.JPEGLosslessSV1),
        ([uid.JPEGBaseline8Bit], uid.JPEGBaseline8Bit),
    ],
)
def test_the_syntax_that_loses_least_is_chosen(shared_node, offered, chosen):
    with association(shared_node.port, [build_context(NM, offered)]) as assoc:
        assert assoc.accepted_contexts[0].transfer_syntax == [chosen]


def test_nul_padded_ae_titles_match_their_peer_and_rule(node, pacs):
    with wire.associate(node.port, padding=b"\0") as connection:
        assert (
            wire.store(connection, scan().SOPInstanceUID, wire.dataset_bytes(as_bytes(scan()))) == 0
        )
    node.wait_until_idle()
    assert [result.SeriesDescription for result in read_all(pacs[1])] == ["SIM 50% Bone thorax"]


def test_128_contexts_mostly_useless_still_work(node):
    useless = [build_context(f"1.2.840.10008.5.1.4.{n}", "1.2.3.4") for n in range(100, 227)]
    with association(node.port, [*useless, build_context(NM, uid.ExplicitVRLittleEndian)]) as assoc:
        assert assoc.send_c_store(scan()).Status == 0


def test_outgoing_associations_stay_within_128_contexts():
    kinds = [(c.abstract_syntax, uid.RLELossless) for c in AllStoragePresentationContexts]
    contexts = list(proposals(kinds, Peer(ae_title="PACS", host="pacs")))
    assert 120 < len(contexts) <= 128
    assert contexts[0].abstract_syntax == kinds[0][0]


def test_a_link_that_drops_in_mid_object_leaves_nothing_and_the_resend_works(node):
    with wire.associate(node.port) as connection:
        half = wire.dataset_bytes(as_bytes(scan()))[:4000]
        connection.sendall(wire.store_command(scan().SOPInstanceUID) + wire.data_pdu(0, half))
        wait_for(node.files)
    wait_for(lambda: not node.files())
    assert node.states() == []
    assert send(node.port, scan()) == [0]
    node.wait_until_idle()
    assert node.delivery_states() == ["delivered"]


def test_a_damaged_dataset_is_answered_with_a_failure_and_audited(node):
    with wire.associate(node.port) as connection:
        whole = wire.dataset_bytes(as_bytes(scan()))
        assert wire.store(connection, "1.2", whole[:-100]) == 0xC000
        assert node.files() == []
        assert wire.store(connection, "1.2", whole) == 0
    assert "cut short" in node.audit("--event", "not-stored")[0]["details"]["reason"]


@pytest.mark.parametrize(
    "junk",
    [
        b"\4\0\xff\xff\xff\xf0",
        b"GET / HTTP/1.1\r\n\r\n",
        wire.data_pdu(3, b"\1\2\3"),
        wire.pdu(4, bytes(3)),
    ],
)
def test_junk_ends_only_its_own_association(shared_node, junk):
    for connection in (wire.associate(shared_node.port), wire.connect(shared_node.port)):
        with connection:
            connection.sendall(junk)
            assert wire.read_pdu(connection)[0] in (7, None)
    assert echo(shared_node, "CAM1").returncode == 0
    assert "Traceback" not in shared_node.log.read_text()


def test_a_peer_that_stalls_is_dropped(tmp_path):
    with RunningNode(tmp_path, node={"timeout_seconds": 1}) as node:
        silent, idle, stalled = wire.connect(node.port), *(wire.associate(node.port) for _ in "12")
        stalled.sendall(wire.store_command("1.2") + wire.data_pdu(0, bytes(5000))[:2000])
        for connection in (silent, idle, stalled):
            with connection:
                assert wire.read_pdu(connection)[0] in (7, None)
        wait_for(lambda: not node.files())


def test_thirty_senders_at_once_are_all_served(node, pacs, tmp_path):
    files = [[save(scan(3 * n + k), tmp_path / f"{n}-{k}") for k in range(3)] for n in range(30)]
    with ThreadPoolExecutor(30) as senders:
        sent = list(senders.map(lambda own: storescu(node.port, "-R", *own), files))
    assert [done.returncode for done in sent] == [0] * 30
    node.wait_until_idle()
    assert len(read_all(pacs[1])) == 90


def test_above_the_limit_a_sender_is_told_to_try_later(tmp_path):
    with RunningNode(tmp_path, node={"max_associations": 2}) as node, ExitStack() as held:
        for _ in range(2):
            held.enter_context(wire.associate(node.port))
        assert "Rejected Transient" in echo(node, "CAM1").stderr
        wait_for(lambda: node.audit("--event", "association-refused"))
        held.close()
        wait_for(lambda: echo(node, "CAM1").returncode == 0)
