"""An object's patient, study and content, in forms that no encoding changes."""

import xxhash
from pydicom import Dataset

from scintra.dicom.io.attributes import element, elements, items, standard_vr, text
from scintra.dicom.io.encoding import encode
from scintra.dicom.io.frame_reader import FrameReader
from scintra.dicom.io.pixels import checked_frames, decode_pixels, pixel_bytes
from scintra.dicom.io.reading import DicomObject
from scintra.errors import RefusedError
from scintra.thinning.counts import fingerprint, flat_unsigned

# The content of objects without Pixel Data, such as reports, documents and waveforms.
_CONTENT = ("ContentSequence", "EncapsulatedDocument", "WaveformSequence", "FloatPixelData")
_STUDY_KEYS = {
    "patient_id": "PatientID",
    "accession": "AccessionNumber",
    "study_uid": "StudyInstanceUID",
    "date": "StudyDate",
}


Identity = tuple[str, ...]  # the patient's ID and name, and the Study Instance UID


def identity_of(patient_id: str, name: str, study_uid: str) -> tuple[str, str, str]:
    return patient_id, name.rstrip("^= ").casefold(), study_uid


def patient_and_study(dataset: Dataset) -> tuple[str, str, str]:
    keywords = "PatientID", "PatientName", "StudyInstanceUID"
    return identity_of(*(text(dataset, keyword) for keyword in keywords))


def study_keys(dataset: Dataset) -> dict[str, str]:
    """What a table of patients may know a scan by."""
    return {name: text(dataset, keyword) for name, keyword in _STUDY_KEYS.items()}


def content_digest(source: DicomObject) -> str:
    """A digest of the pixel values, or of the content of an object that has none."""
    if not pixel_bytes(source.dataset):
        return xxhash.xxh3_128_hexdigest(b"".join(_encoded_values(source.dataset, _CONTENT)))
    try:
        return _pixel_digest(source)
    except RefusedError:
        return xxhash.xxh3_128_hexdigest(pixel_bytes(source.dataset))


def _pixel_digest(source: DicomObject) -> str:
    reader = FrameReader(source)
    # The fingerprint of values of over 16 bits depends on the highest of all frames.
    if reader.is_small or (first := reader.frame(0)).itemsize > 2:
        values = decode_pixels(source)[0] if reader.whole is None else reader.whole
        return f"{values.shape} {fingerprint(values)}"
    digest = xxhash.xxh3_128()  # the same as the fingerprint of all the frames at once
    for index in range(checked_frames(reader.count, reader.count, first.nbytes)):
        digest.update(flat_unsigned(reader.frame(index)).data)
    return f"{(reader.count, *first.shape)} {digest.hexdigest()}"


def _encoded_values(dataset: Dataset, names: tuple[str | int, ...]) -> list[bytes]:
    values: list[bytes] = []
    for name in names:
        if (found := element(dataset, name)) is None:
            continue
        if standard_vr(found.tag) != "SQ":
            values.append(b"".join(encode(Dataset({found.tag: found}), implicit=True)))
        for item in items(dataset, name):
            public = tuple(int(e.tag) for e in elements(item) if not e.tag.is_private)
            values += _encoded_values(item, public)
    return values
