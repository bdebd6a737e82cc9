"""How the node's threads wake each other. The catalog holds the work; these only save waiting."""

import threading
from collections import defaultdict
from collections.abc import Iterable

# How often an idle thread looks for work that another process has queued.
POLL_SECONDS = 1.0


class Wakeups:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.work = threading.Event()
        self._bells: defaultdict[str, dict[int, threading.Event]] = defaultdict(dict)

    def event_for(self, destination: str, lane: int) -> threading.Event:
        return self._bells[destination].setdefault(lane, threading.Event())

    def wake(self, destinations: Iterable[str]) -> None:
        for name in destinations:
            for bell in list(self._bells[name].values()):
                bell.set()

    def stop(self) -> None:
        self.stopping.set()
        self.work.set()
