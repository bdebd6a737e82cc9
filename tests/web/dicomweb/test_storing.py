import pytest
from pydicom import Dataset, dcmread, uid

from scintra import limits
from tests.support.dicomweb import (
    END,
    START,
    answer_to,
    ask,
    client_of,
    instance,
    multipart,
    path_of,
    root_of,
    start_request,
    web_node,
)
from tests.support.objects import as_bytes
from tests.support.tools import wait_for


def stored_uids(node, study):
    return node.column(f"sop_uid FROM objects WHERE study_uid = '1.2.9.{study}' ORDER BY id")


def unlisted_files(node):
    listed = {node.data / "objects" / file for file in node.column("file FROM objects")}
    return set(node.files()) - listed


def test_objects_are_stored_as_sent_before_success_is_answered(served):
    sent = [instance(100, number=number) for number in (1, 2)]
    answer = client_of(served).store_instances(sent)
    listed = [item.RetrieveURL for item in answer.ReferencedSOPSequence]
    assert listed == [f"{root_of(served)}/{path_of(dataset)}" for dataset in sent]
    assert "FailedSOPSequence" not in answer
    rows = served.sql("SELECT file, peer FROM objects WHERE patient_id = 'W100' ORDER BY id")
    assert [(dcmread(served.data / "objects" / file), peer) for file, peer in rows] == [
        (dataset, "web") for dataset in sent
    ]


def test_each_failure_is_listed_with_its_reason_and_the_others_are_stored(served):
    good, cut, unknown = (as_bytes(instance(101, number=number)) for number in (1, 2, 3))
    unknown = unknown.replace(uid.ExplicitVRLittleEndian.encode(), b"1.2.840.10008.1.9.9")
    body = multipart(cut[:-100], b"not DICOM", as_bytes(instance(102)), unknown, good)
    answer = ask(root_of(served), "studies/1.2.9.101", body)
    found = Dataset.from_json(answer.json())
    assert answer.status == 202
    assert {i.ReferencedSOPInstanceUID: i.FailureReason for i in found.FailedSOPSequence} == {
        "1.2.9.101.1.2": 0xC000,
        "1.2.9.102.1.1": 0x0110,
        "1.2.9.101.1.3": 0xC122,
    }
    assert [item.FailureReason for item in found.OtherFailuresSequence] == [0xC000]
    assert stored_uids(served, 101) + stored_uids(served, 102) == ["1.2.9.101.1.1"]
    assert ask(root_of(served), "studies/1.2.3", multipart(good)).status == 409
    assert ask(root_of(served), "studies", multipart(b"not DICOM")).status == 400
    assert not unlisted_files(served)


def test_a_cut_malformed_or_oversized_upload_stores_nothing(served):
    first, second = (as_bytes(instance(103, number=number)) for number in (1, 2))
    whole, too_much = multipart(first, second), str(2 * limits.OBJECT_BYTES)
    large = as_bytes(instance(103, PixelData=bytes(100_000)))
    large = large.replace((100_000).to_bytes(4, "little"), (3 << 30).to_bytes(4, "little"))
    without_pixels = first[: first.rindex(b"\xe0\x7f\x10\x00")]
    with_length = START.replace(b"\r\n\r\n", b"\r\nContent-Length: %d\r\n\r\n" % len(first))
    oversized_part = START.replace(b"\r\n\r\n", b"\r\nContent-Length: 9999999999\r\n\r\n")
    for status, cause, body, headers in [
        (400, "cut short", whole[: -len(END)], {}),
        (400, "boundary", whole.replace(b"BOUNDARY", b"ANOTHER"), {}),
        (400, "damaged", START + first + b"\r\n--BOUNDARY\r\nno header\r\n\r\n" + END, {}),
        (400, "no object", b"--BOUNDARY--\r\n", {}),
        (415, "Content-Type", first, {"Content_Type": "application/json"}),
        (400, "fewer bytes", with_length + without_pixels + END, {}),
        (413, "16 GiB", whole, {"Content_Length": str(17 << 30)}),
        (413, "2 GiB", START + large, {"Content_Length": too_much}),
        (413, "2 GiB", START + first + b"\r\n" + oversized_part, {"Content_Length": "99999"}),
    ]:
        answer = ask(root_of(served), "studies", body, **headers)
        assert (answer.status, cause in answer.body.decode()) == (status, True), answer.body
    assert not stored_uids(served, 103)
    assert not unlisted_files(served)


@pytest.mark.long
def test_a_node_that_stops_during_an_upload_tells_the_sender_to_try_later(tmp_path):
    body = multipart(as_bytes(instance(107, PixelData=bytes(400_000))))
    with web_node(tmp_path) as node:
        cut = start_request(root_of(node), "studies", body[:-99], Content_Length=str(len(body)))
        wait_for(node.files)
        assert node.stop() == 0
    answer = answer_to(cut)
    assert (answer.status, answer.headers["Retry-After"]) == (503, "5")
    assert not node.files()


def test_a_request_may_be_larger_than_the_limit_for_one_object(tmp_path):
    sent = [instance(106, number=number, PixelData=bytes(500_000)) for number in range(1, 6)]
    with web_node(tmp_path).start_with({"limits.OBJECT_BYTES": 600_000}) as node:
        assert ask(root_of(node), "studies", multipart(*map(as_bytes, sent))).status == 200
        assert len(stored_uids(node, 106)) == 5


@pytest.mark.long
def test_a_long_upload_that_is_cut_lists_the_objects_that_were_stored(served):
    template = as_bytes(instance(105, number=7777))
    body = multipart(*(template.replace(b".7777", b".%d" % n) for n in range(1000, 1203)))
    answer = ask(root_of(served), "studies", body[:-100])
    found = Dataset.from_json(answer.json())
    listed = [item.ReferencedSOPInstanceUID for item in found.ReferencedSOPSequence]
    assert (answer.status, len(listed), listed) == (202, 200, stored_uids(served, 105))
    failed = [item.ReferencedSOPInstanceUID for item in found.FailedSOPSequence]
    assert failed == ["1.2.9.105.1.1200", "1.2.9.105.1.1201"]
    assert "cut short" in found.OtherFailuresSequence[0].ErrorComment
    assert not unlisted_files(served)


def test_an_upload_is_written_as_it_arrives_and_removed_if_the_sender_disconnects(served):
    body = multipart(as_bytes(instance(104, PixelData=bytes(3_000_000))))
    cut, finished = (
        start_request(root_of(served), "studies", body[:2_500_000], Content_Length=str(len(body)))
        for _ in range(2)
    )
    wait_for(lambda: [f.stat().st_size > 2_000_000 for f in unlisted_files(served)] == [True, True])
    cut.close()
    wait_for(lambda: len(unlisted_files(served)) == 1)
    assert not stored_uids(served, 104)
    finished.send(body[2_500_000:])
    assert answer_to(finished).status == 200
