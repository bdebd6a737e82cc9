"""Thin counts to one fraction, or to several at once."""

import hashlib
import math
import operator
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scintra.errors import RefusedError
from scintra.thinning import DrawMode, check_fractions
from scintra.thinning.alias_tables import high_table, low_table
from scintra.thinning.counts import Counts, as_counts, fingerprint, flat_unsigned, read_only
from scintra.thinning.kernels import draw_large, draw_small


def thin(counts: ArrayLike, fraction: ArrayLike, *, seed: int = 0) -> Counts:
    """Keep each count with probability `fraction`: one exact binomial draw for each pixel.

    `fraction` is a number from 0 to 1, or one such number for each frame along the first axis.
    The result has the shape and type of `counts`. The same counts, fraction and seed always give
    the same result, and changing any of them gives independent draws.
    """
    source = as_counts(counts)
    fractions = _as_fractions(fraction)
    stream = str(operator.index(seed))
    if fractions.ndim == 0:
        return _draw(source, float(fractions), stream)
    if fractions.shape != source.shape[:1]:
        raise RefusedError(
            f"give one fraction, or one for each frame: got {fractions.size} "
            f"for counts of shape {source.shape}"
        )
    kept = np.empty_like(source)
    stream += fingerprint(source)
    for frame, p in enumerate(fractions):
        kept[frame] = _draw(source[frame], float(p), f"{stream} frame {frame}")
    return kept


def thin_several(
    counts: ArrayLike,
    fractions: Sequence[float],
    *,
    draw: DrawMode = "independent",
    seed: int | str = 0,
) -> Iterator[Counts]:
    """Yield one thinned array for each fraction, in order, keeping few of them in memory at once.

    `independent` draws each from the whole source. `nested` makes each a subset of the one before,
    so the fractions must not rise. `split` shares no count between any two, so they must add up to
    at most 1; if to exactly 1, the parts add up to the source.
    """
    pool = as_counts(counts)
    _as_fractions(fractions)
    check_fractions(fractions, draw)
    for index, fraction in enumerate(fractions):
        if draw == "independent":
            yield _draw(pool, fraction, str(seed))
            continue
        stream = f"{seed} {draw} {index}"
        if draw == "nested":
            p = _conditional_probability(fraction, fractions[index - 1] if index else 1)
            pool = _draw(pool, p, stream)
            yield pool
        else:
            p = _conditional_probability(fraction, 1 - math.fsum(fractions[:index]))
            part = _draw(pool, p, stream)
            pool = np.subtract(pool, part, out=pool if index else None)
            yield part
            del part


def _conditional_probability(fraction: float, pool: float) -> float:
    """The probability that takes `fraction` of the source from a pool that holds `pool` of it."""
    return 1.0 if fraction >= pool * (1 - 1e-9) else fraction / pool


def _as_fractions(fraction: ArrayLike) -> NDArray[np.float64]:
    with suppress(ValueError):  # it is not a number
        fractions = np.asarray(fraction, dtype=np.float64)
        if ((fractions >= 0) & (fractions <= 1)).all():
            return fractions
    raise RefusedError(f"a fraction must be from 0 to 1, such as 0.5 for half; got {fraction!s}")


def _draw(counts: Counts, p: float, stream: str) -> Counts:
    if p in (0, 1):
        return counts.copy() if p else np.zeros_like(counts)
    values = flat_unsigned(counts)
    # The key includes the counts, so two scans, or a scan that is thinned twice, never use the same
    # random numbers.
    name = f"{stream} {float.hex(float(p))} {fingerprint(values)}"
    keys = np.frombuffer(hashlib.blake2b(name.encode(), digest_size=24).digest(), "<u8")
    small = read_only(values.astype(np.uint16, copy=False))
    rows = 1 << (int(small.max(initial=0)) >> 8).bit_length()
    kept = np.empty(small.size, np.uint16)
    draw_small(small, kept, keys, low_table(p).entries, *high_table(p, rows))
    if counts.dtype == np.int16:
        return kept.view(np.int16).reshape(counts.shape)
    total = kept if values.itemsize == 2 else kept + draw_large(values - small, p, keys[2])
    return total.astype(counts.dtype, copy=False).reshape(counts.shape)
