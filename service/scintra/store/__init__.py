"""What the node keeps: object files, the catalog with its work, and the audit trail."""
