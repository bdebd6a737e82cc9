import numpy as np
import pytest
from pydicom import dcmread, uid
from scipy.ndimage import gaussian_filter

from scintra import RefusedError
from scintra.dicom.nm.kinds import RAW_TYPES
from scintra.phantoms.datasets import nm_object
from tests.support.objects import as_bytes, changed, halved, item, scan, with_pixels
from tests.support.tools import real_file

RNG = np.random.default_rng


@pytest.mark.parametrize("kind", RAW_TYPES)
def test_each_acquisition_type_is_thinned_frame_by_frame(kind):
    source = nm_object(kind)
    before, after = source.pixel_array, halved(source).pixel_array
    assert (after <= before).all()
    totals, kept = before.sum((-1, -2)), after.sum((-1, -2))
    assert (abs(kept - totals / 2) < 5 * np.sqrt(totals / 4)).all()


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"ImageType": ["ORIGINAL", "PRIMARY", "RECON TOMO"]}, "reconstructed"),
        ({"ImageType": ["DERIVED", "PRIMARY", "RECON_GATED_TOMO"]}, "reconstructed"),
        ({"ImageType": ..., "SliceVector": [1]}, "reconstructed"),
        ({"PixelData": ...}, "no pixel data"),
        ({"LossyImageCompression": "01"}, "lossy"),
        ({"RescaleSlope": 0.5}, "rescaled"),
        ({"RescaleIntercept": -3}, "rescaled"),
        ({"RealWorldValueMappingSequence": [item(RealWorldValueSlope=2.0)]}, "rescaled"),
        *(
            ({"CorrectedImage": ["UNIF", c]}, "corrected for")
            for c in ("DECY", "ATTN", "SCAT", "DTIM", "CLN", "decy")
        ),
        ({"NumberOfFrames": 2}, "claims 2 frames"),
        ({"NumberOfFrames": 2_000_000_000}, "claims 2,000,000,000 frames"),
        ({"Rows": 0}, "matrix size"),
        ({"BitsAllocated": 12}, "12 bits"),
    ],
)
def test_a_header_that_shows_processing_or_damage_is_refused(attributes, cause):
    with pytest.raises(RefusedError, match=cause):
        halved(scan(**attributes))


@pytest.mark.parametrize(
    "attributes",
    [
        {"CorrectedImage": ["NRGY", "LIN", "UNIF", "COR", "NCO", "MOTN", "VENDOR"]},
        {"RescaleSlope": 1, "RescaleIntercept": 0},
        {"RealWorldValueMappingSequence": [item(RealWorldValueSlope=1.0)]},
        {"PatientName": "", "PatientID": ..., "StudyDate": "99999999"},
        {"SeriesDescription": "x" * 200, "SeriesInstanceUID": "1.02.abc"},
        {"StudyInstanceUID": ..., "SeriesInstanceUID": ...},
        {"PixelRepresentation": 1},
        {"ImageType": ...},
        {"ImageType": ["original", "primary", "static "]},
        {"NumberOfFrames": 0},
        *(
            {name: ...}
            for name in ("NumberOfFrames", "BitsAllocated", "BitsStored", "SamplesPerPixel")
        ),
        {"BitsStored": 4},
        {"SOPClassUID": uid.SecondaryCaptureImageStorage},
    ],
    ids=str,
)
def test_an_odd_header_changes_nothing(attributes):
    assert halved(scan(**attributes)).PixelData == halved(scan()).PixelData


def test_frames_beyond_number_of_frames_are_thinned_too():
    assert (
        halved(scan(kind="GATED", NumberOfFrames=1)).PixelData
        == halved(scan(kind="GATED")).PixelData
    )


def test_data_in_unused_bits_is_not_counted():
    source = scan(BitsStored=12, HighBit=11)
    assert (
        halved(with_pixels(source, source.pixel_array | 0x8000)).PixelData
        == halved(scan()).PixelData
    )


@pytest.mark.parametrize(
    ("process", "cause"),
    [
        (lambda counts: gaussian_filter(counts.astype(float), 1).round(), "too smooth"),
        (lambda counts: counts // 4, "too smooth"),
        (lambda counts: counts * 2, "multiple of 2"),
        (lambda counts: (counts * 7.3).round(), "too noisy"),
        (lambda counts: (counts - RNG(1).poisson(24, counts.shape)).clip(0), "subtracted from it"),
        (lambda counts: counts - 30, "negative"),
    ],
)
def test_pixels_that_are_plainly_not_counts_are_refused_whatever_the_header_says(process, cause):
    counts = RNG(0).poisson(40, (64, 64))
    source = scan(CountsAccumulated=int(counts.sum()), PixelRepresentation=1)
    with pytest.raises(RefusedError, match=cause):
        halved(with_pixels(source, process(counts), "<i2"))


@pytest.mark.parametrize(("background", "sigma"), [(0, 1.5), (0, 5), (0.02, 3), (3, 2)])
def test_a_very_hot_spot_on_an_empty_field_is_raw(background, sigma):
    y, x = np.mgrid[-32:32, -32:32]
    counts = RNG(0).poisson(background + 40_000 * np.exp(-(x**2 + y**2) / (2 * sigma**2)))
    kept = halved(with_pixels(scan(), counts)).pixel_array
    assert kept.sum() == pytest.approx(counts.sum() / 2, rel=0.01)


@pytest.mark.parametrize(
    ("name", "keyword"),
    [
        ("dead-time-corrected-dynamic.dcm", "CorrectedImage"),
        ("ge-wholebody-once-lossy.dcm", "LossyImageCompression"),
    ],
)
def test_real_processed_scans_are_refused_by_their_pixels_alone(name, keyword):
    with pytest.raises(RefusedError, match=r"too (noisy|smooth)|negative"):
        halved(changed(dcmread(real_file(f"processed/{name}")), **{keyword: ...}))


@pytest.mark.parametrize(
    "kept",
    [
        "SOPInstanceUID",
        "DerivationDescription",
        "DerivationCodeSequence",
        "ContributingEquipmentSequence",
    ],
)
def test_any_one_mark_is_enough_to_recognise_scintras_own_output(kept):
    marks = dict.fromkeys(
        ("DerivationDescription", "DerivationCodeSequence", "ContributingEquipmentSequence"), ...
    )
    marks["SOPInstanceUID"] = "1.2.3"
    del marks[kept]
    with pytest.raises(RefusedError, match="made by Scintra"):
        halved(as_bytes(changed(halved(scan()), **marks)))
