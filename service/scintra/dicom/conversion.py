"""Change an object's transfer syntax, without loss, for a peer that wants another."""

import zlib

import numpy as np
from pydicom import Dataset
from pydicom.encaps import encapsulate
from pydicom.pixels.encoders.base import get_encoder
from pydicom.uid import UID

from scintra.dicom import syntaxes
from scintra.dicom.draft import Draft
from scintra.dicom.encoding import UNDEFINED_LENGTH, Chunk, encode, encode_file, file_header, padded
from scintra.dicom.pixels import codec_options, decode_pixels, pixel_bytes, put_pixels
from scintra.dicom.reading import DicomObject
from scintra.errors import RefusedError


def file_chunks(source: DicomObject, syntax: str | None = None) -> list[Chunk]:
    """The object as a file, in its own syntax or one of `syntaxes.WRITABLE`."""
    syntax, dataset = syntax or source.syntax, source.dataset
    if syntax != source.syntax and source.syntax not in syntaxes.NATIVE:
        dataset = decompressed(source)
    if syntax == syntaxes.DEFLATED:
        body = zlib.compress(b"".join(encode(dataset, implicit=False)), wbits=-zlib.MAX_WBITS)
        return [file_header(source.sop_class, source.sop_uid, syntax), padded(body, "OB")]
    if syntax != source.syntax and syntax not in syntaxes.NATIVE:
        dataset = _compressed(DicomObject(dataset, syntaxes.EXPLICIT), syntax)
    return encode_file(dataset, source.sop_class, source.sop_uid, syntax)


def decompressed(source: DicomObject) -> Dataset:
    if not pixel_bytes(source.dataset):
        return source.dataset
    draft = Draft(source.dataset)
    values, colours = decode_pixels(source)
    put_pixels(draft, values)
    if values.ndim == 4:
        draft.put_text("PhotometricInterpretation", colours.removesuffix("_422"))
        draft.put_numbers("PlanarConfiguration", [0])
    if source.syntax in syntaxes.LOSSY and "LossyImageCompression" not in source.dataset:
        draft.put_text("LossyImageCompression", "01")  # the syntax will no longer show it
    return draft.dataset


def _compressed(source: DicomObject, syntax: str) -> Dataset:
    """Grey images only, and only if they decode to exactly what went in."""
    values, colours = decode_pixels(source)
    draft, refusal = Draft(source.dataset), RefusedError(f"it can't be put into {UID(syntax).name}")
    if values.ndim == 4:
        raise refusal
    options = codec_options(source.dataset, len(values), values.dtype, colours)
    try:
        frames = list(get_encoder(syntax).iter_encode(values.tobytes(), **options))
    except Exception as error:  # each codec raises its own types
        raise refusal from error
    draft.put_bytes("PixelData", "OB", encapsulate(frames), UNDEFINED_LENGTH)
    if not np.array_equal(decode_pixels(DicomObject(draft.dataset, syntax))[0], values):
        raise refusal
    return draft.dataset
