"""Read DICOM objects, decide whether they hold raw counts, and write derived ones."""
