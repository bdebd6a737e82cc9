"""Change an object's transfer syntax for a peer that won't take it as it is."""

from scintra.dicom import syntaxes
from scintra.dicom.derived import put_pixels
from scintra.dicom.draft import Draft
from scintra.dicom.encoding import Chunk, encode_file
from scintra.dicom.pixels import decode_pixels, pixel_bytes
from scintra.dicom.reading import DicomObject


def file_chunks(source: DicomObject, syntax: str | None = None) -> list[Chunk]:
    """The object as a file, in its own syntax or an uncompressed one. No value is changed."""
    syntax = syntax or source.syntax
    dataset = source.dataset
    if syntax != source.syntax and source.syntax not in syntaxes.NATIVE and pixel_bytes(dataset):
        draft = Draft(dataset)
        values, colours = decode_pixels(source)
        put_pixels(draft, values)
        if values.ndim == 4:
            draft.put_text("PhotometricInterpretation", colours.removesuffix("_422"))
            draft.put_numbers("PlanarConfiguration", [0])
        if source.syntax in syntaxes.LOSSY and "LossyImageCompression" not in dataset:
            draft.put_text("LossyImageCompression", "01")  # the syntax will no longer show it
        dataset = draft.dataset
    return encode_file(dataset, source.sop_class, source.sop_uid, syntax)
