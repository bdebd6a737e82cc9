"""Small objects to test with, and shortcuts through the pipeline."""

from dataclasses import replace
from io import BytesIO

import numpy as np
from pydicom import Dataset, dcmread, dcmwrite, uid

from scintra.config.recipe import Recipe
from scintra.dicom.io.conversion import file_chunks
from scintra.dicom.io.reading import read_bytes
from scintra.phantoms.datasets import nm_object
from scintra.phantoms.studies import study_of
from scintra.pipeline.apply import apply_recipe


def scan(seed=0, kind="STATIC", **attributes):
    """A phantom scan; a static is cut down to 64 x 64."""
    study = study_of(kind)
    if kind == "STATIC":
        study = replace(study, expected=study.expected[..., 96:160, 96:160])
    return changed(nm_object(study, seed), **attributes)


def changed(dataset, **attributes):
    for keyword, value in attributes.items():
        if value is ...:
            del dataset[keyword]
        else:
            setattr(dataset, keyword, value)
    return dataset


def item(**attributes):
    return changed(Dataset(), **attributes)


def with_pixels(dataset, values, dtype="<u2"):
    dataset.PixelData = np.asarray(values).astype(dtype).tobytes()
    return dataset


def screenshot(seed=0):
    dataset = scan(seed, ImageType=["DERIVED", "SECONDARY"], SOPInstanceUID=f"1.2.3.{seed + 1}")
    return changed(dataset, SOPClassUID=uid.SecondaryCaptureImageStorage)


def as_bytes(dataset, syntax=None):
    if syntax:
        dataset.file_meta.TransferSyntaxUID = syntax
    dcmwrite(buffer := BytesIO(), dataset, enforce_file_format=True)
    return buffer.getvalue()


def save(dataset, path, syntax=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_bytes(dataset, syntax))
    return path


def result_files(source, **recipe):
    data = source if isinstance(source, bytes) else as_bytes(source)
    settings = Recipe.model_validate({"thin": {"fractions": [0.5]}} | recipe)
    return [b"".join(file_chunks(made.dicom)) for made in apply_recipe(read_bytes(data), settings)]


def results(source, **recipe):
    return [dcmread(BytesIO(data)) for data in result_files(source, **recipe)]


def halved(source, simulate="activity", **recipe):
    (result,) = results(source, thin={"fractions": [0.5], "simulate": simulate}, **recipe)
    return result


def read_all(folder):
    return [dcmread(path) for path in sorted(folder.rglob("*")) if path.is_file()]


def source_of(result):
    return result.SourceImageSequence[-1].ReferencedSOPInstanceUID
