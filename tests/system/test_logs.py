import sys

from scintra.system.logs import describe_fault
from tests.support.tools import run

_FILL_A_PIPE = """
import os, structlog
from scintra.system import logs, troubles
reading, writing = os.pipe()
logs.configure_logging(open(writing, "w"))
for _ in range(25):
    structlog.get_logger().info("x" * 3000)
print([trouble.subject for trouble in troubles.current()])
os.read(reading, 1 << 20)
logs.note_lost_lines()
print(troubles.current())
"""


def test_a_log_that_no_one_reads_does_not_stop_the_writer():
    assert run(sys.executable, "-c", _FILL_A_PIPE).stdout == "['the log']\n[]\n"


def test_running_out_of_memory_says_what_is_safe_and_what_to_do():
    message = describe_fault(MemoryError("Secret^Name"))
    assert "ran out of memory; input files and stored objects are unchanged; give it" in message
    assert "Secret" not in message
