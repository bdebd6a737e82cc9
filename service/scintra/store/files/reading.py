"""Read a stored file as a DICOM object, once it has been found to be intact."""

from scintra.dicom.io.reading import DicomObject, read_bytes, read_file
from scintra.store.files.digests import StoredFile
from scintra.store.files.local import ObjectFiles

_MOST_COPIED_BYTES = 2 * 1024**2  # to check a larger file and then map it takes less memory


def read_stored(files: ObjectFiles, file: StoredFile) -> DicomObject:
    if file.size <= _MOST_COPIED_BYTES:
        return read_bytes(files.checked_content(file))
    return read_file(files.open_checked(file))
