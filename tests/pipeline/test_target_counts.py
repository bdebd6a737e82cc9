"""Target counts give each object its own fraction, which a part of a sequence must not have."""

import numpy as np
import pytest

from scintra import RefusedError
from tests.support.objects import halved, results, scan, with_pixels

TARGET = {"target_counts": [1000]}


def part_of(kind, frames):
    dataset = scan(kind=kind, CountsAccumulated=0)
    counts = dataset.pixel_array[frames]
    for tag in dataset.FrameIncrementPointer:
        dataset[tag].value = np.array(dataset[tag].value)[frames].tolist()
    dataset.NumberOfFrames = len(counts)
    return with_pixels(dataset, counts)


@pytest.mark.parametrize("kind", ["DYNAMIC", "GATED", "TOMO", "GATED TOMO"])
@pytest.mark.parametrize("frames", [slice(0, 1), slice(7, 8), slice(0, 8), slice(8, 16)], ids=str)
def test_some_frames_of_a_sequence_accept_a_fraction_but_not_target_counts(kind, frames):
    part = part_of(kind, frames)
    with pytest.raises(RefusedError, match=r"only some frames.*give a fraction"):
        results(part, thin=TARGET)
    assert int(halved(part).pixel_array.sum()) == pytest.approx(part.pixel_array.sum() / 2, rel=0.2)


@pytest.mark.parametrize("frames", [slice(0, 60), slice(60, 120)], ids=str)
def test_one_energy_window_of_a_spect_scan_refuses_target_counts(frames):
    with pytest.raises(RefusedError, match="only some frames"):
        results(part_of("TOMO", frames), thin=TARGET)


@pytest.mark.parametrize("kind", ["STATIC", "WHOLE BODY", "DYNAMIC", "GATED", "TOMO", "GATED TOMO"])
def test_a_whole_acquisition_accepts_target_counts(kind):
    (result,) = results(scan(kind=kind), thin=TARGET)
    assert int(result.pixel_array.sum()) == pytest.approx(1000, abs=130)
