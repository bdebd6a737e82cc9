"""The pipeline for Python callers: it takes a pydicom Dataset and returns a new one."""

from collections.abc import Sequence
from io import BytesIO
from os import PathLike

from pydicom import Dataset, dcmread
from pydicom.dataelem import RawDataElement
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR, PersonName

from scintra.denoising import Method
from scintra.dicom.derive.exposure import Simulate
from scintra.dicom.io import syntaxes
from scintra.dicom.io.attributes import elements, encodings_of, text
from scintra.dicom.io.charsets import codecs_named
from scintra.dicom.io.conversion import file_chunks
from scintra.dicom.io.draft import Draft
from scintra.dicom.io.encoding import encode_file, padded
from scintra.dicom.io.reading import DicomObject, read_bytes
from scintra.dicom.nm.kinds import ObjectKind, kind_of
from scintra.errors import RefusedError
from scintra.pipeline.apply import apply_recipe
from scintra.pipeline.recipes import make_recipe


def reduce(
    dataset: Dataset,
    fraction: float | None = None,
    *,
    target: str | PathLike[str] | None = None,
    patients: str | PathLike[str] | None = None,
    view_step: int = 1,
    xray_dose: float | str | Sequence[float] | None = None,
    denoise: Method | None = None,
    seed: int = 0,
    simulate: Simulate | None = None,
    same_study: bool = False,
) -> Dataset:
    """The scan that the camera would have recorded with `fraction` of the activity or time.

    In place of a fraction, give a `target` such as "3MBq/kg" or "10s", or the path of a table of
    activity by weight. `patients` is the path of a table of the weights and activities that
    headers lack. `view_step` keeps every Nth view of a SPECT scan. `simulate` is "activity" unless
    the target's unit says otherwise.

    For an XA or RF run, give only `xray_dose`: a share of its dose, or a pattern of shares that
    repeats from frame to frame.

    With `denoise`, a method such as "auto", the result is the denoised one. Unlike
    `scintra.denoise`, this reads the header, so it keeps energy windows and heads apart.

    The result has the pixels and UIDs that the node and `scintra reduce` make for the same
    settings, and `dataset` is left as it was. Raises RefusedError if the dataset does not hold raw
    NM counts or a usable run, or can't give the target.
    """
    if fraction is not None and target is not None:
        raise RefusedError("give either a fraction or a target, not both")
    thin = {
        "fractions": None if fraction is None else [fraction],
        "targets": None if target is None else [target],
        "patients": patients,
        "view_step": view_step,
        "seed": seed,
        "simulate": simulate,
    }
    if xray_dose is None:
        recipe = make_recipe(RefusedError, same_study, thin=thin, denoise=denoise)
    elif (fraction, target, patients, view_step, simulate) == (None, None, None, 1, None):
        xray = {"doses": [xray_dose], "seed": seed}
        recipe = make_recipe(RefusedError, same_study, xray=xray, denoise=denoise)
    else:
        raise RefusedError("give either xray_dose or the settings for an NM scan, not both")
    source = as_object(dataset)
    kind = kind_of(source.dataset)
    if recipe.xray and kind not in (ObjectKind.XRAY, ObjectKind.MADE_BY_SCINTRA):
        raise RefusedError("it is not an XA or RF run, so it has no X-ray dose to lower")
    if recipe.thin and kind not in (ObjectKind.EMISSION, ObjectKind.MADE_BY_SCINTRA):
        hint = "; for an X-ray run, give xray_dose" if kind is ObjectKind.XRAY else ""
        raise RefusedError(f"it is not an NM emission scan, so it has no counts to thin{hint}")
    *_, result = apply_recipe(source, recipe)  # a denoised result comes after the plain one
    return dcmread(BytesIO(b"".join(file_chunks(result.dicom))))


def as_object(dataset: Dataset) -> DicomObject:
    if not isinstance(dataset, Dataset):
        raise TypeError(f"expected a pydicom Dataset, not {type(dataset).__name__}")
    for tag, found in list(dataset.items()):
        if isinstance(found, RawDataElement) and found.value is None and found.length:
            dataset[tag]  # loads a value that dcmread deferred
    syntax = text(getattr(dataset, "file_meta", Dataset()), "TransferSyntaxUID")
    _encode_texts(draft := Draft(dataset))
    dataset = draft.dataset
    source = DicomObject(dataset, syntax or syntaxes.EXPLICIT)
    if not source.sop_uid:
        raise RefusedError("it has no SOP Instance UID")
    if source.syntax != syntaxes.BIG_ENDIAN:
        return source
    chunks = encode_file(dataset, source.sop_class, source.sop_uid, syntaxes.EXPLICIT)
    return read_bytes(b"".join(chunks))


def _encode_texts(draft: Draft) -> None:
    """Turn text that pydicom has parsed back into bytes, since its writer loses some characters."""
    for found in elements(draft.dataset):
        if isinstance(found, RawDataElement):
            continue
        if found.VR == "SQ":
            draft.edit_items(found.tag, _encode_texts)
        elif found.VR in CUSTOMIZABLE_CHARSET_VR:
            value = text(draft.dataset, found.tag)
            if data := _bytes_as_read(found.value, draft.dataset):
                draft.put_bytes(found.tag, found.VR, padded(data, found.VR))
            elif not value.isascii():
                draft.put_text(found.tag, value)


def _bytes_as_read(value: object, dataset: Dataset) -> bytes | None:
    """The original bytes of a person's name, unless the character set has been changed."""
    if not isinstance(value, PersonName) or not value.encodings:
        return None
    same = list(codecs_named(tuple(value.encodings))) == encodings_of(dataset)
    return value.original_string if same else None
