"""DICOM services offered and called, on pynetdicom."""
