"""Denoising a dataset in Python."""

import pytest

import scintra
from tests.support.objects import results
from tests.support.protocols import small_scan
from tests.support.xray import at_doses, xa


def test_python_gives_the_denoised_result_of_a_recipe():
    scan = small_scan("TOMO", windows=(20, 3))
    _, expected = results(scan, denoise="hanning")
    found = scintra.reduce(scan, 0.5, denoise="hanning")
    assert found.SeriesDescription.startswith("SIM 50% DN")
    assert (found.SOPInstanceUID, found.PixelData) == (expected.SOPInstanceUID, expected.PixelData)


def test_none_means_no_denoiser_as_it_does_in_a_study():
    assert scintra.reduce(small_scan(), 0.5, denoise="none") == scintra.reduce(small_scan(), 0.5)


def test_a_dataset_or_a_percentage_is_refused_with_what_to_give():
    with pytest.raises(scintra.RefusedError, match=r"such as dataset\.pixel_array, not a Dataset"):
        scintra.denoise(small_scan())
    with pytest.raises(scintra.RefusedError, match=r"such as 0\.25, not '25%'"):
        scintra.simulate_dose(small_scan().pixel_array, "25%")


@pytest.mark.long
def test_python_gives_the_denoised_x_ray_run_of_a_recipe():
    _, expected = at_doses(xa(), 0.25, denoise="hanning")
    found = scintra.reduce(xa(), xray_dose=0.25, denoise="hanning")
    assert (found.SOPInstanceUID, found.PixelData) == (expected.SOPInstanceUID, expected.PixelData)
