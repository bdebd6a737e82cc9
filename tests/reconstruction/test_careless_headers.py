"""SPECT headers as cameras and converters really write them."""

import numpy as np
import pytest
from pydicom import dcmread

import scintra
from scintra import RefusedError
from tests.reconstruction.test_reconstruct import (
    HEAD,
    LOWER,
    PEAK,
    across,
    assert_markers_in_place,
    head,
    orientation,
    spect,
    view,
)
from tests.support.objects import changed, with_pixels
from tests.support.tools import real_file

FROM_THE_FRONT = orientation(across(180))


@pytest.mark.parametrize(
    ("starts", "arc", "second_start"),
    [
        ((0, 180), 180, 180),
        ((180, 0), 180, 0),
        ((180, 0), 180, ...),
        ((180, 0), 180, 180),
        ((0, 180), 360, 180),
        ((45, 135), 90, 135),
    ],
)
def test_an_orientation_that_was_copied_to_every_head_is_ignored(starts, arc, second_start):
    dataset = spect(starts, arc)
    head(dataset).ImageOrientationPatient = FROM_THE_FRONT
    changed(head(dataset, 2), ImageOrientationPatient=FROM_THE_FRONT, StartAngle=second_start)
    assert_markers_in_place(scintra.reconstruct(dataset))


def test_opposite_heads_have_one_orientation_if_one_of_them_is_stored_mirrored():
    dataset = spect((0, 180), 180, frame=lambda a, *_: view(a)[:, :: -1 if a < 180 else 1])
    for number in (1, 2):
        head(dataset, number).ImageOrientationPatient = FROM_THE_FRONT
    assert_markers_in_place(scintra.reconstruct(dataset))


def test_a_start_angle_that_was_copied_to_every_head_is_ignored():
    opposite, square = spect((30, 210), 180), spect((30, 120), 90)
    head(opposite, 2).StartAngle = 30
    assert_markers_in_place(scintra.reconstruct(opposite))
    changed(head(square, 2), StartAngle=30, ImageOrientationPatient=orientation(across(120)))
    assert_markers_in_place(scintra.reconstruct(square))


def test_a_head_that_is_stored_upside_down_is_turned_like_the_first():
    dataset = spect((0, 180), 180, frame=lambda a, *_: view(a)[:: 1 if a < 180 else -1])
    head(dataset).ImageOrientationPatient = orientation(across(0))
    head(dataset, 2).ImageOrientationPatient = orientation(across(180), HEAD)
    assert_markers_in_place(scintra.reconstruct(dataset))


@pytest.mark.parametrize(
    "attributes",
    [
        {"GantryDetectorTilt": 359.99},
        {"ZoomCenter": [0.01, -0.2]},
        {"CollimatorType": "PARALLEL"},
        {"CollimatorType": "LEHR"},
    ],
)
def test_values_that_mean_plain_parallel_holes_are_accepted(attributes):
    dataset = spect(arc=180)
    changed(head(dataset), **attributes)
    assert_markers_in_place(scintra.reconstruct(dataset))


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"ImageOrientationPatient": [-1, 0, 0, 0, 0.5, -0.866]}, "tilted by 30 degrees"),
        ({"CollimatorType": "", "FocalDistance": [0, 400]}, "focusing"),
    ],
)
def test_a_tilt_or_a_focus_is_refused_wherever_it_shows(attributes, reason):
    dataset = spect(arc=180)
    changed(head(dataset), **attributes)
    with pytest.raises(RefusedError, match=reason):
        scintra.reconstruct(dataset)


def test_a_sum_of_gates_may_keep_the_number_of_time_slots():
    dataset = changed(spect(arc=180), NumberOfTimeSlots=8, NumberOfRRIntervals=2)
    assert_markers_in_place(scintra.reconstruct(dataset))


def test_a_wide_window_above_the_photopeak_is_not_the_default():
    windows = ((143, 175), (175, 215))  # I-123, and its high-energy scatter
    dataset = spect(arc=180, frame=lambda a, w, _: view(a) * (1, 0.4)[w - 1], windows=windows)
    assert_markers_in_place(scintra.reconstruct(dataset))


def test_the_photopeak_of_a_second_isotope_is_not_taken_for_scatter():
    def scan(*windows):
        dataset = spect(
            arc=180, frame=lambda a, w, _: view(a) * (1, 0.2, 1)[w - 1], windows=windows
        )
        names = ("99m Technetium", "Lower Scatter", "123 Iodine")
        for window, name in zip(dataset.EnergyWindowInformationSequence, names, strict=False):
            window.EnergyWindowName = name
        return scintra.reconstruct(dataset, window=1, scatter=True)

    assert np.array_equal(scan(PEAK, LOWER, (154, 175)), scan(PEAK, LOWER))


def test_a_real_header_of_two_heads_104_degrees_apart():
    dataset = dcmread(real_file("processed/siemens-tomo-empty-pixels.dcm"))
    frames = [view(start - 104 / 17 * n) for start in (239, 135) for n in range(17)]
    values = np.round([*frames, *np.divide(frames, 4)])
    changed(with_pixels(dataset, values), Rows=values.shape[1], Columns=values.shape[2])
    with pytest.raises(RefusedError, match="astigmatic"):
        scintra.reconstruct(dataset)
    for number in (1, 2):
        head(dataset, number).CollimatorType = "PARA"
    assert_markers_in_place(scintra.reconstruct(dataset))
