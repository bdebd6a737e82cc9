"""Which bits of a stored value are counts, where the pixels and the header disagree."""

from typing import Any

import numpy as np
from pydicom import Dataset

from scintra.dicom.io.attributes import elements, integer, numbers, standard_vr
from scintra.dicom.io.draft import Draft
from scintra.errors import RefusedError
from scintra.thinning.counts import Counts

IntegerType = np.dtype[np.integer[Any]]


def highest_allowed(dataset: Dataset, dtype: IntegerType) -> int:
    """The highest value that the header allows."""
    return (1 << (_bits_stored(dataset, dtype) - (dtype.kind == "i"))) - 1


def resolve_mismatch(dataset: Dataset, values: Counts) -> tuple[Dataset, Counts]:
    """Return a correct header and the counts, for values that are negative or too high.

    There are three possible causes: the bits above Bits Stored hold no counts, Bits Stored is
    wrong, or the values are unsigned although Pixel Representation says signed. Counts Accumulated
    and Largest Image Pixel Value show which interpretation is right.
    """
    bits = _bits_stored(dataset, values.dtype)
    unused = 8 * values.itemsize - bits
    as_declared = values << unused >> unused
    candidates = [option for option in (values, as_declared) if option.min() >= 0]
    unsigned = [values.view(f"u{values.itemsize}")] if values.min() < 0 else []
    recorded = integer(dataset, "CountsAccumulated")
    largest = integer(dataset, "LargestImagePixelValue")
    # Only the sum can confirm that values are unsigned: -1 would match a largest value of 65535.
    confirmed = [option for option in candidates + unsigned if option.sum() == recorded]
    confirmed += [option for option in candidates if option.max() == largest]
    if confirmed:
        return _corrected_header(dataset, confirmed[0], values.dtype), confirmed[0]
    if values.min() < 0:
        raise RefusedError(
            f"it has negative pixel values (down to {values.min()}), so something was subtracted "
            "from the counts; or else they overflowed, but Counts Accumulated does not show that"
        )
    raise RefusedError(
        f"its pixels use more than the {bits} bits that Bits Stored gives, "
        "and nothing in its header shows which is right; correct Bits Stored, and send it again"
    )


def _bits_stored(dataset: Dataset, dtype: IntegerType) -> int:
    bits, allocated = integer(dataset, "BitsStored") or 0, 8 * dtype.itemsize
    return bits if 0 < bits < allocated else allocated


def _corrected_header(dataset: Dataset, counts: Counts, declared: IntegerType) -> Dataset:
    """Correct the header to match the counts, so that a workstation reads the result correctly."""
    draft = Draft(dataset)
    if counts.dtype.kind != declared.kind:
        draft.put_numbers("PixelRepresentation", [0])
        for found in elements(dataset):
            if standard_vr(found.tag) == "US or SS":
                words = np.array(numbers(dataset, found.tag), np.int64).astype("<u2")
                draft.put_bytes(found.tag, "US", words.tobytes())
    if counts.max() > highest_allowed(dataset, counts.dtype):
        draft.put_numbers("BitsStored", [8 * counts.itemsize])
        draft.put_numbers("HighBit", [8 * counts.itemsize - 1])
    return draft.dataset
