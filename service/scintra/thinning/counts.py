"""Check, flatten and fingerprint arrays of counts."""

from typing import Any

import numpy as np
import xxhash
from numpy.typing import ArrayLike, NDArray

from scintra.errors import RefusedError

Counts = NDArray[np.integer[Any]]


def as_counts(values: ArrayLike) -> Counts:
    counts = np.asarray(values)
    if counts.dtype.kind not in "iu":
        raise RefusedError(
            f"counts must be an array of integers, not of {counts.dtype}: "
            "scaled or filtered values no longer follow counting statistics"
        )
    if counts.dtype.kind == "i" and counts.min(initial=0) < 0:
        raise RefusedError(f"counts can't be negative, and the lowest here is {counts.min()}")
    return counts


def flat_unsigned(counts: Counts) -> NDArray[Any]:
    """The values in row order, as uint16 if they fit and otherwise uint64; a view if possible."""
    if counts.dtype == np.int16:
        counts = counts.view(np.uint16)
    wide = counts.itemsize > 2 and counts.max(initial=0) > 0xFFFF
    dtype: type[np.integer[Any]] = np.uint64 if wide else np.uint16
    return read_only(np.ascontiguousarray(counts, dtype).reshape(-1))


def read_only(counts: Counts) -> NDArray[Any]:
    """A read-only view. Numba would compile a kernel again for a writable array."""
    view = counts.view()
    view.flags.writeable = False
    return view


def fingerprint(counts: Counts) -> str:
    """A digest of the values, whatever their integer type or layout in memory."""
    return xxhash.xxh3_128_hexdigest(flat_unsigned(counts).data)
