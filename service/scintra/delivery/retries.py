"""When to try a delivery again, and when to decide that the object is at fault, not the peer."""

import time
from dataclasses import dataclass

from scintra.system.backoff import pause_after

MAX_FAILURES_WHILE_OTHERS_SUCCEED = 8


@dataclass
class _PostponedDelivery:
    failures: int = 0
    failures_while_others_succeed: int = 0
    due: float = 0.0
    successes_at_last_failure: int = 0  # those of the whole destination


class RetrySchedule:
    """One worker's postponed deliveries. Kept in memory, so a restart tries them all at once."""

    def __init__(self) -> None:
        self.failures_in_a_row = 0
        self._successes = 0
        self._by_delivery: dict[int, _PostponedDelivery] = {}

    def is_due(self, delivery: int) -> bool:
        retry = self._by_delivery.get(delivery)
        return retry is None or retry.due <= time.monotonic()

    def seconds_to_next(self, at_most: float) -> float:
        now = time.monotonic()
        return min([at_most, *(r.due - now for r in self._by_delivery.values() if r.due > now)])

    def note_finished(self, delivery: int, *, delivered: bool) -> None:
        self._by_delivery.pop(delivery, None)
        self._successes += delivered
        self.failures_in_a_row = 0

    def note_failure(self, delivery: int, *, is_fault_of_node: bool = False) -> bool:
        """For a temporary failure. True if this object keeps failing while others are delivered."""
        self.postpone(delivery)
        retry = self._by_delivery[delivery]
        if not is_fault_of_node:
            retry.failures_while_others_succeed += self._successes > retry.successes_at_last_failure
        retry.successes_at_last_failure = self._successes
        self.failures_in_a_row += 1
        return retry.failures_while_others_succeed >= MAX_FAILURES_WHILE_OTHERS_SUCCEED

    def postpone(self, delivery: int) -> None:
        """Try one delivery later, and count nothing against it or the destination."""
        new = _PostponedDelivery(successes_at_last_failure=self._successes)
        retry = self._by_delivery.setdefault(delivery, new)
        retry.failures += 1
        retry.due = time.monotonic() + pause_after(retry.failures)
