"""A node, and the faults of its machine."""

import os
import resource
import signal
from contextlib import contextmanager, suppress
from unittest.mock import patch

import psutil

from scintra.system.worker import _USUAL_NICENESS
from tests.node.stateful import launcher
from tests.node.stateful.launcher import FULL_DISK, NO_PROCESSES, disk_usage_under
from tests.support.node import RunningNode
from tests.support.tools import free_port, is_listening, wait_for


class ForkedNode(RunningNode):
    def __init__(self, folder):
        super().__init__(folder, node={"workers": 2}, console={"port": free_port()})
        self.log.touch()

    def start(self):
        super().start([launcher.__file__], start_new_session=True)
        wait_for(lambda: is_listening(self.settings["console"]["port"]))
        return self

    @property
    def console(self):
        """Not from the log, which may be full."""
        return f"http://127.0.0.1:{self.settings['console']['port']}/"

    def stop(self, how=signal.SIGTERM):
        super().stop(how)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)  # its workers, which may be frozen

    def reload(self):
        refusal = "not reloaded; the old config goes on"
        done, refused = self._times_logged("reloaded"), self._times_logged(refusal)
        self.process.send_signal(signal.SIGHUP)

        def has_reloaded():
            assert self._times_logged(refusal) == refused, "a valid config was refused"
            return self._times_logged("reloaded") > done

        wait_for(has_reloaded)

    def freeze_workers(self, frozen):
        """Not a process that converts for a destination: the model expects deliveries to go on."""
        for worker in self.workers():
            with suppress(psutil.NoSuchProcess):
                if worker.nice() != os.nice(0) + _USUAL_NICENESS:
                    worker.send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)

    def kill_workers(self):
        for worker in self.workers():
            worker.kill()

    def fill_log(self, full):
        self.process.send_signal(signal.SIGUSR1 if full else signal.SIGUSR2)

    @contextmanager
    def full_disk(self):
        (flag := self.folder / FULL_DISK).touch()
        with patch("shutil.disk_usage", disk_usage_under(flag)):
            yield
        flag.unlink()

    @contextmanager
    def no_new_processes(self):
        """Gives a function that counts the attempts to start one."""
        (flag := self.folder / NO_PROCESSES).touch()
        yield lambda: flag.stat().st_size
        flag.unlink()

    @contextmanager
    def failing_commits(self):
        """No file can grow past a size that holds a scan, but not the catalog's next page."""
        limits = resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
        yield
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, limits)
