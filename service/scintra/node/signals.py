"""How the node's threads wake each other. The catalog holds the work; these only save waiting."""

import threading
from collections import defaultdict
from collections.abc import Iterable

# How often an idle thread looks for work that another process has queued.
POLL_SECONDS = 1.0


class Signals:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.work = threading.Event()
        self.deliveries: defaultdict[str, threading.Event] = defaultdict(threading.Event)

    def wake(self, destinations: Iterable[str]) -> None:
        for name in destinations:
            self.deliveries[name].set()

    def stop(self) -> None:
        self.stopping.set()
        self.work.set()
        self.wake(list(self.deliveries))
