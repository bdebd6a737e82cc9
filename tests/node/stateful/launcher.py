"""Run `scintra serve -c CONFIG` on a machine that can be made to fail.

The node is the real one, except that:
- its pauses are shorter, and it goes on waiting for frozen workers;
- its disk seems full while FULL_DISK is beside its config;
- it can start no process while NO_PROCESSES is there, and adds a byte to that for each attempt;
- its log goes to a full device from SIGUSR1 until SIGUSR2.
"""

import errno
import os
import shutil
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

from scintra import cli, limits
from scintra.system import backoff, worker
from scintra.system.worker import BEHIND_SENDERS, start_early

FULL_DISK, NO_PROCESSES = "disk-is-full", "no-new-processes"

_LONGEST_PAUSE_SECONDS = 2  # a longer wait is a time limit, and stays as it is


def disk_usage_under(flag, usage=shutil.disk_usage):
    return lambda path: usage(path)._replace(free=0) if flag.exists() else usage(path)


def start_under(flag, start=worker._start):
    def start_unless_flagged(*arguments):
        with suppress(FileNotFoundError), flag.open("r+") as attempts:
            attempts.read()
            attempts.write(".")
            raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN))
        return start(*arguments)

    return start_unless_flagged


def shorten_pauses():
    wait = threading.Event.wait

    def wait_less(event, timeout=None):
        is_pause = timeout is not None and timeout <= _LONGEST_PAUSE_SECONDS
        return wait(event, min(timeout, 0.1) if is_pause else timeout)

    threading.Event.wait = wait_less
    backoff.LONGEST_PAUSE_SECONDS = 0.15


def main():
    log, full = os.dup(2), os.open("/dev/full", os.O_WRONLY)
    signal.signal(signal.SIGUSR1, lambda *_: os.dup2(full, 2))
    signal.signal(signal.SIGUSR2, lambda *_: os.dup2(log, 2))
    shorten_pauses()
    limits.JOB_SECONDS_WHILE_OTHERS_WAIT = limits.JOB_SECONDS
    worker._start = start_under(Path(sys.argv[-1]).with_name(NO_PROCESSES))
    # `serve` starts the first worker early too, so that both are there to be frozen.
    start_early("scintra.processing.jobs", BEHIND_SENDERS)
    cli.main()


if __name__ in ("__main__", "__mp_main__"):  # the node, or one of its workers
    shutil.disk_usage = disk_usage_under(Path(sys.argv[-1]).with_name(FULL_DISK))
if __name__ == "__main__":
    main()
