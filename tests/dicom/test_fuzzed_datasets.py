"""benchmarks/fuzz_datasets.py runs the same check for as long as you like."""

from collections import Counter
from io import BytesIO

import pytest
from pydicom import dcmread
from pydicom.uid import ImplicitVRLittleEndian

from scintra.dicom.io.conversion import file_chunks
from scintra.dicom.io.reading import read_bytes
from scintra.errors import UnreadableError
from tests.support.damaged_files import check_reading_and_writing, damaged_file
from tests.support.exact_bytes import element_bytes, item_bytes
from tests.support.objects import as_bytes, halved, scan


def test_a_damaged_file_is_refused_or_is_written_as_it_was_read():
    outcomes = Counter()
    for seed in range(600):
        try:
            outcomes[check_reading_and_writing(damaged_file(seed))] += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert min(outcomes["read"], outcomes["refused"]) > 100


@pytest.mark.parametrize(
    "damage",
    [
        item_bytes(b"ab"),
        b"\xe1\x7f\x01\x10UT\0\0\xff\xff\xff\xffwords \xfe\xff\xdd\xe0\0\0\0\0",
    ],
    ids=["an item outside a sequence", "text of undefined length"],
)
def test_what_could_not_be_written_again_is_refused(damage):
    with pytest.raises(UnreadableError, match="out of place"):
        read_bytes(as_bytes(scan()) + damage)


def test_meta_information_inside_a_dataset_cannot_change_a_results_syntax():
    stray = element_bytes("TransferSyntaxUID", "UI", b"1.2.840.10008.1.2.5\0")
    assert halved(as_bytes(scan()) + stray).file_meta.TransferSyntaxUID == "1.2.840.10008.1.2.1"


@pytest.mark.parametrize("tag", [b"\xe1\x7f\x01\x10", b"\xe2\x7f\x01\x10"], ids=["private", "new"])
def test_fragments_under_an_unknown_tag_do_not_become_a_sequence_in_implicit_vr(tag):
    fragments = item_bytes() + item_bytes(b"\xff" * 10)
    value = tag + b"OB\0\0\xff\xff\xff\xff" + fragments + b"\xfe\xff\xdd\xe0\0\0\0\0"
    written = b"".join(file_chunks(read_bytes(as_bytes(scan()) + value), ImplicitVRLittleEndian))
    assert list(dcmread(BytesIO(written)))[-1].value == fragments


def test_a_first_attribute_with_a_damaged_vr_does_not_change_how_the_rest_is_read():
    assert check_reading_and_writing(damaged_file(81675)) == "read"
