"""Start Python programs quickly, from a warm process (see forker.py), while `warm_starts` lasts.

Outside it, as in the benchmarks, each program gets a new interpreter.
"""

import inspect
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

from tests.support.forker import SPACE_FOR_PROCESS_TITLE, Forker

_forker = None


@contextmanager
def warm_starts():
    if sys.platform != "linux":
        yield
        return
    forker = Forker()
    line = forker.theirs.fileno()
    command = [sys.executable, "-m", "tests.support.forker", str(line), SPACE_FOR_PROCESS_TITLE]
    options = {"cwd": Path(__file__).parents[2], "pass_fds": [line], "env": dict(os.environ)}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    started, fork = [], forker.fork

    @cache
    def start_when_first_needed():
        started.append(subprocess.Popen(command, **options, **streams))
        forker.theirs.close()

    def start_and_fork(*arguments):
        start_when_first_needed()
        return fork(*arguments)

    forker.fork = start_and_fork
    forker.replace_spawning()
    with patch(f"{__name__}._forker", forker), forker.ours:
        yield
    for process in started:
        process.wait()


def python(*arguments, cold=False, **options):
    """As `subprocess.Popen([sys.executable, *arguments], **options)`.

    With `cold`, or with an option or a setting that a fork can't honour, it is exactly that.
    """
    can_fork = (
        _forker
        and _forker.can_run_with(options.get("env") or os.environ)
        and options.keys() <= _Forked.OPTIONS
    )
    start = _Forked if can_fork and not cold else subprocess.Popen
    return start([sys.executable, *map(str, arguments)], **options)


class _Forked(subprocess.Popen):
    OPTIONS = frozenset(
        ("stdin", "stdout", "stderr", "text", "errors", "cwd", "env", "start_new_session")
    )

    def _execute_child(self, *arguments):
        given = inspect.signature(super()._execute_child).bind(*arguments).arguments
        ends = (given[name] for name in ("p2cread", "c2pwrite", "errwrite"))
        self.pid = _forker.fork(
            given["args"][1:],
            {number: number if end == -1 else end for number, end in enumerate(ends)},
            given["env"] or os.environ,
            given["cwd"],
            given["start_new_session"],
        )
        self._child_created = True
        pipes = ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite")
        self._close_pipe_fds(*(given[name] for name in pipes))
