import copy

import numpy as np
import pytest
from pydicom import dcmread, uid

import scintra
from scintra.phantoms.datasets import ct_object
from tests.support.objects import as_bytes, halved, result_files, results, save, scan, with_pixels


def thinned(source=None, **thin):
    return results(source or scan(), thin={"fractions": [0.5]} | thin)


def test_the_same_input_gives_the_same_bytes():
    assert result_files(scan()) == result_files(scan())


def test_uids_stay_as_they_were_released():
    result = halved(with_pixels(scan(), np.arange(4096) ** 2 // 7 % 3))
    assert result.SOPInstanceUID == "2.25.122426450908407319198690631911225556429"


def test_other_fractions_in_the_recipe_change_nothing():
    assert result_files(scan(), thin={"fractions": [0.2, 0.5, 0.9]})[1] == result_files(scan())[0]


def test_every_setting_gives_a_series_of_its_own():
    made = [
        *thinned(fractions=[0.5, 0.25], replicates=2),
        *thinned(seed=1),
        *thinned(simulate="time"),
        *thinned(fractions=[0.5, 0.25], draw="nested"),
        thinned(fractions=[0.9, 0.25], draw="nested")[1],
        *thinned(fractions=[0.5, 0.5], draw="split"),
        *results(scan(), study="same"),
        *results(scan(), label="LOW"),
    ]
    for keyword in ("SeriesInstanceUID", "SOPInstanceUID", "SeriesNumber"):
        assert len({str(result[keyword].value) for result in made}) == len(made)


def test_what_is_simulated_and_where_it_goes_do_not_change_the_draws():
    assert halved(scan(), "time", study="same", label="X").PixelData == halved(scan()).PixelData


def test_objects_and_replicates_with_the_same_counts_draw_independently():
    source = scan(kind="GATED")
    made = [*thinned(source, replicates=2), halved(scan(kind="GATED", SOPInstanceUID="1.2.3"))]
    counts = source.pixel_array.ravel()
    noise = [(result.pixel_array.ravel() - counts / 2) / np.sqrt(counts + 1) for result in made]
    assert np.abs(np.corrcoef(noise) - np.eye(3)).max() < 4.5 / np.sqrt(counts.size)


def test_a_late_instance_joins_its_series():
    first, late = halved(scan()), halved(scan(SOPInstanceUID="1.2.3"))
    assert (first.SeriesInstanceUID, first.SeriesNumber) == (
        late.SeriesInstanceUID,
        late.SeriesNumber,
    )
    assert first.SOPInstanceUID != late.SOPInstanceUID


def test_different_content_never_shares_a_uid():
    sources = [
        scan(),
        scan(PatientID="OTHER"),
        scan(StudyInstanceUID="1.2"),
        with_pixels(scan(), scan(1).pixel_array),
    ]
    assert len({halved(source).SOPInstanceUID for source in sources}) == len(sources)


def test_target_counts_can_replace_a_fraction():
    (result,) = results(scan(), thin={"target_counts": ["20k"]})
    assert abs(result.pixel_array.sum() - 20_000.0) < 4 * 20_000**0.5
    assert result.SeriesDescription.startswith("SIM 20k ")
    dose = result.RadiopharmaceuticalInformationSequence[0].RadionuclideTotalDose
    assert dose == pytest.approx(600 * 20_000 / scan().CountsAccumulated)
    with pytest.raises(scintra.RefusedError, match="fewer than the 5,000,000 asked for"):
        results(scan(), thin={"target_counts": ["5M"]})


def test_the_halves_of_a_split_add_up_and_have_different_labels():
    one, other = thinned(fractions=[0.5, 0.5], draw="split")
    assert (one.pixel_array + other.pixel_array == scan().pixel_array).all()
    assert one.SeriesDescription != other.SeriesDescription


def test_python_gives_the_same_result_and_does_not_change_its_argument(tmp_path):
    expected, path = halved(scan()), save(scan(), tmp_path / "scan")
    bare = scan()
    del bare.file_meta
    for source in (scan(), bare, dcmread(path), dcmread(path, defer_size=100)):
        before = copy.deepcopy(source)
        result = scintra.reduce(source, 0.5)
        assert result == expected
        result.DetectorInformationSequence[0].CollimatorType = "FANB"
        assert source == before


def test_python_reads_a_big_endian_dataset(tmp_path):
    source = scan()
    path = tmp_path / "scan"
    path.write_bytes(
        as_bytes(with_pixels(source, source.pixel_array, ">u2"), uid.ExplicitVRBigEndian)
    )
    assert scintra.reduce(dcmread(path), 0.5).PixelData == halved(scan()).PixelData


@pytest.mark.parametrize(
    ("source", "fraction", "cause"),
    [
        (ct_object, 0.5, "not an NM emission scan"),
        (scan, 0, "over 0"),
        (scan, 50, "did you mean 50%"),
    ],
)
def test_python_refuses_with_a_value_error(source, fraction, cause):
    with pytest.raises(ValueError, match=cause):
        scintra.reduce(source(), fraction)
