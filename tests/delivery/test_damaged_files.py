"""A stored file that has changed is never sent or used, and sending the scan again repairs it."""

import itertools
import json
from functools import partial

import numpy as np
import pytest
from pydicom import uid

from scintra.cli.opening import opened
from scintra.config.loading import load_config
from scintra.config.model import Retention
from scintra.errors import CatalogError
from scintra.node import Node
from scintra.processing import after_commit, same_uid
from scintra.store.maintenance.retention import expire
from scintra.system import troubles
from tests.support.dcmtk import query, storescp
from tests.support.node import HALF, RunningNode, peer
from tests.support.objects import halved, read_all, scan, with_pixels
from tests.support.peers import send
from tests.support.tools import free_port, wait_for

DESTINATIONS = ["pacs", "converting", "share"]
_seeds = itertools.count()


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[-9] ^= 1
    path.write_bytes(content)


DAMAGES = {
    "changed": flip_a_byte,
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-100]),
    "missing": lambda path: path.unlink(),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, ports = tmp_path_factory.mktemp("damage"), (free_port(), free_port())
    peers = {
        "converting": peer("OLD", ports[1], syntaxes=["implicit"]),
        "share": {"folder": "../share"},
        "viewer": peer("VIEW", may=["query", "retrieve", "originals"]),
    }
    rules = [HALF | {"send_to": ["pacs"], "send_original_to": DESTINATIONS}]
    with (
        storescp(ports[0], folder / "pacs", "+xa"),
        storescp(ports[1], folder / "converting"),
        RunningNode(folder / "node", ports[0], peers=peers, rules=rules) as node,
    ):
        yield node


def large_scan():
    """It has several chunks, so that some are sent before the damage is found."""
    seed = next(_seeds)
    counts = np.random.default_rng(seed).poisson(9, (2, 512, 512))
    return with_pixels(scan(seed, Rows=512, Columns=512, NumberOfFrames=2), counts)


def arrived(node, source):
    folders = (node.folder.parent / name for name in DESTINATIONS)
    return [[d for d in read_all(f) if d.PatientID == source.PatientID] for f in folders]


def store_and_damage(node, source, damage, which="source_id IS NULL"):
    for name in DESTINATIONS:
        node.command("pause", name)
    assert send(node.port, source) == [0]
    wait_for(lambda: node.states()[-1] == "done")
    (key,) = node.column(f"file FROM objects WHERE patient_id = '{source.PatientID}' AND {which}")
    damage(node.data / "objects" / key)
    for name in DESTINATIONS:
        node.command("resume", name)
    node.wait_until_idle()


def store_is_intact(node):
    return wait_for(lambda: json.loads(node.command("verify", "--json").stdout)["faults"] == {})


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_a_damaged_original_is_not_sent_or_retrieved_until_it_is_received_again(
    site, tmp_path, damage
):
    source = large_scan()
    store_and_damage(site, source, damage)
    assert sorted(site.delivery_states()[-4:]) == ["delivered"] + ["failed"] * 3
    assert "send the scan to the node again" in site.status()["delivery_problems"][0]["reason"]
    study = {"StudyInstanceUID": source.StudyInstanceUID}
    query("movescu", site.port, "-aem", "PACS", **study)
    query("getscu", site.port, "-od", tmp_path, **study)
    assert arrived(site, source) == [[halved(source)], [], []]
    assert read_all(tmp_path) == []
    assert send(site.port, source) == [0]
    site.wait_until_idle()
    assert site.delivery_states()[-4:] == ["delivered"] * 4
    for datasets in arrived(site, source):
        assert source.PixelData in [dataset.PixelData for dataset in datasets]
    assert store_is_intact(site)


def test_another_encoding_repairs_a_damaged_original_too(site):
    source = scan(next(_seeds))
    store_and_damage(site, source, flip_a_byte)
    source.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    assert send(site.port, source) == [0]
    site.wait_until_idle()
    assert arrived(site, source)[1:] == [[source], [source]]
    assert store_is_intact(site)


def test_a_damaged_result_is_made_again_when_its_scan_is_sent_again(site):
    source = scan(next(_seeds))
    store_and_damage(site, source, flip_a_byte, "source_id IS NOT NULL")
    assert arrived(site, source)[0] == [source]
    assert send(site.port, source) == [0]
    wait_for(lambda: site.delivery_states()[-1] == "delivered")
    assert halved(source) in arrived(site, source)[0]
    assert store_is_intact(site)


def test_nothing_is_made_from_a_damaged_original(site):
    source = scan(next(_seeds))
    assert send(site.port, source, called="SCINTRA") == [0]
    ((number, key),) = site.sql("SELECT id, file FROM objects ORDER BY id DESC LIMIT 1")
    flip_a_byte(site.data / "objects" / key)
    plan = "(SELECT plan FROM objects WHERE called_ae = 'HALF' LIMIT 1)"
    assert send(site.port, scan(next(_seeds))) == [0]
    site.sql(f"UPDATE objects SET fate = 'waiting', plan = {plan} WHERE id = {number}")
    site.wait_until_idle()
    assert site.column(f"fate FROM objects WHERE id = {number}") == ["failed"]
    assert arrived(site, source) == [[], [], []]
    assert send(site.port, source) == [0]
    site.wait_until_idle()
    assert halved(source) in arrived(site, source)[0]
    assert "failed" not in site.states()


def test_a_repair_with_other_bytes_is_not_deleted_because_the_first_was_delivered(tmp_path, pacs):
    rules = [{"name": "pass on", "when": {"called_ae": "HALF"}, "send_original_to": ["pacs"]}]
    with RunningNode(tmp_path / "node", pacs[0], rules=rules) as node:
        assert send(node.port, first := scan(0), scan(1)) == [0, 0]
        node.wait_until_idle()
        flip_a_byte(node.data / "objects" / node.column("file FROM objects ORDER BY id")[0])
        assert send(node.port, with_pixels(first, first.pixel_array + 1), calling="PACS") == [0]
        node.wait_until_idle()
    with opened(node.config) as (config, store):
        expire(store, config.model_copy(update={"retention": Retention(originals_days=1e-9)}))
    assert node.column("id FROM objects ORDER BY id") == [1, 3]


def test_a_repair_by_another_peer_is_not_deleted_because_the_sender_keeps_a_copy(tmp_path, pacs):
    with RunningNode(tmp_path / "node", pacs[0], rules=[HALF | {"send_to": ["pacs"]}]) as node:
        first, second = scan(0), scan(1)
        assert send(node.port, first, second) == [0, 0]
        node.wait_until_idle()
        flip_a_byte(node.data / "objects" / node.column("file FROM objects ORDER BY id")[0])
        other_bytes = with_pixels(first, first.pixel_array + 1)
        assert send(node.port, other_bytes, second, calling="PACS") == [0, 0]
        node.wait_until_idle()
    (sender,) = node.column("peer FROM objects WHERE id = 1")
    with opened(node.config) as (config, store):
        peers = config.peers | {
            sender: config.peers[sender].model_copy(update={"keeps_copy": True})
        }
        retention = Retention(originals_days=1e-9)
        expire(store, config.model_copy(update={"retention": retention, "peers": peers}))
    kept = node.column("sop_uid FROM objects WHERE source_id IS NULL")
    assert set(kept) == {first.SOPInstanceUID}


@pytest.mark.long
@pytest.mark.parametrize(
    ("module", "change", "which"),
    [
        (same_uid, "record_comparison", "source_id IS NULL"),
        (after_commit, "record_repair", "source_id IS NOT NULL"),
    ],
    ids=["original", "result"],
)
def test_a_repair_that_cannot_be_recorded_leaves_no_copy(
    tmp_path, pacs, monkeypatch, module, change, which
):
    failures = []

    def fail(*_):
        failures.append(change)
        raise CatalogError("the catalog is locked")

    folder = RunningNode(tmp_path / "node", pacs[0])  # for its config and its catalog
    with Node(load_config(folder.config)) as node:
        send(node.port, scan())
        wait_for(lambda: folder.delivery_states() == ["delivered"])
        (key,) = folder.column(f"file FROM objects WHERE {which}")
        flip_a_byte(node.store.files.path(key))
        monkeypatch.setattr(module, change, fail)
        send(node.port, scan())
        wait_for(lambda: failures)
        monkeypatch.undo()
        wait_for(lambda: folder.states() == ["done", "done"])
        listed = partial(folder.column, "file FROM objects")
        wait_for(lambda: set(node.store.files.keys()) == set(listed()), 20)
    troubles.clear_all()
