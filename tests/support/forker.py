"""Start Python programs by forking a warm process, which has imported Scintra already.

A new interpreter takes seconds to import everything and to load the kernels; a fork takes a few
hundredths. The program is the real one, with the arguments, environment, folder and streams that it
was given. It becomes a child of the calling process: a temporary parent forks it and exits.
Linux then gives the child to the caller. So signals and exit statuses work as they always do.

Run as a module, this file is the warm process.
"""

import atexit
import ctypes
import fcntl
import gc
import importlib
import json
import multiprocessing.util
import os
import pkgutil
import runpy
import signal
import socket
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from pathlib import Path

SPACE_FOR_PROCESS_TITLE = " " * 300  # as an argument of the warm process
TITLE = "forker of workers and of the resource_tracker"

_READ_AT_START = ("PYTHON", "NUMBA_", "LD_", "LANG", "LC_", "TZ", "HOME")  # of the environment
_IMPORTED_LATE = ("psycopg", "rich.progress")
_SET_CHILD_SUBREAPER = 36
_GROUP_SIGNALS = (signal.SIGINT, signal.SIGHUP, signal.SIGTERM)
_libc = ctypes.CDLL(None)


class Forker:
    """The caller's end of a connection to a warm process, which ends when this is closed."""

    def __init__(self):
        self.ours, self.theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._settings = _read_at_start(os.environ)
        self._request_lock = threading.Lock()

    def can_run_with(self, env):
        return _read_at_start(env) == self._settings

    def fork(self, arguments, descriptors, env, cwd=None, new_session=False):
        """Start `python ARGUMENTS`, and give its process ID.

        `descriptors` maps each number that it is to have open to one that is open here.
        """
        status = Path("/proc/self/status").read_text()
        request = {
            "arguments": [os.fsdecode(argument) for argument in arguments],
            "numbers": list(descriptors),
            "env": {name: os.fsdecode(value) for name, value in env.items()},
            "cwd": str(Path(cwd or ".").resolve()),
            "umask": int(status.split("Umask:")[1].split()[0], 8),
            "new_session": new_session,
        }
        with self._request_lock:
            _libc.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            try:
                socket.send_fds(self.ours, [json.dumps(request).encode()], descriptors.values())
                pid, _parent_has_exited = self.ours.recv(32), self.ours.recv(32)
            finally:
                _libc.prctl(_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
        if not pid:
            raise ConnectionError("the warm process has ended")
        return int(pid)

    def replace_spawning(self):
        """From now on, the processes that `multiprocessing` spawns come from the warm process."""
        spawn = multiprocessing.util.spawnv_passfds

        def fork_or_spawn(path, command, passed):
            arguments = list(map(os.fsdecode, command))
            if self.can_run_with(os.environ):
                with suppress(ConnectionError):
                    same = {number: number for number in (0, 1, 2, *map(int, passed))}
                    return self.fork(arguments[arguments.index("-c") :], same, os.environ)
            return spawn(path, command, passed)

        multiprocessing.util.spawnv_passfds = fork_or_spawn


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


def load_everything():
    """Import the whole package, and load or compile the kernels that most programs need."""
    gc.disable()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does
    import scintra

    for module in pkgutil.walk_packages(scintra.__path__, "scintra."):
        if ".migrations." not in module.name:
            importlib.import_module(module.name)
    for name in _IMPORTED_LATE:
        importlib.import_module(name)
    importlib.import_module("tests.support.new_catalogs").copy_new_catalogs()
    sys.modules["scintra.processing.jobs"].warm_up()
    del sys.modules["scintra.__main__"]  # it is to be run, not imported
    assert threading.active_count() == 1, "a process with threads is not safe to fork"
    gc.freeze()
    gc.enable()


def _serve(line):
    """Returns only in a new process, with what that process is to run."""
    _set_title(TITLE)
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in _GROUP_SIGNALS}
    while True:
        message, descriptors, *_ = socket.recv_fds(line, 1 << 20, 64)
        if not message:
            os._exit(0)
        if not (parent := os.fork()):
            break
        for descriptor in descriptors:
            os.close(descriptor)
        os.waitpid(parent, 0)
        line.send(b"done")
    for number, handler in handlers.items():
        signal.signal(number, handler)
    request = json.loads(message)
    _set_title(" ".join(["python", *request["arguments"]]))
    if pid := os.fork():
        line.send(b"%d" % pid)
        os._exit(0)
    line.close()
    return _set_up_process(descriptors, **request)


def _set_up_process(descriptors, arguments, numbers, env, cwd, umask, new_session):
    if new_session:
        os.setsid()
    copies = [fcntl.fcntl(given, fcntl.F_DUPFD, max(numbers) + 1) for given in descriptors]
    for given in descriptors:
        os.close(given)
    for moved, number in zip(copies, numbers, strict=True):
        os.dup2(moved, number)
        os.close(moved)
    _open_streams_again()
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    os.chdir(cwd)
    os.umask(umask)
    return arguments


def _open_streams_again():
    """A stream remembers whether it can seek, and whether it is a terminal."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        old, by_line = getattr(sys, name), name == "stderr" or os.isatty(number)
        mode = "w" if number else "r"
        new = os.fdopen(number, mode, 1 if by_line else -1, old.encoding, old.errors, closefd=False)
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def _set_title(title):
    """What `ps` shows as the command line."""
    start, end = map(int, Path("/proc/self/stat").read_text().rpartition(")")[2].split()[45:47])
    room = end - start
    ctypes.memmove(start, os.fsencode(title)[: room - 1].ljust(room, b"\0"), room)


def _run(arguments):
    """As `python ARGUMENTS` would. Gives the exit status."""
    first, *rest = arguments
    sys.path[0] = str(Path.cwd() if first in ("-c", "-m") else Path(first).parent)
    try:
        if first == "-c":
            sys.argv = [first, *rest[1:]]
            exec(rest[0], {"__name__": "__main__"})
        elif first == "-m":
            sys.argv = rest
            runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
        else:
            sys.argv = arguments
            runpy.run_path(first, run_name="__main__")
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            return int(ending.code or 0)
        print(ending.code, file=sys.stderr)
        return 1
    except BaseException:  # noqa: BLE001 - as the interpreter does
        traceback.print_exc()
        return 1
    return 0


def main():
    status = 1

    @atexit.register  # first, so it runs last
    def exit_without_freeing_every_object():
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(status)

    # multiprocessing blocks some signals while it starts its resource tracker, and so this process.
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    load_everything()
    arguments = _serve(socket.socket(fileno=int(sys.argv[1])))
    if arguments[0] != "-c":  # no worker, so it may start workers: they need a warm parent too
        forker = Forker()
        if os.fork():
            forker.theirs.close()
            forker.replace_spawning()
        else:
            forker.ours.close()
            arguments = _serve(forker.theirs)
    status = _run(arguments)


if __name__ == "__main__":
    main()
