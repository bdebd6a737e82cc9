"""All that reaches into pynetdicom's internals; pyproject.toml bounds its version for that reason.

pynetdicom still negotiates, runs the state machine and reads each message. What changes is how
bytes move: without polling, within limits, and between the socket and a file with no queue between.
Only associations made here are changed. tests/network/test_tuning.py fails if any of it lapses.
"""

from scintra.network.tuning.calls import (
    ask,
    fault_of,
    is_alive,
    is_encrypted,
    sever,
    take_spool,
    tell,
)
from scintra.network.tuning.endpoints import Entity, Listener, associate
from scintra.network.tuning.messages import Spool
from scintra.network.tuning.wire import shut_down

__all__ = [
    "Entity",
    "Listener",
    "Spool",
    "ask",
    "associate",
    "fault_of",
    "is_alive",
    "is_encrypted",
    "sever",
    "shut_down",
    "take_spool",
    "tell",
]
