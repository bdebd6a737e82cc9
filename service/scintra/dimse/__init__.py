"""DICOM networking. This is the only package that imports pynetdicom."""
