"""A scene that moves by up to 10 pixels a frame."""

import numpy as np
from scipy.ndimage import shift

from scintra.phantoms.studies import study_of


def moving_scene(level=20, frames=24, seed=0):
    """Mean counts. The steps are random in size and direction, and not whole pixels."""
    scene, rng = study_of("STATIC").frames[0], np.random.default_rng(seed)
    place, views = np.zeros(2), []
    for _ in range(frames):
        turn = rng.uniform(0, 2 * np.pi)
        step = rng.uniform(3, 10) * np.array([np.sin(turn), np.cos(turn)])
        place += step if abs(place + step).max() < 25 else -step
        views.append(shift(scene, place, mode="nearest")[64:192, 64:192].clip(0))
    return np.array(views) * level / np.mean(views)
