"""Areas under curves of one reader's ratings, with the jackknife over patients."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Patients = NDArray[np.intp]  # for each rating, its patient's number, from 0

NOT_LOCATED = -np.inf  # the rating of a lesion that was missed, or marked in the wrong place


@dataclass(frozen=True)
class Jackknifed:
    """A figure, and the same figure with each patient left out in turn (NaN if it needs them)."""

    value: float
    without_each: Floats

    def __sub__(self, other: Jackknifed) -> Jackknifed:
        return Jackknifed(self.value - other.value, self.without_each - other.without_each)


def area(
    first: Floats, first_patients: Patients, second: Floats, second_patients: Patients, size: int
) -> Jackknifed:
    """The chance that a rating from `first` is above one from `second`; a tie counts as half.

    This is the trapezoidal area under their curve. `size` is the number of patients.
    """
    values, ranks = np.unique(np.concatenate([first, second]), return_inverse=True)
    counts = np.zeros((2, size + 1, len(values)))
    np.add.at(counts[0], (first_patients, ranks[: len(first)]), 1)
    np.add.at(counts[1], (second_patients, ranks[len(first) :]), 1)
    # The last row belongs to no patient, so it keeps every rating.
    ours, theirs = counts.sum(1, keepdims=True) - counts
    wins = (ours * (theirs.cumsum(1) - theirs / 2)).sum(1)
    pairs = ours.sum(1) * theirs.sum(1)
    areas = np.divide(wins, pairs, out=np.full(size + 1, np.nan), where=pairs > 0)
    return Jackknifed(float(areas[-1]), areas[:-1])


def mean_curve(
    readers: Sequence[tuple[Floats, Floats]], thresholds: Iterable[float]
) -> list[tuple[float, float]]:
    """From each reader's (first, second): the mean shares at or above each threshold, as (x, y).

    `second` is on the x axis. The curve starts at the origin.
    """
    if not readers:
        return []
    steps = np.array([np.inf, *sorted(thresholds, reverse=True)])[:, None]
    shares = np.mean([[(each >= steps).mean(1) for each in pair] for pair in readers], axis=0)
    return [(float(x), float(y)) for y, x in shares.T]
