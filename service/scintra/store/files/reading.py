"""Read a stored file as a DICOM object, once its hash has been checked."""

from scintra.dicom.io.reading import DicomObject, read_file
from scintra.store.files.local import ObjectFiles, StoredFile


def read_stored(files: ObjectFiles, file: StoredFile) -> DicomObject:
    return read_file(files.open_checked(file.key, file.sha256))
