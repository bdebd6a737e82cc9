"""Real headers whose attributes take odd forms: the result is right, or the refusal says why.

For a longer run, set HEADER_EXAMPLES to the number of examples for each real file.
"""

import os
import re
import struct
from io import BytesIO

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st
from pydicom import dcmread
from pydicom.tag import Tag

from scintra import RefusedError
from tests.support.exact_bytes import even, stored
from tests.support.header_forms import (
    BINARY,
    FORMS,
    HARMLESS,
    NAME,
    PATIENT_ID,
    Value,
    file_of,
    places_in,
    real_header,
    tags_in_the_source,
)
from tests.support.objects import result_files
from tests.support.tools import DATA, long, program, real_file, run

EXAMPLES = int(os.environ.get("HEADER_EXAMPLES", "10"))
FILES = sorted(path.name for path in DATA.glob("raw/*")) or ["none"]

DRUG = "RadiopharmaceuticalInformationSequence"
# With the factor at 50%. A private attribute is (group, creator, offset, VR).
SCALED = {
    "activity": {
        ("CountRate",): 0.5,
        (DRUG, "RadionuclideTotalDose"): 0.5,
        (DRUG, "CalibrationDataSequence", "SyringeCounts"): 0.5,
        ((0x09, b"QUASAR_INTERNAL_USE", 0x01, "UL"),): 0.5,
    },
    "time": {
        ("ActualFrameDuration",): 0.5,
        ("RotationInformationSequence", "ActualFrameDuration"): 0.5,
        ("ScanVelocity",): 2,
        ((0x11, b"GEMS_GENIE_1", 0x0B, "SL"),): 0.5,
        ((0x41, b"SIEMENS MED NM", 0x11, "FL"),): 0.5,
        ((0x09, b"QUASAR_INTERNAL_USE", 0x03, "UL"),): 0.5,
    },
}
# A change in what these say can make the object another thing, or not raw. Then a refusal is right.
DECISIVE = {
    *("SOPClassUID", "SOPInstanceUID", "Modality", "ImageType", "PhotometricInterpretation"),
    *("Rows", "Columns", "NumberOfFrames", "SamplesPerPixel", "BitsAllocated", "BitsStored"),
    *("PixelData", "RescaleSlope", "RescaleIntercept", "LossyImageCompression"),
    *("CountsAccumulated", "BurnedInAnnotation"),
}
CAUSES = (
    "SOP Class UID|matrix size|frames|bits|pixel data|rescale|lossy|subtracted|burned|sequence"
    "|could not be read|can't be read|patient|Patient"
)
TEXTS = [
    (None, b"Bone"),
    (b"ISO_IR 100", b"Ganzk\xf6rper"),
    (b"ISO_IR 192", "骨 ö".encode()),
    (b"ISO_IR 13", b"\xce\xc8 WB"),
    (b"ISO_IR 203", b"C\xbdur"),
    (b"GB18030", "全身 乗".encode("gbk")),
    (b"\\ISO 2022 IR 87", "骨 本".encode("iso2022_jp")),
    (b"\\ISO 2022 IR 58", b"\x1b$)A\xc8\xab\xc9\xed"),
    (b"ISO 2022 IR 6\\ISO 2022 IR 149\\", b"\x1b$)C\xc0\xfc\xbd\xc5"),
    (b"", b"Ganzk\xf6rper"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    (folder / "secret").write_text("a secret that is long enough for this test")
    return folder


@pytest.mark.parametrize("name", [*FILES[1::2], *long(FILES[::2])])
@settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(rng=st.randoms(use_true_random=True))
def test_any_form_of_any_attribute_gives_a_right_result_or_a_reason(name, folder, rng):
    tree, pixels = real_header(real_file(f"raw/{name}"))
    charset, words = rng.choice(TEXTS)
    if charset is not None:
        tree[Tag("SpecificCharacterSet")] = Value("CS", even(charset))
    tree[Tag("SeriesDescription")] = tree[Tag("StudyDescription")] = Value("LO", even(words))
    altered = give_odd_forms(tree, rng)
    simulate = "activity" if "dynamic" in name else rng.choice(list(SCALED))
    hidden, implicit = rng.random() < 0.4, rng.random() < 0.4
    note(f"{charset=} {simulate=} {hidden=} {implicit=}")
    decisive = bool(altered & set(map(Tag, DECISIVE)))
    try:
        made = result_files(
            file_of(tree, implicit),
            thin={"fractions": [0.5], "simulate": simulate},
            denoise=rng.choice(["hanning", "llmmse"]),
            deidentify={"secret_file": folder / "secret"} if hidden else None,
            pass_others=False,
        )
    except RefusedError as error:
        reason = str(error)
    else:
        reason = None
    if reason:
        assert re.search(CAUSES, reason), reason
        assert decisive or "damaged sequence" in reason or (hidden and Tag("PatientID") in altered)
        return
    assert len(made) == 2 or (decisive and not made)
    assert_dcmtk_accepts(made, folder)
    for data in made:
        assert_is_new_and_labelled(data, tree, None if hidden else words, altered)
        assert_counts_are_updated(data, None if decisive else pixels)
        assert_exposure_is_scaled(data, tree, simulate, hidden)


def give_odd_forms(tree, rng):
    """Gives the tags whose meaning may have changed."""
    altered, everywhere = set(), list(places_in(tree))
    read = [p for p in everywhere if p[1] in tags_in_the_source() or p[1].is_private]
    public = [place for place in read if not place[1].is_private]
    for _ in range(rng.randint(1, 8)):
        dataset, tag = rng.choice(rng.choice([everywhere, read, public]))
        form = rng.choice(list(FORMS))
        if tag in dataset and (value := FORMS[form](dataset[tag])) != dataset[tag]:
            note(f"{tag}: {form}")
            altered |= set() if form in HARMLESS else {tag}
            dataset[tag] = value
            if value is None:
                del dataset[tag]
    return altered


def assert_dcmtk_accepts(made, folder):
    paths = [folder / f"{index}.dcm" for index in range(len(made))]
    for path, data in zip(paths, made, strict=True):
        path.write_bytes(data)
    if paths:
        report = run(program("dcmdump"), *paths)
        assert report.returncode == 0, report.stderr
        assert not re.search("^E:|odd", report.stderr, re.MULTILINE), report.stderr


def assert_is_new_and_labelled(data, tree, words, altered):
    result = dcmread(BytesIO(data))
    description = stored(result, "SeriesDescription")
    assert description.startswith(b"SIM 50%")
    assert stored(result, "ImageType").startswith(b"DERIVED\\PRIMARY\\")
    assert b"Scintra: simulated reduced" in stored(result, "DerivationDescription")
    assert "InstanceCreationDate" not in result
    for keyword in ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID"):
        assert re.fullmatch(rb"2\.25\.\d+", stored(result, keyword))
    assert 0 < int(stored(result, "SeriesNumber")) < 2**31
    if words is None:
        assert not any(word.encode() in data for word in (*NAME.split("^"), PATIENT_ID))
    elif Tag("SeriesDescription") not in altered:
        assert description.endswith(b" " + words)
    if tag := private_tag(tree, 0x33, b"GEMS_GENIE_1", 0x07):
        own = tree[Tag("SOPInstanceUID")].data.rstrip(b" \0")
        assert tag not in result or len(own) < 9 or own not in stored(result, tag)


def assert_counts_are_updated(data, source_pixels):
    result = dcmread(BytesIO(data))
    pixels = np.frombuffer(result.get_item("PixelData").value, "<u2").astype(int)
    if source_pixels is not None:
        total = int(source_pixels.sum())
        assert abs(pixels.sum() - total / 2) < 3 * total**0.5 + 0.05 * total
        assert numbers_in(result, "CountsAccumulated", "IS") == [pixels.sum()]
        assert numbers_in(result, "LargestImagePixelValue", "US")[:1] in ([], [pixels.max()])
    if tag := private_tag(result, 0x7FE3, b"SIEMENS MED NM", 0x16):
        words = np.frombuffer(result.get_item(tag).value or b"", "<u2").astype(int)
        assert not len(words) or (words[::2] * 65536 + words[1::2]).sum() == pixels.sum()


def assert_exposure_is_scaled(data, tree, simulate, hidden):
    result = dcmread(BytesIO(data))
    description = stored(result, "DerivationDescription")
    for path, factor in SCALED[simulate].items():
        for source, dataset, tag, vr in pairs(tree, result, path):
            if Tag(tag).is_private and hidden and tag not in dataset:
                continue
            before, after = parsed(source[tag].data, source[tag].vr), numbers_in(dataset, tag, vr)
            if before is None:
                assert after == []
                assert str(Tag(tag)).encode() in description
            elif max(map(abs, before), default=0) < 2**31:
                assert after == pytest.approx([value * factor for value in before], abs=0.5)
            else:
                assert after != before


def pairs(tree, dataset, path):
    """Each place that the path leads to, in the source and in the result."""
    first, *rest = path
    tag = private_tag(tree, *first[:3]) if isinstance(first, tuple) else Tag(first)
    if tag not in tree:
        return
    if not rest:
        yield tree, dataset, tag, first[3] if isinstance(first, tuple) else "DS"
    elif tree[tag].vr == "SQ":
        for source, member in zip(tree[tag].data, dataset[tag].value or (), strict=True):
            yield from pairs(source, member, rest)


def private_tag(dataset, group, creator, offset):
    for block in range(0x10, 0x20):
        tag, found = Tag(group, block << 8 | offset), dataset.get(Tag(group, block))
        name = found and (found.data if isinstance(found, Value) else found.value)
        if str(name.decode("latin-1") if isinstance(name, bytes) else name).strip(" \0") == (
            creator.decode()
        ):
            return tag if tag in dataset else None
    return None


def numbers_in(dataset, name, vr):
    found = dataset.get_item(Tag(name), keep_deferred=True)
    return parsed(found.value or b"", vr) if found is not None else []


def parsed(data, vr):
    if vr in BINARY:
        return [number for (number,) in struct.iter_unpack(f"<{BINARY[vr]}", data)]
    values = (value.strip(b" \0").replace(b",", b".") for value in data.split(b"\\"))
    try:
        return [float(value) for value in values if value]
    except ValueError:
        return None
