"""The objects' files, in a local folder or in object storage."""
