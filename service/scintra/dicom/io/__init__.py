"""Read and write DICOM files, attributes and pixels."""
