"""Build the objects that Scintra sends: a scan with new counts, and a copy for its study."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from pydicom import Dataset
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.valuerep import TEXT_VR_DELIMS

from scintra.dicom import charsets, provenance, syntaxes
from scintra.dicom.acquisition import Acquisition, FrameStatistics
from scintra.dicom.attributes import codes, element, is_unreadable, numbers, text, texts
from scintra.dicom.display import rescale_display
from scintra.dicom.draft import Draft, new_item
from scintra.dicom.exposure import Simulate, reduce_exposure
from scintra.dicom.identity import content_digest, patient_and_study
from scintra.dicom.labels import SHORT_STRING, Label
from scintra.dicom.pixels import put_pixels
from scintra.dicom.reading import DicomObject
from scintra.dicom.sequences import mend_sequences
from scintra.dicom.uids import derived_uid, digest_of, simulation_study_uid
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
    # The true date and time would make each run's bytes differ.
    "InstanceCreationDate",
    "InstanceCreationTime",
    "InstanceCreatorUID",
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
    steps: tuple[provenance.CodedConcept, ...]
    versions: str
    same_study: bool
    series_number: int
    fraction: float = 1.0
    simulate: Simulate | None = None
    earlier_label: str = ""  # the source's, if it is a result itself
    steps_per_count: int = 1
    notes: tuple[str, ...] = ()  # sentences that end the description


def derive(scan: Acquisition, values: Counts, how: Derivation) -> Acquisition:
    """The scan with `values` for pixels, under a header that is true of them."""
    source, statistics = scan.source.dataset, FrameStatistics.of(values)
    draft = Draft(source)
    label = Label(how.label, how.earlier_label, draft.size_of)
    patient = _patient_in_uids(scan.source)
    series = derived_uid("series", _series_of(source), how.settings, *patient)
    uids = _renew_identity(draft, scan.source, series, fingerprint(values), how.same_study)
    draft.put_numbers("SeriesNumber", [how.series_number])
    _label(draft, scan, label)
    put_pixels(draft, values)
    _restate_counts(
        draft, scan.statistics, statistics, values.dtype.kind == "i", how.steps_per_count
    )
    if how.simulate:
        reduce_exposure(draft, how.simulate, how.fraction)
    settings = (how.settings, *patient)
    changes = Changes(
        uids, settings, label, how.fraction, how.simulate, (scan.statistics, statistics)
    )
    update_private_attributes(draft, changes)
    mend_sequences(draft)
    notes = (*how.notes, *_notes_on_unreadable_values(draft))
    description = f"{how.description} ({' '.join(notes)})" if notes else how.description
    provenance.add_provenance(draft, source, description, how.steps, how.versions, how.label)
    result = replace(
        scan.source,
        dataset=draft.dataset,
        syntax=scan.source.native_syntax,
        notes=(*scan.source.notes, *notes),
    )
    return Acquisition(result, scan.type, values, statistics, None)


def series_digits(source: Dataset, settings: str, replicate: int = 0) -> int:
    """Four digits for a Series Number, with no counter to keep. Replicates never share them."""
    return (digest_of(_series_of(source), settings) + replicate) % 10_000


def copy_for_simulation(original: DicomObject) -> DicomObject:
    """A CT or transmission scan under new UIDs, in the simulation study. All recipes share it."""
    source = original.dataset
    draft, patient = Draft(source), _patient_in_uids(original)
    series = derived_uid("copy", _series_of(source), *patient)
    uids = _renew_identity(draft, original, series, content_digest(original), same_study=False)
    update_private_attributes(draft, Changes(uids, ("copy", *patient)))
    what = ("unchanged pixels, copied for a simulated scan", *_notes_on_unreadable_values(draft))
    description = provenance.described(". ".join(what))
    provenance.add_provenance(draft, source, description, (provenance.COPIED,), "copy 1")
    native = original.syntax in syntaxes.NATIVE
    syntax = original.native_syntax if native else original.syntax
    return replace(original, dataset=draft.dataset, syntax=syntax)


def _patient_in_uids(source: DicomObject) -> tuple[str, ...]:
    return patient_and_study(source.dataset)[:2] if source.uids_by_patient else ()


def _notes_on_unreadable_values(draft: Draft) -> tuple[str, ...]:
    if not draft.given_up:
        return ()
    names = ", ".join(dict.fromkeys(draft.given_up))
    return (
        f"Left out, since Scintra could not read the value and so could not adjust it: {names}.",
    )


def _owner(source: Dataset) -> tuple[str, str, str]:
    """The patient and study, as an object's UID depends on them. This must never change."""
    name = _as_pydicom_reads(source, "PatientName").rstrip("^= ").casefold()
    return _as_pydicom_reads(source, "PatientID"), name, text(source, "StudyInstanceUID")


def _as_pydicom_reads(source: Dataset, name: str) -> str:
    """It misreads some character sets, but always in the same way, and UIDs are made from that."""
    data = getattr(element(source, name), "value", None)
    if isinstance(data, bytes) and not charsets.is_plain(data):
        with suppress(LookupError, ValueError):
            sets = convert_encodings(texts(source, "SpecificCharacterSet"))
            decoded = decode_bytes(data, sets, TEXT_VR_DELIMS)
            return "\\".join(value.strip(" \0") for value in decoded.split("\\"))
    return text(source, name)


def _series_of(source: Dataset) -> tuple[str, ...]:
    series = text(source, "SeriesInstanceUID") or text(source, "SOPInstanceUID")
    return series, text(source, "StudyInstanceUID")


def _renew_identity(
    draft: Draft, original: DicomObject, series: str, content: str, same_study: bool
) -> Mapping[str, str]:
    """Give the draft its own UIDs, and return them by the source's."""
    source, patient = original.dataset, _patient_in_uids(original)
    instance = text(source, "SOPInstanceUID")
    renewed = {
        "SeriesInstanceUID": series,
        "SOPInstanceUID": derived_uid(series, instance, _owner(source), content),
    }
    study = text(source, "StudyInstanceUID")
    if not same_study or not study:
        renewed["StudyInstanceUID"] = simulation_study_uid(study or _series_of(source), *patient)
    if not same_study:
        # One study holds every recipe's series, so its label can't depend on the recipe.
        name = text(source, "StudyDescription") or "(simulation)"
        draft.put_text("StudyDescription", Label("SIM", size_of=draft.size_of).leading(name))
        draft.put_text("AccessionNumber", "")
        draft.remove(*_ORDER_LINKS)
    for keyword, uid in renewed.items():
        draft.put_text(keyword, uid)
    draft.remove(*_STALE_AFTER_ANY_EDIT)
    by_old = {study: study} | {text(source, keyword): uid for keyword, uid in renewed.items()}
    return {old: new for old, new in by_old.items() if old}


def _label(draft: Draft, scan: Acquisition, label: Label) -> None:
    source = scan.source.dataset
    further = codes(source, "ImageType")[3:]
    image_type = ["DERIVED", "PRIMARY", scan.type, "".join(further[:1]) or "EMISSION", *further[1:]]
    draft.put_text("ImageType", "\\".join(image_type))
    image_id = text(source, "ImageID")
    # GE leaves the description empty and names the series in Image ID, which has little room.
    draft.put_text(
        "SeriesDescription", label.leading(text(source, "SeriesDescription") or image_id)
    )
    if (new_id := label.if_it_fits(image_id, SHORT_STRING)) != image_id:
        draft.put_text("ImageID", new_id)


def _restate_counts(
    draft: Draft, before: FrameStatistics, after: FrameStatistics, signed: bool, steps: int
) -> None:
    dataset, highest = draft.dataset, int(after.highest.max())
    if any(numbers(dataset, "CountsAccumulated")) or is_unreadable(dataset, "CountsAccumulated"):
        draft.put_numbers("CountsAccumulated", [after.total / steps])
    extremes = {"SmallestImagePixelValue": after.lowest.min(), "LargestImagePixelValue": highest}
    for keyword, value in extremes.items():
        if numbers(dataset, keyword) or is_unreadable(dataset, keyword):
            draft.put_numbers(keyword, [int(value)], "SS" if signed else "US")
    # Cameras set the window from the hottest pixel, so it follows that and not the fraction.
    rescale_display(draft, max(highest, 1) / max(int(before.highest.max()), 1), signed)
    if steps > 1:
        draft.put_items("RealWorldValueMappingSequence", [_mapping(steps, highest, signed)])
    draft.remove("IconImageSequence", *_STALE_WITH_NEW_PIXELS)


def _mapping(steps_per_count: int, highest: int, signed: bool) -> Dataset:
    """NM objects have no rescale slope, so this is how stored values say that they are finer."""
    units = provenance.code_item(provenance.CodedConcept("{counts}", "UCUM", "Counts"))
    item = new_item(
        LUTLabel="COUNTS", LUTExplanation="Counts", MeasurementUnitsCodeSequence=[units]
    )
    mapping = Draft(item)
    for end, value in (("First", 0), ("Last", highest)):
        mapping.put_numbers(f"RealWorldValue{end}ValueMapped", [value], "SS" if signed else "US")
    mapping.put_numbers("RealWorldValueIntercept", [0])
    mapping.put_numbers("RealWorldValueSlope", [1 / steps_per_count])
    return mapping.dataset
