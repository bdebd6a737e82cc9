"""The quick parser must give exactly what pydicom's gives, or leave the data to it."""

import random
import tracemalloc
from contextlib import suppress
from unittest.mock import patch

import pytest
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement

from scintra.dicom.io import regular
from scintra.dicom.io.attributes import items
from scintra.dicom.io.building import new_dataset
from scintra.dicom.io.encoding import dataset_offset
from scintra.dicom.io.reading import read_bytes
from scintra.errors import UnreadableError
from tests.support.damaged_files import damaged_file
from tests.support.objects import as_bytes, item, scan
from tests.support.odd_files import rle_scan
from tests.support.tools import real_files


def everything_in(dataset):
    state = {name: value for name, value in vars(dataset).items() if name != "_dict"}
    described = []
    for tag, found in dataset._dict.items():
        members = None
        with suppress(UnreadableError):
            members = list(map(everything_in, items(dataset, tag, "SQ")))
        if isinstance(found, RawDataElement):
            described.append((tuple(found), type(found.value), members))
        else:
            own = {name: value for name, value in vars(found).items() if name != "_value"}
            described.append((own, found.value.is_undefined_length, members))
    return state, described


def outcome(data):
    try:
        found = read_bytes(data)
    except UnreadableError as error:
        return str(error)
    return found.syntax, everything_in(found.dataset)


def check_that_both_agree(data):
    functions = dict.fromkeys(("read_meta", "read_dataset", "read_items"), lambda *_, **__: None)
    with patch.multiple(regular, **functions):
        from_pydicom = outcome(data)
    assert outcome(data) == from_pydicom


def nested_scan(syntax, undefined_length):
    inner = item(SpecificCharacterSet="ISO_IR 192", CodeMeaning="Größe", CodeValue="")
    members = [item(ConceptNameCodeSequence=[inner]), Dataset(), item(ContentSequence=[])]
    dataset = scan(SpecificCharacterSet="ISO_IR 100", AcquisitionContextSequence=members)
    dataset.private_block(0x0011, "MAKER", create=True).add_new(1, "SQ", [item(CodeValue="1")])
    for found in dataset.iterall():
        if found.VR == "SQ":
            found.is_undefined_length = undefined_length
            for member in found.value:
                member.is_undefined_length_sequence_item = undefined_length
    return as_bytes(dataset, syntax)


@pytest.mark.parametrize("undefined_length", [False, True])
@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_it_reads_ordinary_files_itself_and_as_pydicom_does(syntax, undefined_length):
    data = nested_scan(syntax, undefined_length)
    assert regular.read_meta(data, 132)[1] == dataset_offset(data)
    assert regular.read_dataset(data, dataset_offset(data), syntax.is_implicit_VR)
    check_that_both_agree(data)


def test_it_reads_compressed_pixels_itself_and_as_pydicom_does():
    data = as_bytes(rle_scan())
    assert regular.read_dataset(data, dataset_offset(data), False)
    check_that_both_agree(data)


def test_it_reads_real_files_as_pydicom_does():
    for kind in ("raw", "processed", "other"):
        for path in real_files(kind):
            check_that_both_agree(path.read_bytes())


def test_a_damaged_file_has_the_same_outcome_with_it_and_without():
    rng = random.Random(0)
    syntaxes = uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian
    sound = [nested_scan(syntax, undefined) for syntax in syntaxes for undefined in (False, True)]
    for seed in range(60):
        check_that_both_agree(damaged_file(seed))
        data = bytearray(rng.choice(sound))
        place = rng.randrange(132, data.index(b"\xe0\x7f\x10\0") + 12)
        data[place] = rng.choice([0, 1, 2, 0xFF, data[place] ^ 2, rng.randrange(256)])
        check_that_both_agree(bytes(data))


def test_a_new_dataset_is_as_pydicom_makes_it_and_shares_nothing():
    first, second = new_dataset({}), new_dataset({})
    assert vars(first) == vars(Dataset())
    first.private_block(0x0011, "MAKER", create=True)
    assert vars(second) == vars(Dataset())


@pytest.mark.parametrize("tag", [b"\x10\0\x10\0", b"\x08\0\x05\0"], ids=["name", "character set"])
def test_a_length_that_runs_past_the_end_copies_nothing(tag):
    data = tag + (2**30).to_bytes(4, "little") + bytes(8 * 1024**2)
    tracemalloc.start()
    found = regular.read_dataset(data, 0, implicit=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found, peak < 1024**2) == (None, True)
