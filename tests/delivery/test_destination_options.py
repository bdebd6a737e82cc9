import threading

import pytest

from scintra.dicom.io import syntaxes
from tests.support.node import RunningNode, peer
from tests.support.objects import halved, read_all, scan, screenshot
from tests.support.peers import ScriptedPacs, send
from tests.support.tools import program, run


@pytest.mark.parametrize(
    ("options", "syntax", "decoder"),
    [
        ({"compress": "jpeg-ls"}, "jpeg-ls", "dcmdjpls"),
        ({"compress": "rle"}, "rle", "dcmdrle"),
        ({"compress": "deflated"}, "deflated", "dcmconv"),
        ({"syntaxes": ["jpeg-2000", "implicit"], "compress": "jpeg-2000"}, "jpeg-2000", None),
        ({"syntaxes": ["implicit"]}, "implicit", "dcmconv"),
    ],
)
def test_a_destination_gets_its_syntax_without_loss(tmp_path, pacs, options, syntax, decoder):
    with RunningNode(tmp_path / "node", peers={"pacs": peer("PACS", pacs[0], **options)}) as node:
        send(node.port, scan(kind="GATED"))
        node.wait_until_idle()
    (arrived,) = read_all(pacs[1])
    assert arrived.file_meta.TransferSyntaxUID == syntaxes.BY_NAME[syntax]
    if decoder:
        assert run(program(decoder), "+te", arrived.filename, arrived.filename).returncode == 0
    assert (read_all(pacs[1])[0].pixel_array == halved(scan(kind="GATED")).pixel_array).all()


def test_what_cannot_be_compressed_goes_as_it_is(tmp_path, pacs):
    document = screenshot()
    del document.PixelData
    with RunningNode(
        tmp_path / "node", peers={"pacs": peer("PACS", pacs[0], compress="rle")}
    ) as node:
        send(node.port, document)
        node.wait_until_idle()
    assert read_all(pacs[1]) == [document]


def test_a_destination_gets_as_many_associations_as_it_allows_and_no_more(tmp_path):
    together, seen = threading.Event(), set()

    def answer(event):
        seen.add(sum(assoc.is_established for assoc in event.assoc.ae.active_associations))
        if max(seen) >= 3:
            together.set()
        return 0 if together.wait(60) else 0xC000

    with (
        ScriptedPacs(answer) as pacs,
        RunningNode(tmp_path, peers={"pacs": peer("PACS", pacs.port, max_associations=3)}) as node,
    ):
        send(node.port, *map(scan, range(12)))
        node.wait_until_idle()
        assert node.delivery_states() == ["delivered"] * 12
    assert (max(seen), len(pacs.offered)) == (3, 12)
