"""The errors that Scintra raises on purpose. Each message is written for the user to read."""


class ScintraError(Exception):
    """Base of every error whose message names its cause."""


class UsageError(ScintraError):
    """A command can't start as it was given."""


class ConfigError(UsageError):
    """The configuration is wrong; the message gives the file, the line and a likely fix."""


class RefusedError(ScintraError, ValueError):
    """An object or array is not something that Scintra will reduce."""


class UnreadableError(RefusedError):
    """An object is damaged, or beyond a limit."""


class NotDicomError(UnreadableError):
    """A file is not DICOM at all."""


class UnsureError(ScintraError):
    """The catalog went away in mid-commit, so the change may have been made or not."""


class WorkerDiedError(ScintraError):
    """A worker process crashed or hung in the middle of a job."""


class WorkerFaultError(ScintraError):
    """A job met an error that Scintra did not foresee."""
