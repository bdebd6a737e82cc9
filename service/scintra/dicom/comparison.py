"""Tell a repeat from a correction and from a conflict, among objects with one SOP Instance UID."""

from collections.abc import Iterator
from dataclasses import dataclass

from pydicom import Dataset
from pydicom.datadict import keyword_for_tag
from pydicom.tag import BaseTag
from pydicom.valuerep import BYTES_VR, CUSTOMIZABLE_CHARSET_VR

from scintra.dicom.identity import Identity, content_digest, patient_and_study
from scintra.dicom.io import syntaxes
from scintra.dicom.io.attributes import (
    Element,
    element,
    elements,
    items,
    numbers,
    standard_vr,
    tag_of,
    text,
    texts,
    vr_of,
)
from scintra.dicom.io.pixels import pixel_bytes
from scintra.dicom.io.reading import DicomObject
from scintra.errors import UnreadableError

# Commands, file meta, storage media and icons, authorization, signatures and padding.
_IGNORED_GROUPS = (0x0000, 0x0002, 0x0004, 0x0088, 0x0100, 0x0400, 0x4FFE, 0xFFFA, 0xFFFC)
_ENCODING = """
    SpecificCharacterSet LengthToEnd PixelData ExtendedOffsetTable ExtendedOffsetTableLengths
    EncapsulatedPixelDataValueTotalLength NumberOfFrames BitsAllocated BitsStored HighBit
    PlanarConfiguration SmallestImagePixelValue LargestImagePixelValue DerivationDescription
    DerivationCodeSequence LossyImageCompressionRatio LossyImageCompressionMethod
"""
_ARCHIVE_RECORDS = """
    InstanceCreationDate InstanceCreationTime InstanceCreatorUID InstanceCoercionDateTime
    ContributingEquipmentSequence StationName SeriesInstanceUID QueryRetrieveLevel
    QueryRetrieveView RetrieveAETitle RetrieveURL RetrieveURI RetrieveLocationUID
    InstanceAvailability ModalitiesInStudy SOPClassesInStudy AvailableTransferSyntaxUID
    NumberOfPatientRelatedStudies NumberOfPatientRelatedSeries NumberOfPatientRelatedInstances
    NumberOfStudyRelatedSeries NumberOfStudyRelatedInstances NumberOfSeriesRelatedInstances
    StudyStatusID StudyPriorityID StudyVerifiedDate StudyVerifiedTime StudyReadDate StudyReadTime
    StudyArrivalDate StudyArrivalTime StudyCompletionDate StudyCompletionTime
    StudyComponentStatusID
"""
# Archives fill these in where they are missing, so only a change of value counts.
_FILLED_IN = """
    IssuerOfPatientID IssuerOfPatientIDQualifiersSequence IssuerOfAccessionNumberSequence
    TimezoneOffsetFromUTC LossyImageCompression
"""
_IGNORED = frozenset(map(tag_of, (_ENCODING + _ARCHIVE_RECORDS).split()))
_IGNORED_IF_MISSING = frozenset(map(tag_of, _FILLED_IN.split()))
# In an object that is no image, all but the patient, study and series is content.
_DESCRIBING_GROUPS = (0x0008, 0x0010, 0x0020, 0x0032, 0x0038)
_MAX_ADDED_PRIVATE_BYTES = 4096  # more than an archive adds for its own records
_ITEM_TAG = b"\xfe\xff\x00\xe0"

_PrivateKey = tuple[int, str, int]  # the group, the creator and the element within its block


@dataclass(frozen=True)
class Difference:
    """`what` names attributes and never their values, so it may be logged."""

    is_conflict: bool  # otherwise it is a correction
    what: str


_ANOTHER_PATIENT = Difference(True, "another patient")


def difference(first: DicomObject, second: DicomObject) -> Difference | None:
    """None if the second is a repeat: only its encoding or an archive's own records differ."""
    if conflict := essential_difference(first, second):
        return conflict
    is_image = bool(pixel_bytes(first.dataset))
    changes = list(_changes(first.dataset, second.dataset, is_image))
    if conflicts := [change for change in changes if change.is_conflict]:
        return conflicts[0]
    names = dict.fromkeys(change.what for change in changes)
    return Difference(False, ", ".join(names)) if names else None


def essential_difference(first: DicomObject, second: DicomObject) -> Difference | None:
    """A conflict of patient, study, class or pixel values."""
    one, other = first.dataset, second.dataset
    if conflict := other_patient_or_study(patient_and_study(one), patient_and_study(other)):
        return conflict
    # One ID may come from two issuers. Without an ID, patients of one name differ by birth date.
    deciding_keyword = "IssuerOfPatientID" if text(one, "PatientID") else "PatientBirthDate"
    if len({text(one, deciding_keyword), text(other, deciding_keyword)} - {""}) > 1:
        return _ANOTHER_PATIENT
    if first.sop_class != second.sop_class:
        return Difference(True, "another SOP class")
    same_compression = first.syntax == second.syntax and first.syntax not in syntaxes.NATIVE
    if same_compression and pixel_bytes(one) == pixel_bytes(other):
        return None
    same = content_digest(first) == content_digest(second)
    return None if same else Difference(True, "other content")


def other_patient_or_study(one: Identity, other: Identity) -> Difference | None:
    if one[:2] != other[:2]:
        return _ANOTHER_PATIENT
    return None if one == other else Difference(True, "another study")


def _changes(one: Dataset, other: Dataset, is_image: bool) -> Iterator[Difference]:
    if _private_content_differs(one, other, is_image):
        yield Difference(True, "other private content")
    for tag in sorted({found.tag for dataset in (one, other) for found in elements(dataset)}):
        if tag.is_private or not tag.element or tag.group in _IGNORED_GROUPS or tag in _IGNORED:
            continue
        name, vr = keyword_for_tag(tag) or str(tag), standard_vr(tag)
        if tag in _IGNORED_IF_MISSING and not (_is_filled(one, tag) and _is_filled(other, tag)):
            continue
        if vr == "SQ":
            inner = _sequence_changes(items(one, tag), items(other, tag), is_image)
            if inner:
                is_conflict = not is_image or any(change.is_conflict for change in inner)
                yield Difference(is_conflict, f"other content in {name}" if is_conflict else name)
        elif _value(one, tag, vr) != _value(other, tag, vr):
            is_content = _is_binary(vr) or not (is_image or tag.group in _DESCRIBING_GROUPS)
            yield Difference(is_content, f"other content in {name}" if is_content else name)


def _sequence_changes(
    first_items: list[Dataset], second_items: list[Dataset], is_image: bool
) -> list[Difference]:
    missing = [Dataset()] * abs(len(first_items) - len(second_items))
    pairs = zip(first_items + missing, second_items + missing, strict=False)
    return [change for one, other in pairs for change in _changes(one, other, is_image)]


def _is_filled(dataset: Dataset, tag: BaseTag) -> bool:
    return bool(items(dataset, tag) or texts(dataset, tag))


def _is_binary(vr: str) -> bool:
    return any(choice in BYTES_VR or choice == "AT" for choice in vr.split(" or "))


def _value(dataset: Dataset, tag: BaseTag, vr: str) -> object:
    """A public value in a form that no encoding changes. Absent and empty count as equal."""
    if _is_binary(vr):
        return _bytes_of(element(dataset, tag))
    if vr == "PN":
        return text(dataset, tag).rstrip("^= ")
    if tag == tag_of("PhotometricInterpretation"):  # codecs choose among the colour spaces
        return text(dataset, tag).replace("YBR", "RGB").partition("_")[0]
    if " or " in vr:  # US or SS: only explicit VR says which
        return _bytes_of(element(dataset, tag))
    return (vr in ("DS", "IS") and numbers(dataset, tag)) or texts(dataset, tag)


def _bytes_of(found: Element | None) -> bytes:
    if found is None or found.value is None:
        return b""
    value = found.value
    return bytes(value).rstrip(b"\0") if isinstance(value, bytes | memoryview) else b"%r" % (value,)


def _private_content_differs(one: Dataset, other: Dataset, is_image: bool) -> bool:
    """Archives add small blocks of their own, or strip blocks. Any other change is content."""
    in_first, in_second = _private_elements(one), _private_elements(other)
    if not all(
        _same_private(one, in_first[key], other, in_second[key])
        for key in in_first.keys() & in_second
    ):
        return True
    added = {key: _bytes_of(found) for key, found in in_second.items() if key not in in_first}
    if sum(map(len, added.values())) > _MAX_ADDED_PRIVATE_BYTES:
        return True
    if is_image:
        return False
    # With no pixels to compare, the private attributes may be all that the object holds.
    removed = in_first.keys() - in_second.keys()
    shared_blocks = {key[:2] for key in in_first} & {key[:2] for key in in_second}
    return (
        bool(added and removed)
        or any(key[:2] in shared_blocks for key in (*added, *removed))
        or not all(value.decode("latin-1").isprintable() for value in added.values())
    )


def _private_elements(dataset: Dataset) -> dict[_PrivateKey, Element]:
    """By creator, since an archive may move a block to another place in its group."""
    return {
        (tag.group, text(dataset, tag.private_creator) or str(tag), tag.element & 0xFF): found
        for found in elements(dataset)
        if (tag := found.tag).is_private and tag.element > 0xFF and found.value
    }


def _same_private(one: Dataset, in_first: Element, other: Dataset, in_second: Element) -> bool:
    values = _bytes_of(in_first), _bytes_of(in_second)
    vrs = {vr_of(in_first), vr_of(in_second)}
    if "SQ" in vrs or all(value.startswith(_ITEM_TAG) for value in values):
        try:
            inner = items(one, in_first.tag, "SQ"), items(other, in_second.tag, "SQ")
        except UnreadableError:
            return values[0] == values[1]
        return len(inner[0]) == len(inner[1]) and not _sequence_changes(*inner, is_image=False)
    if vrs & CUSTOMIZABLE_CHARSET_VR:  # an archive may have changed the character set
        same_text = text(one, in_first.tag, "LO") == text(other, in_second.tag, "LO")
        return same_text or values[0] == values[1]
    return values[0] == values[1]
