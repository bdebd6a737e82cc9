"""Which bits of a stored value are counts, where the pixels and the header disagree."""

from typing import Any

import numpy as np
from pydicom import Dataset

from scintra.dicom.attributes import elements, integer, numbers, standard_vr
from scintra.dicom.draft import Draft
from scintra.errors import RefusedError
from scintra.thinning.counts import Counts

IntegerType = np.dtype[np.integer[Any]]


def ceiling(dataset: Dataset, dtype: IntegerType) -> int:
    """The highest value that the header allows."""
    return (1 << (_bits_stored(dataset, dtype) - (dtype.kind == "i"))) - 1


def settled(dataset: Dataset, values: Counts) -> tuple[Dataset, Counts]:
    """A true header and the counts, for values that are negative or over the ceiling.

    Either the bits above Bits Stored are junk, or that attribute is wrong, or the values are
    unsigned though Pixel Representation says signed. The header's own figures tell which.
    """
    bits = _bits_stored(dataset, values.dtype)
    unused = 8 * values.itemsize - bits
    as_declared = values << unused >> unused
    readings = [reading for reading in (values, as_declared) if reading.min() >= 0]
    unsigned = [values.view(f"u{values.itemsize}")] if values.min() < 0 else []
    recorded = integer(dataset, "CountsAccumulated")
    largest = integer(dataset, "LargestImagePixelValue")
    # Only the sum can prove the unsigned reading: -1 would match a largest value of 65535.
    proved = [reading for reading in readings + unsigned if reading.sum() == recorded]
    proved += [reading for reading in readings if reading.max() == largest]
    if proved:
        return _declaring(dataset, proved[0], values.dtype), proved[0]
    if values.min() < 0:
        raise RefusedError(
            f"it has negative pixel values (down to {values.min()}), so something was subtracted "
            "from the counts; or else they overflowed, but Counts Accumulated does not show that"
        )
    raise RefusedError(
        f"its pixels use more than the {bits} bits that Bits Stored gives, "
        "and nothing in its header shows which is right"
    )


def _bits_stored(dataset: Dataset, dtype: IntegerType) -> int:
    bits, allocated = integer(dataset, "BitsStored") or 0, 8 * dtype.itemsize
    return bits if 0 < bits < allocated else allocated


def _declaring(dataset: Dataset, counts: Counts, declared: IntegerType) -> Dataset:
    """Mend the header, or a station would misread the result as Scintra might have the source."""
    draft = Draft(dataset)
    if counts.dtype.kind != declared.kind:
        draft.put_numbers("PixelRepresentation", [0])
        for found in elements(dataset):
            if standard_vr(found.tag) == "US or SS":
                words = np.array(numbers(dataset, found.tag), np.int64).astype("<u2")
                draft.put_bytes(found.tag, "US", words.tobytes())
    if counts.max() > ceiling(dataset, counts.dtype):
        draft.put_numbers("BitsStored", [8 * counts.itemsize])
        draft.put_numbers("HighBit", [8 * counts.itemsize - 1])
    return draft.dataset
