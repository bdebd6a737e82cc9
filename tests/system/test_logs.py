import sys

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
