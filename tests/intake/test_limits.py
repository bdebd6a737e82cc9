"""With its memory capped, the node refuses what exceeds a limit, and thins large studies."""

import itertools
import resource
import struct
import zlib
from contextlib import suppress

import numpy as np
import psutil
import pytest
from pydicom import dcmread, uid

from scintra import limits
from tests.support import wire
from tests.support.node import HALF, RunningNode
from tests.support.objects import as_bytes, scan
from tests.support.peers import send

GIB = 1024**3
LOW_OBJECT_BYTES, LOW_ELEMENTS = 16 * 1024**2, 10_000


def cap_memory(node, spare_bytes):
    """Limit how much more each process may allocate."""
    assert send(node.port, scan()) == [0]
    node.wait_until_idle()
    for process in (parent := psutil.Process(node.process.pid), *parent.children()):
        process.rlimit(resource.RLIMIT_DATA, [process.memory_info().data + spare_bytes] * 2)


def capped_node(folder, constants):
    with RunningNode(folder, rules=[HALF]).start_with(constants) as node:
        cap_memory(node, GIB // 2)
        yield node
        assert send(node.port, scan(1)) == [0]
        node.wait_until_idle()
        assert node.states()[-1] == "done"


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    yield from capped_node(tmp_path_factory.mktemp("node"), {})


@pytest.fixture(scope="module")
def with_low_limits(tmp_path_factory):
    low = {"limits.OBJECT_BYTES": LOW_OBJECT_BYTES, "limits.ELEMENTS": LOW_ELEMENTS}
    yield from capped_node(tmp_path_factory.mktemp("node"), low)


def refusal_of(node, dataset, **options):
    with wire.associate(node.port, **options) as connection:
        status = wire.store(connection, "1.2", dataset)
    if status:
        assert status == 0xC000
        return node.audit("--event", "not-stored")[-1]["details"]["reason"]
    node.wait_until_idle()
    assert node.states()[-1] == "refused"
    return node.column("reason FROM objects ORDER BY id")[-1]


def body(seed, **attributes):
    return wire.dataset_bytes(as_bytes(scan(seed, **attributes)))


def test_a_pdu_over_the_limit_is_refused(capped):
    with wire.associate(capped.port) as connection:
        connection.sendall(struct.pack(">BxI", 4, limits.PDU_BYTES + 1))
        assert wire.read_pdu(connection)[0] in (7, None)


def test_a_command_without_end_is_refused(capped):
    endless = wire.data_pdu(1, bytes(2**19)) * (2 * limits.MESSAGE_BYTES >> 19)
    with wire.associate(capped.port) as connection:
        with suppress(ConnectionError):
            connection.sendall(endless)
        connection.settimeout(20)  # sooner than the node would drop an idle peer
        assert wire.read_pdu(connection)[0] in (7, None)


def test_an_object_over_a_lowered_limit_is_refused(with_low_limits):
    files = len(with_low_limits.files())
    chunks = itertools.repeat(bytes(2**19), (LOW_OBJECT_BYTES >> 19) + 1)
    assert "over the limit of" in refusal_of(with_low_limits, chunks)
    assert len(with_low_limits.files()) == files


@pytest.mark.long
def test_an_object_over_the_limit_is_refused(capped):
    files = len(capped.files())
    chunks = itertools.repeat(bytes(2**19), (limits.OBJECT_BYTES >> 19) + 1)
    assert "limit of 2 GiB" in refusal_of(capped, chunks)
    assert len(capped.files()) == files


def refusal_of_16_gb_deflated(node):
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(bytes(2**24)) + packer.flush(zlib.Z_FULL_FLUSH)
    return refusal_of(node, block * 1000, syntax=uid.DeflatedExplicitVRLittleEndian.encode())


def test_an_expanded_size_over_a_lowered_limit_is_refused(with_low_limits):
    assert "more than the limit of" in refusal_of_16_gb_deflated(with_low_limits)


@pytest.mark.long
def test_an_expanded_size_over_the_limit_is_refused(capped):
    assert "limit of 2 GiB" in refusal_of_16_gb_deflated(capped)


@pytest.mark.parametrize("declared", [2, 2_000_000_000])
def test_declared_frames_that_are_missing_are_refused(capped, declared):
    assert "frames" in refusal_of(capped, body(declared % 7 + 10, NumberOfFrames=declared))


def test_too_many_frames_are_refused(capped):
    frames = limits.FRAMES + 1
    tiny = body(20, Rows=1, Columns=1, NumberOfFrames=frames, PixelData=bytes(2 * frames))
    assert f"{limits.FRAMES:,}" in refusal_of(capped, tiny)


@pytest.mark.parametrize("depth", [limits.NESTING + 1, 100_000])
def test_too_deep_nesting_is_refused(capped, depth):
    opening = struct.pack(
        "<HH2s2xIHHI", 0xFFFA, 0xFFF0, b"SQ", 2**32 - 1, 0xFFFE, 0xE000, 2**32 - 1
    )
    closing = struct.pack("<HHIHHI", 0xFFFE, 0xE00D, 0, 0xFFFE, 0xE0DD, 0)
    assert "nest" in refusal_of(capped, body(30 + depth % 7) + opening * depth + closing * depth)


def empty_items(count):
    opening = struct.pack("<HH2s2xI", 0xFFFA, 0xFFF0, b"SQ", 2**32 - 1)
    items = struct.pack("<HHI", 0xFFFE, 0xE000, 0) * count
    closing = struct.pack("<HHI", 0xFFFE, 0xE0DD, 0)
    return body(40) + opening + items + closing


def test_empty_items_over_a_lowered_limit_are_refused(with_low_limits):
    assert "attributes" in refusal_of(with_low_limits, empty_items(5 * LOW_ELEMENTS))


@pytest.mark.long
def test_millions_of_empty_items_are_refused(capped):
    assert "attributes" in refusal_of(capped, empty_items(5_000_000))


@pytest.mark.parametrize(
    ("frames", "spare_bytes"),
    [
        pytest.param(1024, GIB // 4, id="128 MB"),
        pytest.param(8200, 2 * GIB, id="1 GB", marks=pytest.mark.long),
    ],
)
@pytest.mark.long
def test_a_large_dynamic_study_is_thinned_in_twice_its_size(tmp_path, frames, spare_bytes):
    rng = np.random.default_rng(0)
    four_frames = rng.poisson(5, (4, 256, 256)).astype("<u2")
    sizes = {"Rows": 256, "Columns": 256, "NumberOfFrames": frames, "CountsAccumulated": ""}
    header = scan(kind="DYNAMIC", PixelData=..., **sizes)
    start = wire.dataset_bytes(as_bytes(header))
    start += struct.pack("<HH2s2xI", 0x7FE0, 0x10, b"OW", frames * four_frames[0].nbytes)
    with RunningNode(tmp_path, rules=[HALF]) as node:
        cap_memory(node, spare_bytes)
        with wire.associate(node.port) as connection:
            chunks = itertools.chain([start], itertools.repeat(four_frames.tobytes(), frames // 4))
            assert wire.store(connection, header.SOPInstanceUID, chunks) == 0
        node.wait_until_idle(300)
        assert node.states() == ["done", "done"]
    path = node.data / "objects" / node.column("file FROM objects ORDER BY id")[-1]
    last = np.fromfile(path, "<u2", offset=path.stat().st_size - four_frames.nbytes).reshape(
        four_frames.shape
    )
    assert dcmread(path, stop_before_pixels=True).NumberOfFrames == frames
    assert (last <= four_frames).all()
    assert last.sum() == pytest.approx(four_frames.sum() / 2, rel=0.01)
    for file in node.files():
        file.unlink()
