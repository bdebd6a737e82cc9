"""Decide whether an NM object holds raw counts, and read them if so."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset
from pydicom.uid import UID

from scintra.dicom import syntaxes
from scintra.dicom.attributes import codes, integer, items, numbers, text
from scintra.dicom.kinds import RAW_TYPES, acquisition_type
from scintra.dicom.pixels import decode_pixels
from scintra.dicom.reading import DicomObject
from scintra.errors import RefusedError
from scintra.system.jit import kernel
from scintra.thinning.counts import Counts, read_only
from scintra.thinning.dispersion import Dispersion, common_divisor, dispersion

# Corrections that rescale or subtract counts. Others, such as UNIF, act as events are recorded.
_CORRECTIONS = {
    "DECY": "decay",
    "ATTN": "attenuation",
    "SCAT": "scatter",
    "DTIM": "dead time",
    "CLN": "count loss",
}


@dataclass(frozen=True)
class Tally:
    """The figures that headers repeat, for each frame."""

    lowest: Counts
    highest: Counts
    totals: Counts

    @classmethod
    def of(cls, counts: Counts) -> "Tally":
        flat = np.ascontiguousarray(counts).reshape(len(counts), -1)
        return cls(*_lowest_highest_and_total(read_only(flat)))

    @property
    def total(self) -> int:
        return int(self.totals.sum())


@kernel
def _lowest_highest_and_total(frames: Counts) -> Counts:
    found = np.empty((3, len(frames)), np.int64)
    for index in range(len(frames)):
        frame = frames[index]
        lowest, highest, total = frame[0], frame[0], np.int64(0)
        for at in range(len(frame)):
            lowest, highest = min(lowest, frame[at]), max(highest, frame[at])
            total += np.int64(frame[at])
        found[:, index] = np.int64(lowest), np.int64(highest), total
    return found


@dataclass(frozen=True)
class Acquisition:
    source: DicomObject
    type: str
    counts: Counts  # (frames, rows, columns)
    tally: Tally
    dispersion: float | None


def read_acquisition(source: DicomObject) -> Acquisition:
    """The counts of an emission scan. Raises RefusedError if they can be told not to be raw."""
    dataset = source.dataset
    kind = acquisition_type(dataset)
    _check_header(source, kind)
    counts, _ = decode_pixels(source)
    tally = Tally.of(counts)
    if tally.lowest.min() < 0:
        raise RefusedError(
            f"it has negative pixel values (down to {tally.lowest.min()}), "
            "so something was subtracted from the counts"
        )
    counts, tally = _without_unused_bits(dataset, counts, tally)
    noise = dispersion(counts)
    _check_pixels(dataset, counts, tally, noise)
    return Acquisition(source, kind, counts, tally, round(noise.overall, 2) if noise else None)


def _check_header(source: DicomObject, kind: str) -> None:
    dataset = source.dataset
    if kind not in RAW_TYPES:
        raise RefusedError(
            f"it holds reconstructed slices ({kind}), whose values are not detected counts; "
            "send the projections, and reconstruct the result"
        )
    if source.syntax not in syntaxes.LOSSLESS:
        raise RefusedError(
            f"its transfer syntax, {UID(source.syntax).name}, is not one of the lossless ones "
            "that Scintra reads; send it uncompressed from the camera"
        )
    if integer(dataset, "LossyImageCompression"):
        raise RefusedError("it has been through lossy compression, which altered the counts")
    corrections = [_CORRECTIONS[c] for c in codes(dataset, "CorrectedImage") if c in _CORRECTIONS]
    if corrections:
        raise RefusedError(
            f"it was corrected for {' and '.join(corrections)} (Corrected Image says "
            f"{text(dataset, 'CorrectedImage')}), so its values are no longer detected counts"
        )
    if _is_rescaled(dataset):
        raise RefusedError(
            "its values are rescaled (a rescale slope, intercept or real-world mapping "
            "other than identity), so they are not detected counts"
        )


def _is_rescaled(dataset: Dataset) -> bool:
    def differs(item: Dataset, slope: str, intercept: str) -> bool:
        return numbers(item, slope) not in ([], [1]) or any(numbers(item, intercept))

    mappings = items(dataset, "RealWorldValueMappingSequence")
    return (
        differs(dataset, "RescaleSlope", "RescaleIntercept")
        or bool(items(dataset, "ModalityLUTSequence"))
        or any("RealWorldValueLUTData" in item for item in mappings)
        or any(differs(item, "RealWorldValueSlope", "RealWorldValueIntercept") for item in mappings)
    )


def _without_unused_bits(dataset: Dataset, counts: Counts, tally: Tally) -> tuple[Counts, Tally]:
    """Bits above Bits Stored are junk, or else that attribute is wrong. The header's sums tell."""
    stored = integer(dataset, "BitsStored") or 0
    if not 0 < stored < 8 * counts.itemsize or not tally.highest.max() >> stored:
        return counts, tally
    masked = counts & ((1 << stored) - 1)
    for values, figures in ((counts, tally), (masked, Tally.of(masked))):
        if figures.total == integer(dataset, "CountsAccumulated") or (
            figures.highest.max() == integer(dataset, "LargestImagePixelValue")
        ):
            return values, figures
    raise RefusedError(
        f"its pixels use more than the {stored} bits that Bits Stored gives, "
        "and nothing in its header shows which is right"
    )


def _check_pixels(dataset: Dataset, counts: Counts, tally: Tally, noise: Dispersion | None) -> None:
    if (divisor := common_divisor(counts)) > 1:
        raise RefusedError(f"every pixel is a multiple of {divisor}, so the counts were scaled")
    if noise is None:
        return
    measured = f"variance is {noise.overall:.2f} times the mean, where raw counts give 1"
    if noise.overall < 0.5:
        raise RefusedError(
            f"it is too smooth for raw counts ({measured}): it was filtered, scaled down "
            "or compressed with loss"
        )
    recorded = integer(dataset, "CountsAccumulated") or 0
    if noise.overall > 1.3 and recorded > 1.25 * tally.total:
        raise RefusedError(
            f"counts were subtracted from it, as in scatter correction: the camera recorded "
            f"{recorded:,} but the pixels hold {tally.total:,}, and {measured}"
        )
    if noise.overall > 3 and noise.dim_half > 1.6:
        raise RefusedError(
            f"it is too noisy for raw counts ({measured}): it was scaled up or corrected"
        )
