"""All that reaches into pynetdicom's internals; pyproject.toml bounds its version for that reason.

pynetdicom still negotiates, runs the state machine and builds each message. What changes is how
bytes move: without polling, within limits, and between the socket and a file with no queue between.
Only associations made here are changed. tests/network/test_tuning.py fails if any of it lapses.
"""

from scintra.network.tuning.endpoints import (
    Listener,
    associate,
    send_stored_file,
    sever,
    take_spool,
)
from scintra.network.tuning.messages import OpenSpool, Spool

__all__ = ["Listener", "OpenSpool", "Spool", "associate", "send_stored_file", "sever", "take_spool"]
