"""A process that imports the node once, and then forks `scintra serve` for each line of input.

A line is the path of a config, and the answer is the node's process ID. The node is the real one,
but for three things: its pauses are shorter, its disk seems full while FULL_DISK lies beside its
config, and its log goes to a full device from SIGUSR1 until SIGUSR2.
"""

import gc
import importlib
import multiprocessing
import os
import shutil
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

FULL_DISK = "disk-is-full"

_WORKERS = 3  # any more are started in the usual way, which takes seconds
_LONGEST_PAUSE_SECONDS = 2  # a longer wait is a time limit, and stays as it is


def disk_usage_under(flag, usage=shutil.disk_usage):
    return lambda path: usage(path)._replace(free=0) if flag.exists() else usage(path)


def shorten_pauses():
    from scintra.node import backoff

    wait = threading.Event.wait

    def wait_less(event, timeout=None):
        is_pause = timeout is not None and timeout <= _LONGEST_PAUSE_SECONDS
        return wait(event, min(timeout, 0.1) if is_pause else timeout)

    threading.Event.wait = wait_less
    backoff.LONGEST_PAUSE_SECONDS = 0.15


def serve(config):
    from scintra.cli.serve import serve
    from scintra.system.worker import start_ahead

    log = os.open(config.with_name("node.log"), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    full = os.open("/dev/full", os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(log, stream)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGUSR1, lambda *_: os.dup2(full, 2))
    signal.signal(signal.SIGUSR2, lambda *_: os.dup2(log, 2))
    shutil.disk_usage = disk_usage_under(config.with_name(FULL_DISK))
    # Safe to fork, as there are no threads yet.
    with patch("multiprocessing.get_context", return_value=multiprocessing.get_context("fork")):
        for _ in range(_WORKERS):
            start_ahead("scintra.node.jobs")
    serve(config)


def main():
    for module in ("alembic.command", "sqlalchemy.dialects.sqlite", "scintra.cli"):
        importlib.import_module(module)
    importlib.import_module("scintra.node.node")
    importlib.import_module("scintra.node.jobs").warm_up()
    shorten_pauses()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that no zombie is left
    node = None
    for line in sys.stdin:
        if not (node := os.fork()):
            try:
                os.setsid()
                serve(Path(line.strip()))
                os._exit(0)
            finally:
                traceback.print_exc()
                os._exit(1)
        print(node, flush=True)
    with suppress(ProcessLookupError):
        if node:  # the test was interrupted
            os.killpg(node, signal.SIGKILL)


if __name__ == "__main__":
    main()
