import pytest
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from scintra.dicom.comparison import difference
from scintra.dicom.io.reading import read_bytes
from tests.support.objects import as_bytes, changed, item, scan
from tests.support.tools import long, program, real_files, run


def verdict(first, second, syntax=None):
    found = difference(read_bytes(as_bytes(first)), read_bytes(as_bytes(second, syntax)))
    return found and ("conflict" if found.is_conflict else "correction")


def private(dataset, creator, value, vr="LO", element=0x01):
    dataset.private_block(0x0045, creator, create=True).add_new(element, vr, value)
    return dataset


def raw_data(value=b"\1\2", creator="LISTMODE", **attributes):
    return private(
        scan(SOPClassUID=uid.RawDataStorage, PixelData=..., **attributes), creator, value, "OB"
    )


def report(finding):
    content = [item(ValueType="TEXT", TextValue=finding)]
    return scan(SOPClassUID=uid.BasicTextSRStorage, PixelData=..., ContentSequence=content)


def with_overlay(bits):
    dataset = scan()
    dataset.add_new(0x60003000, "OW", bits)
    return dataset


def with_comma(weight):
    dataset = scan()
    dataset[0x00101030] = RawDataElement(Tag(0x00101030), "DS", 4, weight, 0, False, True)
    return dataset


CASES = {
    "a private block that an archive added": (scan(), private(scan(), "ARCHIVE", "2027"), None),
    "a stripped block": (private(scan(), "CAMERA", "x"), scan(), None),
    "a block in another place": (
        private(scan(), "CAMERA", "x"),
        private(private(scan(), "ARCHIVE", "y"), "CAMERA", "x"),
        None,
    ),
    "a record of coercion": (
        scan(),
        scan(OriginalAttributesSequence=[item(ModifyingSystem="A")]),
        None,
    ),
    "an issuer filled in": (scan(), scan(IssuerOfPatientID="A", RetrieveAETitle="PACS"), None),
    "a number in another form": (scan(PatientWeight="70"), scan(PatientWeight="70.0"), None),
    "an empty attribute added": (scan(), scan(PatientComments=""), None),
    "another character set": (
        scan(SpecificCharacterSet="ISO_IR 100", StudyDescription="Knöchel"),
        scan(SpecificCharacterSet="ISO_IR 192", StudyDescription="Knöchel"),
        None,
    ),
    "a weight removed": (scan(PatientWeight=7), scan(PatientWeight=None), "correction"),
    "a weight with a comma": (with_comma(b"70,5"), with_comma(b"81,5"), "correction"),
    "a binary number": (scan(DiffusionBValue=1.5), scan(DiffusionBValue=1.25), "correction"),
    "a description": (scan(), scan(SeriesDescription="Left knee"), "correction"),
    "a birth date": (scan(), scan(PatientBirthDate="19500102"), "correction"),
    "an item added": (scan(), scan(ViewCodeSequence=[item(CodeValue="1")]), "correction"),
    "another issuer": (scan(IssuerOfPatientID="A"), scan(IssuerOfPatientID="B"), "conflict"),
    "the same name and no ID": (
        scan(PatientID="", PatientBirthDate="19500101"),
        scan(PatientID="", PatientBirthDate="19600101"),
        "conflict",
    ),
    "another class": (scan(), scan(SOPClassUID=uid.SecondaryCaptureImageStorage), "conflict"),
    "a private value": (private(scan(), "CAMERA", "x"), private(scan(), "CAMERA", "y"), "conflict"),
    "much private data": (
        scan(),
        private(scan(), "CAMERA", bytes(range(256)) * 20, "OB"),
        "conflict",
    ),
    "an overlay": (with_overlay(b"\1\2"), with_overlay(b"\3\4"), "conflict"),
    "raw data, with an archive's block": (raw_data(), private(raw_data(), "ARCHIVE", "2027"), None),
    "raw data, with a new description": (raw_data(), raw_data(AccessionNumber="B"), "correction"),
    "raw data, changed": (raw_data(), raw_data(b"\1\3"), "conflict"),
    "raw data, longer": (raw_data(), private(raw_data(), "LISTMODE", "x", element=2), "conflict"),
    "raw data under another creator": (raw_data(b"ab"), raw_data(b"cd", "OTHER"), "conflict"),
    "a report's finding": (report("left"), report("right"), "conflict"),
    "a report, now verified": (
        report("a"),
        changed(report("a"), VerificationFlag="VERIFIED"),
        "conflict",
    ),
}


@pytest.mark.parametrize(("first", "second", "expected"), CASES.values(), ids=CASES)
def test_each_difference_is_judged_the_same_in_either_encoding(first, second, expected):
    assert verdict(first, second, uid.ExplicitVRLittleEndian) == expected
    assert verdict(first, second, uid.ImplicitVRLittleEndian) == expected


@pytest.mark.parametrize(
    "recode",
    [
        ("dcmconv", "+ti"),
        ("dcmconv", "+tb", "-e"),
        ("dcmconv", "+U8"),
        *long([("dcmcjpls",), ("dcmcjpeg",)]),
    ],
)
def test_a_real_file_that_an_archive_has_recoded_is_a_repeat(tmp_path, recode):
    for path in real_files("raw"):
        if path.stat().st_size > 2 * 1024**2:
            continue
        assert run(program("dcmdjpeg"), path, tmp_path / "plain").returncode == 0
        done = run(program(recode[0]), *recode[1:], tmp_path / "plain", tmp_path / "recoded")
        assert done.returncode == 0, done.stderr
        pair = (read_bytes(file.read_bytes()) for file in (path, tmp_path / "recoded"))
        assert difference(*pair) is None, path.name
