"""Run jobs in a child process: they use another core, and a codec's crash stops only one job."""

import errno
import gc
import multiprocessing
import os
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from scintra import limits
from scintra.errors import ScintraError, WorkerDiedError, WorkerFaultError, WorkerHungError
from scintra.system.logs import describe_fault, silence_libraries
from scintra.system.shortages import is_out_of_threads

# The parent comes first, and most of all where senders wait for its answers.
_USUAL_NICENESS, BEHIND_SENDERS = 5, 10

_started_early: list[tuple[BaseProcess, Connection]] = []


def usable_cores() -> int:
    return os.process_cpu_count() or 1


class Worker:
    """One child process, for one thread to call. It starts when needed, and again after a crash."""

    def __init__(self, niceness: int = _USUAL_NICENESS) -> None:
        self._niceness = niceness
        self._child: tuple[BaseProcess, Connection] | None = None
        self._closed = False

    def call[**P, R](self, job: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Run a module-level function. Its ScintraError or OSError is raised here."""
        (outcome,) = self.call_each([partial(job, *args, **kwargs)])
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def call_each[R](
        self, jobs: Sequence[Callable[[], R]], *, others_wait: bool = False
    ) -> Iterator[R | Exception]:
        """Each job's result or error, in order. Read them all before the next call.

        The process runs them without a pause. If it dies, or one job holds up the others for too
        long, a new process runs those that are left. With `others_wait`, the last job has that
        time limit too, since the caller has more to do after it.
        """
        done = 0
        while done < len(jobs):
            try:
                for outcome in self._outcomes(jobs[done:], others_wait):
                    done += 1
                    yield outcome
            except Exception as error:  # noqa: BLE001 - it is the outcome of the job in hand
                done += 1
                yield error

    def _outcomes[R](
        self, jobs: Sequence[Callable[[], R]], others_wait: bool
    ) -> Iterator[R | Exception]:
        if self._closed:
            raise WorkerDiedError("the worker was stopped")
        if self._child is None or not self._child[0].is_alive():
            self._child = _take_started_early() or _start(self._niceness)
        (process, pipe), unread = self._child, len(jobs)
        try:
            pipe.send(jobs)
            while unread:
                holds_up = others_wait or unread > 1
                seconds = limits.JOB_SECONDS_WHILE_OTHERS_WAIT if holds_up else limits.JOB_SECONDS
                if not _has_answer(pipe, seconds):
                    raise WorkerHungError(f"it was still not done after {seconds} s")
                outcome = pipe.recv()
                unread -= 1
                yield outcome
        except EOFError, OSError:
            process.join()
            code = process.exitcode or 0
            if code == os.EX_TEMPFAIL:
                raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN)) from None
            cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            raise WorkerDiedError(f"the process that worked on it died ({cause})") from None
        finally:
            if unread:  # or the next call would take these answers for its own
                process.kill()
                process.join()

    def close(self) -> None:
        """End the process, even during a job. Any thread may call this."""
        self._closed = True
        if self._child:
            self._child[0].kill()
            self._child[0].join()


def _has_answer(pipe: Connection, seconds: float) -> bool:
    """As `pipe.poll`, which builds a whole selector for each call."""
    poller = select.poll()
    poller.register(pipe, select.POLLIN)
    return bool(poller.poll(1000 * seconds))


def start_early(module: str, niceness: int = _USUAL_NICENESS) -> None:
    """Have the first worker import a module while this process is busy with its own imports."""
    _started_early.append(_start(niceness, module))


def _take_started_early() -> tuple[BaseProcess, Connection] | None:
    """Not one that has died meanwhile, or its first job would get the blame."""
    with suppress(IndexError):
        while not (child := _started_early.pop())[0].is_alive():
            child[1].close()
        return child
    return None


def use_every_core() -> None:
    """For a worker that is the only one."""
    os.environ["SCINTRA_THREADS"] = str(usable_cores())


def _start(niceness: int, *modules: str) -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")  # forking a threaded process is unsafe
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, niceness, modules), daemon=True)
    process.start()
    theirs.close()
    return process, ours


def _serve(pipe: Connection, niceness: int, modules: tuple[str, ...]) -> None:
    # Signals sent to the whole group are for the parent, which decides when work stops.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    try:
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    except RuntimeError:  # this process was the last that the system allows
        sys.exit(os.EX_TEMPFAIL)
    silence_libraries()
    _silence_codecs()
    os.nice(niceness)
    os.environ.setdefault("SCINTRA_THREADS", "1")  # the other cores have workers of their own
    gc.disable()  # imports make little garbage, and collections would only slow them
    for module in modules:
        import_module(module)
    with suppress(EOFError, BrokenPipeError):
        while True:
            jobs = pipe.recv()  # this imports their modules
            if not gc.isenabled():
                gc.freeze()
                gc.enable()
            for job in jobs:
                pipe.send(_outcome_of(job))


def _outcome_of(job: Callable[[], object]) -> object:
    try:
        return job()
    except (ScintraError, OSError) as error:
        return error.with_traceback(None)
    except Exception as error:  # noqa: BLE001 - the caller reports it
        if is_out_of_threads(error):
            return OSError(errno.EAGAIN, describe_fault(error))
        return WorkerFaultError(describe_fault(error))


def _silence_codecs() -> None:
    """C libraries print to standard error, where the log is. Discard that, but keep Python's."""
    with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
        os.dup2(nowhere.fileno(), 2)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)
