"""Scenes with known motion."""

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates, shift

import scintra
from scintra.denoising.registration import guide_of, motion_between
from scintra.phantoms.studies import study_of


def moving_scene(level=20, frames=24, seed=0):
    """Mean counts. The steps, of up to 10 pixels, are random in size and direction."""
    scene = study_of("STATIC").frames[0]
    views = [
        shift(scene, place, mode="nearest")[64:192, 64:192].clip(0)
        for place in places(frames, seed)
    ]
    return np.array(views) * level / np.mean(views)


def places(frames, seed=0):
    """Where `moving_scene` is in each frame, down and right."""
    rng, path = np.random.default_rng(seed), [np.zeros(2)]
    for _ in range(frames):
        turn = rng.uniform(0, 2 * np.pi)
        step = rng.uniform(3, 10) * np.array([np.sin(turn), np.cos(turn)])
        path.append(path[-1] + (step if abs(path[-1] + step).max() < 25 else -step))
    return np.array(path[1:])


def shifting_pair(level, seed=0):
    """Two frames of mean counts, and the first one's displacement."""
    return moving_scene(level, 2, seed), np.diff(places(2, seed), axis=0).reshape(2, 1, 1)


def bending_pair(level, seed=0):
    """Two frames of mean counts, and the first one's displacement, which varies across it."""
    scene, rng = study_of("STATIC").frames[0], np.random.default_rng(seed)
    place = np.mgrid[64:192, 64:192].astype(float)
    field = 5 * np.sin(place[::-1] / 30 + rng.uniform(0, 2 * np.pi, (2, 1, 1)))
    frames = np.array([map_coordinates(scene, at).clip(0) for at in (place + field, place)])
    return frames * level / frames.mean(), field


def catheter_scene(level=300, frames=12, side=192, seed=0):
    """Mean photons with and without a catheter, which beats over still ribs and a drifting lung."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:side, :side].astype(float)

    def texture(sigma):
        values = gaussian_filter(rng.normal(size=(side, side)), sigma)
        return values / values.std()

    still = 0.3 * texture(25) + 0.02 * texture(4) + 0.1 * np.tanh(3 * np.sin((y + x / 3) / 14))
    lung = (0.02 * texture(1.5) + 0.02 * texture(4)) * (1 + np.tanh((x - y) / 20 - 2)) / 2
    behind, catheter = [], []
    for beat in np.sin(np.arange(frames) / 3 + seed):
        behind.append(np.exp(still + shift(lung, (3 * beat, 0), mode="reflect")))
        distance = (x - side / 3 - 25 * np.sin(y / 60) - beat * (6 + 16 * y / side)) * 0.9
        tube = np.sqrt(np.maximum(1 - (distance / 4) ** 2, 0)) * (abs(y - side / 3) < side / 5)
        catheter.append(gaussian_filter(0.2 * tube + 0.2 * np.exp(-(distance**2)), 0.6))
    background = np.array(behind) * level / np.mean(behind)
    return background * np.exp(-np.array(catheter)), background


def with_noise(truth, blur=0.0, seed=0):
    """Poisson counts. `blur` spreads the noise as a detector does, and keeps its variance."""
    counts = np.random.default_rng(seed).poisson(truth)
    if not blur:
        return counts
    noise = gaussian_filter(counts - truth, blur, axes=(-2, -1))
    return (truth + noise * np.sqrt(truth.mean()) / noise.std()).clip(0)


def point_sources(frames):
    truth = np.full((frames, 96, 96), 3.0)
    truth[:, 8::16, 8::16] = 30
    return truth


def field_error(pair, level, motion, draws, doses=(1.0, 1.0)):
    """An estimator's mean distance from the true displacement, in pixels."""
    errors = []
    for seed in range(100, 100 + draws):
        truth, field = pair(level, seed)
        frames = with_noise(truth * np.reshape(doses, (2, 1, 1)), seed=seed).astype(np.float32)
        guides = map(guide_of, frames, doses, [motion] * 2, strict=True)
        errors.append(np.hypot(*(motion_between(*guides) - field)).mean())
    return np.mean(errors)


def nonlinear_ratio(truth, seed=0):
    """The nonlinear filter's squared error over the linear one's."""
    counts = with_noise(truth, seed=seed)
    errors = [np.square(scintra.denoise(counts, m) - truth).sum() for m in ("nonlinear", "llmmse")]
    return errors[0] / errors[1]
