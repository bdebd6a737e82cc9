"""Build the objects that Scintra sends: a scan with new counts, and a copy for its study."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from scintra.dicom import provenance, syntaxes
from scintra.dicom.acquisition import Acquisition, Tally
from scintra.dicom.attributes import codes, numbers, text
from scintra.dicom.draft import Draft
from scintra.dicom.encoding import padded
from scintra.dicom.exposure import Simulate, reduce_exposure
from scintra.dicom.identity import content_digest, patient_and_study
from scintra.dicom.labels import SHORT_STRING, labelled, labelled_if_it_fits
from scintra.dicom.reading import DicomObject
from scintra.dicom.uids import derived_uid, digest_of
from scintra.dicom.vendors import Changes, update_private_attributes
from scintra.thinning.counts import Counts, fingerprint

_ORDER_LINKS = (
    "IssuerOfAccessionNumberSequence",
    "ReferencedStudySequence",
    "ReferencedPerformedProcedureStepSequence",
    "ReferencedRequestSequence",
    "RequestAttributesSequence",
    "RequestedProcedureID",
    "ScheduledProcedureStepID",
    "PerformedProcedureStepID",
    "PlacerOrderNumberImagingServiceRequest",
    "FillerOrderNumberImagingServiceRequest",
)
_STALE_AFTER_ANY_EDIT = (
    "LengthToEnd",
    "MACParametersSequence",
    "DigitalSignaturesSequence",
    "DataSetTrailingPadding",
)
_STALE_WITH_NEW_PIXELS = ("SmallestPixelValueInSeries", "LargestPixelValueInSeries")


@dataclass(frozen=True)
class Derivation:
    """How an output series is made, and what it says of itself."""

    settings: str  # all that sets this output apart from others of the same source
    label: str
    description: str
    steps: tuple[provenance.Code, ...]
    versions: str
    same_study: bool
    fraction: float = 1.0
    simulate: Simulate | None = None
    # Series Numbers are `band` * 10,000 plus four digits, which differ within one `family`.
    band: int = 100
    family: str = ""
    member: int = 0


def derive(scan: Acquisition, counts: Counts, how: Derivation) -> tuple[DicomObject, Tally]:
    """The scan's object with `counts` for pixels, and a header that is true of them."""
    source, tally = scan.source.dataset, Tally.of(counts)
    draft = Draft(source)
    series = derived_uid("series", _series_of(source), how.settings)
    uids = _renew_identity(draft, source, series, fingerprint(counts), how.same_study)
    digits = (digest_of(_series_of(source), how.family) + how.member) % 10_000
    draft.put_numbers("SeriesNumber", [how.band * 10_000 + digits])
    _label(draft, scan, how.label)
    provenance.add_provenance(draft, source, how.description, how.steps, how.versions)
    put_pixels(draft, counts)
    _restate_counts(draft, scan.tally, tally, signed=counts.dtype.kind == "i")
    if how.simulate:
        reduce_exposure(draft, how.simulate, how.fraction)
    update_private_attributes(
        draft,
        Changes(uids, how.settings, how.label, how.fraction, how.simulate, (scan.tally, tally)),
    )
    return DicomObject(draft.dataset, scan.source.native_syntax), tally


def copy_for_simulation(original: DicomObject) -> DicomObject:
    """A CT or transmission scan under new UIDs, in the simulation study. All recipes share it."""
    source = original.dataset
    draft = Draft(source)
    series = derived_uid("copy", _series_of(source))
    uids = _renew_identity(draft, source, series, content_digest(original), same_study=False)
    description = provenance.described("unchanged pixels, copied for a simulated scan")
    provenance.add_provenance(draft, source, description, (provenance.COPIED,), "copy 1")
    update_private_attributes(draft, Changes(uids, "copy"))
    native = original.syntax in syntaxes.NATIVE
    return DicomObject(draft.dataset, original.native_syntax if native else original.syntax)


def put_pixels(draft: Draft, values: Counts) -> None:
    """Store values uncompressed, without copying them."""
    data = np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data.cast("B")
    vr = "OB" if values.itemsize == 1 else "OW"
    draft.put_bytes("PixelData", vr, padded(bytes(data), "OB") if len(data) % 2 else data)
    draft.remove(
        "ExtendedOffsetTable", "ExtendedOffsetTableLengths", "EncapsulatedPixelDataValueTotalLength"
    )


def _series_of(source: Dataset) -> tuple[str, ...]:
    series = text(source, "SeriesInstanceUID") or text(source, "SOPInstanceUID")
    return series, text(source, "StudyInstanceUID")


def _renew_identity(
    draft: Draft, source: Dataset, series: str, content: str, same_study: bool
) -> Mapping[str, str]:
    """Give the draft its own UIDs, and return them by the source's."""
    instance = text(source, "SOPInstanceUID")
    renewed = {
        "SeriesInstanceUID": series,
        "SOPInstanceUID": derived_uid(series, instance, patient_and_study(source), content),
    }
    study = text(source, "StudyInstanceUID")
    if not same_study or not study:
        renewed["StudyInstanceUID"] = derived_uid("study", study or _series_of(source))
    if not same_study:
        # One study holds every recipe's series, so its label can't depend on the recipe.
        name = text(source, "StudyDescription") or "(simulation)"
        draft.put_text("StudyDescription", labelled("SIM", name))
        draft.put_text("AccessionNumber", "")
        draft.remove(*_ORDER_LINKS)
    for keyword, uid in renewed.items():
        draft.put_text(keyword, uid)
    draft.remove(*_STALE_AFTER_ANY_EDIT)
    return {study: study} | {text(source, keyword): uid for keyword, uid in renewed.items()}


def _label(draft: Draft, scan: Acquisition, label: str) -> None:
    source = scan.source.dataset
    further = codes(source, "ImageType")[3:]
    image_type = ["DERIVED", "PRIMARY", scan.type, "".join(further[:1]) or "EMISSION", *further[1:]]
    draft.put_text("ImageType", "\\".join(image_type))
    image_id = text(source, "ImageID")
    # GE leaves the description empty and names the series in Image ID, which has little room.
    draft.put_text(
        "SeriesDescription", labelled(label, text(source, "SeriesDescription") or image_id)
    )
    if (new_id := labelled_if_it_fits(label, image_id, SHORT_STRING)) != image_id:
        draft.put_text("ImageID", new_id)


def _restate_counts(draft: Draft, before: Tally, after: Tally, signed: bool) -> None:
    dataset, highest = draft.dataset, int(after.highest.max())
    if any(numbers(dataset, "CountsAccumulated")):
        draft.put_numbers("CountsAccumulated", [after.total])
    extremes = {"SmallestImagePixelValue": after.lowest.min(), "LargestImagePixelValue": highest}
    for keyword, value in extremes.items():
        if numbers(dataset, keyword):
            draft.put_numbers(keyword, [int(value)], "SS" if signed else "US")
    # Cameras set the window from the hottest pixel, so it follows that and not the fraction.
    shrink = max(highest, 1) / max(int(before.highest.max()), 1)
    draft.scale("WindowCenter", shrink)
    if any(widths := numbers(dataset, "WindowWidth")):
        draft.put_numbers("WindowWidth", [max(width * shrink, 1.0) for width in widths])
    draft.remove("IconImageSequence", *_STALE_WITH_NEW_PIXELS)
