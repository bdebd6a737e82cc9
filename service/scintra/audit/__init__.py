"""The audit trail: its records, their DICOM audit messages, and syslog."""
