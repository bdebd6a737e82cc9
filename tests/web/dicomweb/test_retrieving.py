from http.client import IncompleteRead
from io import BytesIO

import numpy as np
import pytest
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import generate_frames

from scintra.system.files import CHUNK_BYTES
from tests.support.dicomweb import ask, client_of, instance, multipart, path_of, root_of
from tests.support.objects import as_bytes, item

AS_STORED = (("application/dicom", "*"),)
FRAMES = np.arange(3 * 64 * 64, dtype="<u2").reshape(3, 64, 64)


def uids_of(dataset):
    return dataset.StudyInstanceUID, dataset.SeriesInstanceUID, dataset.SOPInstanceUID


def with_frames(study, **attributes):
    return instance(study, NumberOfFrames=3, PixelData=FRAMES.tobytes(), **attributes)


def test_studies_series_and_instances_come_back_as_they_were_stored(served):
    sent, client = (
        [instance(300, 1, 1), instance(300, 1, 2), instance(300, 2, 3)],
        client_of(served),
    )
    client.store_instances(sent)
    assert client.retrieve_study("1.2.9.300") == sent
    assert client.retrieve_series("1.2.9.300", "1.2.9.300.1") == sent[:2]
    assert client.retrieve_instance(*uids_of(sent[2])) == sent[2]
    assert ask(root_of(served), path_of(instance(300, 2, 1))).status == 404
    assert ask(root_of(served), "studies/*").status == 404


def test_explicit_vr_is_the_default_and_a_lossy_syntax_is_never_made(served):
    sent, client = instance(301), client_of(served)
    ask(root_of(served), "studies", multipart(as_bytes(sent, uid.ImplicitVRLittleEndian)))
    (default,), (stored,) = (client.retrieve_study("1.2.9.301", t) for t in (None, AS_STORED))
    assert default.file_meta.TransferSyntaxUID == uid.ExplicitVRLittleEndian
    assert stored.file_meta.TransferSyntaxUID == uid.ImplicitVRLittleEndian
    assert (default.PixelData, default.PatientName) == (sent.PixelData, sent.PatientName)
    lossy = f'multipart/related; type="application/dicom"; transfer-syntax={uid.JPEGBaseline8Bit}'
    assert ask(root_of(served), "studies/1.2.9.301", Accept=lossy).status == 406


def test_one_instance_can_be_the_whole_answer(served):
    sent, root = instance(310), root_of(served)
    ask(root, "studies", multipart(as_bytes(sent, uid.ImplicitVRLittleEndian)))
    parts = 'multipart/related; type="application/dicom"'
    for accept, syntax in [
        ("application/dicom", uid.ExplicitVRLittleEndian),
        (f"{parts}; q=0.5, application/dicom; transfer-syntax=*", uid.ImplicitVRLittleEndian),
    ]:
        answer = ask(root, path_of(sent), Accept=accept)
        found = dcmread(BytesIO(answer.body))
        assert answer.headers["Content-Type"] == f"application/dicom; transfer-syntax={syntax}"
        assert (found.file_meta.TransferSyntaxUID, found.PixelData) == (syntax, sent.PixelData)
    lossy = f"application/dicom; transfer-syntax={uid.JPEGBaseline8Bit}"
    for accept in ("*/*", f"{parts}, application/dicom", f"{lossy}, {parts}"):
        assert ask(root, path_of(sent), Accept=accept).headers["Content-Type"].startswith(parts)
    assert ask(root, path_of(sent), Accept=lossy).status == 406
    assert ask(root, "studies/1.2.9.310", Accept="application/dicom").status == 406


def test_metadata_and_its_bulk_data_make_up_the_object(served):
    icon = item(Rows=1, Columns=2, BitsAllocated=8)
    icon.add_new("PixelData", "OB", b"\1\2")
    sent = instance(302, SpecificCharacterSet="ISO_IR 100", PatientName="Åberg^Märta")
    sent.IconImageSequence, client = [icon], client_of(served)
    block = sent.private_block(0x0045, "TEST", create=True)
    block.add_new(1, "OB", b"ab")
    block.add_new(2, "OB", b"long" * 1000)
    client.store_instances([sent])
    (metadata,) = client.retrieve_study_metadata("1.2.9.302")
    found = Dataset.from_json(metadata, lambda uri: bytes(client.retrieve_bulkdata(uri)[0]))
    assert metadata["7FE00010"].keys() == {"vr", "BulkDataURI"}
    assert found.pop("AvailableTransferSyntaxUID").value == uid.ExplicitVRLittleEndian
    sent.SpecificCharacterSet = "ISO_IR 192"
    assert found.to_json_dict() == sent.to_json_dict()
    everything = client.retrieve_bulkdata(f"{root_of(served)}/studies/1.2.9.302/bulkdata")
    assert everything == [b"long" * 1000, b"\1\2", sent.PixelData]


def test_frames_come_in_the_order_asked_for(served):
    sent, client = with_frames(303), client_of(served)
    client.store_instances([sent])
    found = client.retrieve_instance_frames(*uids_of(sent), [3, 1])
    assert found == [FRAMES[2].tobytes(), FRAMES[0].tobytes()]
    for frames, status in [("4", 404), ("0", 400), ("1,1", 400), ("one", 400)]:
        assert ask(root_of(served), f"{path_of(sent)}/frames/{frames}").status == status


@pytest.mark.long
def test_compressed_pixels_are_sent_as_stored_or_decompressed(served):
    sent, client = with_frames(304), client_of(served)
    sent.compress(uid.JPEGLSLossless, generate_instance_uid=False)
    client.store_instances([sent])
    second = list(generate_frames(sent.PixelData, number_of_frames=3))[1]
    for media_type in ("image/jls", ("application/octet-stream", "*")):
        assert client.retrieve_instance_frames(*uids_of(sent), [2], (media_type,)) == [second]
    assert client.retrieve_instance_frames(*uids_of(sent), [2]) == [FRAMES[1].tobytes()]
    pixels = client.retrieve_instance_metadata(*uids_of(sent))["7FE00010"]["BulkDataURI"]
    assert client.retrieve_bulkdata(pixels) == [FRAMES.tobytes()]
    assert client.retrieve_study("1.2.9.304")[0].PixelData == FRAMES.tobytes()
    assert client.retrieve_study("1.2.9.304", AS_STORED)[0].PixelData == sent.PixelData


def test_two_patients_with_one_study_uid_are_never_in_one_answer(served):
    other = instance(305, 2, PatientID="OTHER", PatientName="Other^Person")
    client_of(served).store_instances([instance(305), other])
    assert ask(root_of(served), "studies/1.2.9.305/metadata").status == 409
    (found,) = ask(root_of(served), "studies/1.2.9.305/metadata?PatientID=OTHER").json()
    assert found["00080018"]["Value"] == [other.SOPInstanceUID]


def test_a_damaged_file_is_never_sent_as_if_it_were_whole(served):
    small, large = with_frames(306), instance(307, PixelData=bytes(2_000_000))
    client_of(served).store_instances([small, large])
    assert ask(root_of(served), f"{path_of(small)}/frames/1").status == 200
    for file in served.column("file FROM objects WHERE patient_id IN ('W306', 'W307')"):
        path = served.data / "objects" / file
        path.write_bytes(path.read_bytes()[:-1] + b"!")
    for ending in ("", "/frames/1", "/metadata"):
        answer = ask(root_of(served), path_of(small) + ending)
        assert (answer.status, b"has changed" in answer.body) == (500, True)
    assert ask(root_of(served), path_of(small), Accept="application/dicom").status == 500
    for accept in ("*/*", "application/dicom"):
        with pytest.raises(IncompleteRead):
            ask(root_of(served), path_of(large), Accept=accept)


def test_a_long_answer_of_stored_files_states_its_length(served):
    sent = [instance(308, number=number, PixelData=bytes(1_500_000)) for number in (1, 2)]
    client_of(served).store_instances(sent)
    answer = ask(root_of(served), "studies/1.2.9.308")
    assert int(answer.headers["Content-Length"]) == len(answer.body) > 3_000_000
    assert answer.body.endswith(b"--\r\n")
    assert client_of(served).retrieve_study("1.2.9.308") == sent


def test_a_file_that_has_grown_never_fills_the_length_of_its_answer(served):
    client_of(served).store_instances([instance(309, number=2, PixelData=bytes(2))])
    (size,) = served.column("size FROM objects WHERE patient_id = 'W309'")
    sent = instance(309, PixelData=bytes(2 * CHUNK_BYTES - size + 2))  # it ends where a chunk does
    client_of(served).store_instances([sent])
    (file,) = served.column(f"file FROM objects WHERE size = {2 * CHUNK_BYTES}")
    with (served.data / "objects" / file).open("ab") as stored:
        stored.write(bytes(3 * CHUNK_BYTES))
    for accept in ("*/*", "application/dicom"):
        with pytest.raises(IncompleteRead):
            ask(root_of(served), path_of(sent), Accept=accept)
