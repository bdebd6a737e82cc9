"""Refuse to de-identify what may have text in its pixels or content.

Only scanners' own images are trusted to hold none. The SOP class does not show that: stations
store their screen saves as NM, CT and PET images too.
"""

import re

import numpy as np
from pydicom import Dataset, uid

from scintra.dicom.attributes import codes, integer, text
from scintra.dicom.kinds import RAW_TYPES, ObjectKind, acquisition_type, kind_of, standard_type
from scintra.dicom.pixels import decode_pixels
from scintra.dicom.reading import DicomObject
from scintra.errors import RefusedError
from scintra.thinning.counts import Counts

# What makers put in the Image Type of screen saves, dose reports and protocol pages.
_PAGES = re.compile(r"SCREEN|CAPTURE|SNAPSHOT|REPORT|PROTOCOL|PROT\b|DOSE.?INFO|SUMMARY|ANNOTAT")
_REASON = "it can't be de-identified, since it may have text burned into its pixels or content"
_FEWEST_IN_TEXT = 20  # pixels: about two small letters
_FEWEST_IN_SHARP_TEXT = 60  # a point source on a coarse matrix has up to 9 such pixels
_ABOVE_NOISE = 20  # counts


def check_for_burned_in_text(source: DicomObject) -> None:
    check_header_for_text(source.dataset)
    if not _is_scanners_own(source):
        raise RefusedError(_REASON)


def check_header_for_text(dataset: Dataset) -> None:
    flags = (*codes(dataset, "BurnedInAnnotation"), *codes(dataset, "RecognizableVisualFeatures"))
    if (
        any(flag.startswith("Y") for flag in flags)
        or any(map(_PAGES.search, codes(dataset, "ImageType")))
        or (integer(dataset, "SamplesPerPixel") or 1) != 1
    ):
        raise RefusedError(_REASON)


def _is_scanners_own(source: DicomObject) -> bool:
    dataset = source.dataset
    image_type, kind = codes(dataset, "ImageType"), acquisition_type(dataset)
    says_none = codes(dataset, "BurnedInAnnotation") == ["NO"]
    converted = bool(text(dataset, "ConversionType"))  # only captured images have one
    if not kind:
        tomographic = kind_of(dataset) is ObjectKind.ATTENUATION or (
            source.sop_class == uid.PositronEmissionTomographyImageStorage
        )
        return tomographic and (says_none or ("ORIGINAL" in image_type and not converted))
    values, _ = decode_pixels(source)
    if kind in RAW_TYPES and any(map(_has_lettering, values)):
        return False
    captured = (
        converted
        or source.sop_class.startswith(uid.SecondaryCaptureImageStorage)
        or "SECONDARY" in image_type
        or ("DERIVED" in image_type and not any(map(standard_type, image_type)))
    )
    # Text would have added to the pixels' sum.
    return not captured or says_none or integer(dataset, "CountsAccumulated") == int(values.sum())


def _has_lettering(frame: Counts) -> bool:
    levels = np.clip(frame.astype(np.int64), 0, 0xFFFF)
    return _has_strokes_of_one_value(levels) or _has_sharp_strokes(levels)


def _has_sharp_strokes(levels: Counts) -> bool:
    """Smoothed text has many values, but its strokes are still sharper than a camera resolves."""
    around = np.pad(levels, 1, "edge")
    # The brighter neighbour across a stroke, which may run down or along the frame.
    beside = np.minimum(
        np.maximum(around[1:-1, :-2], around[1:-1, 2:]),
        np.maximum(around[:-2, 1:-1], around[2:, 1:-1]),
    )
    return int(np.count_nonzero(levels > 4 * beside + _ABOVE_NOISE)) >= _FEWEST_IN_SHARP_TEXT


def _has_strokes_of_one_value(levels: Counts) -> bool:
    """Noise spreads counts over neighbouring values, and plain text does not."""
    pixels = np.bincount(levels.ravel(), minlength=3)
    beside = pixels[:-1] + np.append(pixels[2:], 0)
    for level in np.flatnonzero(pixels[1:] >= _FEWEST_IN_TEXT + 3 * beside) + 1:
        # A saturated patch has one value too, but the counts around it come close to that.
        far = np.pad(np.abs(levels - level) > 4 * np.sqrt(level), 1)
        on_edge = far[:-2, 1:-1] | far[2:, 1:-1] | far[1:-1, :-2] | far[1:-1, 2:]
        if np.count_nonzero(on_edge & (levels == level)) >= _FEWEST_IN_TEXT:
            return True
    return False
