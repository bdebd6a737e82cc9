"""Copy the audit trail out of the catalog: DICOM audit messages over syslog, and its head."""
