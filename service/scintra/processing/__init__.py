"""Make results: the job queue, the worker processes, and the recording of what they made."""
