import pytest

from scintra.config.conditions import When
from scintra.config.document import read_document
from scintra.dicom.io.reading import read_bytes
from scintra.routing.matching import Arrival, failed_conditions, matches
from tests.support.objects import as_bytes, scan


@pytest.fixture(scope="module")
def arrival():
    source = scan(SeriesDescription="Knochen früh [ANT]", PatientWeight="70.0", PatientAge="006M")
    source.private_block(0x0011, "ACME 1.0", create=True).add_new(0x12, "LO", "Rest")
    return Arrival(read_bytes(as_bytes(source)).dataset, "HALF", "CAM1")


def when(text):
    return When.model_validate(read_document(f"{{{text}}}".encode(), "rule").data)


@pytest.mark.parametrize(
    ("holds", "fails"),
    [
        ("", "not: {}"),
        ("called_ae: [OTHER, half]", "called_ae: HAL"),
        ("calling_ae: CAM*", "calling_ae: {not: CAM1}"),
        ("acquisition: [static, tomo]", "acquisition: GATED"),
        ('tags: {SeriesDescription: "*FRÜH*"}', "tags: {SeriesDescription: früh}"),
        ('tags: {SeriesDescription: "*fru\u0308h*"}', 'tags: {SeriesDescription: "*fruh*"}'),
        ('tags: {seriesdescription: "*[ANT]"}', 'tags: {SeriesDescription: "*[ANT]?"}'),
        ('tags: {SeriesDescription: {regex: "^kno"}}', 'tags: {SeriesDescription: {regex: "^fr"}}'),
        ("tags: {PatientWeight: 70}", "tags: {PatientWeight: 7}"),
        ("tags: {PatientWeight: {range: [70, ~]}}", "tags: {PatientWeight: {range: [~, 69.9]}}"),
        ("tags: {PatientAge: {range: [~, 1]}}", "tags: {PatientAge: {range: [7M, ~]}}"),
        ("tags: {StudyDate: 2026-01-05}", "tags: {StudyDate: {range: [2026-01-06, 20270101]}}"),
        ('tags: {StudyTime: {range: ["8:30", "09:00"]}}', 'tags: {StudyTime: {range: ["10", ~]}}'),
        ("tags: {Rows: [64, 128]}", "tags: {Rows: {any: [256, {range: [512, ~]}]}}"),
        ("tags: {ImageType: EMISSION}", "tags: {ImageType: {not: EMISSION}}"),
        ('tags: {StationName: ""}', 'tags: {StationName: "?*"}'),
        ("tags: {StationName: {not: A}}", "tags: {PatientSize: {range: [0, ~]}}"),
        ('tags: {"(0008,0060)": NM}', 'tags: {"0008,0060": CT}'),
        ('tags: {"(0011,ACME 1.0,12)": rest}', 'tags: {"(0011,OTHER,12)": rest}'),
        (
            "tags: {RadiopharmaceuticalInformationSequence.Radiopharmaceutical: HDP}",
            "tags: {RadiopharmaceuticalInformationSequence.RadionuclideCodeSequence.CodeValue: 1}",
        ),
        ("any: [{called_ae: X}, {calling_ae: CAM1}]", "called_ae: X, calling_ae: CAM1"),
    ],
)
def test_conditions(arrival, holds, fails):
    assert matches(when(holds), arrival)
    assert not matches(when(fails), arrival)


def test_each_failed_condition_says_what_was_found(arrival):
    assert list(
        map(str, failed_conditions(when("acquisition: TOMO, tags: {Modality: [CT, PT]}"), arrival))
    ) == [
        "acquisition is STATIC, but the rule wants TOMO",
        "Modality is 'NM', but the rule wants 'CT' or 'PT'",
    ]
