"""What the viewer is told of an object, and the frames that it gets."""

import base64
import struct
import zlib
from dataclasses import replace

import numpy as np
import psutil
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from scintra import reconstruct
from scintra.dicom.io import frame_reader, reading, regular
from scintra.errors import RefusedError
from scintra.phantoms.datasets import ct_object, nm_object
from scintra.phantoms.studies import study_of
from scintra.store.files.local import ObjectFiles
from scintra.web.console.images import jobs
from tests.support.objects import changed, item, results, save, scan, screenshot, with_pixels


@pytest.fixture
def stored(tmp_path):
    """Gives the first two arguments of a job."""
    files = ObjectFiles(tmp_path, floor_bytes=0)

    def store(dataset, syntax=None):
        key = f"{len(list(tmp_path.iterdir()))}.dcm"
        save(dataset, files.path(key), syntax)
        return files, key

    return store


def unpacked(data):
    data = zlib.decompress(data)
    width, count, _, slope, offset = struct.unpack_from("<IIIdd", data)
    planes = np.frombuffer(data, np.uint8, offset=28).reshape(width, count, -1)
    return offset + slope * np.tensordot(256 ** np.arange(width), planes, 1)


def small(kind):
    study = study_of(kind)
    return nm_object(replace(study, expected=study.expected[..., ::4, ::4]))


def test_each_phase_has_its_own_scale_and_its_frames_have_times(stored):
    phases = [
        item(NumberOfFramesInPhase=2, ActualFrameDuration=1500, PhaseDelay=9000),
        item(NumberOfFramesInPhase=2, ActualFrameDuration=60_000, PhaseDelay=4000),
    ]
    phases[1].PauseBetweenFrames = 500
    dataset = scan(NumberOfFrames=4, PhaseVector=[1, 1, 2, 2], TimeSliceVector=[1, 2, 1, 2])
    counts = np.repeat([2, 2, 80, 80], 64 * 64)
    changed(with_pixels(dataset, counts), PhaseInformationSequence=phases)
    outline = jobs.outline(*stored(dataset))
    assert outline["names"]["phase"] == {1: "phase 1 (1.5 s frames)", 2: "phase 2 (1 min frames)"}
    assert [name for _, name in outline["places"]] == ["0 s", "1.5 s", "7 s", "1 min 7.5 s"]
    highs = [outline["scales"][number]["high"] for number in outline["scaleOf"]]
    assert highs == pytest.approx([3.2, 3.2, 128, 128])
    phases[1].ActualFrameDuration = -1
    assert jobs.outline(*stored(dataset))["places"] == []


def test_views_have_their_angles_even_if_they_cannot_be_reconstructed(stored):
    dataset = small("TOMO")
    dataset.DetectorInformationSequence[0].CollimatorType = "FANB"
    dataset.DetectorVector = [1] * 120  # as some cameras number both heads
    outline = jobs.outline(*stored(dataset))
    assert outline["vectors"]["head"] == ([1] * 30 + [2] * 30) * 2
    assert (outline["names"]["window"][2], outline["mainWindow"]) == ("108-126 keV", 1)
    names = [outline["places"][frame][1] for frame in (0, 16, 30)]
    assert names == ["180 degrees", "84 degrees", "0 degrees"]
    with pytest.raises(RefusedError, match="fan-beam"):
        jobs.slices(*stored(dataset), None, None, None)


def test_every_frame_can_be_reached_though_the_vectors_are_damaged(stored):
    dataset = changed(small("TOMO"), EnergyWindowVector=[1, 2], DetectorVector=...)
    vectors = jobs.outline(*stored(dataset))["vectors"]
    assert len(set(zip(*vectors.values(), strict=True))) == 120
    assert "head" not in vectors


def test_slices_are_those_of_reconstruct(stored):
    dataset = small("TOMO")
    answer = jobs.slices(*stored(dataset), 2, None, 8)
    expected = reconstruct(dataset, window=2, filter_mm=8)
    found = unpacked(base64.b64decode(answer["data"])).reshape(expected.shape)
    assert np.abs(found - expected).max() <= expected.max() / 65_535


def test_values_are_in_real_units(stored):
    ct = ct_object()
    values = unpacked(jobs.frames(*stored(ct), [0], False))
    assert np.array_equal(values[0], ct.pixel_array.ravel() - 1024.0)
    source = jobs.outline(*stored(ct))["source"]
    assert (source["unit"], source["whiteOnBlack"]) == ("HU", True)
    fine = results(scan(), denoise={"method": "gaussian", "steps_per_count": 4})[-1]
    values = unpacked(jobs.frames(*stored(fine), [0], False))
    assert np.array_equal(values[0], fine.pixel_array.ravel() / 4)


def test_colour_keeps_its_three_samples(stored):
    colours = np.random.default_rng(0).integers(256, size=(64, 64, 3))
    dataset = changed(screenshot(), SamplesPerPixel=3, PhotometricInterpretation="RGB")
    changed(dataset, BitsAllocated=8, BitsStored=8, HighBit=7, PlanarConfiguration=0)
    place = stored(with_pixels(dataset, colours, "u1"))
    assert jobs.outline(*place)["source"]["samples"] == 3
    assert np.array_equal(unpacked(jobs.frames(*place, [0], False))[0], colours.ravel())


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless])
def test_a_large_compressed_object_is_decoded_one_frame_at_a_time(stored, monkeypatch, syntax):
    monkeypatch.setattr(frame_reader, "WHOLE_BYTES", 0)
    monkeypatch.setattr(reading, "CHUNK_BYTES", 0)
    for module in (reading, regular):
        monkeypatch.setattr(module, "COPIED_FRAGMENT_BYTES", 1)
    dataset = scan(kind="GATED")
    counts = dataset.pixel_array.reshape(16, -1)
    dataset.compress(syntax)
    files, key = stored(dataset)
    reader = frame_reader.FrameReader(source := reading.read_file(files.open(key)))
    assert (reader.whole, reader.held_bytes) == (None, 0)
    assert source.dataset.get_item("PixelData").value == dataset.PixelData
    assert np.array_equal(unpacked(jobs.frames(files, key, [15, 2], False)), counts[[15, 2]])
    with pytest.raises(RefusedError, match="its frame 17 is missing"):
        jobs.frames(*stored(changed(dataset, NumberOfFrames=17)), [16], False)


@pytest.mark.long
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
def test_memory_does_not_grow_with_the_frames_that_were_shown(stored, syntax):
    frame = np.random.default_rng(0).integers(4096, size=(1024, 1024))
    dataset = with_pixels(changed(ct_object(), Rows=1024, Columns=1024), frame)
    if syntax.is_compressed:
        dataset.compress(syntax)
        one = dataset.PixelData[20:]  # without the offset table and the item's header
        dataset.PixelData = encapsulate([one] * 100, has_bot=False)
    else:
        dataset.PixelData *= 100
    place = stored(changed(dataset, NumberOfFrames=100))
    del dataset
    before = psutil.Process().memory_info().rss
    jobs.outline(*place)
    for index in range(100):
        jobs._open(*place).frame(index)
    assert psutil.Process().memory_info().rss - before < 80e6  # the pixels take 210 MB
    assert np.array_equal(unpacked(jobs.frames(*place, [99], False))[0], frame.ravel() - 1024)


def test_a_deleted_object_does_not_stay_open(stored, monkeypatch):
    files, key = stored(scan())
    shown = jobs.frames(files, key, [0], False)
    files.delete(key)
    jobs.close_idle()
    assert jobs.frames(files, key, [0], False) == shown
    monkeypatch.setattr(jobs, "_IDLE_SECONDS", 0)
    jobs.close_idle()
    with pytest.raises(FileNotFoundError):
        jobs.frames(files, key, [0], False)
