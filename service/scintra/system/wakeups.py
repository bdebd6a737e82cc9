"""How the node's threads wake each other. The catalog holds the work; this only saves time."""

import threading
from collections import defaultdict
from collections.abc import Iterable

# How often an idle thread looks for work that another process has queued.
POLL_SECONDS = 1.0


class Wakeups:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.work = threading.Event()
        self.sender_has_finished = threading.Event()  # so all workers may join in
        self._delivery_events: defaultdict[str, dict[int, threading.Event]] = defaultdict(dict)

    def event_for(self, destination: str, worker_index: int) -> threading.Event:
        return self._delivery_events[destination].setdefault(worker_index, threading.Event())

    def wake(self, destinations: Iterable[str]) -> None:
        for name in destinations:
            for event in list(self._delivery_events[name].values()):
                event.set()

    def stop(self) -> None:
        self.stopping.set()
        self.work.set()
