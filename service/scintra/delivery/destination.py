"""What every kind of destination does, and how it says what happened to an object."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from scintra.errors import DamagedFileError, ScintraError
from scintra.store.catalog.rows import DeliveryRow
from scintra.system.logs import describe_fault
from scintra.system.shortages import is_disk_full, is_over_system_size_limit, is_temporary


class UnreachableError(ScintraError):
    """The whole peer or folder can't be reached, or takes nothing now. No object is at fault."""

    def __init__(self, reason: str, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.retry_after = retry_after  # the seconds that the peer asked us to wait


class ObjectMustWaitError(ScintraError):
    """The destination works, but it can't take this one object now."""


@dataclass(frozen=True)
class Outcome:
    """The result of one attempt. An object that is `waiting` will be tried again."""

    state: Literal["delivered", "waiting", "failed"]
    reason: str | None = None  # for a delivered object, a warning
    comment: str | None = None  # the peer's own words, which may name a patient
    may_be_outage: bool = False  # it is not known whether the object or the peer is the cause
    is_fault_of_node: bool = False  # such as a full disk, so neither of them is the cause
    waits_alone: bool = False  # as for lack of room, so other objects need not pause

    @classmethod
    def of_error(cls, error: Exception) -> Outcome:
        """For an object that the node could not read or convert."""
        reason = f"can't be sent: {describe_fault(error)}"
        if isinstance(error, DamagedFileError):
            reason += "; to repair it, send the scan to the node again"
        lacks_room = is_disk_full(error) or is_over_system_size_limit(error)
        if lacks_room or is_temporary(error):
            return cls("waiting", reason, is_fault_of_node=True, waits_alone=lacks_room)
        return cls("failed", reason)


class Destination(Protocol):
    """Takes objects one at a time. One thread makes all calls except `interrupt`."""

    def prepare(self) -> None:
        """Called once, before any delivery. It does not raise if the destination is down."""

    def deliver(self, row: DeliveryRow, coming: Sequence[DeliveryRow], /) -> Outcome:
        """Raises UnreachableError or ObjectMustWaitError.

        `coming` are the objects likely to follow, so that one connection can serve them all.
        """

    def release(self) -> None:
        """Close any connection in an orderly way. The next delivery opens a new one."""

    def interrupt(self) -> None:
        """End the delivery in progress at once. Any thread may call this."""
