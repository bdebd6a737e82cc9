"""The errors that Scintra raises on purpose. Each message is written for the user to read."""


class ScintraError(Exception):
    """Base of every error whose message names its cause."""


class UsageError(ScintraError):
    """A command can't start as it was given."""


class ConfigError(UsageError):
    """The configuration is wrong; the message gives the file, the line and a likely fix."""


class TableError(UsageError):
    """A user's table can't be used at all, as it is now. No scan is the cause."""


class RefusedError(ScintraError, ValueError):
    """An object or array is not something that Scintra will reduce."""


class UnreadableError(RefusedError):
    """An object is damaged, or beyond a limit."""


class NotDicomError(UnreadableError):
    """A file is not DICOM at all."""


class DamagedFileError(ScintraError):
    """A stored file is missing, or no longer has the hash that it was stored with."""


class OverSizeLimitError(OSError):
    """Scintra's own limit. One that the system sets can be raised, so the object may yet fit."""


class NoRoomError(ScintraError):
    """An object's results don't fit on the disk."""

    def __init__(self, needed_bytes: int) -> None:
        super().__init__(needed_bytes)
        self.needed_bytes = needed_bytes

    def __str__(self) -> str:
        size = self.needed_bytes / 1024
        needed = f"at least {size:,.0f} KB" if size < 1024 else f"at least {size / 1024:,.1f} MB"
        return f"its results need {needed}, and the disk has no room; it waits until there is room"


class CatalogError(ScintraError):
    """The catalog could not be read or changed. The object in hand is not the cause."""


class UncertainCommitError(CatalogError):
    """The catalog stopped answering during a commit. The change may or may not have been made."""


class WorkerDiedError(ScintraError):
    """A worker process crashed or hung in the middle of a job."""


class WorkerHungError(WorkerDiedError):
    """A worker process was ended, because its job was over the time limit."""


class WorkerFaultError(ScintraError):
    """A job met an error that Scintra did not foresee."""
