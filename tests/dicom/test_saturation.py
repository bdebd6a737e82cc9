import numpy as np
import pytest

from scintra import RefusedError
from scintra.config.recipe import Recipe
from scintra.dicom.io.reading import read_bytes
from scintra.pipeline.apply import apply_recipe
from tests.support.objects import as_bytes, halved, results, scan, with_pixels

STORAGE = [  # the value at which pixels stick, their type, and Bits Stored
    (255, "u1", 8),
    (255, "<u2", 16),
    (4095, "<u2", 12),
    (9999, "<u2", 16),
    (32_767, "<i2", 16),
    (65_535, "<u2", 16),
]


def saturated(stuck, level, dtype, bits, rows_with_counts=64):
    counts = np.random.default_rng(0).poisson(level / 2, (64, 64))
    counts.flat[:stuck] = level
    counts[rows_with_counts:] = 0
    source = scan(
        BitsAllocated=8 * np.dtype(dtype).itemsize,
        BitsStored=bits,
        HighBit=bits - 1,
        PixelRepresentation=int("i" in dtype),
        CountsAccumulated=int(counts.sum()),
    )
    return with_pixels(source, counts, dtype)


@pytest.mark.parametrize("storage", STORAGE, ids=str)
def test_a_scan_is_refused_if_over_one_percent_of_it_is_saturated(storage):
    with pytest.raises(RefusedError, match=f"saturated.* stuck at {storage[0]:,}"):
        halved(saturated(41, *storage))


def test_empty_pixels_do_not_dilute_the_saturated_share():
    with pytest.raises(RefusedError, match=r"saturated: 2\.0%"):
        halved(saturated(20, *STORAGE[0], rows_with_counts=16))


@pytest.mark.parametrize("storage", STORAGE, ids=str)
def test_a_result_says_that_a_few_pixels_were_saturated(storage):
    description = halved(saturated(40, *storage)).DerivationDescription
    assert f"40 pixels were saturated at {storage[0]:,}" in description


@pytest.mark.parametrize("thin", [None, {"fractions": [0.5]}])
def test_each_denoised_or_thinned_result_says_it_once(thin):
    source, settings = saturated(1, *STORAGE[0]), {"thin": thin, "denoise": "hanning"}
    for made in apply_recipe(read_bytes(as_bytes(source)), Recipe.model_validate(settings)):
        assert "1 pixel was saturated at 255" in made.notes[-1]
    assert results(source, **settings)[-1].DerivationDescription.count("saturated") == 1


@pytest.mark.parametrize("level", [0.01, 0.3, 30, 210, 5000])
def test_the_hottest_pixels_of_a_flood_are_not_mistaken_for_saturation(level):
    for seed in range(5):
        counts = np.random.default_rng(seed).poisson(level, (64, 64))
        source = with_pixels(scan(CountsAccumulated=0), counts)
        assert "saturated" not in halved(source).DerivationDescription


def test_a_faint_scan_whose_bits_stored_only_just_fits_it_is_not_saturated():
    counts = np.minimum(np.random.default_rng(0).poisson(0.4, (64, 64)), 3)
    source = with_pixels(scan(CountsAccumulated=0, BitsStored=2, HighBit=1), counts)
    assert "saturated" not in halved(source).DerivationDescription
