import os
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings, strategies
from scipy.ndimage import uniform_filter

import scintra
from scintra.denoising import VERSIONS, anscombe, clip
from scintra.denoising.rounding import round_counts
from scintra.phantoms.studies import study_of
from tests.support.tools import run

RNG = np.random.default_rng
METHODS = list(VERSIONS)


def gain(estimate, truth):
    return truth.sum() / np.square(estimate - truth).sum()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("level", [0.1, 1, 50])
def test_every_frame_keeps_its_total_and_loses_noise(method, level):
    truth = study_of("GATED").frames * level / study_of("GATED").frames.mean()
    counts = RNG(0).poisson(truth)
    for source, mean in ((counts, truth), (counts[0], truth[0])):
        estimate = scintra.denoise(source, method)
        assert estimate.sum((-2, -1)) == pytest.approx(source.sum((-2, -1)), rel=1e-4)
        assert gain(estimate, mean) > 1.5


@settings(max_examples=120)
@given(
    strategies.sampled_from(METHODS),
    strategies.tuples(
        strategies.integers(0, 9), strategies.integers(1, 37), strategies.integers(1, 37)
    ),
    strategies.sampled_from([0, 0.01, 3, 60_000]),
    strategies.booleans(),
    strategies.sampled_from(["blocks", "pel-recursive"]),
)
def test_any_size_and_level_works(method, shape, level, cyclic, motion):
    counts = RNG(0).poisson(level, shape).astype(np.uint16)
    before = counts.copy()
    estimate = scintra.denoise(counts, method, cyclic=cyclic, motion=motion)
    assert (estimate.shape, estimate.dtype) == (shape, np.float32)
    assert (estimate >= 0).all()
    assert estimate.sum((1, 2)) == pytest.approx(counts.sum((1, 2)), rel=1e-3)
    assert (counts == before).all()


# Views are judged on slices instead, since their gain is highest where lesions are erased.
@pytest.mark.parametrize("kind", ["STATIC", "WHOLE BODY", "DYNAMIC", "GATED"])
def test_auto_has_the_highest_gain_where_the_camera_stands_still(kind):
    truth = study_of(kind).frames[:30] / 4
    truth = truth[0, 100:500] if kind == "WHOLE BODY" else truth
    counts = RNG(0).poisson(truth)
    scores = {m: gain(scintra.denoise(counts, m, views=False), truth) for m in METHODS}
    assert gain(scintra.denoise(counts, views=False), truth) == max(scores.values()), scores


def test_auto_does_no_harm_to_a_scan_unlike_any_that_it_was_trained_on():
    truth = np.full((64, 64), 5.0)
    truth[20:30, 20:30], truth[50, 50] = 50_000, 60_000
    assert gain(scintra.denoise(RNG(0).poisson(truth)), truth) > 0.9


@pytest.mark.parametrize("method", ["learned", "llmmse"])
@pytest.mark.long
def test_denoising_in_parts_gives_the_same_result(method, monkeypatch):
    counts = study_of("DYNAMIC").acquire()
    whole = scintra.denoise(counts, method)
    monkeypatch.setattr(clip, "_PIXELS_AT_ONCE", 1)
    assert scintra.denoise(counts, method) == pytest.approx(whole, abs=0.01)


@pytest.mark.long
@pytest.mark.parametrize("method", METHODS)
def test_memory_stays_bounded_on_a_long_study(method, monkeypatch):
    monkeypatch.setattr(clip, "_PIXELS_AT_ONCE", 2**14)
    counts = RNG(0).poisson(3, (1000, 24, 24)).astype(np.uint16)
    scintra.denoise(counts[:9], method)
    tracemalloc.start()
    estimate = scintra.denoise(counts, method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < estimate.nbytes + 8e6


def test_one_frame_gets_kuans_filter():
    counts = study_of("STATIC").acquire()[0].astype(float)
    mean = uniform_filter(counts, 5)
    signal = np.maximum(uniform_filter(counts**2, 5) - mean**2 - mean, 0)
    expected = mean + signal / (signal + mean + 1e-9) * (counts - mean)
    assert scintra.denoise(counts, "llmmse") == pytest.approx(expected, rel=0.005, abs=0.01)


@pytest.mark.parametrize("mean", [0.05, 0.5, 3, 90, 110, 5000])
def test_the_inverse_transform_is_unbiased(mean):
    transformed = anscombe.forward(RNG(0).poisson(mean, 2_000_000).astype(np.float32))
    level = np.float32([transformed.mean(dtype=float)])
    assert anscombe.inverse(level)[0] == pytest.approx(mean, abs=4 * (mean / 2e6) ** 0.5)
    assert anscombe.noise_variance(level)[0] == pytest.approx(
        transformed.var(dtype=float), rel=0.02
    )


@pytest.mark.parametrize("level", [0.1, 0.3, 7.5])
def test_rounding_keeps_regional_sums(level):
    stored = round_counts(np.full((1, 64, 64), level, np.float32), 1, 65_535, np.dtype("u2"))
    assert abs(stored.sum() - level * 4096) <= 1
    assert abs(stored.reshape(4, 16, 4, 16).sum((1, 3)) - level * 256).max() < 2.5


@pytest.mark.parametrize("shape", [(64, 64), (128, 32), (37, 21), (1, 9), (1, 1)])
@pytest.mark.parametrize("level", [0.004, 0.3, 40])
def test_rounding_is_unbiased_at_every_pixel_and_keeps_row_sums(shape, level):
    frame = RNG(0).exponential(level, shape).astype(np.float32)
    frame *= max(round(frame.sum()), 1) / frame.sum()
    stored = round_counts(np.stack([frame] * 400), 1, 65_535, np.dtype("u2"))
    assert (stored.sum((1, 2)) == round(frame.sum())).all()
    assert abs(stored - frame).max() < 1.02
    assert abs(stored.sum(2) - frame.sum(1)).max() < 2.1
    assert abs(stored.mean(0) - frame).max() < 0.125  # five standard errors


@pytest.mark.parametrize("hot", [0, 27, 63])
def test_counts_above_the_highest_value_move_to_neighbouring_pixels(hot):
    frame = np.zeros(64, np.float32)
    frame[hot] = 300
    stored = round_counts(frame.reshape(1, 8, 8), 1, 255, np.dtype("u1")).ravel()
    assert (stored[hot], stored[max(hot - 1, 0) : hot + 2].sum()) == (255, 300)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"counts": np.ones(5)}, "rows, columns"),
        ({"counts": -np.ones((5, 5))}, "negative"),
        ({"counts": np.full((5, 5), np.nan)}, "finite"),
        ({"method": "bm3d"}, "one of auto"),
        ({"dose": [1, 2]}, "one for each of 1"),
        ({"photons_per_level": 0}, "positive"),
    ],
)
def test_bad_input_is_refused_with_the_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        scintra.denoise(**{"counts": np.ones((5, 5))} | arguments)


def test_onnxruntime_starts_with_its_telemetry_off(tmp_path):
    script = """
import os, sys, scintra
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
        print("checked")
sys.addaudithook(watch)
scintra.denoise([[1, 2], [3, 4]])
assert "torch" not in sys.modules
"""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_"))}
    done = run(sys.executable, "-c", script, env=kept | {"HOME": str(tmp_path)})
    assert (done.stdout, done.returncode) == ("checked\n", 0)
    assert not list(tmp_path.rglob("deviceid"))  # which it writes when its telemetry is on
