"""When to try again, and when to stop blaming the destination and blame the object."""

import time
from dataclasses import dataclass

from scintra.system.backoff import pause_after

MOST_STRIKES = 8


@dataclass
class _Setback:
    failures: int = 0
    strikes: int = 0
    due: float = 0.0
    successes_then: int = 0


class Setbacks:
    """One destination's postponed deliveries. Kept in memory, so that a start tries all at once."""

    def __init__(self) -> None:
        self.failures_in_a_row = 0
        self._successes = 0
        self._by_delivery: dict[int, _Setback] = {}

    def is_due(self, delivery: int) -> bool:
        setback = self._by_delivery.get(delivery)
        return setback is None or setback.due <= time.monotonic()

    def seconds_to_next(self, at_most: float) -> float:
        now = time.monotonic()
        return min([at_most, *(s.due - now for s in self._by_delivery.values() if s.due > now)])

    def settled(self, delivery: int, *, delivered: bool) -> None:
        self._by_delivery.pop(delivery, None)
        self._successes += delivered
        self.failures_in_a_row = 0

    def postponed(self, delivery: int) -> bool:
        """Note a passing failure. True if the object keeps failing while others get through."""
        self.delay(delivery)
        setback = self._by_delivery[delivery]
        setback.strikes += self._successes > setback.successes_then
        setback.successes_then = self._successes
        self.failures_in_a_row += 1
        return setback.strikes >= MOST_STRIKES

    def delay(self, delivery: int) -> None:
        """Try one delivery later, with no blame on it or on the destination."""
        setback = self._by_delivery.setdefault(delivery, _Setback(successes_then=self._successes))
        setback.failures += 1
        setback.due = time.monotonic() + pause_after(setback.failures)
