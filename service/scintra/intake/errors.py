"""Why an object was not stored. The sender must keep its copy."""

from scintra.errors import ScintraError


class NotStoredError(ScintraError):
    """Base of the errors that `Intake.receive` raises."""


class UnacceptableObjectError(NotStoredError):
    """The object is unreadable or too large, so sending it again will not help."""


class TryAgainLaterError(NotStoredError):
    """The fault is the node's, such as a full disk, so the same object may be stored later."""
