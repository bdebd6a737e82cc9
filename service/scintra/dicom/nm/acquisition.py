"""Decide whether an NM object holds raw counts, and read them if so."""

from dataclasses import dataclass, replace

import numpy as np
from pydicom import Dataset
from pydicom.datadict import dictionary_description
from pydicom.uid import UID

from scintra.dicom.io import syntaxes
from scintra.dicom.io.attributes import codes, integer, is_unreadable, items, numbers, text
from scintra.dicom.io.conversion import with_decompressed_icons
from scintra.dicom.io.pixels import decode_pixels
from scintra.dicom.io.reading import DicomObject
from scintra.dicom.nm import bit_depth
from scintra.dicom.nm.kinds import RAW_TYPES, acquisition_type
from scintra.errors import RefusedError
from scintra.system.jit import kernel
from scintra.thinning.counts import Counts, read_only
from scintra.thinning.dispersion import Dispersion, common_divisor, dispersion
from scintra.thinning.saturation import check_saturation

# Corrections that rescale or subtract counts. Others, such as UNIF, act as events are recorded.
_CORRECTIONS = {
    "DECY": "decay",
    "ATTN": "attenuation",
    "SCAT": "scatter",
    "DTIM": "dead time",
    "CLN": "count loss",
}


@dataclass(frozen=True)
class FrameStatistics:
    """The minimum, maximum and sum of each frame. Headers hold copies of these values."""

    lowest: Counts
    highest: Counts
    totals: Counts

    @classmethod
    def of(cls, counts: Counts) -> FrameStatistics:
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
        for pixel in range(len(frame)):
            lowest, highest = min(lowest, frame[pixel]), max(highest, frame[pixel])
            total += np.int64(frame[pixel])
        found[:, index] = np.int64(lowest), np.int64(highest), total
    return found


@dataclass(frozen=True)
class Acquisition:
    source: DicomObject
    type: str
    counts: Counts  # (frames, rows, columns)
    statistics: FrameStatistics
    dispersion: float | None
    notes: tuple[str, ...] = ()  # notes that every result of this scan must include


def read_acquisition(source: DicomObject) -> Acquisition:
    """Read the counts of an emission scan. Raises RefusedError on evidence that they aren't raw."""
    kind = acquisition_type(source.dataset)
    _check_header(source, kind)
    counts, _ = decode_pixels(source)
    statistics = FrameStatistics.of(counts)
    dataset = (
        source.dataset if source.syntax in syntaxes.NATIVE else with_decompressed_icons(source)
    )
    if statistics.lowest.min() < 0 or statistics.highest.max() > bit_depth.highest_allowed(
        dataset, counts.dtype
    ):
        dataset, counts = bit_depth.resolve_mismatch(dataset, counts)
        statistics = FrameStatistics.of(counts)
    if (divisor := common_divisor(counts)) > 1:
        raise RefusedError(f"every pixel is a multiple of {divisor}, so the counts were scaled")
    notes = check_saturation(
        counts, statistics.highest, bit_depth.highest_allowed(dataset, counts.dtype)
    )
    noise = dispersion(counts)
    _check_noise(dataset, statistics, noise)
    overall = round(noise.overall, 2) if noise else None
    return Acquisition(replace(source, dataset=dataset), kind, counts, statistics, overall, notes)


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
        for name in (slope, intercept):
            if is_unreadable(item, name):
                raise RefusedError(
                    f"its {dictionary_description(name)} can't be read as a number, so its values "
                    "may not be detected counts; correct that attribute, and send it again"
                )
        return numbers(item, slope) not in ([], [1]) or any(numbers(item, intercept))

    mappings = items(dataset, "RealWorldValueMappingSequence")
    return (
        differs(dataset, "RescaleSlope", "RescaleIntercept")
        or bool(items(dataset, "ModalityLUTSequence"))
        or any("RealWorldValueLUTData" in item for item in mappings)
        or any(differs(item, "RealWorldValueSlope", "RealWorldValueIntercept") for item in mappings)
    )


def _check_noise(dataset: Dataset, statistics: FrameStatistics, noise: Dispersion | None) -> None:
    if noise is None:
        return
    measured = f"variance is {noise.overall:.2f} times the mean, where raw counts give 1"
    if noise.overall < 0.5:
        raise RefusedError(
            f"it is too smooth for raw counts ({measured}): it was filtered, scaled down "
            "or compressed with loss"
        )
    recorded = integer(dataset, "CountsAccumulated") or 0
    if noise.overall > 1.3 and recorded > 1.25 * statistics.total:
        raise RefusedError(
            f"counts were subtracted from it, as in scatter correction: the camera recorded "
            f"{recorded:,} but the pixels hold {statistics.total:,}, and {measured}"
        )
    if noise.overall > 3 and noise.dim_half > 1.6:
        raise RefusedError(
            f"it is too noisy for raw counts ({measured}): it was scaled up or corrected"
        )
