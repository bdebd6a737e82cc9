"""What makes two objects the same one, whatever their encoding."""

import xxhash
from pydicom import Dataset

from scintra.dicom import syntaxes
from scintra.dicom.attributes import element, elements, items, standard_vr, text
from scintra.dicom.encoding import encode
from scintra.dicom.pixels import decode_pixels, pixel_bytes
from scintra.dicom.reading import DicomObject
from scintra.errors import RefusedError
from scintra.thinning.counts import fingerprint

# What stands in for pixels in reports, documents and waveforms.
_PAYLOADS = ("ContentSequence", "EncapsulatedDocument", "WaveformSequence", "FloatPixelData")


def patient_and_study(dataset: Dataset) -> tuple[str, str, str]:
    name = text(dataset, "PatientName").rstrip("^= ").casefold()
    return text(dataset, "PatientID"), name, text(dataset, "StudyInstanceUID")


def content_digest(source: DicomObject) -> str:
    """A digest of the pixel values, or of the payload of an object that has none."""
    if not pixel_bytes(source.dataset):
        return xxhash.xxh3_128_hexdigest(b"".join(_leaves(source.dataset, _PAYLOADS)))
    try:
        values, _ = decode_pixels(source)
    except RefusedError:
        return xxhash.xxh3_128_hexdigest(pixel_bytes(source.dataset))
    return f"{values.shape} {fingerprint(values)}"


def difference(first: DicomObject, second: DicomObject) -> str | None:
    """Why an object is not a repeat of another with its SOP Instance UID; None if it is one."""
    one, other = patient_and_study(first.dataset), patient_and_study(second.dataset)
    if one[:2] != other[:2]:
        return "another patient"
    if one != other:
        return "another study"
    compressed_alike = first.syntax == second.syntax and first.syntax not in syntaxes.NATIVE
    if compressed_alike and b"" != pixel_bytes(first.dataset) == pixel_bytes(second.dataset):
        return None
    return None if content_digest(first) == content_digest(second) else "other content"


def _leaves(dataset: Dataset, names: tuple[str | int, ...]) -> list[bytes]:
    leaves: list[bytes] = []
    for name in names:
        if (found := element(dataset, name)) is None:
            continue
        if standard_vr(found.tag) != "SQ":
            leaves.append(b"".join(encode(Dataset({found.tag: found}), implicit=True)))
        for item in items(dataset, name):
            public = tuple(int(e.tag) for e in elements(item) if not e.tag.is_private)
            leaves += _leaves(item, public)
    return leaves
