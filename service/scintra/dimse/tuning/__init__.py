"""All that reaches into pynetdicom's internals; pyproject.toml bounds its version for that reason.

pynetdicom still negotiates, runs the state machine and reads each message. What changes is how
bytes move: without polling, within limits, and between the socket and a file with no queue between.
Only associations made here are changed. tests/dimse/test_tuning.py fails if any of it lapses.
"""

from scintra.dimse.tuning.calls import (
    can_answer,
    is_alive,
    send_request,
    send_response,
    take_spool,
    wire_of,
)
from scintra.dimse.tuning.endpoints import Entity, Handler, associate
from scintra.dimse.tuning.messages import Spool

__all__ = [
    "Entity",
    "Handler",
    "Spool",
    "associate",
    "can_answer",
    "is_alive",
    "send_request",
    "send_response",
    "take_spool",
    "wire_of",
]
